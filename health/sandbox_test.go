package health_test

import (
	"fmt"
	"testing"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/dynamic"

	"github.com/settle/settle/health"
	"github.com/settle/settle/internal/testenv"
)

// live is an object on the sandbox, judged at every change since the test last wrote it.
type live struct {
	t   *testing.T
	api dynamic.ResourceInterface
	obj *unstructured.Unstructured
}

func create(t *testing.T, env *testenv.Env, kind, name, fields string) *live {
	t.Helper()
	obj := object(t, kind, "metadata: {name: "+name+"}, "+fields)
	resource, _ := meta.UnsafeGuessKindToResource(obj.GroupVersionKind())
	l := &live{t: t, api: env.Dynamic.Resource(resource).Namespace(env.Namespace)}
	switch obj.GetKind() {
	case "APIService", "CustomResourceDefinition", "StorageClass":
		l.api = env.Dynamic.Resource(resource)
	}
	var err error
	if l.obj, err = l.api.Create(t.Context(), obj, metav1.CreateOptions{}); err != nil {
		t.Fatal(err)
	}
	return l
}

func (l *live) patch(fields string, subresource ...string) *live {
	l.t.Helper()
	patch := object(l.t, l.obj.GetAPIVersion()+" "+l.obj.GetKind(), fields)
	unstructured.RemoveNestedField(patch.Object, "metadata", "generation")
	data, err := patch.MarshalJSON()
	if err == nil {
		l.obj, err = l.api.Patch(l.t.Context(), l.obj.GetName(), types.MergePatchType, data, metav1.PatchOptions{}, subresource...)
	}
	if err != nil {
		l.t.Fatal(err)
	}
	return l
}

// is checks the verdict on the object as it was last seen.
func (l *live) is(want health.State) *live {
	l.t.Helper()
	if got := health.Of(l.obj, health.Facts{}); got.State != want {
		l.t.Fatalf("got %+v, want %s", got, want)
	}
	return l
}

// until waits for a verdict with that reason or state. Every one before it must be Progressing.
func (l *live) until(want any) health.Verdict {
	l.t.Helper()
	events, err := l.api.Watch(testenv.Context(l.t), metav1.ListOptions{
		FieldSelector: "metadata.name=" + l.obj.GetName(), ResourceVersion: l.obj.GetResourceVersion(),
	})
	if err != nil {
		l.t.Fatal(err)
	}
	defer events.Stop()
	for {
		v := health.Of(l.obj, health.Facts{})
		if v.State == want || v.Reason == want {
			return v
		}
		if v.State != progressing {
			l.t.Fatalf("got %+v on the way to %s", v, want)
		}
		event, open := <-events.ResultChan()
		if !open || event.Type == watch.Error {
			l.t.Fatalf("gave up at %+v, want %s", v, want)
		}
		l.obj = event.Object.(*unstructured.Unstructured)
	}
}

func template(fate, spec string) string {
	return fmt.Sprintf(`template: {metadata: {labels: {app: a}, annotations: {settle.dev/sandbox-fate: %q}},
		spec: {containers: [{name: app, image: app}], %s}}`, fate, spec)
}

func workload(spec string) string {
	return "spec: {selector: {matchLabels: {app: a}}, " + template("", "") + ", " + spec + "}"
}

const (
	newTemplate = `spec: {template: {metadata: {annotations: {version: "2"}}}}`
	badTemplate = `spec: {template: {metadata: {annotations: {settle.dev/sandbox-fate: never-ready}}}}`
)

func TestLiveDeploymentIsNotReadyOnItsOldPods(t *testing.T) {
	t.Parallel()
	d := create(t, testenv.New(t), "apps/v1 Deployment", "web", workload("replicas: 2")).is(progressing)
	d.until(ready)
	d.patch("spec: {progressDeadlineSeconds: 1}").patch(badTemplate).is(progressing)
	if got := d.until(failed); got.Counts.Available != 0 {
		t.Errorf("got %+v, want none of the old pods counted", got.Counts)
	}
	d.patch(`spec: {progressDeadlineSeconds: 600, template: {metadata: {annotations: {settle.dev/sandbox-fate: ""}}}}`).until(ready)
	d.patch("spec: {paused: true}").is(suspended)
	d.patch("spec: {paused: false, replicas: 0}").until("NoReplicas")
}

func TestLiveSetsAreJudgedByThePodsThatTheyPromise(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		kind, spec string
		updated    int
	}{
		"StatefulSet":           {"apps/v1 StatefulSet", "replicas: 2", 2},
		"StatefulSet partition": {"apps/v1 StatefulSet", "replicas: 3, updateStrategy: {rollingUpdate: {partition: 2}}", 1},
		"StatefulSet OnDelete":  {"apps/v1 StatefulSet", "replicas: 2, updateStrategy: {type: OnDelete}", 0},
		"DaemonSet":             {"apps/v1 DaemonSet", "", 3},
		"DaemonSet OnDelete":    {"apps/v1 DaemonSet", "updateStrategy: {type: OnDelete}", 0},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			set := create(t, testenv.New(t), c.kind, "db", workload(c.spec)).is(progressing)
			set.until(ready)
			if got := set.patch(newTemplate).is(progressing).until(ready); got.Counts.Updated != c.updated {
				t.Errorf("ready at %+v, want %d updated", got.Counts, c.updated)
			}
		})
	}
}

