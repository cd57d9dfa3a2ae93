package settle_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/settle/settle"
	"github.com/settle/settle/internal/testenv"
	"github.com/settle/settle/internal/tree"
)

const (
	named    = `metadata: {namespace: $NS, name: x}`
	template = `{metadata: {labels: {app: APP}}, spec: {containers: [{name: c, image: i}]}}`
	claim    = `{accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}`
)

func workload(kind, more string) string {
	return `{apiVersion: apps/v1, kind: ` + kind + `, ` + named + `, spec: {selector: {matchLabels: {app: APP}}, template: ` + template + more + `}}`
}

// frozen lists objects in which the replacement of old by new changes immutable fields.
var frozen = []struct {
	name, manifest, old, new string
	fields                   []string
	data                     bool
}{
	{"Deployment selector", workload("Deployment", ""), "APP", "b", []string{"spec.selector"}, false},
	{"DaemonSet selector", workload("DaemonSet", ""), "APP", "b", []string{"spec.selector"}, false},
	{"ReplicaSet selector", workload("ReplicaSet", ""), "APP", "b", []string{"spec.selector"}, false},
	{"StatefulSet selector", workload("StatefulSet", ", serviceName: s, volumeClaimTemplates: [{metadata: {name: d}, spec: "+claim+"}]"), "APP", "b", []string{"spec.selector"}, false},
	{"StatefulSet service", workload("StatefulSet", ", serviceName: one, volumeClaimTemplates: [{metadata: {name: d}, spec: "+claim+"}]"), "one", "two", []string{"spec.serviceName"}, false},
	{"StatefulSet claims", workload("StatefulSet", ", serviceName: s, volumeClaimTemplates: [{metadata: {name: d}, spec: "+claim+"}]"), "1Gi", "2Gi", []string{"spec.volumeClaimTemplates"}, false},
	{"StatefulSet that deletes its claims", workload("StatefulSet", ", serviceName: one, persistentVolumeClaimRetentionPolicy: {whenDeleted: Delete}, volumeClaimTemplates: [{metadata: {name: d}, spec: "+claim+"}]"), "one", "two", []string{"spec.serviceName"}, true},
	{"Job template", `{apiVersion: batch/v1, kind: Job, ` + named + `, spec: {template: {spec: {restartPolicy: Never, containers: [{name: c, image: one}]}}}}`, "one", "two", []string{"spec.template"}, false},
	{"Pod command", `{apiVersion: v1, kind: Pod, ` + named + `, spec: {containers: [{name: c, image: i, command: [one]}]}}`, "one", "two", []string{"spec.containers"}, false},
	{"Pod containers", `{apiVersion: v1, kind: Pod, ` + named + `, spec: {containers: [{name: c, image: i}]}}`, "image: i}", "image: i}, {name: d, image: i}", []string{"spec.containers"}, false},
	{"Job failure policy", `{apiVersion: batch/v1, kind: Job, ` + named + `, spec: {backoffLimit: 1, template: {spec: {restartPolicy: Never, containers: [{name: c, image: i}]}}}}`,
		"backoffLimit: 1", "backoffLimit: 1, podFailurePolicy: {rules: [{action: FailJob, onExitCodes: {operator: In, values: [3]}}]}", []string{"spec.podFailurePolicy"}, false},
	{"RoleBinding", `{apiVersion: rbac.authorization.k8s.io/v1, kind: RoleBinding, ` + named + `, roleRef: {kind: ClusterRole, name: view}}`, "view", "edit", []string{"roleRef"}, false},
	{"ClusterRoleBinding", `{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRoleBinding, metadata: {name: $NS}, roleRef: {kind: ClusterRole, name: view}}`, "view", "edit", []string{"roleRef"}, false},
	{"Service made headless", `{apiVersion: v1, kind: Service, ` + named + `, spec: {ports: [{port: 80}], type: ClusterIP}}`, "type: ClusterIP", "clusterIP: None", []string{"spec.clusterIP"}, false},
	{"Service address", `{apiVersion: v1, kind: Service, ` + named + `, spec: {ports: [{port: 80}], clusterIP: 127.96.0.$N}}`, "0.$N", "0.1$N", []string{"spec.clusterIP"}, false},
	{"ConfigMap", `{apiVersion: v1, kind: ConfigMap, ` + named + `, immutable: true, data: {a: one}}`, "one", "two", []string{"data"}, false},
	{"ConfigMap made mutable", `{apiVersion: v1, kind: ConfigMap, ` + named + `, immutable: true, data: {a: one}}`, "true", "false", []string{"immutable"}, false},
	{"Secret", `{apiVersion: v1, kind: Secret, ` + named + `, immutable: true, stringData: {a: one}}`, "one", "two", []string{"data"}, false},
	{"Secret type", `{apiVersion: v1, kind: Secret, ` + named + `, type: one, stringData: {a: b}}`, "one", "two", []string{"type"}, false},
	{"StorageClass", `{apiVersion: storage.k8s.io/v1, kind: StorageClass, metadata: {name: $NS}, provisioner: p, parameters: {a: old}}`, "old", "new", []string{"parameters"}, false},
	{"claim modes", `{apiVersion: v1, kind: PersistentVolumeClaim, ` + named + `, spec: ` + claim + `}`, "Once", "Many", []string{"spec.accessModes"}, true},
	{"claim shrunk", `{apiVersion: v1, kind: PersistentVolumeClaim, ` + named + `, spec: ` + claim + `}`, "1Gi", "1Mi", []string{"spec.resources.requests.storage"}, true},
	{"volume source", `{apiVersion: v1, kind: PersistentVolume, metadata: {name: $NS}, spec: {storageClassName: unused, accessModes: [ReadWriteOnce], capacity: {storage: 1Gi}, hostPath: {path: /one}}}`, "one", "two", []string{"spec.hostPath"}, true},
	{"CRD scope", `{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: {name: things.$NS.settle.dev}, spec: {group: $NS.settle.dev, scope: Namespaced, names: {kind: Thing, plural: things},
	  versions: [{name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object}}}]}}`, "Namespaced", "Cluster", []string{"spec.scope"}, true},
	{"rule on a field", `{apiVersion: test.settle.dev/v1, kind: Widget, ` + named + `, spec: {engine: one}}`, "one", "two", []string{"spec.engine"}, false},
	{"rule in its own words", `{apiVersion: test.settle.dev/v1, kind: Widget, ` + named + `, spec: {disk: 20}}`, "20", "10", []string{"spec.disk"}, false},
	{"rule on the parent", `{apiVersion: test.settle.dev/v1, kind: Widget, ` + named + `, spec: {zone: old, colour: old}}`, "old", "new", []string{"spec.zone"}, false},
}

