package settle

import (
	"context"
	"errors"
	"fmt"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/settle/settle/health"
	"github.com/settle/settle/internal/kinds"
	"github.com/settle/settle/internal/track"
	"github.com/settle/settle/internal/tree"
	"github.com/settle/settle/internal/verdicts"
)

const (
	// lastLook bounds the gathering of evidence once a wait has failed.
	lastLook = 2 * time.Second
	// replayPatience bounds the search for the end of a Job that is gone.
	replayPatience = 3 * time.Second
)

// Wait returns the object once it is ready at its latest generation, or
// suspended on purpose. It reads the object once and then watches it, through
// dropped and expired watches, for as long as ctx lasts.
//
// It ends at once with a NotFound error, [ErrDeleted] or [ErrReplaced], and
// with a [*NotReadyError] if the object fails or ctx ends. With an error it
// returns the last version that it saw, if any.
// It needs the get and watch permissions.
func (c *Client[T]) Wait(ctx context.Context, obj T, opts ...WaitOption) (T, error) {
	var w waiter[T]
	_, err := c.run(ctx, verbWait, obj, configure(c.defaults, opts), func(op *call[T]) (Result[T], error) {
		w.call = op
		err := w.wait(ctx)
		return Result[T]{Object: w.last}, err
	})
	return w.last, err
}

type waiter[T Object] struct {
	*call[T]
	exam    Examination
	changed chan struct{}
	last    T
	verdict health.Verdict
	trouble error
	// replaying says that the object is gone, so that only how it ended counts.
	replaying bool
}

// sighting is one report from the watch: a version, an absence (no object) or a passing fault.
type sighting struct {
	object  track.Object
	deleted bool
	trouble *error
}

// errReplay says that the object was gone before the first look, but that its history may tell how it ended.
var errReplay = errors.New("replay")

func (w *waiter[T]) wait(ctx context.Context) error {
	// The examination outlasts ctx, to give its evidence at a timeout.
	examCtx, stop := context.WithCancel(context.WithoutCancel(ctx))
	defer stop()
	w.examine(examCtx)
	if w.trustInHand && w.given.GetResourceVersion() != "" {
		if done, err := w.judgeVersion(ctx, clone(w.given)); done && err == nil {
			return nil
		}
		w.last = *new(T)
	}
	err := w.follow(ctx, "")
	if errors.Is(err, errReplay) {
		err = w.replay(ctx)
	}
	if ctx.Err() != nil && errors.Is(err, ctx.Err()) {
		return w.timedOut(ctx)
	}
	return err
}

func (w *waiter[T]) examine(ctx context.Context) {
	judge := w.judge
	if judge == nil {
		judge = health.Of
	}
	w.exam, w.changed = bare(judge), make(chan struct{}, 1)
	if w.examiner != nil {
		w.exam = w.examiner(ctx, w.judge, func() {
			select {
			case w.changed <- struct{}{}:
			default:
			}
		})
	}
}

// replay finds out how a Job ended that its TTL has removed.
func (w *waiter[T]) replay(ctx context.Context) error {
	w.replaying = true
	done, err := w.judgeVersion(ctx, clone(w.given))
	if !done {
		replayCtx, cancel := context.WithTimeout(ctx, replayPatience)
		defer cancel()
		err = w.follow(replayCtx, w.given.GetResourceVersion())
	}
	if errors.Is(err, context.DeadlineExceeded) && ctx.Err() == nil {
		return w.absent()
	}
	return err
}

// follow judges what the watch reports, and what the examination learns, until the wait is decided.
func (w *waiter[T]) follow(ctx context.Context, from string) error {
	watchCtx, cancel := context.WithCancel(ctx)
	sightings, verdictOn, ended := make(chan sighting), make(chan bool), make(chan error, 1)
	// The watch waits for each verdict, so that a ready object costs one read and no watch.
	report := func(s sighting) bool {
		select {
		case sightings <- s:
			return <-verdictOn
		case <-watchCtx.Done():
			return true
		}
	}
	go func() {
		defer close(ended)
		ended <- track.Follow(watchCtx, w.source(), from, track.Handler{
			Listed: func(all []track.Object) bool {
				if len(all) == 0 {
					return report(sighting{})
				}
				return report(sighting{object: all[0]})
			},
			Changed: func(obj track.Object, deleted bool) bool { return report(sighting{object: obj, deleted: deleted}) },
			Trouble: func(err error) { report(sighting{trouble: &err}) },
		})
	}()
	defer func() {
		cancel()
		close(verdictOn)
		<-ended
	}()
	for {
		var done bool
		var err error
		select {
		case s := <-sightings:
			done, err = w.see(ctx, s)
			verdictOn <- done
		case <-w.changed:
			if !tree.IsNil(w.last) {
				done, err = w.judgeVersion(ctx, w.last)
			}
		case err := <-ended:
			if ctx.Err() != nil {
				return ctx.Err()
			}
			return err
		}
		if done {
			return err
		}
	}
}

