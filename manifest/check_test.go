package manifest_test

import (
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/settle/settle/manifest"
)

func TestCheck(t *testing.T) {
	for _, c := range []struct{ kind, body, want string }{
		{"apps/v1 Deployment", "spec:\n  replica: 2", `:5: Deployment a: unknown field spec.replica: did you mean "replicas"?`},
		{"apps/v1 Deployment", "replicas: 2", `:4: Deployment a: unknown field replicas: does it belong under "spec"?`},
		{"apps/v1 Deployment", "spec: {replicas: '2'}", ":4: Deployment a: spec.replicas must be a number, written without quotes"},
		{"apps/v1 Deployment", "spec: {replicas: 1.5}", ":4: Deployment a: spec.replicas must be a whole number"},
		{"apps/v1 Deploymnet", "", `:2: Deploymnet a: unknown kind "Deploymnet" in apps/v1: did you mean "Deployment"?`},
		{"v1 Deployment", "", `:1: Deployment a: apiVersion "v1" has no kind Deployment: did you mean "apps/v1"?`},
		{"extensions/v1beta1 Ingress", "", ":1: Ingress a: extensions/v1beta1 Ingress was removed in Kubernetes 1.22: use networking.k8s.io/v1"},
		{"v1 ConfigMap", "data:\n  country: NO", ":5: ConfigMap a: data.country must be text, but without quotes its value reads as a boolean"},
		{"v1 Pod", "spec:\n  containers:\n  - env:\n    - value: 80", ":7: Pod a: spec.containers[0].env[0].value must be text"},
		{"v1 Pod", "spec: {overhead: {memory: 1GB}}", ":4: Pod a: spec.overhead.memory is not a quantity"},
		{"v1 Secret", "data: {password: plain text}", ":4: Secret a: data.password is not valid base64"},
		{"v1 Service", "spec: {ports: [{port: 80, targetPort: http}], selector: null}", ""},
		{"example.com/v1 Deployment", "spec: {anything: NO}", ""},
	} {
		t.Run(c.kind+" "+c.body, func(t *testing.T) {
			apiVersion, kind, _ := strings.Cut(c.kind, " ")
			errs := manifest.Check(parse(t, "apiVersion: "+apiVersion+"\nkind: "+kind+"\nmetadata: {name: a}\n"+c.body))
			if c.want == "" {
				wantMistakes(t, errs)
			} else {
				wantMistakes(t, errs, "app.yaml"+c.want)
			}
		})
	}
}

func TestCheckReadsTheLabelsOfAnyKind(t *testing.T) {
	errs := manifest.Check(parse(t, "apiVersion: example.com/v1\nkind: Widget\nmetadata:\n  name: a\n  labels: {version: 1.10}\n"))
	wantMistakes(t, errs, "app.yaml:5: Widget a: metadata.labels.version must be text")
}

func TestResolve(t *testing.T) {
	namespaced := func(kind schema.GroupKind) bool { return kind.Kind != "Namespace" }
	objects := parse(t, strings.Join([]string{
		configMap("a"),
		configMap("a") + "  namespace: shop\n",
		configMap("a") + "  namespace: other\n",
		"{apiVersion: v1, kind: Namespace, metadata: {name: shop, namespace: other}}\n",
		configMap("a") + "data: {k: v}\n",
	}, "---\n"))
	const twice = "app.yaml:20: ConfigMap shop/a: defined twice with different content, first at app.yaml:1"

	resolved, errs := manifest.Resolve(objects, "shop", false, namespaced)
	wantMistakes(t, errs, twice)
	var got []string
	for _, o := range resolved {
		got = append(got, o.GetNamespace()+"/"+o.GetName())
	}
	if got, want := strings.Join(got, " "), "shop/a other/a /shop"; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
	if objects[0].GetNamespace() != "" {
		t.Error("the caller's object was changed")
	}

	_, errs = manifest.Resolve(objects, "shop", true, namespaced)
	wantMistakes(t, errs, `app.yaml:16: ConfigMap other/a: its namespace "other" contradicts -n "shop"`, twice)
}
