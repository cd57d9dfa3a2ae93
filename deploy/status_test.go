package deploy_test

import (
	"context"
	"errors"
	"fmt"
	"testing"

	"github.com/settle/settle/deploy"
	"github.com/settle/settle/health"
	"github.com/settle/settle/internal/testenv"
)

func TestStatusShowsPodsAndCauses(t *testing.T) {
	s := newSite(t)
	web, api := deployment("web").fate("crash=3"), deployment("api")
	s.applyFails(web, api)
	for _, target := range []deploy.Target{{Set: s.set}, {Names: []string{"deploy/web", "deployments.apps/api"}}, {Objects: s.read(web, api)}} {
		s.Wire.Reset()
		result, err := s.deployer().Status(t.Context(), target)
		if row := s.row(result.Objects, web, ""); !errors.Is(err, deploy.ErrNotReady) || len(row.Causes) == 0 || len(row.Details.Pods) != 1 {
			t.Errorf("got %+v, %v, want a cause and a pod", row, err)
		}
		s.noWrites()
	}
	if result, err := s.deployer().Status(t.Context(), deploy.Target{Names: []string{"cm/absent"}}); err == nil || result.Objects[0].Reason != "NotFound" {
		t.Errorf("got %+v, %v, want NotFound", result, err)
	}
	if _, err := s.deployer().Status(t.Context(), deploy.Target{Names: []string{"gadget/x"}}); !errors.Is(err, deploy.ErrRefused) {
		t.Errorf("got %v, want ErrRefused", err)
	}
}

func TestWaitForEachGoal(t *testing.T) {
	s := newSite(t)
	web := deployment("web").fate("never-ready")
	for _, step := range []struct {
		goal string
		meet func()
	}{
		{"create", func() { s.create("test", web) }},
		{"condition=available", func() { s.edit("test", web, `{"spec": {"template": {"metadata": {"annotations": null}}}}`) }},
		{"delete", func() { s.remove(web) }},
	} {
		goal, err := deploy.ParseGoal(step.goal)
		s.check(err)
		s.Wire.Reset()
		done, d := make(chan error, 1), s.deployer()
		go func() { _, err := d.Wait(t.Context(), deploy.Target{Names: []string{"deploy/web"}}, goal); done <- err }()
		testenv.Eventually(t, "the watch", func() bool { return len(s.Wire.Matching(testenv.Request.Watch)) > 0 })
		if len(done) > 0 {
			t.Fatalf("the wait for %s ended early: %v", step.goal, <-done)
		}
		step.meet()
		s.check(<-done)
	}
	if _, err := s.deployer().Wait(t.Context(), deploy.Target{Names: []string{"deploy/web"}}, deploy.Goal{}); !errors.Is(err, deploy.ErrNotReady) {
		t.Errorf("got %v, want an absent object to fail at once", err)
	}
}

func TestJudgeKnowsTheDefinitionsAmongTheObjects(t *testing.T) {
	s := site{Env: &testenv.Env{Namespace: "local"}, t: t}
	for want, docs := range map[health.State][]doc{
		health.Unknown: {s.widget("w")}, health.Progressing: {s.widget("w"), s.definition(true)}, health.Ready: {s.widget("w"), s.definition(false)},
	} {
		if result, _ := deploy.Judge(s.read(docs...), deploy.Options{}); result.Objects[0].State != want {
			t.Errorf("got %+v, want %s", result.Objects[0], want)
		}
	}
}

func TestAMemberThatAStoppedRunDidNotReachIsNotReady(t *testing.T) {
	s := newSite(t)
	first, web := deployment("first").wave("-1"), deployment("web")
	s.apply(web)
	ctx, stop := context.WithCancel(t.Context())
	done := s.start(ctx, first.fate("never-ready"), web.image("app:2"))
	s.awaitEvent("is not ready")
	isBehind := func() {
		result, err := s.deployer().Status(t.Context(), deploy.Target{Set: s.set})
		if row := s.row(result.Objects, web, ""); !errors.Is(err, deploy.ErrNotReady) || row.Reason != "NotApplied" {
			t.Errorf("got %+v, %v, want NotApplied", row.Verdict, err)
		}
	}
	isBehind() // the record is as a killed run leaves it
	stop()
	<-done
	isBehind()
	s.apply(first, web.image("app:2"))
	_, err := s.deployer().Status(t.Context(), deploy.Target{Set: s.set})
	s.check(err)
}

func TestTheSecretsThatAPodUsesAreHiddenInItsLog(t *testing.T) {
	s := newSite(t)
	password := secret("db")
	s.create("somebody", password)
	web := deployment("web").mounting(password).fate("crash").set("spec.template.metadata.annotations[settle.dev/sandbox-log]", "login with hunter2-old failed")
	applied := s.applyFails(web)
	looked, _ := s.deployer().Status(t.Context(), deploy.Target{Names: []string{"deploy/web"}})
	for _, result := range []*deploy.Result{applied, looked} {
		s.says(fmt.Sprint(result.Objects[0].Causes), "login with (hidden) failed")
	}
}
