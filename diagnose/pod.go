package diagnose

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
)

// The reasons of a container that waits for nothing but its turn.
const (
	creating     = "ContainerCreating"
	initializing = "PodInitializing"
)

// exam is the look at one pod.
type exam struct {
	patient *patient
	pod     *corev1.Pod
	history *history
	// events are its warnings, the newest first.
	events []event
	// restarts is [Options.Restarts].
	restarts int
}

func (d *Doctor) podFindings(p *patient, pod *corev1.Pod) []finding {
	e := exam{patient: p, pod: pod, history: d.observe(pod), restarts: d.opts.Restarts}
	if pod.Status.Phase == corev1.PodSucceeded || ready(pod) && pod.Spec.RestartPolicy == corev1.RestartPolicyAlways {
		return nil
	}
	e.events = p.ward.warnings.aboutPod(p, pod)
	var found []finding
	switch {
	case ended(pod):
		found = e.failure()
	case pod.Spec.NodeName == "":
		found = e.scheduling()
	default:
		found = slices.Concat(e.setup(), e.sidecars(), e.gates())
		for _, s := range statuses(pod) {
			found = append(found, e.container(s)...)
		}
	}
	for i := range found {
		found[i].pods = []string{pod.Name}
	}
	return found
}

func ended(pod *corev1.Pod) bool {
	return pod.Status.Phase == corev1.PodSucceeded || pod.Status.Phase == corev1.PodFailed
}

func ready(pod *corev1.Pod) bool {
	return condition(pod, corev1.PodReady).Status == corev1.ConditionTrue
}

func condition(pod *corev1.Pod, kind corev1.PodConditionType) corev1.PodCondition {
	for _, c := range pod.Status.Conditions {
		if c.Type == kind {
			return c
		}
	}
	return corev1.PodCondition{}
}

func waitingFor(s corev1.ContainerStatus) corev1.ContainerStateWaiting {
	return *cmp.Or(s.State.Waiting, &corev1.ContainerStateWaiting{})
}

// specOf returns the container of that name, and whether it is an init container.
func specOf(pod *corev1.Pod, name string) (_ corev1.Container, init bool) {
	for i, c := range slices.Concat(pod.Spec.InitContainers, pod.Spec.Containers) {
		if c.Name == name {
			return c, i < len(pod.Spec.InitContainers)
		}
	}
	return corev1.Container{}, false
}

// runsFirst reports whether a container is an init container, and not a sidecar declared as one.
func (e exam) runsFirst(name string) bool {
	c, init := specOf(e.pod, name)
	return init && (c.RestartPolicy == nil || *c.RestartPolicy != corev1.ContainerRestartPolicyAlways)
}

// call gives a container's name for a message.
func (e exam) call(name string) string {
	if e.runsFirst(name) {
		return fmt.Sprintf("init container %q", name)
	}
	return fmt.Sprintf("container %q", name)
}

// eventOf returns a container's latest event with that reason and beginning.
func (e exam) eventOf(container, reason, prefix string) (event, bool) {
	for _, ev := range e.events {
		mine := ev.part == "" || strings.HasSuffix(ev.part, "{"+container+"}")
		if mine && ev.reason == reason && strings.HasPrefix(ev.message, prefix) {
			return ev, true
		}
	}
	return event{}, false
}

// detail appends the cluster's words, if there are any, to ours.
func detail(ours, theirs string) string {
	if theirs = strings.TrimSpace(theirs); theirs == "" {
		return ours
	}
	return ours + ": " + theirs
}

// container finds why one container of a live pod is not ready.
func (e exam) container(s corev1.ContainerStatus) []finding {
	waiting := waitingFor(s)
	switch {
	case s.Ready, waiting.Reason == initializing:
		return nil
	case imageTrouble(waiting.Reason):
		return []finding{e.image(s)}
	}
	found := e.crash(s)
	switch waiting.Reason {
	case "", creating, "CrashLoopBackOff":
		return append(found, e.probes(s, len(found) > 0)...)
	}
	return append(found, cannotStart(e.call(s.Name)+" cannot start", s.Name, cmp.Or(waiting.Message, waiting.Reason)))
}

// probes finds the probe that holds an unready container back, or that had it killed.
func (e exam) probes(s corev1.ContainerStatus, crashed bool) []finding {
	var since time.Time
	probes := []string{"Liveness", "Startup"}
	switch last := cmp.Or(s.State.Terminated, s.LastTerminationState.Terminated); {
	case crashed && last != nil:
		since = last.StartedAt.Time
	case s.State.Running != nil:
		since, probes = s.State.Running.StartedAt.Time, append(probes, "Readiness")
	default:
		return nil
	}
	for _, probe := range probes {
		if ev, ok := e.eventOf(s.Name, "Unhealthy", probe); ok && !ev.last.Before(since) {
			return []finding{{reason: reasonProbeFailed, topic: s.Name, message: detail(e.call(s.Name)+" is not ready", ev.message)}}
		}
	}
	if crashed {
		return nil
	}
	state := " is running, but not ready"
	if e.runsFirst(s.Name) {
		state = " has not finished"
	}
	return []finding{{reason: reasonContainerWaits, topic: s.Name, message: e.call(s.Name) + state}}
}

// gates finds the readiness gates that hold back a pod whose containers are ready.
func (e exam) gates() []finding {
	if c := condition(e.pod, corev1.PodReady); c.Reason == "ReadinessGatesNotReady" {
		return []finding{{reason: reasonGate, message: detail("a readiness gate is closed", c.Message)}}
	}
	return nil
}

// sidecars finds the containers that keep a pod from completing after another has done its work.
func (e exam) sidecars() []finding {
	if e.pod.Spec.RestartPolicy == corev1.RestartPolicyAlways {
		return nil
	}
	var done, running []string
	injected := e.patient.workload.template != nil
	for _, s := range e.pod.Status.ContainerStatuses {
		switch end := s.State.Terminated; {
		case end != nil && (end.ExitCode == 0 || e.pod.Spec.RestartPolicy == corev1.RestartPolicyNever):
			done = append(done, strconv.Quote(s.Name))
		case s.State.Running != nil:
			running = append(running, strconv.Quote(s.Name))
			injected = injected && !slices.ContainsFunc(e.patient.workload.template.Spec.Containers,
				func(c corev1.Container) bool { return c.Name == s.Name })
		}
	}
	if len(done) == 0 || len(running) == 0 {
		return nil
	}
	culprit := "container"
	if injected {
		culprit = "the injected sidecar"
	}
	names := strings.Join(running, ", ")
	return []finding{{
		reason: reasonSidecar, topic: names,
		message: fmt.Sprintf("container %s has ended, but %s %s keeps running", strings.Join(done, ", "), culprit, names),
	}}
}
