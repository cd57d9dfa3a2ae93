package settle_test

import (
	"errors"
	"io"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/yaml"
	"k8s.io/client-go/dynamic"

	"github.com/settle/settle"
	"github.com/settle/settle/internal/testenv"
)

func TestMain(m *testing.M) { testenv.Main(m) }

type (
	object  = unstructured.Unstructured
	request = testenv.Request
	sender  = func() (*http.Response, error)
)

// lab is a parallel test's namespace and clients.
type lab struct {
	*testenv.Env
	t *testing.T
}

func newLab(t *testing.T) lab {
	t.Helper()
	t.Parallel()
	return lab{testenv.New(t), t}
}

// must is for set-up, whose failure is no finding of the test.
func must[V any](value V, err error) V {
	check(err)
	return value
}

func check(err error) {
	if err != nil {
		panic(err)
	}
}

func equal[V any](t *testing.T, what string, got, want V) {
	t.Helper()
	if diff := cmp.Diff(want, got, cmpopts.EquateEmpty()); diff != "" {
		t.Errorf("%s (-want +got):\n%s", what, diff)
	}
}

// outcome returns a check of a verb's results, which passes the object on.
func outcome[T settle.Object](t *testing.T, want settle.Outcome) func(settle.Result[T], error) T {
	return func(result settle.Result[T], err error) T {
		t.Helper()
		if err != nil || result.Outcome != want {
			t.Fatalf("got %q and the error %v, want %s", result.Outcome, err, want)
		}
		return result.Object
	}
}

var (
	mapIs        = outcome[*corev1.ConfigMap]
	deploymentIs = outcome[*appsv1.Deployment]
	widgetIs     = outcome[*Widget]
	objectIs     = outcome[*object]
)

// failsWith checks that err is target, if that is not nil, and has all the words.
func failsWith(t *testing.T, err, target error, words ...string) {
	t.Helper()
	if err == nil || target != nil && !errors.Is(err, target) {
		t.Fatalf("got the error %v, want %v %q", err, target, words)
	}
	for _, word := range words {
		if !strings.Contains(err.Error(), word) {
			t.Errorf("the error %q lacks %q", err, word)
		}
	}
}

// sent checks the requests since the last check, such as "GET PATCH".
func (l lab) sent(want string) {
	l.t.Helper()
	var got []string
	for _, r := range l.Wire.Requests() {
		switch {
		case r.Watch():
			got = append(got, "WATCH")
		case r.DryRun():
			got = append(got, "dry-"+r.Method)
		default:
			got = append(got, r.Method)
		}
	}
	l.Wire.Reset()
	equal(l.t, "requests", strings.Join(got, " "), want)
}

func isDelete(r request) bool { return r.Method == http.MethodDelete }

// loseReply lets the next request that matches reach the server, and drops its reply.
func (l lab) loseReply(match func(request) bool, cause error) {
	l.once(match, func(send sender) (*http.Response, error) {
		if reply, err := send(); err == nil {
			check(reply.Body.Close())
		}
		return nil, cause
	})
}

// once has f answer the next request that matches.
func (l lab) once(match func(request) bool, f func(sender) (*http.Response, error)) {
	var used atomic.Bool
	l.Wire.Intercept(func(r request, send sender) (*http.Response, error) {
		if match(r) && !used.Swap(true) {
			return f(send)
		}
		return send()
	})
}

func response(code int, body string) *http.Response {
	return &http.Response{StatusCode: code, Header: http.Header{"Content-Type": {"application/json"}}, Body: io.NopCloser(strings.NewReader(body))}
}

func (l lab) meta(name string) metav1.ObjectMeta {
	return metav1.ObjectMeta{Namespace: l.Namespace, Name: name}
}

func (l lab) maps(opts ...settle.Option) *settle.Client[*corev1.ConfigMap] {
	return settle.For(l.Client.CoreV1().ConfigMaps, opts...)
}

func (l lab) deployments(opts ...settle.Option) *settle.Client[*appsv1.Deployment] {
	return settle.For(l.Client.AppsV1().Deployments, opts...)
}

// settings is the ConfigMap of most tests, with keys and values in turn.
func (l lab) settings(pairs ...string) *corev1.ConfigMap {
	cm := &corev1.ConfigMap{ObjectMeta: l.meta("settings")}
	for pair := range slices.Chunk(pairs, 2) {
		check(set(pair[0], pair[1])(cm))
	}
	return cm
}

func (l lab) createSettings(pairs ...string) *corev1.ConfigMap {
	return must(l.Other.CoreV1().ConfigMaps(l.Namespace).Create(l.t.Context(), l.settings(pairs...), metav1.CreateOptions{}))
}

func (l lab) storedSettings() *corev1.ConfigMap {
	return must(l.Other.CoreV1().ConfigMaps(l.Namespace).Get(l.t.Context(), "settings", metav1.GetOptions{}))
}

