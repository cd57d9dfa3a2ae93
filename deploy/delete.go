package deploy

import (
	"context"
	"errors"
	"slices"
)

// Delete deletes a set's objects, by the rules of a prune, and then its record.
// While data is kept, the record goes on naming it, so that a later Delete with
// PruneData finds it. An absent set is success, with a warning.
func (d *Deployer) Delete(ctx context.Context, name string) (*Result, error) {
	return d.run(ctx, name, func(ctx context.Context, r *run) error {
		p, err := r.prepare(ctx, r.planDelete)
		if err != nil {
			return err
		}
		if r.record.Version == "" {
			r.report.warn("there is no set %s in namespace %s", name, r.Namespace)
			return nil
		}
		changed, err := r.acquire(ctx)
		if err == nil && changed {
			p, err = r.prepare(ctx, r.planDelete)
		}
		if err != nil || r.record.Version == "" {
			return err
		}
		guarded, cancel := r.guard(ctx)
		defer cancel()
		r.wrote = true
		if err := r.prune(guarded, p, p.leftovers); err != nil {
			return err
		}
		if i := slices.IndexFunc(p.leftovers, r.holdsRecord); i >= 0 && p.leftovers[i].fate == remove {
			return r.removeOwnNamespace(ctx, p, p.leftovers[i])
		}
		return r.forget(guarded, p)
	})
}

// removeOwnNamespace takes the record and the lock with it.
func (r *run) removeOwnNamespace(ctx context.Context, p *plan, namespace *leftover) error {
	if err := r.mayWrite(); err != nil {
		return err
	}
	r.unlock(ctx)
	r.lock = nil
	ctx, cancel := r.timed(ctx)
	defer cancel()
	return r.remove(ctx, p, namespace)
}

func (r *run) planDelete(ctx context.Context) (*plan, error) {
	r.report.begin(Planning, 0)
	if err := r.loadExisting(ctx); err != nil && !errors.Is(err, ErrNoSet) {
		return nil, err
	}
	p := r.newPlan(forward)
	p.deletesSet = true
	return p, r.complete(ctx, p)
}

// forget removes the record, or all of it but what a later Delete may yet remove.
func (r *run) forget(ctx context.Context, p *plan) error {
	ctx, cancel := r.timed(ctx)
	defer cancel()
	if err := r.mayWrite(); err != nil {
		return err
	}
	r.takeStock(p)
	r.record.Revisions = nil
	if slices.ContainsFunc(p.leftovers, func(l *leftover) bool { return l.fate == keepData || l.unreadable != nil }) {
		return r.store.SaveAndSweep(ctx, r.record)
	}
	return r.store.Delete(ctx, r.record)
}
