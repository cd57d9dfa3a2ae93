package diagnose

import (
	"context"
	"encoding/json"
	"maps"
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/settle/settle/internal/track"
)

// The resources that hold revisions.
const (
	replicaSets         = "replicasets"
	controllerRevisions = "controllerrevisions"
)

// feed watches the pods and revisions of a group of workloads, until all have left it.
type feed struct {
	members sets.Set[types.UID]
	stop    context.CancelFunc
	pods    *owned[*corev1.Pod]
	// revisions holds those of each resource that a member needs.
	revisions map[string]*owned[revision]
	// above leads from a ReplicaSet to its Deployment.
	above map[types.UID]types.UID
}

// revision is one template that a workload has had.
type revision struct {
	uid      types.UID
	hash     string
	template corev1.PodTemplateSpec
	// refusal is why a ReplicaSet cannot create its pods.
	refusal string
}

func (d *Doctor) startFeed(w *ward, g *group) {
	ctx, stop := context.WithCancel(d.ctx)
	f := &feed{members: sets.New[types.UID](), stop: stop, revisions: map[string]*owned[revision]{}, above: map[types.UID]types.UID{}}
	choice := metav1.ListOptions{LabelSelector: g.selector()}
	sources := map[string]track.Source{
		replicaSets:         track.Selected(d.client.AppsV1().ReplicaSets(w.namespace), choice),
		controllerRevisions: track.Selected(d.client.AppsV1().ControllerRevisions(w.namespace), choice),
	}
	f.pods = &owned[*corev1.Pod]{keep: func(obj track.Object, owner types.UID) *corev1.Pod {
		pod := obj.(*corev1.Pod)
		pod.ManagedFields = nil
		d.observe(pod)
		d.touch(owner, f.above[owner])
		return pod
	}}
	d.watch(ctx, w.names("pods"), track.Selected(d.client.CoreV1().Pods(w.namespace), choice), f.pods).readers = f.members
	for _, p := range g.members {
		p.feed = f
		f.members.Insert(p.uid)
		resource := p.workload.revisions
		if resource == "" || f.revisions[resource] != nil {
			continue
		}
		f.revisions[resource] = &owned[revision]{keep: func(obj track.Object, owner types.UID) revision {
			f.above[obj.GetUID()] = owner
			d.touch(owner)
			return revisionOf(obj)
		}}
		d.watch(ctx, w.names(resource), sources[resource], f.revisions[resource]).readers = f.members
	}
}

func (f *feed) leave(p *patient) {
	if f.members.Delete(p.uid); len(f.members) == 0 {
		f.stop()
	}
}

func revisionOf(obj track.Object) revision {
	r := revision{uid: obj.GetUID()}
	switch obj := obj.(type) {
	case *appsv1.ReplicaSet:
		r.hash, r.template = obj.Labels[appsv1.DefaultDeploymentUniqueLabelKey], obj.Spec.Template
		for _, c := range obj.Status.Conditions {
			if c.Type == appsv1.ReplicaSetReplicaFailure && c.Status == corev1.ConditionTrue && c.Reason == failedCreate {
				r.refusal = c.Message
			}
		}
	case *appsv1.ControllerRevision:
		var patch appsv1.DaemonSet
		if json.Unmarshal(obj.Data.Raw, &patch) == nil {
			r.hash, r.template = obj.Labels[appsv1.ControllerRevisionHashLabelKey], patch.Spec.Template
		}
	}
	return r
}

// has compares as the Deployment controller does, which adds the hash to a template.
func (r revision) has(template *corev1.PodTemplateSpec) bool {
	bare := func(t corev1.PodTemplateSpec) *corev1.PodTemplateSpec {
		t.Labels = maps.Clone(t.Labels)
		delete(t.Labels, appsv1.DefaultDeploymentUniqueLabelKey)
		return &t
	}
	return equality.Semantic.DeepEqual(bare(r.template), bare(*template))
}

// rollout is the pods of a workload, each in order of name.
type rollout struct {
	current, old []*corev1.Pod
	// refusal is why its ReplicaSet cannot create more.
	refusal string
}

func (p *patient) rollout() (r rollout) {
	switch {
	case p.workload != nil && p.workload.pod != nil:
		return rollout{current: []*corev1.Pod{p.workload.pod}}
	case p.workload == nil || p.feed == nil:
		return r
	}
	var hashes []string
	pods := p.feed.pods.of(p.uid)
	for _, rev := range p.feed.revisions[p.workload.revisions].of(p.uid) {
		pods = append(pods, p.feed.pods.of(rev.uid)...)
		if rev.has(p.workload.template) {
			hashes, r.refusal = append(hashes, rev.hash), max(r.refusal, rev.refusal)
		}
	}
	slices.SortFunc(pods, func(a, b *corev1.Pod) int { return strings.Compare(a.Name, b.Name) })
	for _, pod := range pods {
		if p.workload.current == nil || p.workload.current(pod, hashes) {
			r.current = append(r.current, pod)
		} else {
			r.old = append(r.old, pod)
		}
	}
	return r
}

// owned is a mirror of objects by their controller.
type owned[T any] struct {
	// keep is told of each version of an object, and returns what to keep of it.
	keep    func(obj track.Object, owner types.UID) T
	byOwner map[types.UID]map[types.UID]T
	owners  map[types.UID]types.UID
}

func (o *owned[T]) clear() {
	o.byOwner, o.owners = map[types.UID]map[types.UID]T{}, map[types.UID]types.UID{}
}

func (o *owned[T]) put(obj track.Object, deleted bool) {
	uid := obj.GetUID()
	delete(o.byOwner[o.owners[uid]], uid) // it may have been orphaned or adopted
	delete(o.owners, uid)
	owner := metav1.GetControllerOfNoCopy(obj)
	if owner == nil {
		return
	}
	if kept := o.keep(obj, owner.UID); !deleted {
		if o.byOwner[owner.UID] == nil {
			o.byOwner[owner.UID] = map[types.UID]T{}
		}
		o.byOwner[owner.UID][uid], o.owners[uid] = kept, owner.UID
	}
}

func (o *owned[T]) of(owner types.UID) []T {
	if o == nil {
		return nil
	}
	return slices.Collect(maps.Values(o.byOwner[owner]))
}
