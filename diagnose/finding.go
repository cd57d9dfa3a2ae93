package diagnose

import (
	"cmp"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/settle/settle/health"
)

// The reasons of causes.
const (
	reasonInvalidImage   = "InvalidImageName"
	reasonImageNotFound  = "ImageNotFound"
	reasonOutOfMemory    = "OOMKilled"
	reasonCrashLoop      = "CrashLoop"
	reasonExited         = "ContainerFailed"
	reasonNoClass        = "MissingStorageClass"
	reasonMissingConfig  = "MissingConfig"
	reasonQuota          = "QuotaExceeded"
	reasonPodsRefused    = "PodsRefused"
	reasonProvisioning   = "ProvisioningFailed"
	reasonUnschedulable  = "Unschedulable"
	reasonPullFailed     = "ImagePullFailed"
	reasonCannotStart    = "CannotStart"
	reasonProbeFailed    = "ProbeFailed"
	reasonGate           = "ReadinessGate"
	reasonSidecar        = "SidecarRunning"
	reasonPodFailed      = "PodFailed"
	reasonOldPod         = "OldPodUnready"
	reasonContainerWaits = "ContainerNotReady"
	reasonWarning        = "Warning"
)

// gravity orders causes, so that one comes before those that it may have led to.
var gravity = []string{
	reasonInvalidImage, reasonImageNotFound, reasonOutOfMemory, reasonCrashLoop, reasonExited,
	reasonNoClass, reasonMissingConfig, reasonQuota, reasonPodsRefused, reasonProvisioning, reasonUnschedulable,
	reasonPullFailed, reasonCannotStart, reasonProbeFailed, reasonGate, reasonSidecar, reasonPodFailed, reasonOldPod,
	reasonContainerWaits, reasonWarning,
}

// failedCreate is the reason that controllers give when the server refuses a pod.
const failedCreate = "FailedCreate"

// finding is a cause in the making.
type finding struct {
	reason, message string
	// topic tells findings of one reason apart. Messages cannot, since they
	// hold each pod's name, address or restarts.
	topic string
	pods  []string
	// final says that it will not clear, unless it is crashing and waits for a peer.
	final, crashing bool
	// flaps says that the container has no probe, so it is ready whenever it runs.
	flaps bool
	// run is the one that crashed, if any did.
	run run
}

func (f finding) key() string { return f.reason + "/" + f.topic }

// find returns the causes of an unready patient, the gravest first.
func (d *Doctor) find(p *patient, v health.Verdict) []finding {
	if p.workload == nil {
		return merge(append(d.claimFindings(p), warnings(p.ward.warnings.aboutPatient(p))...))
	}
	r := p.rollout()
	var found []finding
	live := slices.DeleteFunc(slices.Clone(r.current), func(pod *corev1.Pod) bool { return pod.DeletionTimestamp != nil })
	for _, pod := range live {
		found = append(found, d.podFindings(p, pod)...)
	}
	if slices.ContainsFunc(live, func(pod *corev1.Pod) bool { return !ended(pod) }) {
		// A pod has failed, but another is trying in its place.
		for i := range found {
			found[i].crashing = found[i].crashing && found[i].reason != reasonExited
		}
	}
	found = merge(slices.Concat(found, p.refusals(v, r), p.oldPods(r)))
	switch {
	case len(live) > 0 || len(found) > 0:
		p.latest = found
	case v.State == health.Failed:
		// A Job that gives up deletes the pods that were still running.
		return p.latest
	}
	return found
}

// refusals finds why a workload has too few pods.
func (p *patient) refusals(v health.Verdict, r rollout) []finding {
	if r.refusal != "" {
		return []finding{refusal(r.refusal)}
	}
	if v.Counts == nil || v.Counts.Updated >= v.Counts.Desired {
		return nil
	}
	for _, e := range p.ward.warnings.aboutPatient(p) {
		overcome := slices.ContainsFunc(r.current, func(pod *corev1.Pod) bool { return pod.CreationTimestamp.After(e.last) })
		if (e.reason == failedCreate || e.reason == "ReplicaSetCreateError") && !overcome {
			return []finding{refusal(e.message)}
		}
	}
	return nil
}

func refusal(message string) finding {
	f := finding{reason: reasonPodsRefused, message: "cannot create pods: " + strings.TrimPrefix(message, "Error creating: ")}
	if strings.Contains(message, "exceeded quota") || strings.Contains(message, "failed quota") {
		f.reason = reasonQuota
	}
	return f
}

// oldPods finds the pods that keep a fix from being rolled out. What ails them is not the fix's fault.
func (p *patient) oldPods(r rollout) (found []finding) {
	for _, pod := range r.old {
		if p.workload.blockedByOld && pod.DeletionTimestamp == nil && !ready(pod) {
			found = append(found, finding{
				reason: reasonOldPod, pods: []string{pod.Name},
				message: "pod " + pod.Name + " of an earlier revision is not ready (" + status(pod) + "), and may have to be deleted",
			})
		}
	}
	return found
}

// warnings passes on the events of an object that nothing more is known about.
func warnings(events []event) (found []finding) {
	for _, e := range latestOfEach(events) {
		f := finding{reason: reasonWarning, topic: e.reason, message: e.reason + ": " + e.message}
		if e.reason == reasonProvisioning {
			f = provisioning(e)
		}
		found = append(found, f)
	}
	return found
}

// merge makes one finding of those that say the same, in the words of the one that is furthest along.
func merge(all []finding) (merged []finding) {
	rank := func(f finding) int {
		if f.final {
			return -1
		}
		return slices.Index(gravity, f.reason)
	}
	slices.SortStableFunc(all, func(a, b finding) int {
		return cmp.Or(cmp.Compare(rank(a), rank(b)), cmp.Compare(b.run.number, a.run.number))
	})
	index := map[string]int{}
	for _, f := range all {
		i, seen := index[f.key()]
		if !seen {
			index[f.key()], merged = len(merged), append(merged, f)
			continue
		}
		first := &merged[i]
		first.crashing = first.crashing || f.crashing
		if !slices.Equal(first.pods[max(0, len(first.pods)-1):], f.pods) {
			first.pods = append(first.pods, f.pods...)
		}
	}
	return merged
}