func TestLiveJobShowsItsResultEvenAsItExpires(t *testing.T) {
	t.Parallel()
	for fate, want := range map[string]health.State{"": ready, "crash": failed} {
		t.Run(string(want), func(t *testing.T) {
			t.Parallel()
			job := create(t, testenv.New(t), "batch/v1 Job", "migrate",
				"spec: {suspend: true, backoffLimit: 0, ttlSecondsAfterFinished: 0, "+template(fate, "restartPolicy: Never")+"}").is(suspended)
			job.patch("metadata: {finalizers: [example.com/hold]}, spec: {suspend: false}").until(want)
			testenv.Eventually(t, "the Job to expire", func() bool { return job.patch("").obj.GetDeletionTimestamp() != nil })
			job.is(want)
		})
	}
}

func TestLivePodFails(t *testing.T) {
	t.Parallel()
	pod := create(t, testenv.New(t), "v1 Pod", "once", "spec: {restartPolicy: Never, containers: [{name: app, image: app}], schedulingGates: [{name: hold}]}")
	pod.patch("metadata: {annotations: {settle.dev/sandbox-fate: crash=3}}, spec: {schedulingGates: null}").until(failed)
}

func TestLiveLoadBalancerNeedsAnAddress(t *testing.T) {
	t.Parallel()
	create(t, testenv.New(t), "v1 Service", "web", "spec: {type: LoadBalancer, ports: [{port: 80}]}").is(progressing).until("HasAddress")
}

func TestLiveAPIServiceNeedsToBeAvailable(t *testing.T) {
	t.Parallel()
	env := testenv.New(t)
	create(t, env, "apiregistration.k8s.io/v1 APIService", "v1.local.example.com",
		"spec: {group: local.example.com, version: v1, groupPriorityMinimum: 1, versionPriority: 1}").until(ready)
	create(t, env, "apiregistration.k8s.io/v1 APIService", "v1.absent.example.com",
		"spec: {group: absent.example.com, version: v1, groupPriorityMinimum: 1, versionPriority: 1, service: {name: absent, namespace: "+env.Namespace+"}}",
	).until("ServiceNotFound")
}

func TestLiveClaimWithoutAConsumerDoesNotBlock(t *testing.T) {
	t.Parallel()
	env := testenv.New(t)
	create(t, env, "storage.k8s.io/v1 StorageClass", env.Namespace, "provisioner: example.com/disk, volumeBindingMode: WaitForFirstConsumer")
	claim := create(t, env, "v1 PersistentVolumeClaim", "data",
		"spec: {storageClassName: "+env.Namespace+", accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}")
	if !health.Needs(claim.obj).Binding {
		t.Error("a pending claim does not ask how it binds")
	}
	for consumer, want := range map[bool]health.State{false: ready, true: progressing} {
		if got := health.Of(claim.obj, health.Facts{WaitForFirstConsumer: true, HasConsumer: consumer}); got.State != want {
			t.Errorf("with consumer %v: got %+v, want %s", consumer, got, want)
		}
	}
	create(t, env, "v1 Pod", "user", "spec: {containers: [{name: app, image: app}], volumes: [{name: data, persistentVolumeClaim: {claimName: data}}]}")
	claim.until("Bound")
}

func TestLiveCompanionsDoNotHangADeploy(t *testing.T) {
	t.Parallel()
	env := testenv.New(t)
	create(t, env, "apps/v1 Deployment", "web", workload("")).until(ready)
	for kind, spec := range map[string]string{
		"autoscaling/v2 HorizontalPodAutoscaler": "maxReplicas: 2, scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: web}",
		"policy/v1 PodDisruptionBudget":          "minAvailable: 1, selector: {matchLabels: {app: a}}",
		"networking.k8s.io/v1 Ingress":           "defaultBackend: {service: {name: web, port: {number: 80}}}",
		"batch/v1 CronJob":                       "schedule: '@yearly', jobTemplate: {spec: {" + template("", "restartPolicy: Never") + "}}",
	} {
		create(t, env, kind, "web", "spec: {"+spec+"}").until(ready)
	}
}

func TestLiveCustomResourceFollowsItsGeneration(t *testing.T) {
	t.Parallel()
	env := testenv.New(t)
	group := env.Namespace + ".example.com"
	crd := create(t, env, "apiextensions.k8s.io/v1 CustomResourceDefinition", "widgets."+group, `spec: {group: `+group+`, scope: Namespaced,
		names: {kind: Widget, plural: widgets}, versions: [{name: v1, served: true, storage: true, subresources: {status: {}},
		schema: {openAPIV3Schema: {type: object, properties: {spec: {type: object, properties: {size: {type: integer}}}, status: {type: object,
		default: {observedGeneration: -1}, properties: {observedGeneration: {type: integer}, phase: {type: string}}}}}}}]}`)
	crd.until(ready)
	w := create(t, env, group+"/v1 Widget", "one", "spec: {size: 1}")
	if got := health.Of(w.obj, health.Facts{Promise: health.PromiseOf(crd.obj, "v1")}); got.State != progressing || got.Reason != health.ReasonNoStatus {
		t.Errorf("before any report: got %+v", got)
	}
	w.patch("status: {observedGeneration: 1, phase: Running}", "status").is(ready)
	w.patch("spec: {size: 2}").is(progressing)
	w.patch("status: {observedGeneration: 2, phase: Failed}", "status").is(failed)
}
