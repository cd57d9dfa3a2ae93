package diagnose

import (
	"regexp"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
)

// absentConfig matches how the kubelet says that a ConfigMap, a Secret or one of their keys is missing.
var absentConfig = regexp.MustCompile(`(?i)(configmap|secret)s? "[^"]+" not found|couldn't find key|references non-existent (config|secret) key`)

// scheduling finds why the pod has no node.
func (e exam) scheduling() (found []finding) {
	c := condition(e.pod, corev1.PodScheduled)
	if c.Status == corev1.ConditionFalse {
		// The scheduler of 1.34 appends a plugin's internal "not found" to its sentence.
		message := strings.Replace(c.Message, ". not found", ".", 1)
		found = append(found, finding{reason: reasonUnschedulable, message: detail("cannot be scheduled", message)})
	}
	// The scheduler says nothing while it waits for a volume to be made. Any
	// other complaint means that the claims' warnings are out of date.
	if c.Message == "" || strings.Contains(c.Message, "unbound") || strings.Contains(c.Message, "VolumeBinding") {
		for _, claim := range claimsOf(e.pod) {
			events := e.patient.ward.warnings.about(e.patient, subject{"PersistentVolumeClaim", claim}, "")
			if i := slices.IndexFunc(events, func(ev event) bool { return ev.reason == reasonProvisioning }); i >= 0 {
				found = append(found, provisioning(events[i]))
			}
		}
	}
	return found
}

// setup finds why the kubelet has not come to the pod's containers: only events tell.
func (e exam) setup() (found []finding) {
	begun := func(s corev1.ContainerStatus) bool {
		reason := waitingFor(s).Reason
		return reason != creating && reason != initializing
	}
	if slices.ContainsFunc(statuses(e.pod), begun) || condition(e.pod, corev1.PodReadyToStartContainers).Status == corev1.ConditionTrue {
		return nil
	}
	for _, ev := range e.events {
		if ev.reason != "FailedScheduling" && ev.part == "" {
			found = append(found, cannotStart("cannot start", ev.reason, ev.message))
		}
	}
	return found
}

func cannotStart(ours, topic, theirs string) finding {
	f := finding{reason: reasonCannotStart, topic: topic, message: detail(ours, theirs)}
	if absent := absentConfig.FindString(theirs); absent != "" {
		f.reason, f.topic = reasonMissingConfig, absent
	}
	return f
}
