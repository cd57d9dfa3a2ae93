package diagnose_test

import (
	"context"
	"errors"
	"strings"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"

	"github.com/settle/settle"
	"github.com/settle/settle/diagnose"
	"github.com/settle/settle/health"
	"github.com/settle/settle/internal/testenv"
)

const crashLog = "fatal: simulated crash with exit code 3"

func TestFinalCausesFail(t *testing.T) {
	t.Parallel()
	image := func(name string, policy corev1.PullPolicy) edit {
		return func(t *corev1.PodTemplateSpec) {
			t.Spec.Containers[0].Image, t.Spec.Containers[0].ImagePullPolicy = name, policy
		}
	}
	limit := func(t *corev1.PodTemplateSpec) {
		t.Spec.Containers[0].Resources.Limits = corev1.ResourceList{corev1.ResourceMemory: resource.MustParse("64Mi")}
	}
	replicaSet := &appsv1.ReplicaSet{ObjectMeta: named("web"), Spec: appsv1.ReplicaSetSpec{
		Selector: selector("web"), Template: template("web", []edit{fate("crash=3")}),
	}}
	crashing := []string{`container "web" keeps crashing (exit 3, `}
	for name, c := range map[string]struct {
		object      runtime.Object
		reason, log string
		words       []string
	}{
		"missing image":  {deployment("web", fate("missing-image")), "ImageNotFound", "", []string{`"example.com/web:1"`, "not found"}},
		"invalid name":   {deployment("web", image("Not/An:Image!", "")), "InvalidImageName", "", []string{"Not/An:Image!"}},
		"never pulled":   {deployment("web", fate("missing-image"), image("local:1", corev1.PullNever)), "ImageNotFound", "", []string{"local:1", "Never"}},
		"image of a Job": {job("web", "Never", 6, fate("missing-image")), "ImageNotFound", "", []string{"example.com/web:1"}},
		"Deployment":     {deployment("web", fate("crash=3")), "CrashLoop", crashLog, crashing},
		"StatefulSet":    {statefulSet("web", fate("crash=3")), "CrashLoop", crashLog, crashing},
		"DaemonSet":      {daemonSet("web", fate("crash=3")), "CrashLoop", crashLog, crashing},
		"ReplicaSet":     {replicaSet, "CrashLoop", crashLog, crashing},
		"Pod":            {pod("web", fate("crash=3")), "CrashLoop", crashLog, crashing},
		"init container": {deployment("web", before("setup", "crash=3", nil)), "CrashLoop", crashLog, []string{`init container "setup"`, "exit 3"}},
		"server exits":   {deployment("web", fate("crash=0")), "CrashLoop", "", []string{"keeps exiting (exit 0"}},
		"out of memory":  {deployment("web", fate("oom"), limit), "OOMKilled", "example.com/web:1", []string{"exit 137", "64Mi"}},

		"Job gives up":               {job("web", "Never", 0, fate("crash=3")), "BackoffLimitExceeded", crashLog, []string{`container "web" failed (exit 3)`}},
		"Job gives up, and its pods": {job("web", "OnFailure", 4, fate("crash=3")), "BackoffLimitExceeded", crashLog, []string{"exit 3"}},
	} {
		t.Run(name, func(t *testing.T) {
			l := newLab(t)
			r := l.start(diagnose.Options{})
			obj := r.add(c.object)
			notReady, err := l.wait(obj, diagnose.Options{}, nil)
			if !errors.Is(err, settle.ErrFailed) {
				t.Fatalf("Wait gave %v, want a failure", err)
			}
			if n := strings.Count(err.Error(), notReady.Verdict.Causes[0].Message); n != 1 {
				t.Errorf("%q has its cause %d times", err, n)
			}
			r.until(obj, is(health.Failed))
			for _, v := range []health.Verdict{notReady.Verdict, r.final(obj)} {
				if v.State != health.Failed || v.Reason != c.reason {
					t.Errorf("got %+v, want Failed with %s", v, c.reason)
				}
				mentions(t, v.Message, c.words...)
				hasLog(t, v, c.log)
			}
		})
	}
}

