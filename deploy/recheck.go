package deploy

import (
	"context"
	"slices"
	"time"

	"github.com/settle/settle/internal/kinds"
)

// define writes the Namespaces and CRDs that held up the check, and completes
// the check, so that a mistake in their objects stops the run before any other write.
func (ro *roller) define(ctx context.Context) bool {
	var definitions, waiting []*step
	early := func(s *step) bool { return s.place.Tier == kinds.Definitions && !s.place.Stated && s.blockers == nil }
	for _, s := range ro.p.steps {
		if s.blockers != nil && !slices.ContainsFunc(s.blockers, func(b *step) bool { return !early(b) }) {
			waiting = append(waiting, s)
		}
		if early(s) {
			definitions = append(definitions, s)
		}
	}
	if waiting == nil {
		return true
	}
	// The steps report their own errors, and ctx tells of them.
	_ = ro.cluster.Each(ctx, len(definitions), func(ctx context.Context, i int) error { ro.take(ctx, definitions[i]); return nil })
	for _, s := range waiting {
		if ctx.Err() != nil || slices.ContainsFunc(s.blockers, func(b *step) bool { return !ro.ready(ctx, b) }) {
			return false
		}
	}
	refusals, lenientUntil := make([]error, len(waiting)), time.Now().Add(takingEffect)
	_ = ro.cluster.Each(ctx, len(waiting), func(ctx context.Context, i int) error {
		refusals[i] = ro.recheck(ctx, waiting[i], lenientUntil, true)
		return nil
	})
	if ctx.Err() != nil {
		return false
	}
	failed := map[*step]error{}
	for i, err := range refusals {
		if err != nil {
			failed[waiting[i]] = err
		}
	}
	if ro.sortOut(ctx, ro.p, failed); ro.p.err() != nil {
		ro.halt()
	}
	return ctx.Err() == nil
}

// recheck checks a step whose blockers are written. With curable, it does not wait out what later steps may cure.
func (ro *roller) recheck(ctx context.Context, s *step, lenientUntil time.Time, curable bool) error {
	// A namespace takes effect at once, and its service account soon after.
	lenient := !curable || s.definition != nil || s.is(kinds.Pod)
	err := ro.cluster.Repeat(ctx, func(ctx context.Context) error { return ro.dryRun(ctx, ro.p, s) }, func(err error) bool {
		if curable && fromWebhook(err) && time.Now().After(lenientUntil) {
			return false
		}
		return ro.again(s, err) || lenient && time.Now().Before(lenientUntil)
	})
	if err == nil {
		if s.blockers = nil; s.action == none {
			ro.follower.Add(ro.items[s], s.liveObject())
		}
	}
	return err
}
