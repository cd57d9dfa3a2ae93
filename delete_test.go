package settle_test

import (
	"context"
	"net/http"
	"slices"
	"testing"

	batchv1 "k8s.io/api/batch/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/settle/settle"
	"github.com/settle/settle/internal/testenv"
)

func TestDeletingWhatIsAbsentSucceeds(t *testing.T) {
	l := newLab(t)
	cm := l.createSettings()
	mapIs(t, settle.Deleted)(l.maps().Delete(t.Context(), cm))
	mapIs(t, settle.Unchanged)(l.maps().Delete(t.Context(), cm, settle.UntilGone()))
	mapIs(t, settle.Unchanged)(l.maps().Delete(t.Context(), l.settings()))
	l.sent("DELETE DELETE GET")
}

func TestDeleteSparesANamesake(t *testing.T) {
	l := newLab(t)
	old := l.createSettings()
	l.Wire.Before(isDelete, func() { l.deleteSettings(); l.createSettings("a", "new") })
	mapIs(t, settle.Unchanged)(l.maps().Delete(t.Context(), l.settings()))
	mapIs(t, settle.Unchanged)(l.maps().Delete(t.Context(), old, settle.UntilGone()))
	l.hasSettings("a", "new")
}

// Left to itself, the server orphans the pods of a Job.
func TestDeletePropagatesInTheBackground(t *testing.T) {
	l := newLab(t)
	jobs, ctx := settle.For(l.Client.BatchV1().Jobs), testenv.Context(t)
	countPods := func() int { return len(must(l.Other.CoreV1().Pods(l.Namespace).List(ctx, metav1.ListOptions{})).Items) }
	run := func() *batchv1.Job { return must(jobs.Wait(ctx, must(jobs.Apply(ctx, l.job(""))).Object)) }

	must(jobs.Delete(ctx, run()))
	testenv.Eventually(t, "the pod to go", func() bool { return countPods() == 0 })
	must(jobs.Delete(ctx, run(), settle.Propagation(metav1.DeletePropagationOrphan), settle.UntilGone()))
	equal(t, "orphans", countPods(), 1)
}

func TestUntilGoneFollowsTheUID(t *testing.T) {
	l := newLab(t)
	l.createSettings()
	cm := l.editSettings(`{"metadata":{"finalizers":["settle.dev/hold"]}}`)

	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	l.Wire.Before(request.Watch, cancel)
	_, err := l.maps().Delete(ctx, cm, settle.UntilGone())
	failsWith(t, err, context.Canceled, "settle.dev/hold")

	l.Wire.Reset()
	l.once(request.Watch, func(send sender) (*http.Response, error) {
		l.editSettings(`{"metadata":{"finalizers":null}}`)
		l.createSettings("a", "new")
		return send()
	})
	mapIs(t, settle.Deleted)(l.maps().Delete(testenv.Context(t), cm, settle.UntilGone()))
	l.sent("DELETE GET WATCH")
	l.hasSettings("a", "new")
}

func TestEveryWriteTakesDryRunAndAFieldManager(t *testing.T) {
	l := newLab(t)
	cm, w := l.createSettings("a", "1"), l.createWidget(`{}`)
	maps, dry, mine := l.maps(), settle.DryRun(), settle.FieldManager("mine")
	modified, absent := cm.DeepCopy(), l.settings("a", "2")
	modified.Data["a"], absent.Name = "2", "absent"

	for _, got := range []map[string]string{
		mapIs(t, settle.Updated)(maps.Update(t.Context(), cm, set("a", "2"), dry, mine)).Data,
		mapIs(t, settle.Updated)(maps.Patch(t.Context(), cm, modified, dry, mine)).Data,
		mapIs(t, settle.Updated)(maps.Apply(t.Context(), l.settings("a", "2"), dry, mine)).Data,
		mapIs(t, settle.Created)(maps.Apply(t.Context(), absent, dry, mine)).Data,
		mapIs(t, settle.Created)(maps.CreateOrPatch(t.Context(), absent, set("a", "2"), dry, mine)).Data,
	} {
		equal(t, "predicted data", got, modified.Data)
	}
	widgetIs(t, settle.Updated)(l.widgets(dry, mine).UpdateStatus(t.Context(), w, setStatus(1, 1)))
	for _, r := range l.Wire.Requests() {
		if r.Method != http.MethodGet && (!r.DryRun() || r.Query.Get("fieldManager") != "mine") {
			t.Errorf("sent %s", r)
		}
	}
	mapIs(t, settle.Deleted)(maps.Delete(t.Context(), cm, dry, settle.UntilGone()))
	equal(t, "the stored object", l.storedSettings(), cm)

	got := mapIs(t, settle.Updated)(maps.Update(t.Context(), cm, set("a", "2"), mine))
	equal(t, "the manager is recorded", slices.ContainsFunc(got.ManagedFields, func(e metav1.ManagedFieldsEntry) bool { return e.Manager == "mine" }), true)
}
