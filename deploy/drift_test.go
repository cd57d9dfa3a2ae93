package deploy_test

import (
	"context"
	"errors"
	"slices"
	"testing"
	"time"

	"github.com/settle/settle"
	"github.com/settle/settle/deploy"
	"github.com/settle/settle/internal/tree"
)

func TestDriftIsCorrectedAndAttributed(t *testing.T) {
	s := newSite(t)
	web, edited, trimmed, deleted, noted := deployment("web").set("spec.replicas", 1), configMap("edited", "1"), configMap("trimmed", "1"), configMap("deleted", "1"), configMap("noted", "1")
	docs := []doc{web, edited, trimmed, deleted, noted}
	s.apply(docs...)
	s.edit("kubectl-scale", web, `{"spec": {"replicas": 2}}`, "scale")
	s.edit("kubectl-edit", edited, `{"data": {"key": "2"}}`)
	s.edit("kubectl-edit", trimmed, `{"data": null}`)
	s.edit("kubectl-edit", noted, `{"data": {"theirs": "x"}}`)
	s.remove(deleted)

	result := s.apply(docs...)
	s.holds(append(docs, noted.set("data.theirs", "x"))...)
	for want, d := range map[string]doc{"kubectl-scale": web, "kubectl-edit": edited} {
		if got := s.row(result.Objects, d, settle.Updated).DriftBy; !slices.Equal(got, []string{want}) {
			t.Errorf("%s drifted by %v, want %s", d.name(), got, want)
		}
	}
	s.says(s.row(result.Objects, trimmed, settle.Updated).Note, "removed")
	s.says(s.row(result.Objects, deleted, settle.Created).Note, "deleted")
	s.row(result.Objects, noted, settle.Unchanged)
}

func TestARevertDuringTheWaitIsNoSuccess(t *testing.T) {
	s := newSite(t)
	web, old := deployment("web").fate(""), configMap("old", "1")
	s.apply(web, old)
	done := s.start(t.Context(), web.fate("never-ready"))
	s.awaitEvent("is not ready")
	s.edit("kubectl-rollout", web, `{"spec": {"template": {"metadata": {"annotations": {"settle.dev/sandbox-fate": ""}}}}}`)
	err := (<-done).err
	if !errors.Is(err, deploy.ErrNotReady) {
		t.Fatalf("got %v, want ErrNotReady", err)
	}
	s.says(err.Error(), "kubectl-rollout overwrote", "sandbox-fate")
	s.holds(old)
	s.historyIs("Ready", "RolledBack")
}

func TestOtherEditsDuringTheWaitDoNoHarm(t *testing.T) {
	s := newSite(t)
	web, settings := deployment("web").set("spec.replicas", 1), configMap("later", "1")
	s.apply(web)
	done := s.start(t.Context(), web.set("spec.replicas", 2).set("spec.template.spec.containers", []any{
		tree.Map(parse(`{name: main, image: "app:2", envFrom: [{configMapRef: {name: later}}]}`)),
	}))
	s.awaitEvent(`"later" not found`)
	s.edit("kubectl-rollout", web, `{"spec": {"replicas": 3, "template": {"metadata": {"annotations": {"restartedAt": "now"}}}}}`)
	s.create("somebody", settings)
	s.check((<-done).err)
}

