package settle_test

import (
	"strings"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/settle/settle"
	"github.com/settle/settle/internal/testenv"
)

func TestApplyCreatesUpdatesAndRests(t *testing.T) {
	l := newLab(t)
	maps, want := l.maps(), l.settings("a", "1", "b", "2")
	mapIs(t, settle.Created)(maps.Apply(t.Context(), want))
	l.sent("GET PATCH")
	equal(t, "the caller's object", want, l.settings("a", "1", "b", "2"))

	l.editSettings(`{"data":{"theirs":"x"}}`)
	mapIs(t, settle.Unchanged)(maps.Apply(t.Context(), want))
	mapIs(t, settle.Unchanged)(l.maps().Apply(t.Context(), want))
	l.sent("GET GET")

	mapIs(t, settle.Updated)(maps.Apply(t.Context(), l.settings("a", "3")))
	l.hasSettings("a", "3", "theirs", "x")
	mapIs(t, settle.Updated)(l.maps().Apply(t.Context(), l.settings()))
	l.hasSettings("theirs", "x")
}

func TestApplyOfOnlyANameRests(t *testing.T) {
	l := newLab(t)
	mapIs(t, settle.Created)(l.maps().Apply(t.Context(), l.settings()))
	mapIs(t, settle.Unchanged)(l.maps().Apply(t.Context(), l.settings()))
	l.sent("GET PATCH GET")
}

func TestApplyPutsDriftBack(t *testing.T) {
	for name, drift := range map[string]string{"edited": `{"data":{"a":"9"}}`, "removed": `{"data":{"a":null}}`} {
		t.Run(name, func(t *testing.T) {
			l := newLab(t)
			maps := l.maps()
			must(maps.Apply(t.Context(), l.settings("a", "1", "b", "2")))
			for _, entry := range l.editSettings(drift).ManagedFields {
				if entry.Manager == settle.DefaultFieldManager && strings.Contains(entry.FieldsV1.String(), `"f:a"`) {
					t.Errorf("the server still counts the field as ours: %s", entry.FieldsV1)
				}
			}
			mapIs(t, settle.Updated)(maps.Apply(t.Context(), l.settings("a", "1", "b", "2")))
			l.hasSettings("a", "1", "b", "2")
		})
	}
}

func TestApplyClaimsAPointerToZeroAndNoUnsetField(t *testing.T) {
	l := newLab(t)
	want := l.web(0, "")
	want.Status.Replicas = 7
	got := deploymentIs(t, settle.Created)(l.deployments().Apply(t.Context(), want))
	equal(t, "replicas", *got.Spec.Replicas, 0)
	equal(t, "body", l.Wire.Writes()[0].Body, `{"apiVersion":"apps/v1","kind":"Deployment","metadata":{"name":"web","namespace":"`+l.Namespace+`"},`+
		`"spec":{"replicas":0,"selector":{"matchLabels":{"app":"web"}},`+
		`"template":{"metadata":{"labels":{"app":"web"}},"spec":{"containers":[{"image":"shop/web:1","name":"web"}]}}}}`)
}

func TestServiceWithoutTargetPortIsNotRewritten(t *testing.T) {
	l := newLab(t)
	want := &corev1.Service{ObjectMeta: l.meta("web"), Spec: corev1.ServiceSpec{Ports: []corev1.ServicePort{{Port: 80}}}}
	first := must(settle.For(l.Client.CoreV1().Services).Apply(t.Context(), want)).Object
	again := outcome[*corev1.Service](t, settle.Unchanged)(settle.For(l.Client.CoreV1().Services).Apply(t.Context(), want))
	l.sent("GET PATCH GET")
	equal(t, "version", again.ResourceVersion, first.ResourceVersion)
}

func TestApplyRemovesAKeyThatLeftStringData(t *testing.T) {
	l := newLab(t)
	secrets := settle.For(l.Client.CoreV1().Secrets)
	want := &corev1.Secret{ObjectMeta: l.meta("db"), StringData: map[string]string{"user": "shop", "old": "x"}}
	must(secrets.Apply(t.Context(), want))
	delete(want.StringData, "old")
	got := outcome[*corev1.Secret](t, settle.Updated)(secrets.Apply(t.Context(), want))
	equal(t, "data", got.Data, map[string][]byte{"user": []byte("shop")})
	l.Wire.Reset()
	must(settle.For(l.Client.CoreV1().Secrets).Apply(t.Context(), want))
	l.sent("GET")
}

func TestApplyRestsWhenTheServerRespellsAValue(t *testing.T) {
	l := newLab(t)
	want := l.parse(`{apiVersion: v1, kind: LimitRange, metadata: {namespace: $NS, name: l}, spec: {limits: [{type: Container, max: {cpu: 0.5}}]}}`)
	ranges := l.clientOf(want)
	objectIs(t, settle.Created)(ranges.Apply(t.Context(), want))
	objectIs(t, settle.Unchanged)(ranges.Apply(t.Context(), want))
	l.sent("GET PATCH GET")
	objectIs(t, settle.Unchanged)(l.clientOf(want).Apply(t.Context(), want))
}

func TestApplyTakesAnObjectWrittenByHand(t *testing.T) {
	l := newLab(t)
	want := l.parse(widgetWith(`{}`))
	want.Object["spec"] = map[string]any{"size": 3, "parts": []map[string]string{{"name": "a"}}}
	objectIs(t, settle.Created)(l.clientOf(want).Apply(t.Context(), want))
	objectIs(t, settle.Unchanged)(l.clientOf(want).Apply(t.Context(), want))
	l.sent("GET PATCH GET")
}

