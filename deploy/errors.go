package deploy

import "errors"

// Test for these with errors.Is. A run that was interrupted returns its context's error.
var (
	// ErrRefused marks an error that came before the first write: bad input, a
	// failed check, a missing permission, or no cluster. Mistakes in objects
	// come all together, as manifest.Errors.
	ErrRefused = errors.New("nothing was changed")
	// ErrNotReady marks a run in which objects failed or ran out of time. The result names them.
	ErrNotReady = errors.New("not ready")
	// ErrRollbackFailed marks a failed run whose rollback failed too.
	ErrRollbackFailed = errors.New("the rollback failed too")
	// ErrNoSet says that the namespace has no record of that name.
	ErrNoSet = errors.New("no such set")
)

// marked gives an error a mark and leaves its text alone.
type marked struct{ cause, mark error }

func (m marked) Error() string   { return m.cause.Error() }
func (m marked) Unwrap() []error { return []error{m.cause, m.mark} }
