package view

import (
	"fmt"
	"slices"
	"strings"

	"github.com/settle/settle/deploy"
	"github.com/settle/settle/diagnose"
	"github.com/settle/settle/health"
)

// How much evidence is shown. The JSON has all of it.
const (
	mostCulprits = 5
	mostPods     = 5
	mostWarnings = 3
)

// culprits returns the objects that explain a failure, the gravest first. One
// that was merely on its way counts only if no other has failed.
func culprits(objects []deploy.Object) []*deploy.Object {
	var pending []*deploy.Object
	for i := range objects {
		pending = append(pending, &objects[i])
	}
	pending = gravestFirst(pending)
	if len(pending) > 0 && pending[0].State == health.Failed {
		pending = slices.DeleteFunc(pending, func(o *deploy.Object) bool { return o.State != health.Failed && len(o.Causes) == 0 })
	}
	return pending
}

// failure adds each cause with its evidence, or message if no object is to blame.
func (p *page) failure(message string, objects []deploy.Object) {
	if !p.culprits(objects, true) {
		p.paragraph(failedMark, message)
	}
}

// culprits adds the causes of a failure, and reports whether there are any.
func (p *page) culprits(objects []deploy.Object, withEvidence bool) bool {
	all := culprits(objects)
	for _, o := range all[:min(len(all), mostCulprits)] {
		p.paragraph(failedMark, join(": ", o.ID().String(), join("; ", o.Message, o.Note)))
		if withEvidence {
			p.causes(o)
		}
		if withEvidence && len(o.Causes) == 0 {
			p.details(o.Details)
		}
	}
	if more := len(all) - mostCulprits; more > 0 {
		p.line(failedMark, plain.of(fmt.Sprintf("and %d more that are not ready", more)))
	}
	return len(all) > 0
}

// causes adds what o's message leaves out: further causes, the pods of each, and their logs.
func (p *page) causes(o *deploy.Object) {
	for _, cause := range o.Causes {
		if !strings.Contains(o.Message, cause.Message) {
			p.paragraph(indent, cause.Message)
		}
		if len(cause.Pods) == 0 {
			continue
		}
		pods := "pod " + cause.Pods[0]
		if more := len(cause.Pods) - 1; more > 0 {
			pods += fmt.Sprintf(" (and %d more)", more)
		}
		if len(cause.Logs) > 0 {
			pods += ", last run:"
		}
		p.line(indent, faint.of(pods))
		for _, line := range cause.Logs {
			p.line(indent, faint.of("│ "), plain.of(line))
		}
	}
}

// details adds an object's pods and recent warnings.
func (p *page) details(d diagnose.Details) {
	var rows [][]span
	for _, pod := range d.Pods[:min(len(d.Pods), mostPods)] {
		readiness, revision := yellow.of("not ready"), ""
		if pod.Ready {
			readiness = green.of("ready")
		}
		if pod.Old {
			revision = "old"
		}
		rows = append(rows, []span{
			plain.of("pod " + pod.Name), plain.of(pod.Status), readiness, plain.of(count(pod.Restarts, "restart")), faint.of(revision),
		})
	}
	p.table(indent, rows)
	if more := len(d.Pods) - mostPods; more > 0 {
		p.line(indent, faint.of("and "+count(more, "more pod")))
	}
	for _, w := range d.Warnings[:min(len(d.Warnings), mostWarnings)] {
		p.paragraph(yellow.of("    ! "), fmt.Sprintf("%s, %s ago (%s): %s", w.Reason, age(w.Last), count(max(w.Count, 1), "time"), w.Message))
	}
}
