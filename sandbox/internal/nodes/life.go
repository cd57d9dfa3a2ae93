package nodes

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// A life is what a kubelet remembers of one pod.
type life struct {
	address         string
	began           time.Time
	stopping        time.Time
	containers      []container // init containers first
	failedBefore    int32       // earlier pods of the same controller that failed
	mounted         bool
	unmounted       string // why not
	pastItsDeadline bool
}

func newLife(pod *corev1.Pod, address string, now time.Time) life {
	l := life{address: address, began: now}
	reason := "ContainerCreating"
	if len(pod.Spec.InitContainers) > 0 {
		reason = "PodInitializing"
	}
	for i, spec := range specs(pod) {
		c := container{status: corev1.ContainerStatus{Name: spec.Name, Image: spec.Image, Started: new(false)}}
		if i < len(pod.Spec.InitContainers) {
			c.role = initial
			if spec.RestartPolicy != nil && *spec.RestartPolicy == corev1.ContainerRestartPolicyAlways {
				c.role = sidecar
			}
		}
		c.wait(reason, "")
		l.containers = append(l.containers, c)
	}
	return l
}

func specs(pod *corev1.Pod) []corev1.Container {
	return slices.Concat(pod.Spec.InitContainers, pod.Spec.Containers)
}

// initialized reports whether the regular containers may start.
func (l *life) initialized() bool {
	return slices.ContainsFunc(l.containers, func(c container) bool { return c.role == regular && c.runs > 0 }) ||
		!slices.ContainsFunc(l.containers, func(c container) bool { return c.role != regular && !c.passed() })
}

func (l *life) phase() corev1.PodPhase {
	var waiting, alive, failed bool
	for _, c := range l.containers {
		switch {
		case c.role == initial && c.done && !c.succeeded():
			return corev1.PodFailed
		case c.role != regular:
		case c.done:
			failed = failed || !c.succeeded()
		case c.runs == 0:
			waiting = true
		default:
			alive = true
		}
	}
	switch {
	case waiting:
		return corev1.PodPending
	case alive:
		return corev1.PodRunning
	case failed || l.pastItsDeadline:
		return corev1.PodFailed
	}
	return corev1.PodSucceeded
}

func ended(phase corev1.PodPhase) bool {
	return phase == corev1.PodSucceeded || phase == corev1.PodFailed
}

// surroundings are what a turn may ask of the rest of the cluster.
type surroundings struct {
	minor   uint // of the Kubernetes release
	lacks   func(*corev1.Pod, need) (string, error)
	serving func(namespace, service string) bool
	warn    func(subject, message string)
}

// A turn takes a copy of a life as far as it can go at one moment, so that a
// healthy pod needs one turn. It writes nothing.
type turn struct {
	surroundings
	pod  *corev1.Pod
	life life
	now  time.Time

	events []event
	wake   time.Time // when the next turn is due, if ever
}

type event struct{ fieldPath, kind, reason, message string }

func (t *turn) take() error {
	t.life.containers = slices.Clone(t.life.containers)
	deadline := t.pod.Spec.ActiveDeadlineSeconds
	switch {
	case t.pod.DeletionTimestamp != nil:
		t.stop()
		return nil
	case deadline != nil && !t.before(t.life.began.Add(time.Duration(*deadline)*time.Second)):
		t.life.pastItsDeadline = true
		t.event(nil, corev1.EventTypeNormal, deadlineReason, deadlineMessage)
		t.endAll(143, "Error")
		return nil
	}
	if err := t.mount(); err != nil || !t.life.mounted {
		return err
	}
	held, initialized := false, t.life.initialized()
	for i, spec := range specs(t.pod) {
		c := &t.life.containers[i]
		if err := t.advance(c, &spec, held); err != nil {
			return err
		}
		held = held || c.role != regular && !initialized && !c.passed()
	}
	if ended(t.life.phase()) {
		t.endAll(0, "Completed")
	}
	return nil
}

func (t *turn) mount() error {
	if t.life.mounted {
		return nil
	}
	for _, volume := range t.pod.Spec.Volumes {
		if !uses(t.pod, volume.Name) {
			continue
		}
		for _, n := range volumeNeeds(volume) {
			lack, err := t.lacks(t.pod, n)
			if err != nil {
				return err
			}
			if lack == "" {
				continue
			}
			if message := fmt.Sprintf("MountVolume.SetUp failed for volume %q : %s", volume.Name, lack); message != t.life.unmounted {
				t.life.unmounted = message
				t.event(nil, corev1.EventTypeWarning, "FailedMount", message)
			}
			t.wakeAt(t.now.Add(recheck))
			return nil
		}
	}
	t.life.mounted = true
	return nil
}

func uses(pod *corev1.Pod, volume string) bool {
	return slices.ContainsFunc(specs(pod), func(c corev1.Container) bool {
		return slices.ContainsFunc(c.VolumeMounts, func(m corev1.VolumeMount) bool { return m.Name == volume })
	})
}

// stop ends a deleted pod's containers. Servers exit cleanly, unfinished work
// is interrupted, and whatever outlasts the grace period is killed.
func (t *turn) stop() {
	t.life.stopping = cmp.Or(t.life.stopping, t.now)
	var needed, grace time.Duration
	for i := range t.life.containers {
		if c := &t.life.containers[i]; c.status.State.Running != nil {
			f, _ := fateOf(t.pod, c.status.Name) // a bad annotation must not keep a pod alive
			needed = max(needed, f.slowStop)
		}
	}
	if seconds := t.pod.DeletionGracePeriodSeconds; seconds != nil {
		grace = time.Duration(*seconds) * time.Second
	}
	switch {
	case t.before(t.life.stopping.Add(min(needed, grace))):
	case needed > grace:
		t.endAll(137, "Error")
	case t.pod.Spec.RestartPolicy == corev1.RestartPolicyAlways:
		t.endAll(0, "Completed")
	default:
		t.endAll(143, "Error")
	}
}

func (t *turn) endAll(code int32, reason string) {
	for i := range t.life.containers {
		c := &t.life.containers[i]
		if c.done = true; c.status.State.Running != nil {
			t.exit(c, code, reason)
		}
	}
}

// before reports whether a moment lies ahead, and if so asks for a turn then.
func (t *turn) before(moment time.Time) bool {
	if !t.now.Before(moment) {
		return false
	}
	t.wakeAt(moment)
	return true
}

func (t *turn) wakeAt(moment time.Time) {
	if t.wake.IsZero() || moment.Before(t.wake) {
		t.wake = moment
	}
}

// stamp is the present as the API server stores it.
func (t *turn) stamp() metav1.Time { return metav1.NewTime(t.now).Rfc3339Copy() }

// event notes an event about c, or about the pod if c is nil.
func (t *turn) event(c *container, kind, reason, message string) {
	e := event{kind: kind, reason: reason, message: message}
	switch {
	case c == nil:
	case c.role == regular:
		e.fieldPath = "spec.containers{" + c.status.Name + "}"
	default:
		e.fieldPath = "spec.initContainers{" + c.status.Name + "}"
	}
	t.events = append(t.events, e)
}
