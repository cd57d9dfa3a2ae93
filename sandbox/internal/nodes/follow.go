package nodes

import (
	"context"
	"net/http"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/cache"
)

func (s *Simulator) kubeletAPI() http.Handler { return http.NotFoundHandler() }

func (s *Simulator) follow(_, life context.Context) error {
	s.podQueue = newQueue()
	s.pods = newMirror(s.client.CoreV1().RESTClient(), "pods", &corev1.Pod{}, func(p *corev1.Pod) { s.podQueue.add(p) })
	s.running.Go(func() { s.pods.informer.RunWithContext(life) })
	s.work(life, s.podQueue, 8, s.syncPod)
	return nil
}

func (s *Simulator) syncPod(ctx context.Context, name cache.ObjectName) error {
	pod, ok := s.pods.get(name.Namespace, name.Name)
	if !ok || pod.Spec.NodeName == "" {
		return nil
	}
	api := s.client.CoreV1().Pods(pod.Namespace)
	if pod.DeletionTimestamp != nil {
		return api.Delete(ctx, pod.Name, metav1.DeleteOptions{GracePeriodSeconds: new(int64(0)), Preconditions: &metav1.Preconditions{UID: &pod.UID}})
	}
	if pod.Status.Phase != corev1.PodPending {
		return nil
	}
	pod = pod.DeepCopy()
	now := metav1.Now()
	pod.Status.Phase, pod.Status.PodIP, pod.Status.StartTime = corev1.PodRunning, s.podAddresses.next(), &now
	state, ready := corev1.ContainerState{Running: &corev1.ContainerStateRunning{StartedAt: now}}, corev1.ConditionTrue
	if pod.Spec.RestartPolicy != corev1.RestartPolicyAlways {
		pod.Status.Phase, ready = corev1.PodSucceeded, corev1.ConditionFalse
		state = corev1.ContainerState{Terminated: &corev1.ContainerStateTerminated{Reason: "Completed", StartedAt: now, FinishedAt: now}}
	}
	for _, c := range pod.Spec.Containers {
		pod.Status.ContainerStatuses = append(pod.Status.ContainerStatuses, corev1.ContainerStatus{Name: c.Name, Image: c.Image, Ready: state.Running != nil, State: state})
	}
	for _, kind := range []corev1.PodConditionType{corev1.ContainersReady, corev1.PodReady} {
		pod.Status.Conditions = append(pod.Status.Conditions, corev1.PodCondition{Type: kind, Status: ready, LastTransitionTime: now})
	}
	_, err := api.UpdateStatus(ctx, pod, metav1.UpdateOptions{})
	return err
}