// TestImmutableFields takes each object through every treatment, from the mildest on.
func TestImmutableFields(t *testing.T) {
	t.Parallel()
	for _, tc := range frozen {
		for i, origin := range []string{"applied", "created by another"} {
			t.Run(tc.name+"/"+origin, func(t *testing.T) {
				l := newLab(t)
				installWidgets()
				fill := strings.NewReplacer("$N}", fmt.Sprint(50+i, "}"), "APP", "a", "\t", "").Replace
				first, want := l.parse(fill(tc.manifest)), l.parse(fill(strings.ReplaceAll(tc.manifest, tc.old, tc.new)))
				want.SetLabels(map[string]string{"mutable": "yes"})
				client, ctx := l.clientOf(want), testenv.Context(t)
				if origin == "applied" {
					must(client.Apply(ctx, first))
				} else {
					l.createObject(fill(tc.manifest))
				}
				if kind := first.GetKind(); kind == "PersistentVolumeClaim" || kind == "CustomResourceDefinition" {
					must(client.Wait(ctx, first)) // their rules tighten once they are in use
				}
				uid := l.stored(first).GetUID()

				refusing := [][]settle.ApplyOption{nil, {settle.DryRun()}, {settle.RecreateData()}, {settle.Assume(nil)}}
				if tc.data {
					refusing = append(refusing, []settle.ApplyOption{settle.Recreate()})
				}
				for _, opts := range refusing {
					_, err := client.Apply(ctx, want, opts...)
					refusal, ok := errors.AsType[*settle.ImmutableError](err)
					if !ok || !apierrors.IsInvalid(err) {
						t.Fatalf("got %v, want an ImmutableError with the server's refusal", err)
					}
					equal(t, "fields", refusal.Fields, tc.fields)
					equal(t, "holds data", refusal.HoldsData, tc.data)
				}
				equal(t, "label after a refusal", l.stored(want).GetLabels()["mutable"], "")

				skipped := must(client.Apply(ctx, want, settle.SkipImmutable()))
				equal(t, "outcome", skipped.Outcome, settle.Updated)
				equal(t, "first skipped fields", skipped.Skipped[:min(len(skipped.Skipped), len(tc.fields))], tc.fields)
				equal(t, "label after a skip", l.stored(want).GetLabels()["mutable"], "yes")
				equal(t, "deletes", len(l.Wire.Matching(isDelete)), 0)
				l.Wire.Reset()
				equal(t, "skipped again", must(client.Apply(ctx, want, settle.SkipImmutable())).Skipped, skipped.Skipped)
				l.sent("GET")

				opts := []settle.ApplyOption{settle.Recreate()}
				if tc.data {
					opts = append(opts, settle.RecreateData())
				}
				objectIs(t, settle.Recreated)(client.Apply(ctx, want, append(opts, settle.DryRun())...))
				equal(t, "UID after a dry run", l.stored(want).GetUID(), uid)
				equal(t, "deletion after a dry run", l.stored(want).GetDeletionTimestamp(), nil)
				if got := objectIs(t, settle.Recreated)(client.Apply(ctx, want, opts...)); got.GetUID() == uid {
					t.Error("the recreated object has the old UID")
				}
				for _, r := range l.Wire.Matching(isDelete) {
					equal(t, "the delete names the UID", strings.Contains(r.Body, string(uid)), true)
				}
				l.Wire.Reset()
				objectIs(t, settle.Unchanged)(client.Apply(ctx, want, opts...))
				l.sent("GET")
			})
		}
	}
}

