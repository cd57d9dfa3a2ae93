package nodes

import (
	admissionv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
)

// connect sets up what the simulator follows, and who reacts to it.
func (s *Simulator) connect() {
	var webhooks []func(namespace string)
	if !s.Strict {
		webhooks = append(webhooks,
			followWebhooks(s, "validatingwebhookconfigurations", &admissionv1.ValidatingWebhookConfiguration{}, validatingHooks),
			followWebhooks(s, "mutatingwebhookconfigurations", &admissionv1.MutatingWebhookConfiguration{}, mutatingHooks))
	}
	changed := func(q *queue, obj object) {
		q.add(obj)
		for _, reconsider := range webhooks {
			reconsider(obj.GetNamespace())
		}
	}
	core := s.client.CoreV1().RESTClient()
	s.podQueue = newQueue()
	services, claims, volumes := newQueue(), newQueue(), newQueue()
	s.pods = follow(s, core, "pods", &corev1.Pod{}, func(p *corev1.Pod) { changed(s.podQueue, p) })
	s.services = follow(s, core, "services", &corev1.Service{}, func(v *corev1.Service) { changed(services, v) })
	s.claims = follow(s, core, "persistentvolumeclaims", &corev1.PersistentVolumeClaim{}, func(c *corev1.PersistentVolumeClaim) { claims.add(c) })
	s.volumes = follow(s, core, "persistentvolumes", &corev1.PersistentVolume{}, func(v *corev1.PersistentVolume) { volumes.add(v) })
	s.work(s.podQueue, 16, s.syncPod)
	s.work(services, 2, s.syncService)
	s.work(claims, 4, s.syncClaim)
	s.work(volumes, 2, s.syncVolume)
}
