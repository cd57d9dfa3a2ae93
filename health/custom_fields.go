package health

import (
	"cmp"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/settle/settle/health/internal/view"
	"github.com/settle/settle/health/internal/words"
)

// The nouns in which the names of telling fields end.
var (
	stageNouns = []string{"phase", "state", "status", "health", "stage", "compliant"}
	flagNouns  = []string{"ready", "healthy", "available", "synced"}
	errorNouns = []string{"error", "errors", "failure", "problems"}
	// labelNouns end the names of fields whose text somebody chose, or that tells of no state.
	labelNouns = []string{"name", "namespace", "id", "ref", "type", "kind", "mode", "level", "policy", "strategy", "message", "description"}
)

// oneWord matches the spelling of a constant, such as CreateFailed or CREATE_FAILED.
var oneWord = regexp.MustCompile(`^[A-Za-z][A-Za-z_]*$`)

// partDepth is how far below status the parts of an object are looked for.
const partDepth = 2

// reportsReadiness tells whether a field in a status schema promises a report.
func reportsReadiness(field string) bool {
	name := words.Split(field)
	return name.Is(stageNouns...) || name.Is(flagNouns...) || name.EndsIn("phase") ||
		slices.Contains([]string{"conditions", "parents", "ancestors", "readyReplicas", "availableReplicas", "readyToUse"}, field)
}

// fieldSigns reads what a status says outside its own conditions.
func (r resourceStatus) fieldSigns() []sign {
	signs := r.walk(r.Fields, "", 0)
	if at := address(r.Fields); at != "" {
		signs = append(signs, sign{Verdict: verdict(Ready, "HasAddress", "served at "+at), weight: hint})
	}
	return signs
}

func (r resourceStatus) walk(holder view.Fields, path string, depth int) (signs []sign) {
	for _, field := range slices.Sorted(maps.Keys(holder.Raw)) {
		name, value := words.Split(field), holder.Raw[field]
		if field == "conditions" || name.Has("history", "previous", "spec", "config", "configuration") {
			continue
		}
		found := r.partSigns(value, name, path+field, depth)
		if x, ok := r.fieldSign(name, path+field, value, holder); ok {
			found = append(found, x)
		}
		for _, x := range found {
			if name.Has("last", "backup", "backups") && !name.Has("operation", "reconcile") {
				x = x.ofPart(hint) // It tells of the past, or of a side task.
			}
			signs = append(signs, x)
		}
	}
	return signs
}

// partSigns reads an object, or a list of them, inside a status.
func (r resourceStatus) partSigns(value any, name words.Phrase, path string, depth int) (signs []sign) {
	if depth == partDepth {
		return nil
	}
	parts, listed := value.([]any)
	if !listed {
		parts = []any{value}
	}
	// A field such as applicationState is no part: it holds the state of the whole.
	own := !listed && depth == 0 && (name.Is(stageNouns...) || name.EndsIn("state") && !name.Has("current", "observed"))
	for _, part := range r.withoutLeftovers(parts) {
		for _, x := range r.conditionSigns(part) {
			x.Message = path + ": " + x.Message
			signs = append(signs, x.ofPart(partial))
		}
		signs = append(signs, r.shortfall(part, path)...)
		for _, x := range r.walk(part, path+".", depth+1) {
			switch {
			case own && x.weight == whole:
			case x.State == Ready, x.Reason == "Unknown":
				x = x.ofPart(hint) // One good part does not make a whole.
			default:
				x = x.ofPart(partial)
			}
			signs = append(signs, x)
		}
	}
	return signs
}

// withoutLeftovers returns the objects among parts. In the Gateway API's manner
// of reporting, a controller writes all its entries at once, so beside a current
// entry of its own an older one is about a parent that the spec no longer names.
func (r resourceStatus) withoutLeftovers(parts []any) (kept []view.Fields) {
	fresh := func(part view.Fields) bool {
		return slices.ContainsFunc(conditionsOf(part), func(c condition) bool { return c.generation() >= r.generation })
	}
	answered := map[string]bool{}
	for _, part := range parts {
		if raw, ok := part.(map[string]any); ok {
			kept = append(kept, r.Child(raw))
			if controller, _ := raw["controllerName"].(string); controller != "" && fresh(r.Child(raw)) {
				answered[controller] = true
			}
		}
	}
	return slices.DeleteFunc(kept, func(part view.Fields) bool { return answered[part.Text("controllerName")] && !fresh(part) })
}

