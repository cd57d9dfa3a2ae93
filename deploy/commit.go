package deploy

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/settle/settle"
	"github.com/settle/settle/deploy/internal/custody"
	"github.com/settle/settle/deploy/internal/lock"
	"github.com/settle/settle/deploy/internal/record"
	"github.com/settle/settle/health"
	"github.com/settle/settle/internal/kinds"
	"github.com/settle/settle/internal/tree"
)

const (
	// closing bounds each of the last writes, which go out even after an interrupt.
	closing     = 10 * time.Second
	longestNote = 300
)

// needsRevision reports whether the run has anything to write, or an unfinished run to finish.
func (r *run) needsRevision(p *plan) bool {
	current, prunes := r.record.Current(), r.pruneDeferred(p) == ""
	return current == nil || current.Sum != p.sum || current.Status == record.Pending || current.Status == record.Interrupted ||
		slices.ContainsFunc(p.steps, (*step).writes) ||
		slices.ContainsFunc(p.leftovers, func(l *leftover) bool { return prunes && (l.fate == remove || l.Swapping) })
}

// lockAndRecord takes the lock, and records the intent of a plan that is still valid under it.
func (r *run) lockAndRecord(ctx context.Context, p *plan, planner planner) (*plan, error) {
	namespace := p.byID[settle.ID{Kind: kinds.Namespace.Kind, Name: r.Namespace}]
	if namespace != nil && namespace.live == nil {
		if err := r.createOwnNamespace(ctx, p, namespace); err != nil {
			return nil, err
		}
	}
	changed, err := r.acquire(ctx)
	if err != nil {
		return nil, err
	}
	ctx, cancel := r.guard(ctx)
	defer cancel()
	if changed {
		if p, err = r.prepare(ctx, planner); err != nil || !r.needsRevision(p) {
			return p, err
		}
	}
	return p, r.begin(ctx, p)
}

// createOwnNamespace is the one write that has to come before the lock and the record, which live there.
func (r *run) createOwnNamespace(ctx context.Context, p *plan, s *step) error {
	ctx, cancel := context.WithTimeout(ctx, r.Timeout)
	defer cancel()
	r.wrote = true
	return r.cluster.Insist(ctx, func(ctx context.Context) error {
		stored, err := r.write(ctx, p, s)
		if err == nil {
			s.action, s.live = none, stored.Object
		}
		return err
	})
}

// acquire takes the lock, and reports whether another run may have written since the plan was made.
func (r *run) acquire(ctx context.Context) (changed bool, err error) {
	ctx, cancel := context.WithTimeout(ctx, r.Timeout)
	defer cancel()
	r.lock, err = lock.Request{
		Leases: r.cluster.Typed.CoordinationV1().Leases(r.Namespace), Name: r.store.ObjectName(), Holder: r.Holder, Duration: r.LeaseDuration,
		Waiting: func(holder string) {
			changed = true
			r.report.obstacle("waiting for the lock of set %s, which %s holds", r.store.Set, holder)
		},
	}.Acquire(ctx)
	switch {
	case apierrors.IsNotFound(err):
		return false, r.refusedUnlessWritten(errors.New(missingNamespace(r.Namespace)))
	case err != nil && ctx.Err() != nil:
		return false, fmt.Errorf("lock the set %s: %w", r.store.Set, err)
	case err != nil:
		return false, r.refusedUnlessWritten(fmt.Errorf("lock the set %s: %w", r.store.Set, r.cluster.Explain(ctx, err)))
	}
	known := r.record
	err = r.load(ctx)
	// A run that was killed has written objects without changing the record again.
	latest := r.record.Latest()
	return changed || r.record != known || latest != nil && latest.Status == record.Pending, r.refusedUnlessWritten(err)
}

// guard returns a context that ends if the lock is lost.
func (r *run) guard(ctx context.Context) (context.Context, context.CancelFunc) {
	if r.lock == nil {
		return context.WithCancel(ctx)
	}
	return r.lock.Guard(ctx)
}

// mayWrite is asked before each write.
func (r *run) mayWrite() error {
	if r.lock == nil {
		return nil
	}
	return r.lock.Err()
}

func (r *run) unlock(ctx context.Context) {
	if r.lock != nil {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), closing)
		defer cancel()
		r.lock.Release(ctx)
	}
}

