package site

import (
	"context"
	"slices"
	"sync/atomic"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/informers"
	"k8s.io/client-go/tools/cache"

	"github.com/settle/settle/bench/internal/workload"
)

// LastReady holds when a pod and a Deployment were last seen to become ready.
type LastReady struct {
	Pod, Deployment atomic.Pointer[time.Time]
}

// WatchReady follows an empty namespace until ctx ends.
func (s *Site) WatchReady(ctx context.Context, namespace string) (*LastReady, error) {
	last := &LastReady{}
	factory := informers.NewSharedInformerFactoryWithOptions(s.Admin, 0, informers.WithNamespace(namespace))
	if _, err := factory.Core().V1().Pods().Informer().AddEventHandler(stamp(&last.Pod, podReady)); err != nil {
		return nil, err
	}
	if _, err := factory.Apps().V1().Deployments().Informer().AddEventHandler(stamp(&last.Deployment, workload.RolledOut)); err != nil {
		return nil, err
	}
	factory.Start(ctx.Done())
	factory.WaitForCacheSync(ctx.Done())
	return last, ctx.Err()
}

func stamp[T *corev1.Pod | *appsv1.Deployment](at *atomic.Pointer[time.Time], ready func(T) bool) cache.ResourceEventHandler {
	return cache.ResourceEventHandlerFuncs{UpdateFunc: func(before, after any) {
		if !ready(before.(T)) && ready(after.(T)) {
			at.Store(new(time.Now()))
		}
	}}
}

func podReady(pod *corev1.Pod) bool {
	return slices.ContainsFunc(pod.Status.Conditions, func(c corev1.PodCondition) bool {
		return c.Type == corev1.PodReady && c.Status == corev1.ConditionTrue
	})
}
