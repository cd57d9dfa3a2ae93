package diagnose

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
)

// recentCrash is how long the kubelet holds a crash against a container that runs again.
const recentCrash = 10 * time.Minute

// crash finds out whether an unready container is crashing, and whether that is final.
func (e exam) crash(s corev1.ContainerStatus) []finding {
	r, end := e.history.containers[s.Name], cmp.Or(s.State.Terminated, s.LastTerminationState.Terminated)
	running := s.State.Running != nil
	switch {
	case end == nil, end.ExitCode == 0 && e.mayEnd(s.Name):
		return nil
	case running && int(s.RestartCount) <= r.baseline && time.Since(end.FinishedAt.Time) > recentCrash:
		return nil
	case e.restartPolicy(s.Name) == corev1.RestartPolicyNever && s.RestartCount == 0 && s.State.Terminated != nil:
		return e.exit(s)
	}
	f := finding{topic: fmt.Sprint(s.Name, end.ExitCode), run: e.runOf(s), crashing: e.crashing(s)}
	f.reason, f.message = e.describeCrash(s, end)
	spec, _ := specOf(e.pod, s.Name)
	f.flaps = spec.ReadinessProbe == nil && spec.StartupProbe == nil && !e.mayEnd(s.Name)
	// It is the run that crashed that counts: the one after it may yet succeed.
	f.final = f.run.number >= max(r.baseline+e.restarts, r.fair) && !e.patient.workload.retries && !e.siblingComingUp(s.Name)
	return []finding{f}
}

func (e exam) describeCrash(s corev1.ContainerStatus, end *corev1.ContainerStateTerminated) (reason, message string) {
	reason, once, again := reasonCrashLoop, "crashed", "keeps crashing"
	switch {
	case end.Reason == reasonOutOfMemory:
		reason, once, again = reasonOutOfMemory, "ran out of memory", "keeps running out of memory"
	case end.ExitCode == 0:
		once, again = "exited", "keeps exiting"
	}
	what, facts := again, e.ending(s.Name, end)
	if e.runOf(s).number == 0 {
		what = once
	}
	switch {
	case s.RestartCount == 1:
		facts += ", 1 restart"
	case s.RestartCount > 1:
		facts += fmt.Sprintf(", %d restarts", s.RestartCount)
	}
	return reason, detail(fmt.Sprintf("%s %s (%s)", e.call(s.Name), what, facts), startError(end))
}

// mayEnd reports whether a container is meant to exit.
func (e exam) mayEnd(name string) bool {
	return e.runsFirst(name) || e.restartPolicy(name) != corev1.RestartPolicyAlways
}

// restartPolicy is a container's own, or else its pod's.
func (e exam) restartPolicy(name string) corev1.RestartPolicy {
	if c, _ := specOf(e.pod, name); c.RestartPolicy != nil {
		return corev1.RestartPolicy(*c.RestartPolicy)
	}
	return e.pod.Spec.RestartPolicy
}

// crashing tells a container in a crash loop from one that stumbled and is now starting.
func (e exam) crashing(s corev1.ContainerStatus) bool {
	if s.State.Running != nil {
		return int(s.RestartCount) >= e.restarts
	}
	return s.State.Terminated != nil || s.LastTerminationState.Terminated != nil
}

// siblingComingUp reports whether another container of the pod is on its way to being ready.
func (e exam) siblingComingUp(name string) bool {
	return slices.ContainsFunc(statuses(e.pod), func(s corev1.ContainerStatus) bool {
		return s.Name != name && !s.Ready && !e.crashing(s) && waitingFor(s).Reason != initializing
	})
}

// failure finds why a pod has failed for good.
func (e exam) failure() (found []finding) {
	// The kubelet gives a reason when it has evicted or rejected the pod.
	if status := e.pod.Status; status.Reason != "" {
		return []finding{{reason: reasonPodFailed, topic: status.Reason, message: detail("a pod failed ("+status.Reason+")", status.Message)}}
	}
	for _, s := range statuses(e.pod) {
		// A sidecar among the init containers is stopped by the kubelet, with any exit code.
		_, init := specOf(e.pod, s.Name)
		if end := s.State.Terminated; end != nil && end.ExitCode != 0 && (!init || e.runsFirst(s.Name)) {
			found = append(found, e.exit(s)...)
		}
	}
	return found
}

// exit describes a container that failed and will not be restarted.
func (e exam) exit(s corev1.ContainerStatus) []finding {
	end := s.State.Terminated
	return []finding{{
		reason: reasonExited, topic: fmt.Sprint(s.Name, end.ExitCode), run: e.runOf(s), crashing: true,
		message: detail(fmt.Sprintf("%s failed (%s)", e.call(s.Name), e.ending(s.Name, end)), startError(end)),
	}}
}

// ending says how a run ended.
func (e exam) ending(name string, end *corev1.ContainerStateTerminated) string {
	facts := []string{fmt.Sprint("exit ", end.ExitCode)}
	if end.Reason == reasonOutOfMemory {
		facts = append(facts, end.Reason)
		if spec, _ := specOf(e.pod, name); !spec.Resources.Limits.Memory().IsZero() {
			facts = append(facts, "limit "+spec.Resources.Limits.Memory().String())
		}
	}
	return strings.Join(facts, ", ")
}

// startError is the runtime's explanation for a program that never ran, and so has no log.
func startError(end *corev1.ContainerStateTerminated) string {
	if end.Reason == "StartError" || end.Reason == "ContainerCannotRun" {
		return end.Message
	}
	return ""
}

// runOf returns the latest run of a container that has ended.
func (e exam) runOf(s corev1.ContainerStatus) run {
	r := run{pod: e.pod.Name, uid: e.pod.UID, container: s.Name, number: int(s.RestartCount), previous: s.State.Terminated == nil}
	if s.State.Running != nil {
		r.number--
	}
	if end := cmp.Or(s.State.Terminated, s.LastTerminationState.Terminated); startError(end) == "" {
		r.lastWords = end.Message
	}
	return r
}
