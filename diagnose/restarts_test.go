package diagnose_test

import (
	"fmt"
	"slices"
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/settle/settle/diagnose"
	"github.com/settle/settle/health"
	"github.com/settle/settle/internal/testenv"
)

const crashMessage = `container "web" keeps crashing (exit 1, %d restarts)`

// restartsIn reads the number of restarts from the verdict on a container that exits with 1.
func restartsIn(t *testing.T, v health.Verdict) (n int) {
	t.Helper()
	if _, err := fmt.Sscanf(v.Message, crashMessage, &n); err != nil {
		t.Fatalf("%q: %v", v.Message, err)
	}
	return n
}

func TestCrashIsFinalAtTheGivenRestart(t *testing.T) {
	l := newLab(t)
	r := l.start(diagnose.Options{Restarts: 4})
	if n := restartsIn(t, r.until(r.add(deployment("web", fate("crash"))), is(health.Failed))); n < 4 {
		t.Errorf("failed after %d restarts, want 4", n)
	}
}

func TestWhatRecoversInTimeSucceeds(t *testing.T) {
	t.Parallel()
	always := new(corev1.ContainerRestartPolicyAlways)
	for name, obj := range map[string]runtime.Object{
		"second restart is slow but works": deployment("web", fate("crash-times=2,slow=1s")),
		"Job within its own limit":         job("web", "OnFailure", 6, fate("crash-times=4")),
		"registry comes back":              deployment("web", fate("registry-503=3s")),
		"sidecar beside it":                deployment("web", fate("crash-until=proxy"), beside("proxy", "slow=5s")),
		"sidecar before it":                deployment("web", fate("crash-until=proxy"), before("proxy", "slow=5s", always)),
	} {
		t.Run(name, func(t *testing.T) {
			l := newLab(t)
			r := l.start(diagnose.Options{})
			obj := r.add(obj)
			_, err := l.wait(obj, diagnose.Options{}, nil)
			must(t, err)
			r.until(obj, is(health.Ready))
		})
	}
}

func TestAppMayCrashUntilItsDatabaseIsUp(t *testing.T) {
	l := newLab(t)
	l.create(&corev1.Service{ObjectMeta: named("db"), Spec: corev1.ServiceSpec{
		Selector: selector("db").MatchLabels, Ports: []corev1.ServicePort{{Port: 5432}},
	}})
	r := l.start(diagnose.Options{})
	db, web := r.add(statefulSet("db", fate("never-ready"))), r.add(deployment("web", fate("crash-until=db")))
	l.awaitRestarts("web", 4)
	r.until(web, because("CrashLoop"))
	l.setPodFate("db", fateKey, "")
	r.until(db, is(health.Ready))
	r.until(web, is(health.Ready))
}

func TestCrashIsFinalOneRestartAfterTheOthers(t *testing.T) {
	t.Parallel()
	for name, hold := range map[string]func(*run) (release func()){
		"are up": func(r *run) func() {
			r.add(deployment("db", fate("never-ready")))
			return func() { r.setPodFate("db", fateKey, "") }
		},
		"are applied": func(r *run) func() {
			r.Busy(true)
			return func() { r.Busy(false) }
		},
	} {
		t.Run(name, func(t *testing.T) {
			r := newLab(t).start(diagnose.Options{})
			release := hold(r)
			web := r.add(deployment("web", fate("crash")))
			r.until(web, func(v health.Verdict) bool {
				return v.State == health.Progressing && v.Reason == "CrashLoop" && r.restarts("web") >= 3
			})
			held := restartsIn(t, r.final(web))
			release()
			if n := restartsIn(t, r.until(web, is(health.Failed))); n <= held {
				t.Errorf("failed at restart %d, want one after %d", n, held)
			}
		})
	}
}

func TestCrashingObjectsDoNotExcuseEachOther(t *testing.T) {
	r := newLab(t).start(diagnose.Options{})
	web, api := r.add(deployment("web", fate("crash"))), r.add(deployment("api", fate("crash,slow=300ms")))
	r.until(web, is(health.Failed))
	r.until(api, is(health.Failed))
}

func TestForgottenObjectExcusesNothing(t *testing.T) {
	l := newLab(t)
	r := l.start(diagnose.Options{})
	pending := l.create(claim("data", "absent"))
	r.judge(pending.GetUID(), pending)
	web := r.add(deployment("web", fate("crash")))
	l.awaitRestarts("web", 3)
	r.mu.Lock() // so that no call is on its way to Verdict
	r.objects[pending.GetUID()] = nil
	r.Forget(pending.GetUID())
	r.mu.Unlock()
	r.until(web, is(health.Failed))
}

func TestOldPodNeverFailsItsFix(t *testing.T) {
	t.Parallel()
	recreated := deployment("web", fate("crash,slow-stop=2s"))
	recreated.Spec.Strategy.Type = appsv1.RecreateDeploymentStrategyType
	surging := daemonSet("web", fate("crash"))
	surging.Spec.UpdateStrategy.RollingUpdate = &appsv1.RollingUpdateDaemonSet{MaxSurge: new(intstr.FromString("100%")), MaxUnavailable: new(intstr.FromInt32(0))}
	for name, obj := range map[string]runtime.Object{
		"crashing": deployment("web", fate("crash")), "missing image": deployment("web", fate("missing-image")),
		"Recreate": recreated, "DaemonSet": surging,
	} {
		t.Run(name, func(t *testing.T) {
			l := newLab(t)
			obj := l.create(obj)
			if notReady, err := l.wait(obj, diagnose.Options{Restarts: 1}, nil); notReady == nil {
				t.Fatal(err)
			}
			r := l.start(diagnose.Options{Restarts: 1})
			r.until(r.follow(l.setFate(obj, "slow=4s")), is(health.Ready))
		})
	}
}

