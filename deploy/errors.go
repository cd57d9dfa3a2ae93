package deploy

import (
	"errors"
	"strings"

	"github.com/settle/settle/internal/scrub"
)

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

// worded is an error with a text of its own.
type worded struct {
	text   string
	causes []error
}

func (w *worded) Error() string   { return w.text }
func (w *worded) Unwrap() []error { return w.causes }

func refused(err error) error {
	if err == nil {
		return nil
	}
	return &worded{err.Error(), []error{err, ErrRefused}}
}

// printable makes each line of an error's text inert.
func printable(err error) error {
	if err == nil {
		return nil
	}
	return &worded{inert(err.Error()), []error{err}}
}

func inert(text string) string {
	lines := strings.Split(text, "\n")
	for i, line := range lines {
		lines[i] = scrub.Line(line)
	}
	return strings.Join(lines, "\n")
}
