package health_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/yaml"

	"github.com/settle/settle/health"
	"github.com/settle/settle/internal/testenv"
)

func TestMain(m *testing.M) { testenv.Main(m) }

// object reads "apps/v1 Deployment" and the fields of a YAML flow mapping. It is at generation 2 unless they say otherwise.
func object(t testing.TB, kind, fields string) *unstructured.Unstructured {
	t.Helper()
	obj := &unstructured.Unstructured{}
	if err := yaml.Unmarshal([]byte("{"+fields+"}"), &obj.Object); err != nil {
		t.Fatal(err)
	}
	apiVersion, name, _ := strings.Cut(kind, " ")
	obj.SetAPIVersion(apiVersion)
	obj.SetKind(name)
	if obj.Object["metadata"] == nil {
		obj.SetGeneration(2)
	}
	return obj
}

// conditions spells "Ready=False/Reason@1 Synced=True" as a status field.
func conditions(short string) string {
	var list []string
	for c := range strings.FieldsSeq(short) {
		c, generation, _ := strings.Cut(c, "@")
		c, reason, _ := strings.Cut(c, "/")
		name, status, _ := strings.Cut(c, "=")
		list = append(list, fmt.Sprintf("{type: %q, status: %q, reason: %q, observedGeneration: %s }", name, status, reason, generation))
	}
	return "conditions: [" + strings.Join(list, ", ") + "]"
}

type verdictCase struct {
	name, spec, status string
	want               health.State
	// says is a part of the message.
	says string
}

func checkVerdicts(t *testing.T, kind string, cases []verdictCase) {
	t.Helper()
	for _, c := range cases {
		t.Run(kind[strings.Index(kind, " ")+1:]+" "+c.name, func(t *testing.T) {
			obj := object(t, kind, fmt.Sprintf("spec: {%s}, status: {%s}", c.spec, c.status))
			before := obj.DeepCopy()
			if got := health.Of(obj, health.Facts{}); got.State != c.want || got.Reason == "" || !strings.Contains(got.Message, c.says) {
				t.Errorf("got %+v, want %s saying %q", got, c.want, c.says)
			}
			if diff := cmp.Diff(before, obj); diff != "" {
				t.Errorf("the object was changed:\n%s", diff)
			}
		})
	}
}

func ExampleOf() {
	deployment := &appsv1.Deployment{
		Spec:   appsv1.DeploymentSpec{Replicas: new(int32(3))},
		Status: appsv1.DeploymentStatus{Replicas: 3, UpdatedReplicas: 3, AvailableReplicas: 1},
	}
	verdict := health.Of(deployment, health.Facts{})
	fmt.Println(verdict.State, verdict.Message)
	// Output: Progressing 1 of 3 available
}

func TestTerminatingSaysSinceWhenAndWhatHoldsIt(t *testing.T) {
	asked := time.Date(2026, 1, 2, 3, 4, 5, 0, time.UTC)
	pod := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{
		DeletionTimestamp:          new(metav1.NewTime(asked.Add(30 * time.Second))),
		DeletionGracePeriodSeconds: new(int64(30)),
		Finalizers:                 []string{"example.com/hold"},
	}}
	want := health.Verdict{State: health.Terminating, Reason: "Deleting", Since: asked,
		Message: "being deleted since 2026-01-02T03:04:05Z, held by example.com/hold"}
	if diff := cmp.Diff(want, health.Of(pod, health.Facts{})); diff != "" {
		t.Error(diff)
	}
}

func TestWhatCannotBeReadIsUnknown(t *testing.T) {
	for _, fields := range []string{`status: fine`, `status: {replicas: many}`, `spec: {replicas: -1}`, `status: {conditions: [1]}`} {
		if got := health.Of(object(t, "apps/v1 Deployment", fields), health.Facts{}); got.State != health.Unknown || got.Reason != health.ReasonMalformed {
			t.Errorf("%s: got %+v", fields, got)
		}
	}
	if got := health.Of((*corev1.Pod)(nil), health.Facts{}); got.State != health.Unknown {
		t.Errorf("nil: got %+v", got)
	}
	partial := &metav1.PartialObjectMetadata{TypeMeta: metav1.TypeMeta{APIVersion: "apps/v1", Kind: "Deployment"}}
	if got := health.Of(partial, health.Facts{}); got.State != health.Unknown {
		t.Errorf("metadata only: got %+v", got)
	}
}

func TestSkippedReadsTheAnnotation(t *testing.T) {
	for value, want := range map[string]bool{"false": true, "False": true, "true": false, "": false} {
		pod := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Annotations: map[string]string{health.SkipAnnotation: value}}}
		if got := health.Skipped(pod); got != want {
			t.Errorf("%q: got %v", value, got)
		}
	}
}

func FuzzOf(f *testing.F) {
	f.Add(`{spec: {replicas: 2}, status: {replicas: 2, phase: Running, ready: 1/2, ` + conditions("Ready=True@1 NotReady=True") + `}}`)
	f.Add(`{status: {conditions: {"": {status: true}}, parents: [{controllerName: a, conditions: [{type: "-"}]}], state: {state: "\e"}}}`)
	f.Fuzz(func(t *testing.T, text string) {
		obj := &unstructured.Unstructured{}
		if yaml.Unmarshal([]byte(text), &obj.Object) != nil {
			return
		}
		for _, kind := range []string{"example.com/v1 Widget", "example.com/v1 Backup", "apps/v1 Deployment", "v1 Pod", "batch/v1 Job", "v1 PersistentVolumeClaim"} {
			obj.SetGroupVersionKind(object(t, kind, "").GroupVersionKind())
			if got := health.Of(obj, health.Facts{}); got.Reason == "" || got.Message == "" || strings.ContainsAny(got.Message, "\n\x1b") {
				t.Errorf("%s: got %+v", kind, got)
			}
		}
	})
}
