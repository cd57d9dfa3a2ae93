package nodes

import (
	"context"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/tools/cache"
	"k8s.io/klog/v2"
)

// A resident is a pod on a simulated node.
type resident struct {
	uid types.UID

	// The lock is held during a status write, so that logs agree with the status.
	sync.Mutex
	life       life
	superseded string // the resourceVersion that the last write replaced
}

// syncPod gives a pod a turn. The turn counts only once its status is stored,
// so that no state goes unreported.
func (s *Simulator) syncPod(ctx context.Context, name cache.ObjectName) error {
	pod, ok := s.pods.get(name.Namespace, name.Name)
	if !ok || !s.nodeNames.Has(pod.Spec.NodeName) {
		s.residents.Delete(name)
		return nil
	}
	if ended(pod.Status.Phase) {
		return s.release(ctx, pod)
	}
	r := s.admit(name, pod)
	r.Lock()
	defer r.Unlock()
	if r.superseded == pod.ResourceVersion {
		return nil // the mirror is behind, and will call again
	}
	t := &turn{surroundings: s.surroundings(ctx), pod: pod, life: r.life, now: time.Now()}
	if err := t.take(); err != nil {
		return err
	}
	if pod.DeletionTimestamp != nil && ended(t.life.phase()) && len(pod.Finalizers) == 0 {
		return s.release(ctx, pod) // nobody is waiting to read how it ended
	}
	s.report(pod, t.events)
	if err := s.store(ctx, r, pod, t.status()); err != nil {
		return err
	}
	r.life = t.life
	if !t.wake.IsZero() {
		s.podQueue.AddAfter(name, time.Until(t.wake))
	}
	return nil
}

func (s *Simulator) surroundings(ctx context.Context) surroundings {
	return surroundings{
		minor: s.minor, serving: s.serving, warn: s.warnOnce,
		lacks: func(pod *corev1.Pod, n need) (string, error) { return s.lacks(ctx, pod, n) },
	}
}

func (s *Simulator) admit(name cache.ObjectName, pod *corev1.Pod) *resident {
	if r, ok := s.resident(name); ok && r.uid == pod.UID {
		return r
	}
	address := hostIP
	if !pod.Spec.HostNetwork {
		address = s.podAddresses.next()
	}
	r := &resident{uid: pod.UID, life: newLife(pod, address, time.Now())}
	if owner := metav1.GetControllerOfNoCopy(pod); owner != nil && pod.Spec.RestartPolicy == corev1.RestartPolicyNever {
		for _, other := range s.pods.list(pod.Namespace) {
			if o := metav1.GetControllerOfNoCopy(other); other.Status.Phase == corev1.PodFailed && o != nil && o.UID == owner.UID {
				r.life.failedBefore++
			}
		}
	}
	s.residents.Store(name, r)
	s.accounts.Store(cache.NewObjectName(pod.Namespace, pod.Spec.ServiceAccountName), true)
	return r
}

func (s *Simulator) store(ctx context.Context, r *resident, pod *corev1.Pod, status corev1.PodStatus) error {
	if equality.Semantic.DeepEqual(status, pod.Status) {
		return nil
	}
	changed := pod.DeepCopy()
	changed.Status = status
	stored, err := s.client.CoreV1().Pods(pod.Namespace).UpdateStatus(ctx, changed, metav1.UpdateOptions{})
	if err == nil && stored.ResourceVersion != pod.ResourceVersion {
		r.superseded = pod.ResourceVersion
	}
	return err
}

// release lets a deleted pod go, now that nothing runs in it.
func (s *Simulator) release(ctx context.Context, pod *corev1.Pod) error {
	if grace := pod.DeletionGracePeriodSeconds; grace == nil || *grace == 0 {
		return nil
	}
	return s.client.CoreV1().Pods(pod.Namespace).Delete(ctx, pod.Name,
		metav1.DeleteOptions{GracePeriodSeconds: new(int64(0)), Preconditions: metav1.NewUIDPreconditions(string(pod.UID))})
}

func (s *Simulator) report(pod *corev1.Pod, events []event) {
	for _, e := range events {
		about := &corev1.ObjectReference{
			APIVersion: "v1", Kind: "Pod", Namespace: pod.Namespace, Name: pod.Name, UID: pod.UID,
			ResourceVersion: pod.ResourceVersion, FieldPath: e.fieldPath,
		}
		recorder := s.events.NewRecorder(nil, corev1.EventSource{Component: "kubelet", Host: pod.Spec.NodeName})
		recorder.WithLogger(klog.Logger{}).Event(about, e.kind, e.reason, e.message)
	}
}

func (s *Simulator) resident(name cache.ObjectName) (*resident, bool) {
	value, _ := s.residents.Load(name)
	r, ok := value.(*resident)
	return r, ok
}