func TestAValidationErrorDeletesNothing(t *testing.T) {
	t.Parallel()
	widget := `{apiVersion: test.settle.dev/v1, kind: Widget, ` + named + `, spec: {size: 1, even: 2, engine: a}}`
	for name, tc := range map[string]struct {
		manifest string
		edits    []string
	}{
		"plain":                        {workload("Deployment", ", replicas: 0"), []string{"replicas: 0", "replicas: -1"}},
		"beside an immutable field":    {workload("Deployment", ", replicas: 0"), []string{"replicas: 0", "replicas: -1", "APP", "b"}},
		"in an immutable field":        {workload("Deployment", ""), []string{"matchLabels: {app: APP}", "matchLabels: {app: b}"}},
		"in a Job's template":          {`{apiVersion: batch/v1, kind: Job, ` + named + `, spec: {template: {spec: {restartPolicy: Never, containers: [{name: c, image: i}]}}}}`, []string{"name: c", "name: C_"}},
		"beside a vague refusal":       {workload("StatefulSet", ", serviceName: s, volumeClaimTemplates: [{metadata: {name: d}, spec: "+claim+"}]"), []string{"serviceName: s", "serviceName: t", "containers:", "restartPolicy: Never, containers:"}},
		"of a schema":                  {widget, []string{"size: 1", "size: 101"}},
		"of a rule that sounds frozen": {widget, []string{"even: 2", "even: 3"}},
		"of a rule beside a frozen":    {widget, []string{"even: 2", "even: 3", "engine: a", "engine: b"}},
	} {
		t.Run(name, func(t *testing.T) {
			l := newLab(t)
			installWidgets()
			first := l.parse(strings.ReplaceAll(tc.manifest, "APP", "a"))
			want := l.parse(strings.NewReplacer(append(tc.edits, "APP", "a")...).Replace(tc.manifest))
			must(l.clientOf(first).Apply(t.Context(), first))
			_, err := l.clientOf(want).Apply(t.Context(), want, settle.Recreate(), settle.RecreateData())
			if _, isImmutable := errors.AsType[*settle.ImmutableError](err); isImmutable || !apierrors.IsInvalid(err) {
				t.Errorf("got %v, want the server's validation error", err)
			}
			equal(t, "deletes", len(l.Wire.Matching(isDelete)), 0)
		})
	}
}

