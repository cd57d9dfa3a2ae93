package nodes

import (
	"crypto/sha256"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

const (
	// glimpse is how long an exit or a failed pull shows before "back-off" replaces it.
	glimpse = 300 * time.Millisecond
	// recheck is how often a held pod looks for what it lacks.
	recheck = 500 * time.Millisecond
	// probePeriod is how often a failing probe is reported.
	probePeriod = 5 * time.Second
)

// backOff is the pause after a number of failures. It is short while somebody
// may be watching, and then grows, so that forgotten pods cost little.
func backOff(failures int32) time.Duration {
	return time.Second << min(max(failures-10, 0), 4)
}

type role int

const (
	regular role = iota
	initial      // an init container, which runs to its end
	sidecar      // an init container that keeps running
)

// A container is the simulated state of one container. What its status points
// to is never changed, so a plain copy is a snapshot.
type container struct {
	role   role
	status corev1.ContainerStatus
	runs   int32
	since  time.Time // when the latest run began, or ended if it has
	done   bool      // it will not run again

	fate   fate // at the start of the latest run, or at the last change
	doomed bool // the latest run ends in a crash
	probed time.Time

	pull         pull
	log, lastLog runLog // of status.State and status.LastTerminationState
}

// advance takes c as far as it can go by now. held says that it may not start.
func (t *turn) advance(c *container, spec *corev1.Container, held bool) error {
	f, badFate := fateOf(t.pod, spec.Name)
	if badFate != nil {
		t.warn(badFate.Error(), fmt.Sprintf("pod %s/%s: %v", t.pod.Namespace, t.pod.Name, badFate))
	}
	if c.status.State.Running != nil && (c.status.Image != spec.Image || badFate != nil) {
		t.exit(c, 0, "Completed")
		c.retire()
		c.wait("ContainerCreating", "")
		c.since = time.Time{} // it was replaced, so it need not back off
	}
	if c.status.State.Running == nil {
		if c.done || held || t.backingOff(c) {
			return nil
		}
		if badFate != nil {
			t.misconfigured(c, badFate.Error())
			return nil
		}
		if started, err := t.start(c, spec, f); !started {
			return err
		}
	}
	t.run(c, spec, f)
	return nil
}

// backingOff reports whether c still has to pause after its last exit.
func (t *turn) backingOff(c *container) bool {
	if c.runs == 0 {
		return false
	}
	pause := backOff(c.runs)
	if c.status.State.Terminated != nil {
		if t.before(c.since.Add(glimpse)) {
			return true
		}
		c.retire()
		pod := fmt.Sprintf("%s_%s(%s)", t.pod.Name, t.pod.Namespace, t.pod.UID)
		c.wait("CrashLoopBackOff", fmt.Sprintf("back-off %s restarting failed container=%s pod=%s", pause, c.status.Name, pod))
		t.event(c, corev1.EventTypeWarning, "BackOff", fmt.Sprintf("Back-off restarting failed container %s in pod %s", c.status.Name, pod))
		// However late this turn is, the back-off shows before the next run.
		c.since = t.now.Add(-glimpse)
	}
	return t.before(c.since.Add(pause))
}

// start begins a run, unless the image or the configuration is not to be had.
func (t *turn) start(c *container, spec *corev1.Container, f fate) (bool, error) {
	if c.status.Image = spec.Image; !t.pull(c, spec, f) {
		return false, nil
	}
	for _, n := range environmentNeeds(spec) {
		lack, err := t.lacks(t.pod, n)
		if err != nil {
			return false, err
		}
		if lack != "" {
			t.misconfigured(c, lack)
			t.wakeAt(t.now.Add(recheck))
			return false, nil
		}
	}
	c.status.RestartCount = c.runs
	c.runs++
	c.status.ImageID = fmt.Sprintf("sha256:%x", sha256.Sum256([]byte(spec.Image)))
	c.status.ContainerID = fmt.Sprintf("simulated://%x", sha256.Sum256(fmt.Append(nil, t.pod.UID, spec.Name, c.runs)))
	c.status.State = corev1.ContainerState{Running: &corev1.ContainerStateRunning{StartedAt: t.stamp()}}
	c.since, c.fate, c.doomed = t.now, f, t.doomed(c, f)
	c.log = runLog{at: t.now, text: fmt.Sprintf("sandbox: simulated run %d of %s\n", c.runs, spec.Image)}
	return true, nil
}

func (t *turn) misconfigured(c *container, message string) {
	if c.wait("CreateContainerConfigError", message) {
		t.event(c, corev1.EventTypeWarning, "Failed", "Error: "+message)
	}
}

// doomed decides whether the run that c has begun will crash.
func (t *turn) doomed(c *container, f fate) bool {
	switch {
	case f.crashTimes > 0:
		return t.life.failedBefore+c.runs <= f.crashTimes
	case f.crashUntil != "":
		for _, other := range t.life.containers {
			if other.status.Name == f.crashUntil && other.status.Name != c.status.Name {
				return !other.status.Ready
			}
		}
		return !t.serving(t.pod.Namespace, f.crashUntil)
	}
	return f.crash || f.oom
}

// run lets a running container become ready, fail its probe, or end.
func (t *turn) run(c *container, spec *corev1.Container, f fate) {
	if c.fate != f {
		c.fate, c.doomed = f, t.doomed(c, f)
	}
	if text, ok := logOf(t.pod, spec.Name); ok {
		c.log.text, c.log.given = text, true
	}
	c.status.Ready, c.status.Started = false, new(true)
	finite := c.role == initial || t.restartPolicy(c, spec) != corev1.RestartPolicyAlways
	switch {
	case t.before(c.since.Add(f.slow)):
		c.status.Started = new(spec.StartupProbe == nil)
	case c.doomed:
		t.crash(c, f)
		c.done = t.restartPolicy(c, spec) == corev1.RestartPolicyNever || finite && c.succeeded()
	case finite && !f.runForever:
		t.exit(c, 0, "Completed")
		c.done = true
	case f.neverReady:
		if !t.before(c.probed.Add(probePeriod)) {
			c.probed = t.now
			t.event(c, corev1.EventTypeWarning, "Unhealthy", "Readiness probe failed: HTTP probe failed with statuscode: 503")
			t.wakeAt(t.now.Add(probePeriod))
		}
	default:
		c.status.Ready = c.role != initial
	}
	if c.role == initial && c.succeeded() {
		c.status.Ready = true
	}
}

func (t *turn) restartPolicy(c *container, spec *corev1.Container) corev1.RestartPolicy {
	if spec.RestartPolicy != nil {
		return corev1.RestartPolicy(*spec.RestartPolicy)
	}
	if c.role == initial && t.pod.Spec.RestartPolicy == corev1.RestartPolicyAlways {
		return corev1.RestartPolicyOnFailure
	}
	return t.pod.Spec.RestartPolicy
}

func (t *turn) crash(c *container, f fate) {
	switch {
	case f.oom:
		t.exit(c, 137, "OOMKilled")
	case f.exitCode == 0:
		t.exit(c, 0, "Completed")
	default:
		if !c.log.given {
			c.log.text += fmt.Sprintf("fatal: simulated crash with exit code %d\n", f.exitCode)
		}
		t.exit(c, f.exitCode, "Error")
	}
	t.wakeAt(t.now.Add(glimpse))
}

func (t *turn) exit(c *container, code int32, reason string) {
	c.status.State = corev1.ContainerState{Terminated: &corev1.ContainerStateTerminated{
		ExitCode: code, Reason: reason, ContainerID: c.status.ContainerID,
		StartedAt: metav1.NewTime(c.since).Rfc3339Copy(), FinishedAt: t.stamp(),
	}}
	c.status.Ready, c.status.Started, c.since = false, new(false), t.now
}

// retire makes the run that has ended the previous one.
func (c *container) retire() {
	c.status.LastTerminationState, c.status.State, c.lastLog = c.status.State, corev1.ContainerState{}, c.log
}

// wait reports whether the reason or the message is news.
func (c *container) wait(reason, message string) bool {
	old, waiting := c.status.State.Waiting, corev1.ContainerStateWaiting{Reason: reason, Message: message}
	c.status.State = corev1.ContainerState{Waiting: &waiting}
	return old == nil || *old != waiting
}

func (c *container) succeeded() bool {
	ended := c.status.State.Terminated
	return ended != nil && ended.ExitCode == 0
}

// passed reports whether the container after this init container may start.
func (c *container) passed() bool {
	if c.role == sidecar {
		return *c.status.Started
	}
	return c.done && c.succeeded()
}
