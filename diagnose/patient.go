package diagnose

import (
	"reflect"
	"time"

	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"

	"github.com/settle/settle/health"
	"github.com/settle/settle/internal/kinds"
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
	// flaps says that a container has crashed that is ready whenever it runs.
	// readySince is when the object last began to look ready after that, or zero.
	flaps      bool
	readySince time.Time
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
