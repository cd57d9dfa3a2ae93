package health

import (
	"fmt"
	"slices"

	"github.com/settle/settle/health/internal/view"
)

// The names under which operators count replicas. Of each, the first that is present is read.
var (
	specCounts      = []string{"replicas", "instances"}
	goalCounts      = []string{"desiredReplicas", "desiredNumberScheduled", "expectedNodes"}
	desiredCounts   = slices.Concat(goalCounts, specCounts)
	totalCounts     = []string{"replicas", "instances", "currentNumberScheduled"}
	updatedCounts   = []string{"updatedReplicas", "upToDateReplicas", "updatedNumberScheduled"}
	availableCounts = []string{"availableReplicas", "readyReplicas", "numberAvailable", "numberReady", "readyInstances", "availableNodes", "updatedAvailableReplicas"}
)

func firstCount(f view.Fields, names []string) (int, bool) {
	for _, name := range names {
		if n, ok := view.Whole(f.Get(name)); ok && n >= 0 {
			return int(n), true
		}
	}
	return 0, false
}

func (r resourceStatus) desiredReplicas() (int, bool) { return firstCount(r.spec, specCounts) }

// replicaSigns reads the counts of a resource that runs pods, as a Deployment does.
func (r resourceStatus) replicaSigns() (*Counts, []sign) {
	desired, sized := r.desiredReplicas()
	w := whole
	if !sized {
		desired, _ = firstCount(r.Fields, desiredCounts)
		w = partial
	}
	available, hasAvailable := firstCount(r.Fields, availableCounts)
	updated, hasUpdated := firstCount(r.Fields, updatedCounts)
	total, _ := firstCount(r.Fields, totalCounts)
	unavailable, _ := firstCount(r.Fields, []string{"unavailableReplicas"})
	silent := !hasAvailable && !hasUpdated && unavailable == 0
	if expected, _ := firstCount(r.Fields, goalCounts); silent && expected > 0 && !r.task {
		// A count of zero is usually left out.
		return nil, []sign{{Verdict: verdict(Progressing, "Unavailable", fmt.Sprintf("0 of %d available", expected)), weight: hint}}
	}
	if silent && !r.task && 0 < total && total < desired {
		return nil, []sign{{Verdict: verdict(Progressing, "Unavailable", fmt.Sprintf("%d of %d exist", total, desired)), weight: partial}}
	}
	if r.task || silent || !sized && desired == 0 && unavailable == 0 {
		return nil, nil
	}
	if !hasAvailable && r.Has("unavailableReplicas") {
		available = max(desired-unavailable, 0)
	}
	if !hasUpdated {
		updated = max(total, available)
	}
	counts := &Counts{Desired: desired, Updated: updated, Available: min(available, desired)}
	v := verdict(Progressing, "Unavailable", fmt.Sprintf("%d of %d available", counts.Available, desired))
	switch {
	case available < desired || unavailable > 0:
	case updated < max(desired, total) && !r.updatesInPart():
		v.Reason, v.Message = "Updating", fmt.Sprintf("%d of %d updated", updated, max(desired, total))
	case blank(r.Raw):
		return nil, nil
	default:
		v.State, v.Reason, w = Ready, "Available", partial
	}
	return counts, []sign{{Verdict: v, weight: w}}
}

// updatesInPart reports whether the spec lets replicas stay at an old revision.
func (r resourceStatus) updatesInPart() bool {
	strategy := r.spec.Map("updateStrategy")
	return strategy.Text("type") == "OnDelete" || !blank(strategy.Get("partition")) || !blank(strategy.Get("rollingUpdate", "partition"))
}

// shortfall reads a part of a status, such as a pool of nodes, that has fewer replicas ready than it has.
func (r resourceStatus) shortfall(part view.Fields, path string) []sign {
	desired, _ := firstCount(part, desiredCounts)
	if available, counted := firstCount(part, availableCounts); counted && available < desired && !r.task {
		return []sign{{Verdict: verdict(Progressing, "Unavailable", fmt.Sprintf("%s: %d of %d available", view.Line(path), available, desired)), weight: partial}}
	}
	return nil
}