func (w *waiter[T]) see(ctx context.Context, s sighting) (done bool, err error) {
	if s.trouble != nil {
		w.trouble = *s.trouble
		return false, nil
	}
	obj, found := s.object.(T)
	unseen := tree.IsNil(w.last)
	replayable := unseen && kinds.Of(w.gvk.GroupKind()).RunsOnce && w.given.GetResourceVersion() != "" && w.uid != ""
	switch {
	case !found && replayable:
		return true, errReplay
	case !found && unseen && w.forCreate:
		w.announce(health.Verdict{State: health.Progressing, Reason: "NotFound", Message: "it does not exist yet"})
		return false, nil
	case !found:
		return true, w.absent()
	case w.isNamesake(obj):
		return true, ErrReplaced
	}
	w.uid = obj.GetUID()
	w.learnKind(obj)
	if done, err = w.judgeVersion(ctx, obj); s.deleted && (!done || err == nil && w.until == nil && !w.ranToEnd(obj)) {
		return true, ErrDeleted
	}
	return done, err
}

// ranToEnd reports whether obj has a result that outlives it.
func (w *waiter[T]) ranToEnd(obj T) bool {
	v := health.Of(obj, health.Facts{})
	return kinds.Of(w.gvk.GroupKind()).RunsOnce && (v.State == health.Failed || v.State == health.Ready && v.Reason == "Completed")
}

func (w *waiter[T]) absent() error {
	err := apierrors.NewNotFound(w.resource(), w.key.Name)
	if w.uid != "" || !tree.IsNil(w.last) {
		return fmt.Errorf("%w: %w", ErrDeleted, err)
	}
	return err
}

func (w *waiter[T]) judgeVersion(ctx context.Context, obj T) (done bool, err error) {
	if w.last = obj; w.replaying && !w.ranToEnd(obj) {
		return false, nil
	}
	verdict := w.exam.Verdict(obj)
	if verdict.State == health.Failed {
		verdict = w.finalVerdict(ctx)
	}
	w.announce(verdict)
	if w.until != nil {
		if done, err := w.until(obj); done || err != nil {
			return true, err
		}
	}
	switch {
	case w.until == nil && verdict.State == health.Terminating:
		return true, fmt.Errorf("%w: %s", ErrDeleted, verdicts.Line(verdict))
	case w.until == nil && (verdicts.Passes(verdict) || health.Skipped(obj)):
		return true, nil
	case verdict.State == health.Failed:
		return true, &NotReadyError{ID: w.id(), Waited: time.Since(w.started), Verdict: verdict, Err: ErrFailed}
	}
	return false, nil
}

func (w *waiter[T]) finalVerdict(ctx context.Context) health.Verdict {
	if !errors.Is(ctx.Err(), context.Canceled) {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), lastLook)
		defer cancel()
		w.exam.Sync(ctx)
	}
	return w.exam.Verdict(w.last)
}

func (w *waiter[T]) announce(v health.Verdict) {
	news := v.State != w.verdict.State || verdicts.Line(v) != verdicts.Line(w.verdict)
	if w.verdict = v; news {
		for _, report := range w.progress {
			report(w.id(), v)
		}
	}
}

func (w *waiter[T]) timedOut(ctx context.Context) error {
	waited, v := time.Since(w.started), w.verdict
	switch {
	case !tree.IsNil(w.last):
		v = verdicts.AtTimeout(w.finalVerdict(ctx))
		if w.until != nil {
			v.Message = fmt.Sprintf("the condition is not met (%s: %s)", v.State, v.Message)
		}
	case v.State == "":
		v = health.Verdict{State: health.Unknown, Reason: "NotSeen", Message: "the server has not answered"}
	}
	if w.trouble != nil {
		v.Message += fmt.Sprintf("; the watch was failing: %v", w.trouble)
	}
	return &NotReadyError{ID: w.id(), Waited: waited, Verdict: v, Err: ctx.Err()}
}
