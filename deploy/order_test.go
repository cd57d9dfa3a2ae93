package deploy_test

import (
	"slices"
	"testing"

	"github.com/settle/settle"
	"github.com/settle/settle/deploy"
	"github.com/settle/settle/health"
	"github.com/settle/settle/internal/tree"
)

// readyBefore checks that first was seen ready before then was written.
func (s site) readyBefore(first, then doc) {
	s.t.Helper()
	at := func(d doc, match func(deploy.Object) bool) int {
		return slices.IndexFunc(s.events(), func(e deploy.Event) bool {
			return e.Object.Kind == d["kind"] && e.Object.Name == d.name() && match(e.Object)
		})
	}
	ready := at(first, func(o deploy.Object) bool { return o.State == health.Ready })
	if written := at(then, func(o deploy.Object) bool { return o.Outcome == settle.Created }); ready < 0 || ready > written {
		s.t.Errorf("%s was written (event %d) before %s was ready (event %d)", then.name(), written, first.name(), ready)
	}
}

func TestWhatPodsNeedComesFirstWhateverTheFilesSay(t *testing.T) {
	s := newSite(t)
	role := object("rbac.authorization.k8s.io/v1", "Role", "r")
	binding := object("rbac.authorization.k8s.io/v1", "RoleBinding", "b").set("roleRef", tree.Map{"apiGroup": "rbac.authorization.k8s.io", "kind": "Role", "name": "r"})
	s.apply(deployment("web"), binding, configMap("c", "1"), role, s.definition(false))
	s.writtenInOrder("/secrets", ".example.com", "/roles/r", "/rolebindings/b", "/deployments/web")
	s.writtenInOrder("/configmaps/c", "/deployments/web")
}

func TestOnlyRealDependenciesAreAwaited(t *testing.T) {
	s := newSite(t)
	stuck, free, migrate := deployment("stuck").fate("never-ready"), deployment("free"), job("migrate")
	behind, app := configMap("behind", "1").dependsOn("apps/Deployment/stuck"), deployment("app").dependsOn("batch/namespaces/"+s.Namespace+"/Job/migrate")
	done := s.start(t.Context(), behind, app, stuck, free, migrate)
	s.awaitReady(app)
	s.awaitReady(free)
	s.lacks(behind)
	s.edit("test", stuck, `{"spec": {"template": {"metadata": {"annotations": null}}}}`)
	s.check((<-done).err)
	s.readyBefore(migrate, app)
	s.readyBefore(stuck, behind)
}

func TestWavesAndHooks(t *testing.T) {
	s := newSite(t)
	password := secret("db")
	pre := job("pre").mounting(password).annotate("helm.sh/hook", "pre-install,pre-upgrade")
	early, web := job("early").wave("-1"), deployment("web")
	post := configMap("post", "1").annotate("argocd.argoproj.io/hook", "PostSync")
	never := []doc{job("test").annotate("helm.sh/hook", "test"), job("undo").annotate("helm.sh/hook", "pre-delete,post-rollback"), job("fail").annotate("argocd.argoproj.io/hook", "SyncFail")}
	result := s.apply(append(never, post, web, early, pre, password)...)
	s.readyBefore(password, pre) // it states no wave, so it moves to where it is needed
	s.readyBefore(pre, early)
	s.readyBefore(early, web)
	s.readyBefore(web, post)
	s.lacks(never...)
	for _, hook := range never {
		s.says(s.row(result.Objects, hook, deploy.Skipped).Note, "hook")
	}
}

func TestNoWaitStillAwaitsDependencies(t *testing.T) {
	s := newSite(t).with(noWait)
	migrate, web := job("migrate").wave("-1"), deployment("web").fate("never-ready")
	s.apply(migrate, web)
	s.readyBefore(migrate, web)
	s.historyIs("Applied")
	s.rests(migrate, web)
}

func TestAnAppMayCrashUntilItsDatabaseIsUp(t *testing.T) {
	s := newSite(t)
	service := object("v1", "Service", "db").set("spec.selector.app", "db").set("spec.ports", []any{tree.Map{"port": 5432}})
	s.apply(deployment("app").fate("crash-until=db"), service, deployment("db").fate("slow=5500ms"))
	s.awaitEvent("crash")
}

func TestAMemberThatIsDeletedMeanwhileFailsTheRun(t *testing.T) {
	s := newSite(t)
	settings, web := configMap("settings", "1"), deployment("web").fate("never-ready")
	done := s.start(t.Context(), settings, web)
	s.awaitEvent("0 of 1")
	s.remove(settings)
	if end := <-done; end.err == nil {
		t.Error("the run succeeded")
	} else {
		s.says(end.err.Error(), "ConfigMap", "deleted")
	}
}

func TestANewQuotaDoesNotRefuseWhatFollowsIt(t *testing.T) {
	s := newSite(t)
	settings := configMap("settings", "1")
	s.apply(object("v1", "ResourceQuota", "quota").set("spec.hard.configmaps", "10"), settings)
	s.holds(settings)
}

func TestAHookFollowsItsOccasion(t *testing.T) {
	s := newSite(t)
	password := secret("db").annotate("helm.sh/hook", "pre-install")
	migrate, db := job("migrate").annotate("helm.sh/hook", "post-install,pre-upgrade"), deployment("db")
	s.apply(password, migrate, db)
	s.readyBefore(db, migrate)
	s.Wire.Reset()
	s.apply(password.set("data.password", "bmV3LXZhbHVl"), migrate.image("job:2"), db.image("db:2"))
	s.writtenInOrder("/jobs/migrate", "/deployments/db")
	s.holds(password)
}
