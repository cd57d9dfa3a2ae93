package main

import (
	"context"
	"errors"
	"log"
	"slices"
	"time"

	"github.com/settle/settle/bench/internal/results"
	"github.com/settle/settle/bench/internal/site"
	"github.com/settle/settle/bench/internal/workload"
)

// farBehind is the factor over the fastest peer's time beyond which more runs would change no ratio.
const farBehind = 1.25

// deploy times every tool at every round trip, on one sandbox.
func (b *bench) deploy(ctx context.Context) error {
	return b.onSite(ctx, func(s *site.Site) error {
		all, err := b.obtain(ctx, s, b.tools...)
		if err != nil {
			return err
		}
		for _, roundTrip := range b.roundTrips {
			err = errors.Join(err, b.race(ctx, s, all, roundTrip))
			if ctx.Err() != nil {
				break
			}
		}
		return err
	})
}

// race has the tools take turns. A tool that fails loses that run, and the others go on.
func (b *bench) race(ctx context.Context, s *site.Site, all []tool, roundTrip time.Duration) (failures error) {
	kubeconfig, err := s.Route(roundTrip)
	if err != nil {
		return err
	}
	// This fills the peers' discovery caches and the server's own, and loads the programs.
	for _, t := range all {
		warmUp := trial{site: s, tool: t, objects: workload.AppSize, kubeconfig: kubeconfig}
		if err := b.try(ctx, warmUp, results.Steps[:1], func(string, results.Sample) {}); err != nil {
			return err
		}
	}
	for run := range b.runs {
		for _, t := range rotated(all, run) {
			key := results.Key{Table: results.Deploy, Tool: t.name, Objects: b.objects, RoundTripMS: int(roundTrip.Milliseconds())}
			steps := results.Steps
			if !b.allRuns {
				steps = contested(b.batch.Series, key)
			}
			err := b.try(ctx, trial{site: s, tool: t, objects: b.objects, kubeconfig: kubeconfig}, steps, func(step string, sample results.Sample) {
				key.Case = step
				b.record(key, sample)
			})
			if ctx.Err() != nil {
				return failures
			}
			if err != nil {
				log.Print(err)
				failures = errors.Join(failures, err)
			}
		}
	}
	return failures
}

// contested returns the steps that a tool must run again so that each ratio rests on full medians.
func contested(sofar results.Set, key results.Key) (steps []string) {
	for _, key.Case = range results.Steps {
		own, measured := sofar.Get(key).Median(results.Seconds)
		best, _ := sofar.FastestPeer(key).Median(results.Seconds)
		if key.Tool == results.Settle || !measured || own <= farBehind*best {
			steps = append(steps, key.Case)
		}
	}
	return steps
}

// try runs steps in a new namespace, and empties it afterwards.
func (b *bench) try(ctx context.Context, t trial, steps []string, record func(step string, sample results.Sample)) (err error) {
	if len(steps) == 0 {
		return nil
	}
	if t.namespace, err = t.site.NewNamespace(ctx); err != nil {
		return err
	}
	defer func() { err = errors.Join(err, t.site.Empty(ctx, t.namespace)) }()
	if !slices.Contains(steps, results.Install) {
		// The other steps need an install. It is not timed, so it takes the short way.
		direct := t
		if direct.kubeconfig, err = t.site.Route(0); err != nil {
			return err
		}
		if _, _, err := b.step(ctx, direct, results.Install); err != nil {
			return err
		}
	}
	for _, step := range steps {
		u, requests, err := b.step(ctx, t, step)
		if err != nil {
			return err
		}
		record(step, results.Sample{results.Seconds: u.seconds(), results.Requests: float64(requests)})
	}
	return nil
}