func (l lab) editSettings(patch string) *corev1.ConfigMap {
	return must(l.Other.CoreV1().ConfigMaps(l.Namespace).Patch(l.t.Context(), "settings", types.MergePatchType, []byte(patch), metav1.PatchOptions{}))
}

func (l lab) deleteSettings() {
	check(l.Other.CoreV1().ConfigMaps(l.Namespace).Delete(l.t.Context(), "settings", metav1.DeleteOptions{}))
}

func (l lab) hasSettings(pairs ...string) {
	l.t.Helper()
	equal(l.t, "stored data", l.storedSettings().Data, l.settings(pairs...).Data)
}

func set(key, value string) func(*corev1.ConfigMap) error {
	return func(cm *corev1.ConfigMap) error {
		if cm.Data == nil {
			cm.Data = map[string]string{}
		}
		cm.Data[key] = value
		return nil
	}
}

func increment(cm *corev1.ConfigMap) error {
	n, _ := strconv.Atoi(cm.Data["n"])
	return set("n", strconv.Itoa(n+1))(cm)
}

// pods is a pod template with a fate from the sandbox, which may be empty.
func pods(fate string) corev1.PodTemplateSpec {
	template := corev1.PodTemplateSpec{
		ObjectMeta: metav1.ObjectMeta{Labels: map[string]string{"app": "web"}},
		Spec:       corev1.PodSpec{Containers: []corev1.Container{{Name: "web", Image: "shop/web:1"}}},
	}
	if fate != "" {
		template.Annotations = map[string]string{"settle.dev/sandbox-fate": fate}
	}
	return template
}

func newDeployment(namespace string, replicas int32, fate string) *appsv1.Deployment {
	return &appsv1.Deployment{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: "web"}, Spec: appsv1.DeploymentSpec{
		Replicas: &replicas, Selector: &metav1.LabelSelector{MatchLabels: map[string]string{"app": "web"}}, Template: pods(fate),
	}}
}

func (l lab) web(replicas int32, fate string) *appsv1.Deployment {
	return newDeployment(l.Namespace, replicas, fate)
}

// create stores a Deployment as somebody else.
func (l lab) create(d *appsv1.Deployment) *appsv1.Deployment {
	return must(l.Other.AppsV1().Deployments(l.Namespace).Create(l.t.Context(), d, metav1.CreateOptions{}))
}

// ready returns the Deployment once its controller has nothing more to write.
func (l lab) ready() (d *appsv1.Deployment) {
	l.t.Helper()
	testenv.Eventually(l.t, "the rollout", func() bool {
		d = l.storedWeb()
		return d.Status.ObservedGeneration == d.Generation && d.Status.AvailableReplicas == *d.Spec.Replicas &&
			slices.ContainsFunc(d.Status.Conditions, func(c appsv1.DeploymentCondition) bool { return c.Reason == "NewReplicaSetAvailable" })
	})
	return d
}

func (l lab) storedWeb() *appsv1.Deployment {
	return must(l.Other.AppsV1().Deployments(l.Namespace).Get(l.t.Context(), "web", metav1.GetOptions{}))
}

func (l lab) editWeb(patch string) *appsv1.Deployment {
	return must(l.Other.AppsV1().Deployments(l.Namespace).Patch(l.t.Context(), "web", types.StrategicMergePatchType, []byte(patch), metav1.PatchOptions{}))
}

func (l lab) job(fate string) *batchv1.Job {
	job := &batchv1.Job{ObjectMeta: l.meta("migrate"), Spec: batchv1.JobSpec{Template: pods(fate), BackoffLimit: new(int32(0))}}
	job.Spec.Template.Spec.RestartPolicy = corev1.RestartPolicyNever
	return job
}

// parse reads a manifest in which $NS stands for the test's namespace.
func (l lab) parse(text string) *object {
	obj := &object{}
	check(obj.UnmarshalJSON(must(yaml.ToJSON([]byte("---\n" + strings.ReplaceAll(text, "$NS", l.Namespace))))))
	return obj
}

func resourceOf(client dynamic.Interface, obj *object) dynamic.NamespaceableResourceInterface {
	resource, _ := meta.UnsafeGuessKindToResource(obj.GroupVersionKind())
	return client.Resource(resource)
}

func (l lab) clientOf(obj *object) *settle.Client[*object] {
	return settle.ForDynamic(resourceOf(l.Dynamic, obj))
}

func (l lab) stored(obj *object) *object {
	return must(resourceOf(l.OtherDynamic, obj).Namespace(obj.GetNamespace()).Get(l.t.Context(), obj.GetName(), metav1.GetOptions{}))
}

func (l lab) createObject(text string) *object {
	obj := l.parse(text)
	return must(resourceOf(l.OtherDynamic, obj).Namespace(obj.GetNamespace()).Create(l.t.Context(), obj, metav1.CreateOptions{}))
}

func field(obj *object, path string) any {
	value, _, _ := unstructured.NestedFieldNoCopy(obj.Object, strings.Split(path, ".")...)
	return value
}
