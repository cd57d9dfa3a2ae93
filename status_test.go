package settle_test

import (
	"fmt"
	"sync"
	"testing"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/settle/settle"
	"github.com/settle/settle/internal/testenv"
)

func TestUpdateStatusWritesRequiredZeros(t *testing.T) {
	l := newLab(t)
	w := widgetIs(t, settle.Updated)(l.widgets().UpdateStatus(t.Context(), l.createWidget(`{size: 1}`), func(w *Widget) error {
		w.Spec.Size, w.Status.Replicas = 9, 3
		return nil
	}))
	equal(t, "path", l.Wire.Writes()[0].Path, "/apis/test.settle.dev/v1/namespaces/"+l.Namespace+"/widgets/w/status")
	equal(t, "size", w.Spec.Size, 1)
	w = widgetIs(t, settle.Updated)(l.widgets().UpdateStatus(t.Context(), w, setStatus(0, 0)))
	widgetIs(t, settle.Unchanged)(l.widgets().UpdateStatus(t.Context(), w, setStatus(0, 0)))
	l.sent("PATCH PATCH")
	equal[any](t, "status", field(l.stored(l.parse(widgetWith(`{}`))), "status"), map[string]any{"replicas": int64(0), "ready": int64(0)})
}

func TestAStaleCopyNeverMixesTwoStatuses(t *testing.T) {
	l := newLab(t)
	l.createWidget(`{}`)
	stale := l.editWidget(`{"status":{"replicas":3,"ready":3}}`, "status")
	for _, given := range []*Widget{stale, {ObjectMeta: l.meta("w")}} {
		l.editWidget(`{"status":{"replicas":3,"ready":2}}`, "status")
		must(l.widgets(showing(stale)).UpdateStatus(t.Context(), given, setStatus(4, 3)))
		equal(t, "status", l.storedWidget().Status, WidgetStatus{Replicas: 4, Ready: 3})
	}
}

func TestUpdateStatusOfAKindWithoutOne(t *testing.T) {
	l := newLab(t)
	cm := l.createObject(`{apiVersion: v1, kind: ConfigMap, ` + named + `}`)
	_, err := l.clientOf(cm).UpdateStatus(t.Context(), cm, func(obj *object) error {
		obj.Object["status"] = map[string]any{"a": 1}
		return nil
	})
	failsWith(t, err, nil, "no status subresource")
	equal(t, "passes for a deletion", apierrors.IsNotFound(err), false)
}

// The server's own check is why each write carries a resourceVersion.
func TestTheServerIgnoresTheUIDOfAStatusPatch(t *testing.T) {
	l := newLab(t)
	l.createWidget(`{}`)
	patch := []byte(`{"metadata":{"uid":"wrong"},"status":{"replicas":1,"ready":1}}`)
	if _, err := l.otherWidgets().Patch(t.Context(), "w", types.MergePatchType, patch, metav1.PatchOptions{}, "status"); err != nil {
		t.Errorf("the status patch failed: %v", err)
	}
	_, err := l.otherWidgets().Patch(t.Context(), "w", types.MergePatchType, patch, metav1.PatchOptions{})
	failsWith(t, err, nil, "metadata.uid", "immutable")
}

func condition(name string, status metav1.ConditionStatus) metav1.Condition {
	return metav1.Condition{Type: name, Status: status, Reason: "Tested"}
}

