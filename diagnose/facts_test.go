package diagnose_test

import (
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	storagev1 "k8s.io/api/storage/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/settle/settle/diagnose"
	"github.com/settle/settle/health"
	"github.com/settle/settle/internal/testenv"
	"github.com/settle/settle/internal/tree"
)

// forEachUser runs a test as an administrator, and as a user who can read neither CRDs nor StorageClasses.
func forEachUser(t *testing.T, test func(t *testing.T, l lab)) {
	t.Parallel()
	t.Run("admin", func(t *testing.T) { test(t, newLab(t)) })
	t.Run("edit", func(t *testing.T) { test(t, newLab(t).as("edit")) })
}

func (l lab) createClass(mode storagev1.VolumeBindingMode) {
	l.create(&storagev1.StorageClass{ObjectMeta: named(l.Namespace), Provisioner: "example.com/disks", VolumeBindingMode: &mode})
}

func TestClaimWaitsOnlyForAConsumerThatExists(t *testing.T) {
	forEachUser(t, func(t *testing.T, l lab) {
		l.createClass(storagev1.VolumeBindingWaitForFirstConsumer)
		l.create(pod("web", mount(corev1.VolumeSource{PersistentVolumeClaim: &corev1.PersistentVolumeClaimVolumeSource{ClaimName: "used"}}),
			func(t *corev1.PodTemplateSpec) { t.Spec.NodeSelector = map[string]string{"gpu": "yes"} }))
		r := l.start(diagnose.Options{})
		used, spare := r.add(claim("used", l.Namespace)), r.add(claim("spare", l.Namespace))
		r.until(spare, is(health.Ready))
		_, err := l.wait(spare, diagnose.Options{}, nil)
		must(t, err)
		if v := r.final(used); v.State != health.Progressing {
			t.Errorf("a claim with a consumer is %+v", v)
		}
		must(t, l.Other.CoreV1().Pods(l.Namespace).Delete(t.Context(), "web", metav1.DeleteOptions{}))
		r.until(used, is(health.Ready))
		if blind := r.Blind(); len(blind) > 0 {
			t.Errorf("blind to %v, though nothing was lost", blind)
		}
	})
}

func TestMissingClassIsNamedUntilItExists(t *testing.T) {
	forEachUser(t, func(t *testing.T, l lab) {
		r := l.start(diagnose.Options{})
		data := r.add(claim("data", l.Namespace))
		mentions(t, r.until(data, because("MissingStorageClass")).Message, `StorageClass "`+l.Namespace+`"`)
		l.createClass(storagev1.VolumeBindingWaitForFirstConsumer)
		r.until(data, is(health.Ready))
	})
}

// define creates a CRD whose status has those fields, and returns a maker of its objects.
func (l lab) define(kind string, status tree.Map) func(name string) *object {
	group, plural := l.Namespace+".example.com", strings.ToLower(kind)+"s"
	l.awaitReady(l.create(&object{Object: tree.Map{
		"apiVersion": "apiextensions.k8s.io/v1", "kind": "CustomResourceDefinition",
		"metadata": tree.Map{"name": plural + "." + group},
		"spec": tree.Map{
			"group": group, "scope": "Namespaced", "names": tree.Map{"kind": kind, "plural": plural},
			"versions": []any{tree.Map{"name": "v1", "served": true, "storage": true, "schema": tree.Map{"openAPIV3Schema": tree.Map{
				"type": "object", "properties": tree.Map{"status": tree.Map{"type": "object", "properties": status}},
			}}}},
		},
	}}))
	return func(name string) *object {
		return l.create(&object{Object: tree.Map{"apiVersion": group + "/v1", "kind": kind, "metadata": tree.Map{"name": name}}})
	}
}

var text = tree.Map{"type": "string"}

func TestSchemaDecidesAboutAResourceWithoutStatus(t *testing.T) {
	forEachUser(t, func(t *testing.T, l lab) {
		newWidget, newSetting := l.define("Widget", tree.Map{"phase": text}), l.define("Setting", tree.Map{"note": text})
		r := l.start(diagnose.Options{})
		for _, name := range []string{"a", "b", "c"} {
			r.until(r.follow(newSetting(name)), is(health.Ready))
		}
		widget := r.follow(newWidget("a"))
		testenv.Eventually(t, "the Widget's schema to be read", func() bool {
			v := r.final(widget)
			return v.State == health.Progressing && v.Reason == health.ReasonNoStatus
		})
		l.Wire.Reset()
		r.until(r.follow(newSetting("d")), is(health.Ready))
		if got := l.Wire.Matching(func(r testenv.Request) bool { return !r.Watch() }); len(got) > 0 {
			t.Errorf("another object of a known kind cost %v", got)
		}
	})
}

// Setting is a custom resource as a generated client returns it: without TypeMeta.
type Setting struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata"`
}

func (s *Setting) DeepCopyObject() runtime.Object { return &Setting{ObjectMeta: *s.DeepCopy()} }

func TestTypedResourceNeedsNoTypeMeta(t *testing.T) {
	l := newLab(t)
	obj := l.define("Setting", tree.Map{"note": text})("a")
	typed := &Setting{ObjectMeta: metav1.ObjectMeta{
		Name: "a", Namespace: l.Namespace, UID: obj.GetUID(), ManagedFields: []metav1.ManagedFieldsEntry{{APIVersion: obj.GetAPIVersion()}},
	}}
	d := diagnose.Start(t.Context(), l.Client, diagnose.Options{}, nil)
	testenv.Eventually(t, "the Setting to be ready", func() bool { return d.Verdict(typed).State == health.Ready })
}

func TestEditRoleSeesEveryCause(t *testing.T) {
	l := newLab(t).as("edit")
	r := l.start(diagnose.Options{})
	for _, obj := range []*object{r.add(deployment("web", fate("crash=3"))), r.add(daemonSet("agent", fate("crash=3")))} {
		r.until(obj, is(health.Failed))
		hasLog(t, r.final(obj), crashLog)
	}
	if blind := r.Blind(); len(blind) > 0 {
		t.Errorf("blind to %v", blind)
	}
}

func TestWaitingWorksWithoutPermissions(t *testing.T) {
	l := newLab(t).limitedTo(allow("get list watch", "deployments"))
	obj := l.create(deployment("web", fate("never-ready")))
	var said string
	_, err := l.wait(obj, diagnose.Options{}, func(v health.Verdict) bool {
		if said == "" && strings.Count(v.Message, "in namespace") == 3 {
			said = v.Message
			l.setPodFate("web", fateKey, "")
		}
		return false
	})
	must(t, err)
	mentions(t, said, "no permission to see events in namespace "+l.Namespace, "pods in", "replicasets in")
}

func TestCrashFailsWithFewPermissions(t *testing.T) {
	t.Parallel()
	for name, rule := range map[string]rbacv1.PolicyRule{
		"no logs":  allow("get list watch", "pods", "replicasets", "events"),
		"no watch": allow("get list", "pods", "replicasets", "events"),
	} {
		t.Run(name, func(t *testing.T) {
			l := newLab(t).limitedTo(rule)
			r := l.start(diagnose.Options{})
			web := r.add(deployment("web", fate("crash=3")))
			r.until(web, is(health.Failed))
			if v := r.final(web); v.Reason != "CrashLoop" || len(v.Causes[0].Logs) > 0 {
				t.Errorf("got %+v, want a crash loop without logs", v)
			}
			if got, want := strings.Join(r.Blind(), ";"), "logs in namespace "+l.Namespace; got != want {
				t.Errorf("blind to %q, want %q", got, want)
			}
		})
	}
}
