package health

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/settle/settle/health/internal/view"
	"github.com/settle/settle/health/internal/words"
)

// essential lists the types of condition that must hold even beside Ready.
var essential = []string{"available", "healthy", "synced", "reconciled", "accepted", "programmed", "established"}

// conditionSigns reads the conditions of a status, or of a part of it.
func (r resourceStatus) conditionSigns(holder view.Fields) (signs []sign) {
	all := conditionsOf(holder)
	readyIsFresh := slices.ContainsFunc(all, func(c condition) bool { return c.Type == "Ready" && c.generation() >= r.generation })
	for _, c := range all {
		x, ok := r.conditionSign(c)
		if !ok {
			continue
		}
		if x.weight == partial && superseded(c, all) {
			x.weight = hint
		}
		x.fresh = c.generation() >= r.generation
		if seen := c.generation(); seen > 0 && !x.fresh {
			// Operators leave behind conditions that no longer matter to them.
			if readyIsFresh || x.weight < whole {
				continue
			}
			x.Verdict = verdict(Progressing, ReasonStale, fmt.Sprintf("its %s condition describes generation %d, not %d", view.Line(c.Type), seen, r.generation))
		}
		signs = append(signs, x)
	}
	return signs
}

// superseded reports whether a condition about a part has no say. A stage on the way has none once
// the work is done. An unknown part has none if the object is available, and has Degraded to tell of trouble.
func superseded(c condition, all []condition) bool {
	has := func(match func(condition) bool) bool { return slices.ContainsFunc(all, match) }
	if words.Split(c.Type).Sense() == words.Step {
		return has(func(c condition) bool { return c.isTrue() && isOutcome(words.Split(c.Type)) })
	}
	return c.Status == "Unknown" && c.Type != "Progressing" &&
		has(func(c condition) bool { return c.Type == "Available" && c.isTrue() }) && has(func(c condition) bool { return c.Type == "Degraded" })
}

// isOutcome reports whether a condition's type is one such as Complete.
func isOutcome(name words.Phrase) bool { return len(name) == 1 && name.Sense() == words.Done }

// conditionsOf returns the latest condition of each type, from a list or from a map by type.
func conditionsOf(holder view.Fields) (all []condition) {
	index := map[string]int{}
	add := func(name string, f view.Fields) {
		c := condition{Type: name, Status: truth(f.Get("status")), Reason: f.Text("reason"), Message: f.Text("message"), Fields: f}
		if c.isTrue() && (name == "NotReady" || name == "PartiallyReady") {
			name = "Ready" // They are its other values.
		}
		switch i, seen := index[name]; {
		case name == "" || placeholder(f):
		case !seen:
			index[name], all = len(all), append(all, c)
		case !c.Time("lastTransitionTime").Before(all[i].Time("lastTransitionTime")):
			all[i] = c
		}
	}
	list := holder.Items("conditions")
	if state := holder.Text("state"); len(list) > 0 && state == strings.ToLower(state) && state != "" && list[len(list)-1].Text("type") == state {
		list = list[len(list)-1:] // The list is a log of past states, each still marked True.
	}
	for _, f := range list {
		add(f.Text("type"), f)
	}
	byType := holder.Map("conditions")
	for _, name := range slices.Sorted(maps.Keys(byType.Raw)) {
		add(cmp.Or(byType.Text(name, "type"), name), byType.Map(name))
	}
	return all
}

// truth spells a boolean, or a word for one, as a condition's status.
func truth(value any) string {
	text, _ := value.(string)
	switch {
	case value == true || strings.EqualFold(text, "true"):
		return "True"
	case value == false || strings.EqualFold(text, "false"):
		return "False"
	}
	return text
}

func (c condition) generation() int64 {
	seen, _ := view.Generation(c.Get("observedGeneration"))
	return seen
}

// says gives a sign in the condition's own words.
func (c condition) says(state State, w weight) (sign, bool) {
	name, message := view.Line(c.Type), view.Line(c.Type)+" is "+view.Line(cmp.Or(c.Status, "set"))
	if name == "Ready" && c.isTrue() {
		message = "ready"
	}
	if c.Reason != "" && state != Ready {
		message += " (" + view.Line(c.Reason) + ")"
	}
	fallback := view.Word(name, string(state))
	if c.isFalse() && state != Ready {
		fallback = "Not" + fallback
	}
	v := c.explain(state, fallback, message)
	if v.Reason == ReasonNoStatus || v.Reason == ReasonStale {
		v.Reason = fallback // Callers act on those.
	}
	return sign{Verdict: v, weight: w}, true
}