func TestReturnToAnOldRevisionIsJudgedByItsPods(t *testing.T) {
	l := newLab(t)
	obj := l.create(daemonSet("web", fate("")))
	l.awaitReady(obj)
	if notReady, err := l.wait(l.setFate(obj, "missing-image"), diagnose.Options{}, nil); notReady == nil {
		t.Fatal(err)
	}
	var survivors []string
	for _, pod := range l.pods("web") {
		if pod.Annotations[fateKey] == "" {
			survivors = append(survivors, pod.Name)
		}
	}
	l.awaitReady(l.setFate(obj, ""))
	l.setPodFate("web", fateKey, "never-ready")
	r := l.start(diagnose.Options{})
	testenv.Eventually(t, "the pods to be unready", func() bool { return health.Of(l.get(obj), health.Facts{}).State != health.Ready })
	r.until(r.follow(l.get(obj)), func(v health.Verdict) bool {
		return v.Reason == "ProbeFailed" && slices.Contains(v.Causes[0].Pods, survivors[0])
	})
}

func TestStuckStatefulSetNamesItsOldPod(t *testing.T) {
	l := newLab(t)
	obj := l.create(statefulSet("web", fate("crash")))
	l.awaitRestarts("web", 1)
	r := l.start(diagnose.Options{Restarts: 1})
	r.follow(l.setFate(obj, ""))
	mentions(t, r.until(obj, because("OldPodUnready")).Message, "web-0")
	l.awaitRestarts("web", 4)
	must(t, l.Other.CoreV1().Pods(l.Namespace).Delete(t.Context(), "web-0", metav1.DeleteOptions{}))
	r.until(obj, is(health.Ready))
}

func TestEarlierRestartsAreShownButNotCounted(t *testing.T) {
	l := newLab(t)
	obj := l.create(deployment("web", fate("crash")))
	l.awaitRestarts("web", 3)
	earlier := l.restarts("web")
	r := l.start(diagnose.Options{Restarts: 3})
	r.follow(l.get(obj))
	v := r.final(obj)
	if v.Reason != "CrashLoop" {
		t.Errorf("one look gave %+v, want the crash loop", v)
	}
	hasLog(t, v, "exit code 1")
	if n := restartsIn(t, r.until(obj, is(health.Failed))); n < earlier+3 {
		t.Errorf("failed at restart %d, though %d came before the run", n, earlier)
	}
}

func TestRestartsBeforeTheFirstLookCount(t *testing.T) {
	l := newLab(t)
	r := l.start(diagnose.Options{})
	time.Sleep(time.Until(time.Now().Add(time.Second).Truncate(time.Second))) // the server's times are whole seconds
	obj := l.create(deployment("web", fate("crash")))
	l.awaitRestarts("web", 3)
	if v := r.final(r.follow(l.get(obj))); v.State != health.Failed {
		t.Errorf("got %+v, want Failed", v)
	}
}

func TestNoFailFastKeepsWaiting(t *testing.T) {
	l := newLab(t)
	r := l.start(diagnose.Options{NoFailFast: true})
	web, api := r.add(deployment("web", fate("crash-times=4"))), r.add(deployment("api", fate("missing-image")))
	r.until(api, because("ImageNotFound"))
	l.setPodFate("api", fateKey, "")
	r.until(api, is(health.Ready))
	r.until(web, is(health.Ready))
}

func TestPatienceDelaysAFailure(t *testing.T) {
	const patience = 3 * time.Second
	r := newLab(t).start(diagnose.Options{Patience: patience})
	began := time.Now()
	// An invalid name gives no further news, so only the Doctor's own timer can end this.
	obj := r.add(deployment("web", func(t *corev1.PodTemplateSpec) { t.Spec.Containers[0].Image = "UPPER" }))
	r.until(obj, is(health.Failed))
	if waited := time.Since(began); waited < patience {
		t.Errorf("failed after %s, want at least %s", waited, patience)
	}
}

func TestMomentBetweenTwoCrashesIsNotReady(t *testing.T) {
	t.Parallel()
	probe := func(t *corev1.PodTemplateSpec) {
		t.Spec.Containers[0].ReadinessProbe = &corev1.Probe{ProbeHandler: corev1.ProbeHandler{Exec: &corev1.ExecAction{Command: []string{"true"}}}}
	}
	for want, web := range map[health.State]*appsv1.Deployment{
		health.Progressing: deployment("web", fate("crash")),
		health.Ready:       deployment("web", fate("crash"), probe),
	} {
		t.Run(string(want), func(t *testing.T) {
			l := newLab(t)
			r := l.start(diagnose.Options{NoFailFast: true})
			obj := r.add(web)
			r.until(obj, because("CrashLoop"))
			l.setPodFate("web", fateKey, "")
			r.until(obj, is(health.Ready))
			held := slices.ContainsFunc(r.verdicts(obj), func(v health.Verdict) bool { return v.State != health.Ready && v.Counts.Available == 1 })
			if held != (want == health.Progressing) {
				t.Errorf("held back is %v, want %s as soon as the pod is available", held, want)
			}
		})
	}
}
