package faulttest

import (
	"cmp"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/settle/settle/deploy"
	fp "github.com/settle/settle/internal/faultproxy"
	"github.com/settle/settle/internal/testenv"
)

// The versions differ by a create, a change, a prune and a rollout that takes a watch to see.
var (
	before = version{configMap("settings", "1"), configMap("pruned", "1"), deployment("web", pods{app: "web", image: "1"})}
	after  = version{configMap("settings", "2"), configMap("added", "1"), deployment("web", pods{app: "web", image: "2", fate: "slow=1s"})}
)

// upgrade deploys under a rule, which must strike and make no difference.
func (s *site) upgrade(from, to version, rule fp.Rule) {
	s.t.Helper()
	s.apply(from)
	s.proxy.Reset()
	s.proxy.Inject(rule)
	s.apply(to)
	s.proxy.Inject(nil)
	if s.isAt(to, from); len(s.proxy.Requests(fp.Request.Faulted)) == 0 {
		s.t.Error("no request met the fault")
	}
	history, err := s.deployer().History(s.t.Context(), set)
	if s.check(err); len(history) != 2 || history[1].Status != "Ready" {
		s.t.Errorf("the history is %v, want two ready revisions", history)
	}
}

func TestADeployGetsPastEachFault(t *testing.T) {
	t.Parallel()
	for fault, rule := range map[fp.Fault]fp.Rule{
		fp.InternalError: fp.First(2, fp.InternalError),
		fp.Unavailable:   fp.First(2, fp.Unavailable),
		fp.Reset:         fp.First(1, fp.Reset),
		fp.LoseReply:     fp.First(1, fp.LoseReply, fp.Request.Write),
		fp.CutReply:      fp.First(1, fp.CutReply),
		fp.LateTimeout:   fp.First(1, fp.LateTimeout, fp.Request.Write),
		fp.StallWatch:    fp.First(1, fp.StallWatch),
		fp.DropWatch:     fp.First(3, fp.DropWatch),
		fp.ExpireWatch:   fp.First(3, fp.ExpireWatch),
		fp.Page:          fp.Always(fp.Page),
	} {
		t.Run(string(fault), func(t *testing.T) { parallelSite(t).upgrade(before, after, rule) })
	}
	t.Run("reset of a connection", func(t *testing.T) {
		t.Parallel()
		newSite(t, fp.HTTP1).upgrade(before, after, fp.First(1, fp.Reset))
	})
}

func TestAStalledRequestIsRepeatedInTime(t *testing.T) {
	t.Parallel()
	for name, rule := range map[string]fp.Rule{
		"discovery": fp.First(1, fp.Stall, func(r fp.Request) bool { return r.Path == "/apis/apps/v1" }),
		"a list":    fp.First(1, fp.Stall, fp.Request.List, fp.To("/deployments")),
		"a write":   fp.First(1, fp.Stall, fp.Request.Write, fp.To("/configmaps/settings")),
		"a reply":   fp.First(1, fp.StallReply, fp.Request.Write, fp.To("/configmaps/pruned")),
	} {
		t.Run(name, func(t *testing.T) {
			s := parallelSite(t)
			s.opts.Timeout = 30 * time.Second
			s.upgrade(before, after, rule)
		})
	}
}

func TestRetryAfterIsHonouredAndSlowsTheRun(t *testing.T) {
	s := parallelSite(t)
	s.opts.Concurrency = 2
	var from, to version
	for i := range 6 {
		from, to = append(from, configMap(fmt.Sprint("map-", i), "1")), append(to, configMap(fmt.Sprint("map-", i), "2"))
	}
	s.upgrade(from, to, fp.First(1, fp.Throttle, fp.Request.Write, fp.To("/configmaps/")))
	writes := s.proxy.Requests(fp.Request.Write, fp.To("/configmaps/"))
	for i, throttled := range writes {
		if !throttled.Faulted() {
			continue
		}
		early := slices.DeleteFunc(slices.Clone(writes[i+1:]), func(r fp.Request) bool { return r.Time.Sub(throttled.Time) >= time.Second })
		if slices.ContainsFunc(early, func(r fp.Request) bool { return r.Path == throttled.Path }) {
			t.Errorf("%s was repeated within its Retry-After", throttled)
		}
		if others := slices.DeleteFunc(early, func(r fp.Request) bool { return !r.Faulted() }); len(others) >= s.opts.Concurrency {
			t.Errorf("while %s paused, %v were turned away too", throttled, others)
		}
	}
}