// begin records what the run is about to do. Whatever happens next, a later run knows what to look at.
func (r *run) begin(ctx context.Context, p *plan) error {
	ctx, cancel := context.WithTimeout(ctx, r.Timeout)
	defer cancel()
	content, err := record.Pack(r.content(p))
	if err != nil {
		return r.refusedUnlessWritten(err)
	}
	stored := slices.ContainsFunc(r.record.Revisions, func(old record.Revision) bool { return old.Status.Good() && old.Content == content.Blob })
	number := r.record.Begin(record.Revision{
		Time: time.Now().UTC().Truncate(time.Second), By: r.Holder, Note: p.note, Objects: len(p.steps), Sum: p.sum, Content: content.Blob,
		Recreates: p.recreates, NoReturn: p.noReturn(func(s *step) bool { return s.writes() }),
	})
	for _, s := range p.steps {
		if s.member.Since == 0 {
			s.member.Since = number
		}
		s.member.Swapping = s.action == resize
	}
	r.takeStock(p)
	if err := r.store.SaveAndSweep(ctx, r.record); apierrors.IsForbidden(err) {
		return r.refusedUnlessWritten(err)
	} else if err != nil {
		return err
	}
	r.revision, r.wrote = number, true
	if stored {
		return nil
	}
	return r.store.Put(ctx, content)
}

func (r *run) content(p *plan) (content record.Content) {
	for _, s := range p.steps {
		content.Objects = append(content.Objects, s.intent.Want)
		if s.live != nil && s.writes() && s.action != replace && !s.wasMember && s.member.Mark.UID == "" {
			content.Captured = append(content.Captured, tree.With(s.live, tree.Path{"status"}, nil))
		}
	}
	return content
}

// noReturn names a Job among the chosen steps after which there is no automatic way back.
func (p *plan) noReturn(chosen func(*step) bool) string {
	for _, s := range p.steps {
		if s.annotated(NoRollbackAnnotation) && s.outcome != settle.Unchanged && chosen(s) {
			return s.id.String()
		}
	}
	return ""
}

// takeStock brings the record's inventory up to date with a plan, and with how far that has come.
func (r *run) takeStock(p *plan) {
	for id, m := range r.record.Members {
		m.Leftover = true
		r.record.Members[id] = m
	}
	for _, s := range p.steps {
		m := s.member
		m.ID, m.Version, m.Leftover, m.Unlocks, m.Keep = s.id, s.gvk.Version, s.captured != nil, "", custody.KeepMark(s.intent.Want) != ""
		if s.succeeded() {
			m.Done = s.sum
		}
		if r.record.Members[s.id] = m; s.captured != nil && s.done {
			delete(r.record.Members, s.id)
		}
	}
	for _, l := range p.leftovers {
		if l.Leftover = true; l.fate == gone || l.fate == foreign {
			delete(r.record.Members, l.ID)
		} else {
			r.record.Members[l.ID] = l.Member
		}
	}
}

// succeeded reports whether the step's Job was seen to complete with the step's manifest.
func (s *step) succeeded() bool {
	return s.is(kinds.Job) && s.row.State == health.Ready && (s.done || !s.writes())
}

// closeSucceeded records that a plan is in place.
func (r *run) closeSucceeded(ctx context.Context, p *plan) error {
	status := record.Ready
	if r.NoWait || p.paused() != nil {
		status = record.Applied
	}
	if r.revision > 0 {
		return r.close(ctx, p, status, strings.Trim(p.note+": "+p.summary(), ": "))
	}
	// The run has changed nothing, but it may have seen what the next one cannot.
	fleeting := slices.ContainsFunc(p.steps, func(s *step) bool {
		return s.succeeded() && s.member.Done != s.sum && tree.Get(s.intent.Want, "spec", "ttlSecondsAfterFinished") != nil
	})
	if !r.named() || !fleeting && (r.record.Current().Status != record.Failed || status != record.Ready) {
		return nil
	}
	if r.lock == nil {
		if changed, err := r.acquire(ctx); changed || err != nil {
			return err
		}
	}
	if current := r.record.Current(); status == record.Ready {
		current.Status = status
	}
	r.takeStock(p)
	return r.save(ctx)
}

// close ends the run's revision.
func (r *run) close(ctx context.Context, p *plan, status record.Status, note string) error {
	if r.revision == 0 {
		return nil
	}
	if note, _, _ = strings.Cut(inert(note), "\n"); len(note) > longestNote {
		note = strings.ToValidUTF8(note[:longestNote], "") + "..."
	}
	revision := r.record.Numbered(r.revision)
	revision.Status, revision.Note = status, note
	r.takeStock(p)
	return r.save(ctx)
}

func (r *run) save(ctx context.Context) error {
	if err := r.mayWrite(); err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), closing)
	defer cancel()
	return r.store.Save(ctx, r.record)
}

// summary counts what a plan has changed.
func (p *plan) summary() string {
	counts := map[settle.Outcome]int{}
	for _, row := range p.rows() {
		counts[row.Outcome]++
	}
	var parts []string
	for _, outcome := range []settle.Outcome{settle.Created, settle.Updated, settle.Recreated, settle.Deleted} {
		if counts[outcome] > 0 {
			parts = append(parts, fmt.Sprint(counts[outcome], " ", strings.ToLower(string(outcome))))
		}
	}
	return strings.Join(parts, ", ")
}
