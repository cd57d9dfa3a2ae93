package sandbox_test

import (
	"errors"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/yaml"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/restmapper"

	"github.com/settle/settle/internal/testenv"
	"github.com/settle/settle/sandbox"
)

// applyText applies the objects whose kinds the server knows, and returns a
// check for each workload among them that all its pods are ready.
func applyText(t *testing.T, cluster *sandbox.Cluster, namespace, text string) map[string]func() bool {
	t.Helper()
	mapper := restmapper.NewDiscoveryRESTMapper(must(restmapper.GetAPIGroupResources(kubernetes.NewForConfigOrDie(cluster.Config()).Discovery()))(t))
	client, checks := dynamic.NewForConfigOrDie(cluster.Config()), map[string]func() bool{}
	for _, obj := range decode(t, text) {
		mapping, err := mapper.RESTMapping(obj.GroupVersionKind().GroupKind(), obj.GroupVersionKind().Version)
		if err != nil || obj.GetKind() == "APIService" {
			continue
		}
		var api dynamic.ResourceInterface = client.Resource(mapping.Resource)
		if mapping.Scope == meta.RESTScopeNamespace {
			if obj.GetNamespace() == "" {
				obj.SetNamespace(namespace)
			}
			createNamespace(t, client, obj.GetNamespace())
			api = client.Resource(mapping.Resource).Namespace(obj.GetNamespace())
		}
		testenv.Eventually(t, "the ServiceAccount of "+obj.GetName(), func() bool {
			_, err = api.Apply(t.Context(), obj.GetName(), obj, metav1.ApplyOptions{FieldManager: "test"})
			return obj.GetKind() != "Pod" || !apierrors.IsForbidden(err)
		})
		must(0, err)(t)
		if paths, ok := readyCounts[obj.GetKind()]; ok {
			checks[obj.GetKind()+" "+obj.GetName()] = func() bool {
				live := must(api.Get(t.Context(), obj.GetName(), get))(t).Object
				have, _, _ := unstructured.NestedInt64(live, "status", paths[0])
				want, _, _ := unstructured.NestedInt64(live, paths[1:]...)
				return have > 0 && have == want
			}
		}
	}
	return checks
}

func decode(t *testing.T, text string) (objects []*unstructured.Unstructured) {
	t.Helper()
	for decoder := yaml.NewYAMLToJSONDecoder(strings.NewReader(text)); ; {
		obj := &unstructured.Unstructured{}
		switch err := decoder.Decode(&obj.Object); {
		case errors.Is(err, io.EOF):
			return objects
		case err != nil:
			t.Fatal(err)
		case obj.IsList():
			for _, item := range must(obj.ToList())(t).Items {
				objects = append(objects, &item)
			}
		default:
			objects = append(objects, obj)
		}
	}
}

// readyCounts has a status field, and then the path of the number it must reach.
var readyCounts = map[string][]string{
	"Deployment":            {"readyReplicas", "spec", "replicas"},
	"StatefulSet":           {"readyReplicas", "spec", "replicas"},
	"ReplicationController": {"readyReplicas", "spec", "replicas"},
	"DaemonSet":             {"numberReady", "status", "desiredNumberScheduled"},
}

func createNamespace(t *testing.T, client dynamic.Interface, name string) {
	t.Helper()
	namespace := &unstructured.Unstructured{}
	namespace.SetName(name)
	_, err := client.Resource(schema.GroupVersionResource{Version: "v1", Resource: "namespaces"}).Create(t.Context(), namespace, create)
	if err != nil && !apierrors.IsAlreadyExists(err) {
		t.Fatal(err)
	}
}

func publicManifests(t *testing.T, pattern string) string {
	t.Helper()
	var documents []string
	for _, file := range must(filepath.Glob(testenv.Data(t, "manifests/"+pattern)))(t) {
		documents = append(documents, string(must(os.ReadFile(file))(t)))
	}
	return strings.Join(documents, "\n---\n")
}

const secretWriter = `
{apiVersion: v1, kind: ServiceAccount, metadata: {name: writer}}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: writer}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: edit}
subjects: [{kind: ServiceAccount, name: writer}]
---
{apiVersion: v1, kind: Pod, metadata: {name: writer}, spec: {serviceAccountName: writer, containers: [{name: main, image: app}]}}
`

