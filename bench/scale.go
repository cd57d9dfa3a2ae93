package main

import (
	"context"

	"github.com/settle/settle/bench/internal/results"
	"github.com/settle/settle/bench/internal/site"
)

// scale measures settle alone at two sizes. Each run gets a new sandbox,
// which is quicker than deleting so many objects.
func (b *bench) scale(ctx context.Context) error {
	for range b.runs {
		for _, objects := range []int{b.objects, 10 * b.objects} {
			if err := b.onSite(ctx, func(s *site.Site) error { return b.scaleOnce(ctx, s, objects) }); err != nil {
				return err
			}
		}
	}
	return nil
}

func (b *bench) scaleOnce(ctx context.Context, s *site.Site, objects int) error {
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	only, err := b.obtain(ctx, s, results.Settle)
	if err != nil {
		return err
	}
	t := trial{site: s, tool: only[0], objects: objects}
	if t.kubeconfig, err = s.Route(0); err != nil {
		return err
	}
	if t.namespace, err = s.NewNamespace(ctx); err != nil {
		return err
	}
	last, err := s.WatchReady(ctx, t.namespace)
	if err != nil {
		return err
	}
	for _, step := range results.Steps {
		u, requests, err := b.step(ctx, t, step)
		if err == nil {
			err = s.AwaitQuiet(ctx) // the watch catches up meanwhile
		}
		if err != nil {
			return err
		}
		sample := results.Sample{results.Seconds: u.seconds(), results.Requests: float64(requests), results.PeakBytes: float64(u.peakBytes)}
		if pod, deployment := last.Pod.Swap(nil), last.Deployment.Swap(nil); pod != nil && deployment != nil {
			sample[results.AfterPod] = u.end.Sub(*pod).Seconds()
			sample[results.AfterDeployment] = u.end.Sub(*deployment).Seconds()
		}
		b.record(results.Key{Table: results.Scale, Case: step, Tool: results.Settle, Objects: objects}, sample)
	}
	return nil
}
