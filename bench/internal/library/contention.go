package library

import (
	"context"
	"fmt"
	"math"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/util/retry"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"

	"github.com/settle/settle"
	"github.com/settle/settle/bench/internal/results"
)

const (
	writers     = 32
	updatesEach = 25
)

// An update adds one to the counter in the ConfigMap that blank names.
type update func(ctx context.Context, writer int, blank *corev1.ConfigMap) error

type updater struct {
	name   string
	update update
}

func (l *Lab) updaters() []updater {
	endless := retry.DefaultRetry
	endless.Steps = math.MaxInt
	createOrUpdate := func(ctx context.Context, _ int, blank *corev1.ConfigMap) error {
		_, err := controllerutil.CreateOrUpdate(ctx, l.direct, blank, func() error { return increment(blank) })
		return err
	}
	return []updater{
		{"settle `Update`, one client", l.settleUpdate(1)},
		{"settle `Update`, a client for each goroutine", l.settleUpdate(writers)},
		{"client-go `RetryOnConflict`, `DefaultRetry`", retrying(retry.DefaultRetry, l.getAndUpdate)},
		{"client-go `RetryOnConflict`, no limit on attempts", retrying(endless, l.getAndUpdate)},
		{"controller-runtime `CreateOrUpdate`", createOrUpdate},
		{"controller-runtime `CreateOrPatch`", func(ctx context.Context, _ int, blank *corev1.ConfigMap) error {
			_, err := controllerutil.CreateOrPatch(ctx, l.direct, blank, func() error { return increment(blank) })
			return err
		}},
	}
}

// settleUpdate spreads the writers over clients. Those who share one take turns, and the others conflict.
func (l *Lab) settleUpdate(clients int) update {
	maps := make([]*settle.Client[*corev1.ConfigMap], clients)
	for i := range maps {
		maps[i] = settle.For(l.clientset.CoreV1().ConfigMaps)
	}
	return func(ctx context.Context, writer int, blank *corev1.ConfigMap) error {
		_, err := maps[writer%clients].Update(ctx, blank, increment)
		return err
	}
}

func (l *Lab) getAndUpdate(ctx context.Context, _ int, blank *corev1.ConfigMap) error {
	maps := l.clientset.CoreV1().ConfigMaps(l.namespace)
	live, err := maps.Get(ctx, blank.Name, metav1.GetOptions{})
	if err != nil {
		return err
	}
	if err := increment(live); err != nil {
		return err
	}
	_, err = maps.Update(ctx, live, metav1.UpdateOptions{})
	return err
}

func retrying(backoff wait.Backoff, once update) update {
	return func(ctx context.Context, writer int, blank *corev1.ConfigMap) error {
		return retry.RetryOnConflict(backoff, func() error { return once(ctx, writer, blank) })
	}
}

func increment(m *corev1.ConfigMap) error {
	count, err := strconv.Atoi(m.Data["count"])
	if err == nil {
		m.Data["count"] = strconv.Itoa(count + 1)
	}
	return err
}

// Contention has many goroutines add to one counter, with each helper in turn.
func (l *Lab) Contention(ctx context.Context, record func(results.Key, results.Sample)) error {
	for _, u := range l.updaters() {
		sample, err := l.contend(ctx, u.update)
		if err != nil {
			return fmt.Errorf("%s: %w", u.name, err)
		}
		record(results.Key{Table: results.Contention, Tool: u.name}, sample)
	}
	return nil
}

func (l *Lab) contend(ctx context.Context, add update) (results.Sample, error) {
	maps := l.clientset.CoreV1().ConfigMaps(l.namespace)
	created, err := maps.Create(ctx, &corev1.ConfigMap{
		ObjectMeta: metav1.ObjectMeta{GenerateName: "counter-"},
		Data:       map[string]string{"count": "0"},
	}, metav1.CreateOptions{})
	if err != nil {
		return nil, err
	}
	var failed atomic.Int64
	var group sync.WaitGroup
	l.requests.Store(0)
	start := time.Now()
	for writer := range writers {
		group.Go(func() {
			for range updatesEach {
				blank := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: l.namespace, Name: created.Name}}
				if add(ctx, writer, blank) != nil {
					failed.Add(1)
				}
			}
		})
	}
	group.Wait()
	took, requests := time.Since(start), l.requests.Load()

	final, err := maps.Get(ctx, created.Name, metav1.GetOptions{})
	if err != nil {
		return nil, err
	}
	stored, err := strconv.ParseInt(final.Data["count"], 10, 64)
	return results.Sample{
		results.Rate:     float64(stored) / took.Seconds(),
		results.Errors:   float64(failed.Load()),
		results.Lost:     float64(writers*updatesEach - failed.Load() - stored),
		results.Requests: float64(requests),
	}, err
}