func TestAClashWithAnothersFieldDeletesNothing(t *testing.T) {
	t.Parallel()
	for name, manifests := range map[string][2]string{
		"built-in": {`{apiVersion: v1, kind: ConfigMap, ` + named + `, binaryData: {a: eA==}}`, `{apiVersion: v1, kind: ConfigMap, ` + named + `, data: {a: x}}`},
		"custom":   {widgetWith(`{limit: 5}`), widgetWith(`{size: 6}`)},
	} {
		t.Run(name, func(t *testing.T) {
			l := newLab(t)
			l.createObject(manifests[0])
			want := l.parse(manifests[1])
			_, err := l.clientOf(want).Apply(t.Context(), want, settle.Recreate())
			equal(t, "is Invalid", apierrors.IsInvalid(err), true)
			equal(t, "deletes", len(l.Wire.Matching(isDelete)), 0)
		})
	}
}

func TestDryRunOfACreateValidatesBeforeItFindsTheName(t *testing.T) {
	l := newLab(t)
	l.createSettings()
	maps, dry := l.Client.CoreV1().ConfigMaps(l.Namespace), metav1.CreateOptions{DryRun: []string{metav1.DryRunAll}}
	_, err := maps.Create(t.Context(), l.settings("good", ""), dry)
	equal(t, "a good one", apierrors.ReasonForError(err), metav1.StatusReasonAlreadyExists)
	_, err = maps.Create(t.Context(), l.settings("bad key", ""), dry)
	equal(t, "a bad one", apierrors.ReasonForError(err), metav1.StatusReasonInvalid)
}

// sealed stores an immutable ConfigMap, and returns one that differs from it.
func (l lab) sealed(finalizers ...string) *corev1.ConfigMap {
	cm := l.settings("a", "old")
	cm.Immutable, cm.Finalizers = new(true), finalizers
	must(l.Other.CoreV1().ConfigMaps(l.Namespace).Create(l.t.Context(), cm, metav1.CreateOptions{}))
	cm.Data["a"], cm.Finalizers = "new", nil
	return cm
}

func TestRecreateSparesANamesake(t *testing.T) {
	l := newLab(t)
	l.Wire.Before(isDelete, func() { l.deleteSettings(); l.createSettings("a", "theirs") })
	_, err := l.maps().Apply(t.Context(), l.sealed(), settle.Recreate())
	failsWith(t, err, settle.ErrReplaced)
	l.hasSettings("a", "theirs")
}

func TestRecreateDeletesNothingThatItMayNotCreate(t *testing.T) {
	l := newLab(t)
	l.Wire.Intercept(func(r request, send sender) (*http.Response, error) {
		if r.Method == http.MethodPost {
			return response(http.StatusForbidden, ""), nil
		}
		return send()
	})
	_, err := l.maps().Apply(t.Context(), l.sealed(), settle.Recreate())
	failsWith(t, err, nil, "nothing was deleted")
	l.hasSettings("a", "old")
}

