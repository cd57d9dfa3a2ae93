package deploy

import (
	"context"
	"errors"
	"fmt"

	"github.com/settle/settle/manifest"
)

// Apply deploys objects as the set of that name, and returns once all are
// ready and what the set no longer has is pruned. If they fail, it puts the old
// version back, and the error is that of the failure. With no name, there is no
// record, lock, prune or rollback.
//
// If ctx ends, Apply stops where it is and releases the lock. The next Apply or
// [Deployer.Rollback] goes on from there.
func (d *Deployer) Apply(ctx context.Context, name string, objects []manifest.Object) (*Result, error) {
	return d.run(ctx, name, func(ctx context.Context, r *run) error {
		return r.deploy(ctx, func(ctx context.Context) (*plan, error) { return r.plan(ctx, objects) })
	})
}

// Plan tells what [Deployer.Apply] would do. It only reads and makes dry runs,
// which need the permissions of the writes that they stand for.
func (d *Deployer) Plan(ctx context.Context, name string, objects []manifest.Object) (*Result, error) {
	return d.run(ctx, name, func(ctx context.Context, r *run) error {
		r.report.dryRun = true
		p, err := r.prepare(ctx, func(ctx context.Context) (*plan, error) { return r.plan(ctx, objects) })
		if err == nil {
			p.preview()
		}
		return err
	})
}

// planner makes a plan from the cluster as it is now.
type planner func(context.Context) (*plan, error)

func (r *run) deploy(ctx context.Context, planner planner) error {
	p, err := r.prepare(ctx, planner)
	if err == nil && r.named() && r.needsRevision(p) {
		p, err = r.lockAndRecord(ctx, p, planner)
	}
	if err != nil {
		return err
	}
	ctx, cancel := r.guard(ctx)
	defer cancel()
	if failure := r.roll(ctx, p, nil); failure != nil {
		return r.recover(ctx, p, failure)
	}
	return r.finish(ctx, p)
}

// prepare plans and checks. It writes nothing.
func (r *run) prepare(ctx context.Context, planner planner) (*plan, error) {
	ctx, cancel := r.timed(ctx)
	defer cancel()
	p, err := planner(ctx)
	if err == nil {
		err = r.check(ctx, p)
	}
	if err == nil {
		err = p.err()
	}
	if errors.Is(err, context.DeadlineExceeded) && ctx.Err() != nil {
		err = fmt.Errorf("the time of %s ran out before the check was complete: %w", r.allowed, err)
	}
	return p, r.refusedUnlessWritten(err)
}

func (r *run) refusedUnlessWritten(err error) error {
	if r.wrote {
		return err
	}
	return refused(err)
}

// finish prunes after the new version is ready, and closes the record.
func (r *run) finish(ctx context.Context, p *plan) error {
	r.allow(r.Timeout)
	var err error
	if reason := r.pruneDeferred(p); reason != "" {
		r.postpone(p.leftovers, reason)
	} else if r.lock != nil {
		err = r.prune(ctx, p, p.leftovers)
	}
	return errors.Join(err, r.closeSucceeded(ctx, p))
}
