package deploy_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/settle/settle"
	"github.com/settle/settle/deploy"
	"github.com/settle/settle/internal/testenv"
)

var lease = object("coordination.k8s.io/v1", "Lease", "settle.app")

func TestASecondRunWaitsForTheLockAndPlansAgain(t *testing.T) {
	s := newSite(t)
	web, extra := deployment("web").fate("never-ready"), configMap("extra", "1")
	ctx, stop := context.WithCancel(t.Context())
	first := s.with(func(o *deploy.Options) { o.Holder = "pipeline 7" }).start(ctx, web, extra)
	s.awaitEvent("0 of 1")

	_, err := s.within(5 * time.Second).try(deployment("web"))
	if !errors.Is(err, context.DeadlineExceeded) {
		t.Fatalf("got %v, want a timeout", err)
	}
	s.says(err.Error(), "pipeline 7")
	s.log.mu.Lock()
	s.log.events = nil
	s.log.mu.Unlock()

	second := s.start(t.Context(), deployment("web"))
	s.awaitEvent("pipeline 7")
	s.edit("somebody", deployment("web"), `{"metadata": {"labels": {"x": "y"}}}`)
	stop()
	<-first
	s.check((<-second).err)
	s.lacks(extra, lease)
	s.historyIs("Interrupted", "Ready")
}

func TestAKilledHolderIsOutwaitedWhateverItsClockSaid(t *testing.T) {
	s := newSite(t)
	s.create("ghost", lease.set("spec.holderIdentity", "ghost").set("spec.leaseDurationSeconds", 1).set("spec.renewTime", "2999-01-01T00:00:00.000000Z"))
	s.apply(configMap("a", "1"))
	s.awaitEvent("ghost")
}

func TestWhatAHolderWroteBeforeItDiedIsNotOverlooked(t *testing.T) {
	s := newSite(t)
	kept := configMap("kept", "1")
	s.apply(kept)
	s.create("ghost", lease.set("spec.holderIdentity", "ghost").set("spec.leaseDurationSeconds", 3600))
	done := s.start(t.Context(), kept, configMap("added", "1"))
	s.awaitEvent("ghost")
	s.edit("ghost", kept, `{"data": {"key": "2"}}`)
	s.remove(lease)
	s.check((<-done).err)
	s.holds(kept)
}

func TestARunThatLosesTheLockStopsWriting(t *testing.T) {
	s := newSite(t).with(func(o *deploy.Options) { o.LeaseDuration = 5 * time.Second })
	s.apply(configMap("a", "1"))
	stuck, later := deployment("web").fate("never-ready"), configMap("later", "1").wave("1")
	done := s.start(t.Context(), stuck, later)
	s.awaitEvent("0 of 1")
	s.edit("thief", lease, `{"spec": {"holderIdentity": "thief"}}`)
	s.says(fmt.Sprint((<-done).err), "lock was lost")
	s.holds(stuck, configMap("a", "1"), lease.set("spec.holderIdentity", "thief"))
	s.lacks(later)
	s.historyIs("Ready", "Pending")
}

func TestTheRecordKeepsTenRevisionsAndIsAnApplySet(t *testing.T) {
	s := newSite(t)
	for i := range 12 {
		s.apply(configMap("a", fmt.Sprint(i)))
	}
	history, err := s.deployer().History(t.Context(), s.set)
	if err != nil || len(history) != 10 || history[0].Number != 3 || !history[9].Current {
		t.Errorf("got %v, %v, want revisions 3 to 12", history, err)
	}
	secrets, err := s.Other.CoreV1().Secrets(s.Namespace).List(t.Context(), metav1.ListOptions{})
	if err != nil || len(secrets.Items) != 11 {
		t.Errorf("got %d Secrets, %v, want one for the set and one for each revision", len(secrets.Items), err)
	}
	parent := s.live(object("v1", "Secret", "settle.app"))
	id := parent.get("metadata.labels[applyset.kubernetes.io/id]")
	if id == nil || id != s.live(configMap("a", "")).get("metadata.labels[applyset.kubernetes.io/part-of]") ||
		parent.get("metadata.annotations[applyset.kubernetes.io/contains-group-kinds]") != "ConfigMap" {
		t.Errorf("the parent has %v", parent["metadata"])
	}
}

func TestAKindThatIsNoLongerServedDoesNotBlockTheRecord(t *testing.T) {
	s := newSite(t)
	s.named("definitions").apply(s.definition(false))
	stay := configMap("stay", "1")
	s.apply(s.widget("w"), stay)
	s.named("definitions").with(pruneData).delete()
	testenv.Eventually(t, "the kind to go", func() bool {
		_, err := s.Other.Discovery().ServerResourcesForGroupVersion(s.Namespace + ".example.com/v1")
		return err != nil
	})
	s.apply(stay)
	s.row(s.delete().Objects, stay, settle.Deleted)
}

func TestARunThatLosesTheLockBeforeItsRollbackSaysSo(t *testing.T) {
	s := newSite(t).with(func(o *deploy.Options) { o.LeaseDuration = 5 * time.Second })
	s.apply(deployment("web"))
	s.Wire.Intercept(func(r testenv.Request, send func() (*http.Response, error)) (*http.Response, error) {
		if r.Method == http.MethodGet && strings.Contains(r.Path, "/secrets/settle.app.") { // the old version
			s.edit("thief", lease, `{"spec": {"holderIdentity": "thief"}}`)
			return nil, io.ErrUnexpectedEOF
		}
		return send()
	})
	result := s.applyFails(deployment("web").broken())
	s.says(result.Rollback.Skipped, "lock was lost")
}
