package main

import (
	"context"
	"fmt"
	"os"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/go-logr/logr"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/yaml"

	"github.com/settle/settle"
	"github.com/settle/settle/ctrl"
	"github.com/settle/settle/internal/testenv"
)

func TestMain(m *testing.M) {
	log.SetLogger(logr.Discard())
	testenv.Main(m)
}

func must[V any](value V, err error) V {
	check(err)
	return value
}

func check(err error) {
	if err != nil {
		panic(err)
	}
}

// world is a running operator, and a user whose requests the wire does not see.
type world struct {
	*testenv.Env
	t         *testing.T
	ctx       context.Context
	user      client.Client
	databases *settle.Client[*Database]
	db        *Database
	// reconciled is the "poke" annotation of the Database that was last reconciled in full.
	reconciled atomic.Value
}

func newWorld(t *testing.T) *world {
	w := &world{Env: testenv.New(t), t: t, ctx: testenv.Context(t), db: &Database{}}
	w.user = must(client.NewWithWatch(testenv.Cluster().Config(), client.Options{Scheme: must(newScheme())}))
	w.databases = must(ctrl.FromClient(w.user, &Database{}))

	crd := &unstructured.Unstructured{}
	check(yaml.Unmarshal(must(os.ReadFile("crd.yaml")), crd))
	crds := must(ctrl.FromClient(w.user, crd))
	must(crds.Wait(w.ctx, must(crds.Apply(w.ctx, crd)).Object))
	testenv.Eventually(t, "discovery", func() bool { return w.user.List(w.ctx, &DatabaseList{}) == nil })
	check(yaml.UnmarshalStrict(must(os.ReadFile("database.yaml")), w.db))
	w.db.Namespace = w.Namespace

	stopped := make(chan error)
	go func() {
		stopped <- run(t.Context(), w.Config, func(_ context.Context, op settle.Operation) {
			if op.Verb == "UpdateStatus" {
				w.reconciled.Store(op.Object.GetAnnotations()["poke"])
			}
		})
	}()
	t.Cleanup(func() { check(<-stopped) })
	return w
}

func (w *world) get(part client.Object) error {
	return w.user.Get(w.ctx, client.ObjectKeyFromObject(w.db), part)
}

func (w *world) patch(part client.Object, patch string) {
	check(w.get(part))
	check(w.user.Patch(w.ctx, part, client.RawPatch(types.MergePatchType, []byte(patch))))
}

// isReady waits for the Database, and checks that it was not called ready too soon.
func (w *world) isReady() {
	w.t.Helper()
	db, set := must(w.databases.Wait(w.ctx, w.db)), &appsv1.StatefulSet{}
	check(w.get(set))
	if db.Status.ReadyReplicas != w.db.Spec.Replicas || set.Status.UpdatedReplicas != w.db.Spec.Replicas ||
		set.Spec.Template.Spec.Containers[0].Image != w.db.Spec.Image {
		w.t.Errorf("ready with the status %+v and the StatefulSet %+v", db.Status, set)
	}
	for _, name := range []string{"SecretReady", "ServiceReady", "StatefulSetReady", "Ready"} {
		if !meta.IsStatusConditionTrue(db.Status.Conditions, name) {
			w.t.Errorf("%s is not true in %v", name, db.Status.Conditions)
		}
	}
}

// rests makes the operator reconcile, and checks that it sends nothing.
func (w *world) rests(when string) {
	w.t.Helper()
	for i := range 11 {
		poke := fmt.Sprint(when, i)
		w.patch(&Database{}, fmt.Sprintf(`{"metadata":{"annotations":{"poke":%q}}}`, poke))
		testenv.Eventually(w.t, "a reconcile", func() bool { return w.reconciled.Load() == poke })
		if i == 0 { // what was under way has ended
			w.Wire.Reset()
		}
	}
	if sent := w.Wire.Matching(func(r testenv.Request) bool { return !r.Watch() }); len(sent) > 0 {
		w.t.Errorf("%s, ten reconciles sent %v, want nothing", when, sent)
	}
}

func TestOperator(t *testing.T) {
	w := newWorld(t)
	secret, service, set := &corev1.Secret{}, &corev1.Service{}, &appsv1.StatefulSet{}

	must(w.databases.Apply(w.ctx, w.db))
	w.isReady()
	w.rests("after the creation")
	check(w.get(secret))
	password := string(secret.Data[passwordKey])

	w.db.Spec = DatabaseSpec{Image: "postgres:18", Replicas: 2}
	must(w.databases.Apply(w.ctx, w.db))
	w.isReady()
	w.rests("after a change")

	w.patch(set, `{"spec":{"template":{"spec":{"containers":[{"name":"database","image":"drifted"}]}}}}`)
	check(w.user.Delete(w.ctx, serviceOf(w.db)))
	testenv.Eventually(t, "the drift to be undone", func() bool {
		return w.get(service) == nil && w.get(set) == nil && set.Spec.Template.Spec.Containers[0].Image == "postgres:18" &&
			set.Status.ObservedGeneration == set.Generation && set.Status.CurrentRevision == set.Status.UpdateRevision &&
			set.Status.AvailableReplicas == 2 && set.Status.UpdatedReplicas == 2
	})
	must(w.databases.Wait(w.ctx, w.db))
	w.rests("after drift")
	if check(w.get(secret)); password == "" || string(secret.Data[passwordKey]) != password {
		t.Error("the password is empty, or has changed")
	}

	must(w.databases.Delete(w.ctx, w.db, settle.UntilGone()))
	if err := w.get(set); !apierrors.IsNotFound(err) {
		t.Errorf("the StatefulSet outlived the finalizer: %v", err)
	}
	if deletes := w.Wire.Matching(func(r testenv.Request) bool { return strings.HasSuffix(r.Path, "statefulsets/orders") && r.Write() }); len(deletes) != 1 {
		t.Errorf("sent %v, want one delete", deletes)
	}
	testenv.Eventually(t, "the other parts to go", func() bool {
		return apierrors.IsNotFound(w.get(secret)) && apierrors.IsNotFound(w.get(service))
	})
}