func TestEndlessThrottlingIsNamed(t *testing.T) {
	s := parallelSite(t)
	s.opts.Timeout = 10 * time.Second
	s.proxy.Inject(fp.Always(fp.Throttle))
	s.refuses(before, "too many requests")
}

func TestAWatchThatStallsToTheEndCausesNoRollback(t *testing.T) {
	s := parallelSite(t)
	s.opts.Timeout = 20 * time.Second
	s.upgrade(before, after, fp.Always(fp.StallWatch))
}

func TestAnAutoscalerOnALaterPageCounts(t *testing.T) {
	s := parallelSite(t)
	s.apply(before)
	for _, target := range []string{"other", "web"} {
		s.create(fmt.Sprintf(`{apiVersion: autoscaling/v1, kind: HorizontalPodAutoscaler, metadata: {name: %[1]s},
  spec: {minReplicas: 1, maxReplicas: 5, scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: %[1]s}}}`, target))
	}
	s.proxy.Inject(fp.Always(fp.Page))
	objects := s.objects(before)
	objects[2].Object["spec"].(map[string]any)["replicas"] = int64(3)
	result, err := s.deployer().Plan(t.Context(), set, objects)
	if s.check(err); result.Changed() {
		t.Errorf("the plan changes replicas that an autoscaler governs: %v", result.Objects)
	}
}

func TestASwapSurvivesWritesThatAreSentTwice(t *testing.T) {
	s, db := parallelSite(t), pods{app: "db", image: "1"}
	s.upgrade(version{database("1Gi", db)}, version{database("2Gi", db)}, fp.First(1, fp.LateTimeout, fp.Request.Write, func(r fp.Request) bool {
		return r.Method == http.MethodPost
	}))
}

// expiring pages the chosen lists, and lets the first continuation of each expire.
func expiring(conditions ...func(fp.Request) bool) fp.Rule {
	expire, page := fp.First(1, fp.ExpirePage, conditions...), fp.Always(fp.Page, conditions...)
	return func(r fp.Request) fp.Fault { return cmp.Or(expire(r), page(r)) }
}

func TestARollbackFreesAStatefulSetThoughAListOfPodsExpires(t *testing.T) {
	s, other := parallelSite(t), deployment("web", pods{app: "web", image: "1"})
	s.opts.RollbackTimeout = 30 * time.Second
	good := version{other, database("1Gi", pods{app: "db", image: "1"})}
	broken := version{other, database("1Gi", pods{app: "db", image: "2", fate: "missing-image"})}
	s.apply(good)
	s.proxy.Inject(expiring(fp.To("/pods"), func(r fp.Request) bool { return r.Query.Get("labelSelector") == "app=db" }))
	if _, err := s.try(broken); !errors.Is(err, deploy.ErrNotReady) || errors.Is(err, deploy.ErrRollbackFailed) {
		t.Errorf("got %v, want ErrNotReady alone", err)
	}
	if s.isAt(good, broken); len(s.proxy.Requests(func(r fp.Request) bool { return r.Fault == fp.ExpirePage })) == 0 {
		t.Error("no list expired")
	}
}