func TestPassingCausesAreShownAndAwaited(t *testing.T) {
	t.Parallel()
	settings := corev1.LocalObjectReference{Name: "settings"}
	envFrom := func(source corev1.EnvFromSource) edit {
		return func(t *corev1.PodTemplateSpec) { t.Spec.Containers[0].EnvFrom = []corev1.EnvFromSource{source} }
	}
	creating := func(obj runtime.Object) func(lab) { return func(l lab) { l.create(obj) } }
	recovering := func(l lab) { l.setPodFate("web", fateKey, "") }
	noPods := func(l lab) {
		quota := l.create(&corev1.ResourceQuota{ObjectMeta: named("none"), Spec: corev1.ResourceQuotaSpec{
			Hard: corev1.ResourceList{corev1.ResourcePods: resource.MustParse("0")},
		}})
		testenv.Eventually(l.t, "the quota to take effect", func() bool { return len(l.get(quota).Object["status"].(map[string]any)) > 0 })
	}
	restricted := func(l lab) {
		patch := []byte(`{"metadata":{"labels":{"pod-security.kubernetes.io/enforce":"restricted"}}}`)
		_, err := l.Other.CoreV1().Namespaces().Patch(l.t.Context(), l.Namespace, types.MergePatchType, patch, metav1.PatchOptions{})
		must(l.t, err)
		testenv.Eventually(l.t, "the policy to take effect", func() bool {
			_, err := l.Other.CoreV1().Pods(l.Namespace).Create(l.t.Context(), pod("probe"), metav1.CreateOptions{DryRun: []string{"All"}})
			return err != nil
		})
	}
	withClaim := statefulSet("web")
	withClaim.Spec.VolumeClaimTemplates = []corev1.PersistentVolumeClaim{*claim("data", "absent")}
	for name, c := range map[string]struct {
		prepare      func(lab)
		object       runtime.Object
		reason, word string
		cure         func(lab)
	}{
		"registry down": {nil, deployment("web", fate("registry-503=1h")), "ImagePullFailed", "503 Service Unavailable", recovering},
		"failing probe": {nil, deployment("web", fate("never-ready")), "ProbeFailed", "Readiness probe failed", recovering},
		"slow init":     {nil, deployment("web", before("setup", "run-forever", nil)), "ContainerNotReady", `init container "setup" has not finished`, nil},
		"ConfigMap in variables": {
			nil, deployment("web", envFrom(corev1.EnvFromSource{ConfigMapRef: &corev1.ConfigMapEnvSource{LocalObjectReference: settings}})),
			"MissingConfig", `configmap "settings" not found`, creating(&corev1.ConfigMap{ObjectMeta: named("settings")}),
		},
		"ConfigMap in a volume": {
			nil, deployment("web", mount(corev1.VolumeSource{ConfigMap: &corev1.ConfigMapVolumeSource{LocalObjectReference: settings}})),
			"MissingConfig", `configmap "settings" not found`, creating(&corev1.ConfigMap{ObjectMeta: named("settings")}),
		},
		"Secret": {
			nil, deployment("web", envFrom(corev1.EnvFromSource{SecretRef: &corev1.SecretEnvSource{LocalObjectReference: settings}})),
			"MissingConfig", `secret "settings" not found`, creating(&corev1.Secret{ObjectMeta: named("settings")}),
		},
		"unschedulable": {
			nil, deployment("web", func(t *corev1.PodTemplateSpec) { t.Spec.NodeSelector = map[string]string{"gpu": "yes"} }),
			"Unschedulable", "didn't match Pod's node affinity/selector", nil,
		},
		"readiness gate": {
			nil, deployment("web", func(t *corev1.PodTemplateSpec) {
				t.Spec.ReadinessGates = []corev1.PodReadinessGate{{ConditionType: "example.com/lb"}}
			}),
			"ReadinessGate", "example.com/lb", nil,
		},
		"quota of a Deployment":  {noPods, deployment("web"), "QuotaExceeded", "exceeded quota: none", nil},
		"quota of a Job":         {noPods, job("web", "Never", 0), "QuotaExceeded", "exceeded quota: none", nil},
		"admission, StatefulSet": {restricted, statefulSet("web"), "PodsRefused", "violates PodSecurity", nil},
		"admission, DaemonSet":   {restricted, daemonSet("web"), "PodsRefused", "violates PodSecurity", nil},
		"class of a claim":       {nil, claim("data", "absent"), "MissingStorageClass", `StorageClass "absent"`, nil},
		"claim without a class":  {nil, claim("data", ""), "MissingStorageClass", "has no StorageClass", nil},
		"class of a template":    {nil, withClaim, "MissingStorageClass", `StorageClass "absent" of claim "data-web-0"`, nil},
		"sidecar of a Job": {
			nil, job("web", "Never", 0, beside("proxy", "run-forever")), "SidecarRunning", `"web" has ended, but container "proxy" keeps running`,
			func(l lab) { l.setPodFate("web", fateKey+".proxy", "") },
		},
	} {
		t.Run(name, func(t *testing.T) {
			l := newLab(t)
			if c.prepare != nil {
				c.prepare(l)
			}
			r := l.start(diagnose.Options{})
			obj := r.add(c.object)
			// Before 1.32, the words may come with an event, a moment after the cause.
			explained := func(v health.Verdict) bool { return because(c.reason)(v) && strings.Contains(v.Message, c.word) }
			notReady, err := l.wait(obj, diagnose.Options{}, explained)
			if !errors.Is(err, context.Canceled) {
				t.Fatalf("Wait gave %v, want it to go on", err)
			}
			mentions(t, err.Error(), c.word)
			for _, v := range []health.Verdict{notReady.Verdict, r.until(obj, explained)} {
				if v.State != health.Progressing || v.Reason != c.reason {
					t.Errorf("got %+v, want Progressing with %s", v, c.reason)
				}
			}
			if c.cure != nil {
				c.cure(l)
				if v := r.until(obj, is(health.Ready)); len(v.Causes) > 0 {
					t.Errorf("a ready object has causes: %+v", v.Causes)
				}
			}
		})
	}
}