const (
	operator = `
{apiVersion: v1, kind: ServiceAccount, metadata: {name: issuer}}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: issuer}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: edit}
subjects: [{kind: ServiceAccount, name: issuer, namespace: issuer}]
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: certificates.example.com}
spec:
  group: example.com
  scope: Namespaced
  names: {kind: Certificate, plural: certificates}
  versions: [{name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}}]
---
{apiVersion: v1, kind: Pod, metadata: {name: issuer}, spec: {serviceAccountName: issuer, containers: [{name: main, image: app}]}}
`
	certificate = `{apiVersion: example.com/v1, kind: Certificate, metadata: {name: web}, spec: {secretName: web-tls}}`
)

// TestRealApps has a sandbox of its own, for they bring rights and webhooks.
func TestRealApps(t *testing.T) {
	t.Parallel()
	var warnings sync.Map
	cluster := sandbox.New(t, sandbox.Options{Warn: func(message string) { warnings.Store(message, true) }})
	client := kubernetes.NewForConfigOrDie(cluster.Config())
	wantWarning := func(t *testing.T, want string) {
		t.Helper()
		for message := range warnings.Range {
			if strings.Contains(message.(string), want) {
				return
			}
		}
		t.Errorf("no warning has %q", want)
	}

	for _, app := range []struct{ namespace, files, warning string }{
		{"boutique", "online-boutique.yaml", ""},
		{"guestbook", "guestbook-go/*.yaml", ""},
		{"cassandra", "cassandra/*.yaml", ""},
		{"local-path", "local-path-provisioner.yaml", ""},
		{"monitoring", "kube-prometheus/*.yaml", ""},
		{"argocd", "argo-cd.yaml", "Secret argocd/argocd-redis does not exist"},
		{"ingress-nginx", "ingress-nginx.yaml", "Secret ingress-nginx/ingress-nginx-admission does not exist"},
		{"metallb-system", "metallb.yaml", "Secret metallb-system/memberlist does not exist"},
	} {
		t.Run(app.namespace, func(t *testing.T) {
			t.Parallel()
			workloads := applyText(t, cluster, app.namespace, publicManifests(t, app.files))
			if len(workloads) == 0 {
				t.Fatal("found no workloads")
			}
			for name, ready := range workloads {
				testenv.Eventually(t, name, ready)
			}
			if app.warning != "" {
				wantWarning(t, app.warning)
			}
		})
	}

	t.Run("wordpress lacks its StorageClass", func(t *testing.T) {
		t.Parallel()
		applyText(t, cluster, "wordpress", publicManifests(t, "wordpress-mysql/*.yaml"))
		env := &testenv.Env{Namespace: "wordpress", Client: client}
		untilEvent(t, env, "ProvisioningFailed", `"rook-ceph-block" not found`)
		untilEvent(t, env, "FailedScheduling", "unbound immediate PersistentVolumeClaims")
		pods := must(client.CoreV1().Pods("wordpress").List(t.Context(), metav1.ListOptions{}))(t).Items
		if slices.ContainsFunc(pods, func(p corev1.Pod) bool { return p.Status.Phase != corev1.PodPending }) {
			t.Errorf("not all pods are pending: %v", pods)
		}
	})

	t.Run("an operator elsewhere excuses a Secret that a custom resource names", func(t *testing.T) {
		t.Parallel()
		applyText(t, cluster, "issuer", operator)
		testenv.Eventually(t, "the new kind", func() bool {
			groups, _ := restmapper.GetAPIGroupResources(client.Discovery())
			return slices.ContainsFunc(groups, func(g *restmapper.APIGroupResources) bool { return g.Group.Name == "example.com" })
		})
		s := run(t, &testenv.Env{Namespace: "default", Client: client}, mounting(t, newPod(""), `secret: {secretName: web-tls}`))
		s.untilEvent("FailedMount", `secret "web-tls" not found`)
		applyText(t, cluster, "default", certificate)
		s.untilReady()
		wantWarning(t, "Secret default/web-tls does not exist")
	})
}