func TestClaimsGrowThoughAListOfThemExpires(t *testing.T) {
	s, db := parallelSite(t), pods{app: "db", image: "1"}
	s.opts.Progress = func(e deploy.Event) {
		if e.Type == deploy.PhaseBegan && e.Phase == deploy.Applying {
			s.proxy.Inject(expiring(fp.To("/persistentvolumeclaims")))
		}
	}
	s.upgrade(version{claim("uploads"), database("1Gi", db)}, version{claim("uploads"), database("2Gi", db)}, nil)
}

func TestARollbackWaitsOutAnOutage(t *testing.T) {
	s := parallelSite(t)
	s.apply(before)
	s.opts.Progress = func(e deploy.Event) {
		if e.Type == deploy.Failure {
			s.proxy.Inject(fp.First(12, fp.InternalError, fp.To("/configmaps")))
		}
	}
	broken := version{configMap("settings", "2"), deployment("web", pods{app: "web", image: "2", fate: "missing-image"})}
	if _, err := s.try(broken); !errors.Is(err, deploy.ErrNotReady) || errors.Is(err, deploy.ErrRollbackFailed) {
		t.Errorf("got %v, want ErrNotReady alone", err)
	}
	s.isAt(before, broken)
}

func TestOneGroupsDiscoveryFails(t *testing.T) {
	s := parallelSite(t)
	job := version{migration(pods{app: "migrate", image: "1"})}
	s.upgrade(slices.Concat(before, job), after, fp.Always(fp.Unavailable, fp.To("/apis/batch")))

	s.proxy.Inject(fp.Always(fp.Unavailable, fp.To("/apis/batch")))
	s.refuses(slices.Concat(after, job), "the API batch/v1 is unavailable")
}

// It is not parallel, since the other tests need the server.
func TestTheServerRestartsInTheMiddleOfAWait(t *testing.T) {
	s := newSite(t, fp.HTTP2)
	s.opts.LeaseDuration = 0 // the default outlasts a slow restart
	s.apply(before)
	held := version{configMap("settings", "2"), deployment("web", pods{app: "web", image: "2", fate: "never-ready"})}
	s.config = s.As(t, "edit").Config // a server that has just started refuses all but administrators
	d, objects, done := s.deployer(), s.objects(held), make(chan error, 1)
	go func() {
		_, err := d.Apply(t.Context(), set, objects)
		done <- err
	}()
	api, pod := s.Other.CoreV1().Pods(s.Namespace), ""
	testenv.Eventually(t, "the new pod", func() bool {
		list, err := api.List(t.Context(), metav1.ListOptions{})
		s.check(err)
		for _, item := range list.Items {
			if item.Spec.Containers[0].Image == "app:2" {
				pod = item.Name
			}
		}
		return pod != ""
	})
	s.check(testenv.Cluster().RestartAPIServer(t.Context()))
	_, err := api.Patch(t.Context(), pod, "application/merge-patch+json", []byte(`{"metadata": {"annotations": {"settle.dev/sandbox-fate": null}}}`), metav1.PatchOptions{})
	s.check(errors.Join(err, <-done))
	s.isAt(held, before)
}

func TestCredentialsExpireInTheMiddleOfARun(t *testing.T) {
	s := parallelSite(t)
	s.apply(before)
	expired := false
	s.proxy.Inject(func(r fp.Request) fp.Fault {
		expired = expired || r.Write() && fp.To("/deployments/")(r)
		return fp.Always(fp.Unauthorized, func(fp.Request) bool { return expired })(r)
	})
	_, err := s.try(after)
	if s.says(err, "credentials"); errors.Is(err, deploy.ErrRefused) {
		t.Errorf("%v claims that nothing was changed", err)
	}
	s.proxy.Inject(nil)
	s.apply(after)
	s.isAt(after, before)
}

// create stores an object as somebody else.
func (s *site) create(text string) {
	s.t.Helper()
	obj := s.objects(version{text})[0]
	_, err := s.api(obj).Create(s.t.Context(), obj.Unstructured, metav1.CreateOptions{})
	s.check(err)
}
