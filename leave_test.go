package settle_test

import (
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"k8s.io/apimachinery/pkg/types"

	"github.com/settle/settle"
)

func TestLeaveKeepsAFieldForOthers(t *testing.T) {
	l := newLab(t)
	deployments, leave := l.deployments(), settle.Leave("spec.replicas")
	image := func(image string) *appsv1.Deployment {
		d := l.web(2, "")
		d.Spec.Template.Spec.Containers[0].Image = image
		return d
	}
	equal(t, "replicas at first", *must(deployments.Apply(t.Context(), image("a"), leave)).Object.Spec.Replicas, 2)
	equal(t, "replicas that nobody took", *must(deployments.Apply(t.Context(), image("b"), leave)).Object.Spec.Replicas, 2)

	l.Wire.Before(request.Write, func() { l.editWeb(`{"spec":{"replicas":3}}`) })
	equal(t, "replicas scaled during the apply", *must(deployments.Apply(t.Context(), image("c"), leave)).Object.Spec.Replicas, 3)

	l.editWeb(`{"spec":{"replicas":0}}`)
	l.Wire.Reset()
	deploymentIs(t, settle.Unchanged)(deployments.Apply(t.Context(), image("c"), leave))
	deploymentIs(t, settle.Unchanged)(l.deployments().Apply(t.Context(), image("c"), leave))
	l.sent("GET GET")

	_, err := deployments.Apply(t.Context(), image("c"), settle.Leave("spec.template.spec.containers.image"))
	failsWith(t, err, nil, "is a list")
}

func TestLeaveKeepsAKeyOfAMapThatIsAppliedWhole(t *testing.T) {
	l := newLab(t)
	want := l.parse(`{apiVersion: v1, kind: Service, ` + named + `, spec: {ports: [{port: 80}], selector: {app: web, colour: blue}}}`)
	leave, api := settle.Leave("spec.selector.colour"), l.Other.CoreV1().Services(l.Namespace)
	must(l.clientOf(want).Apply(t.Context(), want, leave))
	for _, colour := range []string{"blue", "green"} {
		must(api.Patch(t.Context(), "x", types.MergePatchType, []byte(`{"spec": {"selector": {"colour": "`+colour+`"}}}`), metav1.PatchOptions{}))
		objectIs(t, settle.Unchanged)(l.clientOf(want).Apply(t.Context(), want, leave))
		equal(t, "selector", must(api.Get(t.Context(), "x", metav1.GetOptions{})).Spec.Selector, map[string]string{"app": "web", "colour": colour})
	}
	l.Wire.Reset()
	must(l.clientOf(want).Apply(t.Context(), want, leave))
	l.sent("GET")
}

func TestLeaveFollowsStringDataIntoData(t *testing.T) {
	l := newLab(t)
	for _, field := range []string{"stringData.password", "stringData"} {
		for _, password := range []string{"one", "two"} {
			want := l.parse(`{apiVersion: v1, kind: Secret, ` + named + `, stringData: {password: ` + password + `}}`)
			must(l.clientOf(want).Apply(t.Context(), want, settle.Leave(field)))
			equal(t, field, string(must(l.Other.CoreV1().Secrets(l.Namespace).Get(t.Context(), "x", metav1.GetOptions{})).Data["password"]), "one")
		}
	}
}

func TestLeaveDoesNotTouchAMapThatIsWhollyAnothers(t *testing.T) {
	l := newLab(t)
	want := l.parse(`{apiVersion: v1, kind: Service, ` + named + `, spec: {ports: [{port: 80}]}}`)
	leave, api := settle.Leave("spec.selector.colour"), l.Other.CoreV1().Services(l.Namespace)
	must(l.clientOf(want).Apply(t.Context(), want, leave))
	must(api.Patch(t.Context(), "x", types.MergePatchType, []byte(`{"spec": {"selector": {"app":"web","colour": "green"}}}`), metav1.PatchOptions{}))
	want = l.parse(`{apiVersion: v1, kind: Service, ` + named + `, spec: {ports: [{port: 81}]}}`)
	must(l.clientOf(want).Apply(t.Context(), want, leave))
	equal(t, "selector", must(api.Get(t.Context(), "x", metav1.GetOptions{})).Spec.Selector, map[string]string{"app": "web", "colour": "green"})
}

func TestLeaveClaimsNoKeyOfAnOrdinaryMap(t *testing.T) {
	l := newLab(t)
	api := l.Other.CoreV1().ConfigMaps(l.Namespace)
	l.createObject(`{apiVersion: v1, kind: ConfigMap, ` + named + `, data: {a: "0"}}`)
	other := func(data string) {
		must(api.Patch(t.Context(), "x", types.ApplyPatchType, []byte(`{"apiVersion":"v1","kind":"ConfigMap","metadata":{"name":"x"}`+data+`}`), metav1.PatchOptions{FieldManager: "other"}))
	}
	leave := settle.Leave("data.theirs")
	want := l.parse(`{apiVersion: v1, kind: ConfigMap, ` + named + `, data: {a: "1"}}`)
	must(l.clientOf(want).Apply(t.Context(), want, leave))
	other(`,"data":{"theirs":"1"}`)
	want = l.parse(`{apiVersion: v1, kind: ConfigMap, ` + named + `, data: {a: "2"}}`)
	must(l.clientOf(want).Apply(t.Context(), want, leave))
	other(`,"data":{"theirs":"2"}`) // a conflict if the key had become ours too
	equal(t, "data", must(api.Get(t.Context(), "x", metav1.GetOptions{})).Data, map[string]string{"a": "2", "theirs": "2"})
}