func TestControllersKeepEachOthersFinalizersAndConditions(t *testing.T) {
	l := newLab(t)
	const controllers = 6
	w := l.createWidget(`{}`)
	var group sync.WaitGroup
	for i := range controllers {
		widgets := l.widgets()
		group.Go(func() {
			must(settle.AddFinalizer(testenv.Context(t), widgets, w, fmt.Sprint("settle.dev/f", i)))
			must(settle.SetCondition(testenv.Context(t), widgets, w, condition(fmt.Sprint("C", i), metav1.ConditionTrue)))
		})
	}
	group.Wait()
	w = l.storedWidget()
	equal(t, "finalizers", len(w.Finalizers), controllers)
	equal(t, "conditions", len(w.Status.Conditions), controllers)

	l.Wire.Reset()
	widgetIs(t, settle.Unchanged)(settle.AddFinalizer(t.Context(), l.widgets(), w, "settle.dev/f0"))
	widgetIs(t, settle.Unchanged)(settle.RemoveFinalizer(t.Context(), l.widgets(), w, "settle.dev/absent"))
	widgetIs(t, settle.Unchanged)(settle.SetCondition(t.Context(), l.widgets(), w, condition("C0", metav1.ConditionTrue)))
	l.sent("")

	for i := range controllers - 1 {
		widgets := l.widgets()
		group.Go(func() { must(settle.RemoveFinalizer(testenv.Context(t), widgets, w, fmt.Sprint("settle.dev/f", i+1))) })
	}
	group.Wait()
	equal(t, "finalizers left", l.storedWidget().Finalizers, []string{"settle.dev/f0"})
}

func TestSetCondition(t *testing.T) {
	l := newLab(t)
	widgets, long := l.widgets(), metav1.NewTime(time.Date(2020, 1, 2, 3, 4, 5, 0, time.UTC))
	setReady := func(w *Widget, c metav1.Condition) metav1.Condition {
		must(settle.SetCondition(t.Context(), widgets, w, c))
		return *meta.FindStatusCondition(l.storedWidget().Status.Conditions, "Ready")
	}
	first, c := l.createWidget(`{size: 1}`), condition("Ready", metav1.ConditionFalse)
	c.LastTransitionTime = long
	second := l.editWidget(`{"spec":{"size":2}}`)
	equal(t, "the generation that was judged", setReady(first, c).ObservedGeneration, 1)

	got := setReady(second, condition("Ready", metav1.ConditionFalse))
	equal(t, "generation", got.ObservedGeneration, 2)
	equal(t, "time without a transition", got.LastTransitionTime, long)
	equal(t, "after a late verdict", setReady(first, condition("Ready", metav1.ConditionTrue)), got)
	if got = setReady(second, condition("Ready", metav1.ConditionTrue)); !got.LastTransitionTime.After(long.Time) {
		t.Errorf("the time did not move with the status: %v", got)
	}
}

func TestSetConditionOnBuiltInKinds(t *testing.T) {
	l := newLab(t)
	l.create(l.web(0, ""))
	web := l.ready()
	got := deploymentIs(t, settle.Updated)(settle.SetCondition(t.Context(), l.deployments(), web, condition("Audited", metav1.ConditionTrue)))
	equal(t, "conditions", len(got.Status.Conditions), len(web.Status.Conditions)+1)
	deploymentIs(t, settle.Unchanged)(settle.SetCondition(t.Context(), l.deployments(), got, condition("Audited", metav1.ConditionTrue)))

	_, err := settle.SetCondition(t.Context(), l.maps(), l.createSettings(), condition("Ready", metav1.ConditionTrue))
	failsWith(t, err, nil, "has no status.conditions")
}

func TestAStatusWriteMayFollowTheLastFinalizer(t *testing.T) {
	l := newLab(t)
	widgets := l.widgets()
	must(settle.AddFinalizer(t.Context(), widgets, l.createWidget(`{}`), "settle.dev/f"))
	check(l.otherWidgets().Delete(t.Context(), "w", metav1.DeleteOptions{}))
	w := l.storedWidget()
	gone := widgetIs(t, settle.Deleted)(settle.RemoveFinalizer(t.Context(), widgets, w, "settle.dev/f"))
	widgetIs(t, settle.Deleted)(widgets.UpdateStatus(t.Context(), w, setStatus(1, 0)))
	widgetIs(t, settle.Deleted)(settle.SetCondition(t.Context(), widgets, gone, condition("Ready", metav1.ConditionFalse)))
	widgetIs(t, settle.Deleted)(settle.RemoveFinalizer(t.Context(), widgets, w, "settle.dev/f"))
}