func TestEditsThatClashWithTheManifestAreDriftToo(t *testing.T) {
	s := newSite(t)
	front := service("front")
	web := deployment("web").set("spec.template.spec.containers", []any{tree.Map(parse(`{name: main, image: "app:1", env: [{name: A, value: a}]}`))})
	s.apply(front, web)
	otherPort := `{"spec": {"ports": [{"name": "http", "port": 81}]}}`
	s.edit("kubectl-patch", front, otherPort)
	s.edit("kubectl-annotate", front, `{"metadata": {"annotations": {"theirs": "x"}}}`)
	s.edit("kubectl-set", web, `{"spec": {"template": {"spec": {"containers": [
		{"name": "main", "image": "app:1", "env": [{"name": "A", "valueFrom": {"fieldRef": {"fieldPath": "metadata.name"}}}]}]}}}}`)

	result := s.apply(front, web)
	for want, d := range map[string]doc{"kubectl-patch": front, "kubectl-set": web} {
		if got := s.row(result.Objects, d, settle.Updated).DriftBy; !slices.Equal(got, []string{want}) {
			t.Errorf("%s drifted by %v, want %s", d.name(), got, want)
		}
	}
	s.holds(front.annotate("theirs", "x"), web)
	s.rests(front, web)

	s.edit("some-controller", front, otherPort)
	s.refuses([]doc{front, web}, "valid by itself", "some-controller")
}

func TestWhatAnInterruptedRunWroteIsNoDrift(t *testing.T) {
	s := newSite(t)
	web := deployment("web")
	s.apply(web)
	ctx, stop := context.WithCancel(t.Context())
	done := s.start(ctx, web.fate("never-ready"))
	s.awaitEvent("is not ready")
	// The record is as a killed run would leave it.
	if row := s.row(s.planBeside(web).Objects, web, settle.Updated); row.Note != "" || row.DriftBy != nil {
		t.Errorf("the plan blames %v: %s", row.DriftBy, row.Note)
	}
	stop()
	<-done
}

// planBeside plans while another run writes.
func (s site) planBeside(docs ...doc) *deploy.Result {
	result, err := s.deployer().Plan(s.t.Context(), s.set, s.read(docs...))
	s.check(err)
	return result
}

func TestAMemberThatAFinalizerHoldsIsNamed(t *testing.T) {
	s := newSite(t)
	held := configMap("held", "1").set("metadata.finalizers", []any{"example.com/hold"})
	s.apply(held)
	s.remove(held)
	_, err := s.within(3 * time.Second).try(held)
	if err == nil || errors.Is(err, deploy.ErrRollbackFailed) {
		t.Fatalf("got %v, want a failure that is not the rollback's", err)
	}
	s.says(err.Error(), "being deleted", "example.com/hold")
}

func TestWhatAnotherMadeImmutableIsNotRecreatedUnasked(t *testing.T) {
	s := newSite(t)
	c := configMap("c", "1").set("data.b", "2")
	s.apply(c)
	uid := s.live(c).uid()
	s.edit("kubectl-edit", c, `{"immutable":true,"data":{"b":null},"metadata":{"annotations":{"theirs":"x"}}}`)
	_, err := s.try(c)
	if s.live(c).uid() != uid {
		t.Errorf("recreated without --recreate: %v %v", err, s.live(c).get("metadata.annotations"))
	}
}

func TestAClashSparesTheEditsOfOtherCommands(t *testing.T) {
	s := newSite(t)
	web := deployment("web").set("spec.template.spec.containers", []any{tree.Map(parse(`{name: main, image: "app:1", env: [{name: A, value: a}]}`))})
	s.apply(web)
	s.edit("kubectl-edit", web, `{"spec": {"replicas": 3, "template": {"spec": {"containers": [{"name": "main", "image": "app:1", "resources":{"limits":{"memory":"1Gi"}}, "env": [{"name": "A", "value":"a"}]}]}}}}`)
	s.edit("kubectl-set", web, `{"spec": {"template": {"spec": {"containers": [
		{"name": "main", "image": "app:1", "resources":{"limits":{"memory":"1Gi"}}, "env": [{"name": "A", "valueFrom": {"fieldRef": {"fieldPath": "metadata.name"}}}]}]}}}}`)
	r := s.apply(web)
	if l := s.live(web); l.get("spec.replicas") != int64(3) {
		t.Errorf("replicas %v, containers %v, %v", l.get("spec.replicas"), l.get("spec.template.spec.containers"), r.Objects[0].DriftBy)
	}
}
