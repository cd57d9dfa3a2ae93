package kinds

import (
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
)

// LastSeen returns when an event last happened. The two event APIs fill different fields.
func LastSeen(e *corev1.Event) time.Time {
	times := []time.Time{e.FirstTimestamp.Time, e.LastTimestamp.Time, e.EventTime.Time}
	if e.Series != nil {
		times = append(times, e.Series.LastObservedTime.Time)
	}
	if latest := slices.MaxFunc(times, time.Time.Compare); !latest.IsZero() {
		return latest
	}
	return e.CreationTimestamp.Time
}