func TestFiftyPodsAreOneCause(t *testing.T) {
	l := newLab(t)
	web := deployment("web", fate("never-ready"))
	web.Spec.Replicas = new(int32(50))
	r := l.start(diagnose.Options{})
	v := r.until(r.add(web), func(v health.Verdict) bool { return v.Reason == "ProbeFailed" && len(v.Causes[0].Pods) == 50 })
	if len(v.Causes) != 1 {
		t.Errorf("got %+v, want one cause", v.Causes)
	}
}

func TestDeletionEndsTheWait(t *testing.T) {
	l := newLab(t)
	obj := l.create(deployment("web", fate("never-ready")))
	_, err := l.wait(obj, diagnose.Options{}, func(v health.Verdict) bool {
		if v.Reason == "ProbeFailed" {
			must(t, l.api(obj).Delete(t.Context(), "web", metav1.DeleteOptions{}))
		}
		return false
	})
	if !errors.Is(err, settle.ErrDeleted) {
		t.Errorf("got %v, want ErrDeleted", err)
	}
}

func TestReplacementEndsTheWait(t *testing.T) {
	l := newLab(t)
	obj := l.create(deployment("web", fate("never-ready")))
	must(t, l.api(obj).Delete(t.Context(), "web", metav1.DeleteOptions{}))
	l.create(deployment("web"))
	if _, err := l.wait(obj, diagnose.Options{}, nil); !errors.Is(err, settle.ErrReplaced) {
		t.Errorf("got %v, want ErrReplaced", err)
	}
}

func TestLogsAreScrubbed(t *testing.T) {
	l := newLab(t)
	obj := l.create(deployment("web", fate("crash"), annotate(logKey, "\x1b[31mred\x1b[0m\r\n::error::boo\n\x1b]0;title\x07##vso[task.complete]\n")))
	notReady, err := l.wait(obj, diagnose.Options{Restarts: 1}, nil)
	if notReady == nil {
		t.Fatal(err)
	}
	hasLog(t, notReady.Verdict, "red\n: :error::boo\n# #vso[task.complete]")
}