// conditionSign tells a condition's polarity from its type.
func (r resourceStatus) conditionSign(c condition) (sign, bool) {
	name, reason := words.Split(c.Type), words.Split(c.Reason)
	switch sense := name.Subject(); {
	case name.EndsIn("enabled", "managed", "warning", "warnings", "advisory"), name.EndsIn("available") && name.Has("update", "upgrade"):
		return sign{}, false
	case name.Is("running") && reason.Sense() != words.Done && reconciling(c):
		return c.says(Progressing, partial)
	case name.Is("progressing"):
		return progressSign(c, reason)
	case sense == words.Busy || sense >= words.Paused:
		return abnormalSign(c, name, reason)
	case sense == words.Step || sense == words.Running && r.task:
		return c.says(Progressing, weightIf(!c.isTrue() && sense == words.Step, partial, hint))
	case sense != words.None:
		return r.normalSign(c, name, reason)
	case len(name) > 0 && strings.HasSuffix(name[len(name)-1], "ed"):
		// Most participles, such as Generated, name something achieved.
		if c.isTrue() {
			return c.says(Ready, hint)
		}
		return c.says(Progressing, hint)
	}
	return c.says(Unknown, hint)
}

// reconciling reports whether a Running condition means the operator, and not the object.
func reconciling(c condition) bool {
	message := words.Split(c.Message)
	return message.Sense() == words.Busy || message.Has("reconciliation")
}

func weightIf(test bool, then, otherwise weight) weight {
	if test {
		return then
	}
	return otherwise
}

// normalSign reads a condition that is True when all is well.
func (r resourceStatus) normalSign(c condition, name, reason words.Phrase) (sign, bool) {
	w := weightIf(name.Is(essential...) || name.EndsIn("synced") && name.Has("resource"), whole, partial)
	outcome := isOutcome(name)
	switch {
	case name.Is("ready"), outcome && c.isTrue() && r.task:
		w = summary
	case (outcome || name.Has("valid", "validated", "applied")) && reason.Sense() == words.Fatal:
		w = whole // The work failed, or the spec was refused and what is ready is an earlier one.
	case name.Has("backup", "backups") && !r.task && !r.backups:
		w = hint
	}
	switch desired, sized := r.desiredReplicas(); {
	case outcome && reason.Sense() == words.Fatal, r.task && name.Is("succeeded") && c.isFalse() && reason.Sense() >= words.Trouble:
		return c.says(Failed, w)
	case c.isTrue() && r.task && name.Sense() != words.Done && w != summary:
		return c.says(Progressing, hint)
	case c.isTrue() && c.Type == "Synced" && c.Reason == "ReconcileSuccess":
		// Crossplane's runtime says this once it has asked for a resource, and Ready once there is one.
		return c.says(Progressing, hint)
	case c.isTrue():
		return c.says(Ready, w)
	case w >= whole && reason.Sense() == words.Paused:
		return c.says(Suspended, w)
	case name.Is("available") && sized && desired == 0:
		return sign{}, false
	case name.Is("active", "running"), w == partial && unwanted(reason):
		return c.says(Progressing, hint)
	}
	return c.says(Progressing, w)
}

// unwanted reports whether a reason says that a part is not asked for.
func unwanted(reason words.Phrase) bool {
	return reason.EndsIn("disabled", "skipped") || reason.Has("not") && reason.EndsIn("required", "needed", "applicable", "enabled")
}

// abnormalSign reads a condition that is True, or merely present, when all is not well.
func abnormalSign(c condition, name, reason words.Phrase) (sign, bool) {
	sense := name.Sense()
	switch {
	case c.isFalse() && (sense >= words.Trouble || sense == words.Busy && len(name) == 1 && (reason.Sense() == words.Good || reason.Sense() == words.Done)):
		return c.says(Ready, hint)
	case !c.isTrue() && c.Status != "":
		return c.says(Unknown, hint)
	case sense == words.Paused:
		return c.says(Suspended, whole)
	case sense == words.Fatal && (len(name) == 1 || name.Has("invalid", "terminal", "stalled")):
		return c.says(Failed, whole)
	case sense == words.Busy && reason.Sense() == words.Done:
		return sign{}, false
	}
	return c.says(Progressing, whole)
}

// progressSign reads Progressing, which operators that copy Deployment leave
// True after a rollout, and the others set to False.
func progressSign(c condition, reason words.Phrase) (sign, bool) {
	switch sense := reason.Sense(); {
	case sense == words.Paused:
		return c.says(Suspended, whole)
	case c.isFalse() && (reason.Has("deadline") && sense == words.Trouble || reason.EndsIn("aborted")):
		return c.says(Failed, whole)
	case c.isFalse() && sense >= words.Trouble:
		return c.says(Progressing, partial)
	case c.isFalse() || c.Status == "":
		return c.says(Unknown, hint)
	case c.isTrue() && (sense == words.Done || sense == words.Good && reason.EndsIn("available", "ready", "deployed", "reconciled")):
		return c.says(Ready, hint)
	}
	return c.says(Progressing, weightIf(c.isTrue(), whole, partial))
}