func TestRecreateEndsWithAnObject(t *testing.T) {
	t.Parallel()
	for name, disturb := range map[string]func(l lab, cancel func()){
		"the reply to the delete is lost": func(l lab, _ func()) { l.loseReply(isDelete, io.ErrUnexpectedEOF) },
		"the caller cancels":              func(l lab, cancel func()) { l.Wire.Before(isDelete, cancel) },
		"the create fails once": func(l lab, _ func()) {
			l.once(func(r request) bool { return r.Method == http.MethodPatch && len(l.Wire.Matching(isDelete)) > 0 },
				func(sender) (*http.Response, error) { return response(http.StatusServiceUnavailable, ""), nil })
		},
	} {
		t.Run(name, func(t *testing.T) {
			l := newLab(t)
			ctx, cancel := context.WithCancel(t.Context())
			defer cancel()
			disturb(l, cancel)
			always := settle.RetryOn(func(error) bool { return true })
			mapIs(t, settle.Recreated)(l.maps().Apply(ctx, l.sealed(), settle.Recreate(), always))
			l.hasSettings("a", "new")
		})
	}
}

func TestRecreateOutlastsAFinalizer(t *testing.T) {
	t.Parallel()
	for _, mayWatch := range []bool{true, false} {
		t.Run(fmt.Sprint("may watch: ", mayWatch), func(t *testing.T) {
			l := newLab(t)
			l.once(request.Watch, func(send sender) (*http.Response, error) {
				l.editSettings(`{"metadata":{"finalizers":null}}`)
				if mayWatch {
					return send()
				}
				return response(http.StatusForbidden, ""), nil
			})
			mapIs(t, settle.Recreated)(l.maps().Apply(testenv.Context(t), l.sealed("settle.dev/hold"), settle.Recreate()))
			l.hasSettings("a", "new")
		})
	}
}

// The server accepts this change, and ignores it.
func TestAServiceCannotStopBeingHeadless(t *testing.T) {
	l := newLab(t)
	service := func(more string) string {
		return `{apiVersion: v1, kind: Service, ` + named + `, spec: {ports: [{port: 80}]` + more + `}}`
	}
	want := l.parse(service(""))
	client, ctx := l.clientOf(want), testenv.Context(t)
	must(client.Apply(ctx, l.parse(service(", clusterIP: None"))))
	_, err := client.Apply(ctx, want)
	refusal, ok := errors.AsType[*settle.ImmutableError](err)
	if !ok {
		t.Fatalf("got %v, want an ImmutableError", err)
	}
	equal(t, "fields", refusal.Fields, []string{"spec.clusterIP"})
	equal(t, "skipped", must(client.Apply(ctx, want, settle.SkipImmutable())).Skipped, []string{"spec.clusterIP"})
	equal(t, "outcome", must(client.Apply(ctx, want, settle.Recreate())).Outcome, settle.Recreated)
	equal(t, "headless", must(l.Other.CoreV1().Services(l.Namespace).Get(ctx, "x", metav1.GetOptions{})).Spec.ClusterIP == "None", false)
}

// A dry run does not find that an address is taken.
func TestARefusedReplacementLeavesTheOldObject(t *testing.T) {
	l := newLab(t)
	service := func(name, address string) *object {
		return l.parse(`{apiVersion: v1, kind: Service, metadata: {namespace: $NS, name: ` + name + `}, spec: {ports: [{port: 80}], clusterIP: "` + address + `"}}`)
	}
	old, ctx := service("x", ""), testenv.Context(t)
	client := l.clientOf(old)
	must(client.Apply(ctx, old))
	taken := tree.At[string](must(client.Apply(ctx, service("other", ""))).Object.Object, "spec", "clusterIP")
	_, err := client.Apply(ctx, service("x", taken), settle.Recreate())
	failsWith(t, err, nil, "already allocated")
	objectIs(t, settle.Unchanged)(client.Apply(ctx, old))
}
