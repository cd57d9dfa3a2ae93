package settle

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http/httptrace"
	"sync/atomic"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/settle/settle/internal/retry"
	"github.com/settle/settle/internal/tree"
)

// errUndecided ends an update for good: the fields that an unanswered write set
// have moved, and the callback wants to move them further.
var errUndecided = fmt.Errorf("%w: a reply was lost, and running the change again could make it twice", ErrUncertain)

// deliver runs a write, and takes note if it may have been stored despite its error.
func (u *updater[T]) deliver(ctx context.Context, e edit, write func(context.Context) (Result[T], error)) (Result[T], error) {
	// After a 5xx with Retry-After, client-go sends a write again and tells
	// nobody. If the first one was stored, the second looks like a plain conflict.
	var sent atomic.Int32
	before := u.requests
	result, err := write(httptrace.WithClientTrace(ctx, &httptrace.ClientTrace{WroteHeaders: func() { sent.Add(1) }}))
	switch {
	case err == nil || u.dryRun:
	case replyLost(err, sent.Load() > 0):
		u.unanswered = &e
		err = fmt.Errorf("%w: %w", ErrUncertain, err)
	case int(sent.Load()) > u.requests-before:
		u.unanswered = &e
	}
	return result, err
}

// replyLost reports whether err leaves open what became of a write.
func replyLost(err error, sent bool) bool {
	if failed, ok := errors.AsType[*net.OpError](err); ok && failed.Op == "dial" {
		return sent
	}
	if errors.Is(err, context.Canceled) || errors.Is(err, context.DeadlineExceeded) {
		return sent
	}
	return retry.Transient(err) && !apierrors.IsTooManyRequests(err)
}

// mayShowIn reports whether stored could be the result of the edit. A nil edit shows nowhere.
func (e *edit) mayShowIn(stored tree.Map) bool {
	return e != nil && (e.before == nil || tree.Overlap(e.before, e.after, stored))
}

func (e *edit) outcome() Outcome {
	if e.before == nil {
		return Created
	}
	return Updated
}
