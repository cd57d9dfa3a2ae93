package deploy

import (
	"fmt"
	"reflect"
	"slices"
	"sync"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/settle/settle"
	"github.com/settle/settle/diagnose"
	"github.com/settle/settle/health"
	"github.com/settle/settle/internal/scrub"
	"github.com/settle/settle/internal/tree"
)

// reporter keeps the result, sends the events, and makes text from the cluster
// safe for both. It is safe for concurrent use, and guards the rows that it shows.
type reporter struct {
	mu       sync.Mutex
	progress func(Event)
	phase    Phase
	rows     []*Object
	// rollback is set once a run has failed. The rows of the failed run are final by then.
	rollback     *Rollback
	rollbackRows []*Object
	warnings     []string
	said         map[string]bool
	dryRun       bool

	secretsMu sync.RWMutex
	secrets   scrub.Secrets
}

func newReporter(progress func(Event)) *reporter {
	if progress == nil {
		progress = func(Event) {}
	}
	return &reporter{progress: progress, said: map[string]bool{}}
}

func newRow(gvk schema.GroupVersionKind, id settle.ID) *Object {
	return &Object{APIVersion: scrub.Line(gvk.GroupVersion().String()), Kind: scrub.Line(id.Kind), Namespace: scrub.Line(id.Namespace), Name: scrub.Line(id.Name)}
}

// show makes rows the objects of the result, or of its rollback. A row that is emptied is left out.
func (r *reporter) show(rows []*Object) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.phase == RollingBack {
		r.rollbackRows = rows
	} else {
		r.rows = rows
	}
}

func (r *reporter) begin(phase Phase, total int) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.phase != RollingBack {
		r.phase = phase
		r.progress(Event{Type: PhaseBegan, Phase: phase, Total: total})
	}
}

// update changes a row, and reports it if that made a difference.
func (r *reporter) update(row *Object, change func(*Object)) {
	r.mu.Lock()
	defer r.mu.Unlock()
	outcome, verdict := row.Outcome, row.Verdict
	if change(row); row.Outcome != outcome || !reflect.DeepEqual(row.Verdict, verdict) {
		r.progress(Event{Type: ObjectChanged, Phase: r.phase, Object: *row})
	}
}

func (r *reporter) judged(row *Object, verdict health.Verdict) {
	verdict = r.safeVerdict(verdict)
	r.update(row, func(o *Object) { o.Verdict = verdict })
}

func (r *reporter) obstacle(format string, args ...any) {
	r.say(Obstacle, fmt.Sprintf(format, args...))
}
func (r *reporter) warn(format string, args ...any) { r.say(Warning, fmt.Sprintf(format, args...)) }
func (r *reporter) serverWarning(text string)       { r.warn("the server warns: %s", r.safe(text)) }

// say sends each message once.
func (r *reporter) say(kind EventType, message string) {
	message = scrub.Line(message)
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.said[message] {
		return
	}
	if r.said[message] = true; kind == Warning {
		r.warnings = append(r.warnings, message)
	}
	r.progress(Event{Type: kind, Phase: r.phase, Message: message})
}

func (r *reporter) failure(err error, unready []*Object) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.progress(Event{Type: Failure, Phase: r.phase, Message: inert(err.Error()), Unready: copies(unready)})
}

func (r *reporter) rolledBack(rollback Rollback) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.rollback = &rollback
}

func (r *reporter) result() *Result {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.rollback != nil && r.rollback.Skipped == "" {
		r.rollback.Objects = copies(r.rollbackRows)
	}
	return &Result{DryRun: r.dryRun, Objects: copies(r.rows), Rollback: r.rollback, Warnings: r.warnings}
}

func copies(rows []*Object) []Object {
	objects := make([]Object, 0, len(rows))
	for _, row := range rows {
		if row.Name != "" || row.Kind != "" {
			objects = append(objects, *row)
		}
	}
	return objects
}

// hide makes safe hide the values of a Secret.
func (r *reporter) hide(secret tree.Map) {
	r.secretsMu.Lock()
	defer r.secretsMu.Unlock()
	r.secrets.Add(secret)
}

// safe returns text from the cluster without Secret values and control sequences.
func (r *reporter) safe(text string) string {
	r.secretsMu.RLock()
	defer r.secretsMu.RUnlock()
	return inert(r.secrets.Hide(text))
}

func (r *reporter) safeError(err error) error { return &worded{r.safe(err.Error()), []error{err}} }

func (r *reporter) safeVerdict(v health.Verdict) health.Verdict {
	v.Reason, v.Message, v.Causes = scrub.Line(v.Reason), scrub.Line(r.safe(v.Message)), slices.Clone(v.Causes)
	for i := range v.Causes {
		cause := &v.Causes[i]
		cause.Message, cause.Logs = r.safe(cause.Message), slices.Clone(cause.Logs)
		for j, line := range cause.Logs {
			cause.Logs[j] = r.safe(line)
		}
	}
	return v
}

func (r *reporter) safeDetails(d diagnose.Details) diagnose.Details {
	d.Warnings = slices.Clone(d.Warnings)
	for i, warning := range d.Warnings {
		d.Warnings[i].Message = r.safe(warning.Message)
	}
	return d
}
