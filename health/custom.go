package health

import (
	"slices"
	"strings"

	"github.com/settle/settle/health/internal/view"
	"github.com/settle/settle/health/internal/words"
)

// A custom resource is judged by reading every sign in its status, and letting
// the gravest of those that count decide.

// sign is one thing that a status says.
type sign struct {
	Verdict
	weight weight
	// fresh is whether it says that it describes the current generation.
	fresh bool
}

// weight is how far a sign speaks for the whole object.
type weight int

const (
	// hint counts only where there is no other sign.
	hint weight = iota
	// partial is about a part of the object, and does not count beside a summary.
	partial
	// whole always counts.
	whole
	// summary is a condition such as Ready, into which the operator has folded the parts.
	summary
)

// gravity orders the states of signs.
var gravity = []State{Unknown, Ready, Progressing, Failed, Suspended}

// resourceStatus is the status of a custom resource, which may have any shape.
type resourceStatus struct {
	view.Fields
	spec       view.Fields
	generation int64
	// task is whether the kind runs to an end, so that running is not ready.
	task bool
	// backups is whether they are what the kind is about, and no side task.
	backups bool
}

// taskNouns end the names of kinds that run to an end.
var taskNouns = []string{"job", "run", "workflow", "experiment", "backup", "restore", "build", "migration"}

func judgeCustom(s subject) Verdict {
	if v, ok := pausedBySpec(s); ok {
		return v
	}
	lenient, kind := view.Wrap(s.Raw), view.Kind(s.source).Kind
	noun := words.Split(kind)
	status := resourceStatus{
		Fields: lenient.Map("status"), spec: lenient.Map("spec"), generation: s.generation(),
		task: noun.EndsIn(taskNouns...) && !noun.Has("cron", "scheduled", "scaled"), backups: noun.Has("backup", "backups"),
	}
	counts, replicaSigns := status.replicaSigns()
	signs := slices.Concat(status.conditionSigns(status.Fields), status.fieldSigns(), replicaSigns)
	if s.Outdated() {
		// Some operators record a generation only once it has worked, and explain in a condition why it has not.
		signs = slices.DeleteFunc(signs, func(x sign) bool { return !x.fresh || x.State == Ready })
		signs = append(signs, sign{Verdict: s.stale(), weight: whole})
	}
	if len(signs) == 0 && strings.HasSuffix(kind, "ProviderConfig") {
		// Each Crossplane provider has such a kind in a group of its own. It promises conditions and gets none.
		return status.silent(PromiseNothing)
	}
	if len(signs) == 0 {
		return status.silent(s.facts.Promise)
	}
	v := gravest(signs)
	if v.Reason != ReasonStale {
		v.Counts = counts
	}
	return v
}

func pausedBySpec(s subject) (Verdict, bool) {
	spec := view.Wrap(s.Raw).Map("spec")
	for _, field := range []string{"suspend", "suspended", "paused", "pause"} {
		if spec.Bool(field) {
			return verdict(Suspended, "Suspended", "suspended by spec."+field), true
		}
	}
	return Verdict{}, false
}

// gravest returns the verdict of the gravest sign that counts. Among equals the
// weightiest wins, and then the first.
func gravest(signs []sign) Verdict {
	least := hint
	for _, x := range signs {
		if x.weight == summary {
			least = whole
		} else if x.weight > hint {
			least = max(least, partial)
		}
	}
	counted := slices.DeleteFunc(signs, func(x sign) bool { return x.weight < least })
	return slices.MaxFunc(counted, func(a, b sign) int {
		if a.State != b.State {
			return slices.Index(gravity, a.State) - slices.Index(gravity, b.State)
		}
		return int(a.weight - b.weight)
	}).Verdict
}

// ofPart makes a sign about a part into one about the object, which a part can
// hold back, but neither fail nor suspend.
func (x sign) ofPart(limit weight) sign {
	x.weight = min(x.weight, limit)
	switch x.State {
	case Failed:
		x.State = Progressing
	case Suspended:
		x.weight = hint
	}
	return x
}

// silent judges a status that says nothing about readiness.
func (r resourceStatus) silent(promise Promise) Verdict {
	if promise == PromiseUnknown && r.Has("conditions") {
		promise = PromiseStatus
	}
	reason, message := "NoReadiness", "its status says nothing about readiness"
	if blank(r.Raw) {
		reason, message = ReasonNoStatus, "nothing has reported on it"
	}
	switch {
	case promise == PromiseStatus:
		return verdict(Progressing, reason, message+" yet")
	case promise == PromiseNothing:
		return verdict(Ready, reason, "exists, and its kind reports no readiness")
	case reason != ReasonNoStatus:
		return verdict(Ready, reason, "its controller has written a status, and reports no trouble")
	}
	return verdict(Unknown, reason, message+", and its CRD is not known")
}

// blank reports whether a value holds only what schemas set by default.
func blank(value any) bool {
	switch v := value.(type) {
	case map[string]any:
		if placeholder(view.Wrap(v)) {
			return true
		}
		for _, field := range v {
			if !blank(field) {
				return false
			}
		}
		return true
	case []any:
		return !slices.ContainsFunc(v, func(item any) bool { return !blank(item) })
	}
	n, number := view.Whole(value)
	return number && n <= 0 || value == nil || value == "" || value == false
}

// placeholder reports whether a condition is a schema's default.
func placeholder(c view.Fields) bool {
	return c.Text("status") == "Unknown" && strings.HasPrefix(c.Text("lastTransitionTime"), "1970-")
}