// fieldSign reads a phase, a flag such as "ready: true", or an error.
func (r resourceStatus) fieldSign(name words.Phrase, path string, value any, holder view.Fields) (sign, bool) {
	text, _ := value.(string)
	flag := truth(value)
	w := weightIf(len(name) == 1, whole, partial)
	path = view.Line(path)
	switch {
	case len(name) == 0 || name.Has("desired", "target", "expected", "requested"):
	case name.EndsIn(errorNouns...), name.EndsIn("message", "reason") && name.Has(errorNouns...):
		if text = errorText(value); text != "" {
			return sign{Verdict: verdict(Progressing, "Error", detail(path, text)), weight: whole}, true
		}
	case name.EndsIn(flagNouns...) && name.Sense() == words.Good || name[0] == "ready" || name.EndsIn("replicas"):
		var have, want int
		if n, _ := fmt.Sscanf(text, "%d/%d", &have, &want); n == 2 {
			flag = truth(have >= want)
		}
		message := fmt.Sprintf("%s is %s", path, view.Line(cmp.Or(text, strings.ToLower(flag))))
		switch flag {
		case "True":
			return sign{Verdict: verdict(Ready, "Ready", message), weight: w}, true
		case "False":
			return sign{Verdict: verdict(Progressing, "NotReady", message), weight: w}, true
		}
	case value == true && name.Sense() >= words.Paused:
		x := r.stageSign(name, w)
		x.Reason, x.Message = view.Word(path, string(x.State)), path+" is true"
		if w == partial {
			x = x.ofPart(partial)
		}
		return x, true
	case name.EndsIn(stageNouns...) && text != "" && flag != "True" && flag != "False":
		x := r.stageSign(words.Split(text), w)
		x.Reason, x.Message = view.Word(text, string(x.State)), fmt.Sprintf("%s is %s", path, view.Line(text))
		if x.State != Ready {
			x.Message = detail(x.Message, cmp.Or(holder.Text("message"), holder.Text("reason"), holder.Text("description")))
		}
		if w == partial && !name.EndsIn("phase") {
			x = x.ofPart(partial)
		}
		return x, true
	case !name.EndsIn(labelNouns...) && !strings.Contains(path, ".") && oneWord.MatchString(text):
		// Whatever the field is called, a value such as Pending or NotFound is no good news.
		if phrase := words.Split(text); !phrase.Has("no") && (phrase.Sense() == words.Busy || phrase.Sense() >= words.Trouble) {
			return sign{Verdict: verdict(Progressing, view.Word(text, string(Progressing)), path+" is "+text), weight: hint}, true
		}
	}
	return sign{}, false
}

// stageSign gives the state and weight of a phase.
func (r resourceStatus) stageSign(stage words.Phrase, w weight) sign {
	state := Progressing
	switch sense := stage.Stage(); {
	case stage.Is("unknown"):
	case sense == words.None:
		state, w = Unknown, hint
	case sense == words.Step:
		w = hint
	case r.task && (sense == words.Running || stage.Is("created", "active", "accepted")):
	case sense == words.Good, sense == words.Running, sense == words.Done:
		state = Ready
	case sense == words.Paused:
		state = Suspended
	case sense == words.Fatal, r.task && stage.Is("error"):
		state = Failed
	}
	return sign{Verdict: Verdict{State: state}, weight: w}
}

// errorText returns the words of an error, which may be an object or a list.
func errorText(value any) string {
	switch v := value.(type) {
	case string:
		if words.Split(v).Is("none", "false", "nil") {
			return ""
		}
		return v
	case map[string]any:
		return errorText(v["message"])
	case []any:
		if len(v) > 0 {
			return errorText(v[0])
		}
	}
	return ""
}