func TestApplyReportsASchemaMistakeAsBadInput(t *testing.T) {
	for word, manifest := range map[string]string{
		"dta":  `{apiVersion: v1, kind: ConfigMap, metadata: {namespace: $NS, name: c}, dta: {a: b}}`,
		"data": `{apiVersion: v1, kind: ConfigMap, metadata: {namespace: $NS, name: c}, data: {a: 1}}`,
		"sise": `{apiVersion: test.settle.dev/v1, kind: Widget, metadata: {namespace: $NS, name: w}, spec: {sise: 1}}`,
	} {
		t.Run(word, func(t *testing.T) {
			l := newLab(t)
			installWidgets()
			want := l.parse(manifest)
			_, err := l.clientOf(want).Apply(t.Context(), want, settle.RetryOn(apierrors.IsInternalError))
			failsWith(t, err, nil, "apply "+want.GetKind(), word)
			equal(t, "is a bad request", apierrors.IsBadRequest(err), true)
			l.sent("GET PATCH")
		})
	}
}

func TestApplyIntoAMissingNamespace(t *testing.T) {
	l := newLab(t)
	want := l.settings("a", "1")
	want.Namespace = "missing"
	_, err := l.maps().Apply(t.Context(), want, settle.DryRun())
	failsWith(t, err, nil, `namespaces "missing" not found`)
	equal(t, "is NotFound", apierrors.IsNotFound(err), true)
	l.sent("GET dry-PATCH")
}

func TestApplyLeavesANamesakeAlone(t *testing.T) {
	l := newLab(t)
	old := l.createSettings("a", "1")
	old.Data["a"] = "2"
	l.Wire.Before(request.Write, func() { l.deleteSettings(); l.createSettings("a", "new") })
	_, err := l.maps().Apply(t.Context(), old, settle.Recreate())
	failsWith(t, err, settle.ErrReplaced)
	l.hasSettings("a", "new")
	equal(t, "deletes", len(l.Wire.Matching(isDelete)), 0)

	l.deleteSettings()
	_, err = l.maps().Apply(t.Context(), old)
	failsWith(t, err, settle.ErrDeleted)
}

func TestAssumeSavesTheRead(t *testing.T) {
	l := newLab(t)
	live := mapIs(t, settle.Created)(l.maps().Apply(t.Context(), l.settings("a", "1"), settle.Assume(nil)))
	l.sent("PATCH")
	mapIs(t, settle.Unchanged)(l.maps().Apply(t.Context(), l.settings("a", "1"), settle.Assume(live)))
	l.sent("")
	mapIs(t, settle.Updated)(l.maps().Apply(t.Context(), l.settings("a", "2"), settle.Assume(live)))
	l.sent("PATCH")
	_, err := l.maps().Apply(t.Context(), l.settings(), settle.Assume(l.web(1, "")))
	failsWith(t, err, nil, "Deployment")
}

func TestApplySwitchesTheStrategy(t *testing.T) {
	l := newLab(t)
	deployments, want := l.deployments(), l.web(0, "")
	must(deployments.Apply(t.Context(), want))
	want.Spec.Strategy.Type = appsv1.RecreateDeploymentStrategyType
	for _, opts := range [][]settle.ApplyOption{{settle.DryRun()}, nil} {
		got := deploymentIs(t, settle.Updated)(deployments.Apply(t.Context(), want, opts...))
		equal(t, "strategy", got.Spec.Strategy, want.Spec.Strategy)
	}
	got := deploymentIs(t, settle.Updated)(deployments.Apply(t.Context(), l.web(0, "")))
	equal(t, "strategy", got.Spec.Strategy.Type, appsv1.RollingUpdateDeploymentStrategyType)
}

func TestApplyKeepsTheOrderOfAList(t *testing.T) {
	l := newLab(t)
	want := l.web(0, "")
	for _, env := range [][]corev1.EnvVar{{{Name: "A"}, {Name: "B"}}, {{Name: "B"}, {Name: "A"}}} {
		want.Spec.Template.Spec.Containers[0].Env = env
		if result := must(l.deployments().Apply(t.Context(), want)); result.Outcome == settle.Unchanged {
			t.Errorf("applying %v changed nothing", env)
		}
		equal(t, "variables", l.storedWeb().Spec.Template.Spec.Containers[0].Env, env)
	}
}

func TestApplyNeedsOnlyAnEditorsRights(t *testing.T) {
	l := newLab(t)
	editor := lab{l.As(t, "edit"), t}
	web := deploymentIs(t, settle.Created)(editor.deployments().Apply(t.Context(), l.web(1, "")))
	must(editor.deployments().Wait(testenv.Context(t), web))

	_, err := lab{l.As(t, "view"), t}.deployments().Apply(t.Context(), l.web(2, ""))
	failsWith(t, err, nil, "apply Deployment "+l.Namespace+"/web")
	equal(t, "is Forbidden", apierrors.IsForbidden(err), true)
}

func TestApplyStoresEveryCharacter(t *testing.T) {
	l := newLab(t)
	for _, text := range []string{"x\u0085y", "x\x7fy", "x\u009by", "\ufeffx", "x\ufffey", "x\u2028y", "é😀\x1b"} {
		equal(t, "the value", must(l.maps().Apply(t.Context(), l.settings("a", text))).Object.Data["a"], text)
	}
}
