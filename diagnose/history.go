package diagnose

import (
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
)

// history is what a pod's status has shown during the run, and may no longer show.
type history struct {
	containers map[string]*record
	// arrivals counts the containers that have come up.
	arrivals int
}

// record is the history of one container. Its runs are numbered from 0, as its restarts count them.
type record struct {
	// baseline is the run it was in when the Doctor started, and run the latest one.
	baseline, run int
	// fair is the first run that began after all that has come up so far, and arrivals is how much that is.
	fair, arrivals int
	cameUp         bool
	// pullError is the latest reason why image could not be pulled.
	image, pullError string
}

func statuses(pod *corev1.Pod) []corev1.ContainerStatus {
	return slices.Concat(pod.Status.InitContainerStatuses, pod.Status.ContainerStatuses)
}

// observe adds a version of a pod to its history. It does no harm to see one twice.
func (d *Doctor) observe(pod *corev1.Pod) *history {
	h := d.histories[pod.UID]
	if h == nil {
		h = &history{containers: map[string]*record{}}
		d.histories[pod.UID] = h
	}
	all, before := statuses(pod), h.arrivals
	for _, s := range all {
		r := h.containers[s.Name]
		if r == nil {
			r = &record{baseline: baseline(pod, s, d.began), run: int(s.RestartCount)}
			h.containers[s.Name] = r
		}
		// An init container that has ended is no news to those that waited for it.
		if s.Ready && s.State.Running != nil && !r.cameUp {
			r.cameUp = true
			h.arrivals++
		}
	}
	for _, s := range all {
		r := h.containers[s.Name]
		if h.arrivals != before { // a run that shows in the same status may have begun first
			r.run = max(r.run, int(s.RestartCount))
		}
		if arrivals := d.peers.arrivals + h.arrivals; arrivals != r.arrivals {
			r.fair, r.arrivals = r.run+1, arrivals
		}
		if r.run = max(r.run, int(s.RestartCount)); time.Since(d.peers.arrived) < statusLag {
			r.fair = r.run + 1
		}
		r.notePull(pod, s)
	}
	return h
}

// baseline works out a container's restarts when the run began, though it is
// first seen later. Status shows the start of two runs at most, and rounds
// times down, so the baseline may be too high, but not too low.
func baseline(pod *corev1.Pod, s corev1.ContainerStatus, began time.Time) int {
	if pod.CreationTimestamp.After(began) {
		return 0
	}
	restarts := int(s.RestartCount)
	for _, state := range []corev1.ContainerState{s.State, s.LastTerminationState} {
		if state.Running != nil && state.Running.StartedAt.After(began) || state.Terminated != nil && state.Terminated.StartedAt.After(began) {
			restarts--
		}
	}
	return max(0, restarts)
}
