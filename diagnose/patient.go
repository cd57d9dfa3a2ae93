package diagnose

import (
	"reflect"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"

	"github.com/settle/settle/health"
	"github.com/settle/settle/internal/kinds"
	"github.com/settle/settle/internal/scrub"
	"github.com/settle/settle/internal/track"
)

// patient is an object that has been unready, or whose verdict needs facts.
type patient struct {
	uid  types.UID
	kind schema.GroupVersionKind
	ward *ward

	// obj is a copy of the latest version, and alone its verdict without facts.
	obj   track.Object
	alone health.Verdict
	need  health.Need
	// workload is nil for an object that has no pods.
	workload *workload

	// unreadySince is zero unless the object is being followed.
	unreadySince time.Time
	// admitted says that its pods and events are being watched, the pods through feed.
	admitted bool
	feed     *feed

	course
}

// course is what is remembered about one generation of a patient.
type course struct {
	// cameUp says that it has gone from unready to ready.
	cameUp bool
	// finalSince is when its cause became final, or zero.
	finalSince time.Time
	// latest is what was found while it still had pods.
	latest []finding
	logs   map[string]*excerpt
}

func (d *Doctor) register(obj track.Object) *patient {
	p := &patient{uid: obj.GetUID(), kind: kindOf(obj), ward: d.ward(obj.GetNamespace())}
	d.patients[p.uid] = p
	return p
}

// kindOf also knows the kind of a typed custom resource without TypeMeta, as
// generated clients return it.
func kindOf(obj track.Object) schema.GroupVersionKind {
	kind, err := kinds.GVK(obj)
	if managers := obj.GetManagedFields(); err != nil && len(managers) > 0 {
		return schema.FromAPIVersionAndKind(managers[0].APIVersion, reflect.Indirect(reflect.ValueOf(obj)).Type().Name())
	}
	return kind
}

func (p *patient) update(obj track.Object, alone health.Verdict, need health.Need) {
	p.alone, p.need = alone, need
	if p.obj != nil && obj.GetResourceVersion() != "" && obj.GetResourceVersion() == p.obj.GetResourceVersion() {
		return
	}
	if p.obj == nil || obj.GetGeneration() != p.obj.GetGeneration() {
		p.course = course{logs: map[string]*excerpt{}}
	}
	p.obj = obj.DeepCopyObject().(track.Object)
	p.workload = nil
	if read := workloads[p.kind.GroupKind()]; read != nil {
		p.workload = read(p.obj)
	}
}

func unready(v health.Verdict) bool {
	return v.State == health.Progressing || v.State == health.Failed || v.State == health.Unknown
}

// needs leaves out a promise that makes no difference to the Judge, as under a rule.
func (d *Doctor) needs(obj runtime.Object) health.Need {
	need := health.Needs(obj)
	if need.Promise {
		given := func(promise health.Promise) health.State {
			return d.opts.Judge(obj, health.Facts{Promise: promise}).State
		}
		need.Promise = given(health.PromiseStatus) != given(health.PromiseNothing)
	}
	return need
}

// examine gives p's verdict, and starts the reads that would improve it.
func (d *Doctor) examine(p *patient, latestLogs bool) health.Verdict {
	v := d.judge(p)
	if !unready(v) {
		if v.State == health.Ready && !p.unreadySince.IsZero() && !p.cameUp {
			p.cameUp = true
			d.peers.arrivals++
		}
		d.discharge(p)
		return v
	}
	d.follow(p)
	found := d.find(p, v)
	d.setComingUp(p.uid, comingUp(p, v, found))
	failed := d.fails(p, found) && v.State != health.Failed
	for _, f := range found {
		v.Causes = append(v.Causes, d.cause(p, f, latestLogs || failed || v.State == health.Failed))
	}
	switch {
	case len(found) == 0 || found[0].reason == reasonWarning:
	case v.State == health.Failed:
		v.Message = v.Causes[0].Message + "; " + v.Message
	default:
		v.Reason, v.Message = v.Causes[0].Reason, v.Causes[0].Message
	}
	if failed {
		v.State = health.Failed
	}
	return v
}

// judge gives the verdict on p with its facts, but without causes.
func (d *Doctor) judge(p *patient) health.Verdict {
	var facts health.Facts
	switch {
	case p.need.Promise:
		facts.Promise = d.promiseOf(p)
	case p.need.Binding:
		facts = d.bindingOf(p)
	default:
		return p.alone
	}
	v := d.opts.Judge(p.obj, facts)
	v.Message = scrub.Line(v.Message)
	return v
}

// fails reports whether a final cause has outlasted the patience, and moves that cause to the front.
func (d *Doctor) fails(p *patient, found []finding) bool {
	i := slices.IndexFunc(found, func(f finding) bool { return f.final && !(f.crashing && d.holds(p.uid)) })
	if i < 0 || d.opts.NoFailFast {
		p.finalSince = time.Time{}
		return false
	}
	found[0], found[i] = found[i], found[0]
	if p.finalSince.IsZero() {
		p.finalSince = time.Now()
		if d.opts.Patience > 0 {
			d.after(d.opts.Patience, func() { d.touch(p.uid) })
		}
	}
	return time.Since(p.finalSince) >= d.opts.Patience
}
