package ctrl_test

import (
	"context"
	"errors"
	"strings"
	"testing"

	"github.com/go-logr/logr"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"
	clientgoscheme "k8s.io/client-go/kubernetes/scheme"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/fake"
	"sigs.k8s.io/controller-runtime/pkg/cluster"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/settle/settle"
	"github.com/settle/settle/ctrl"
	"github.com/settle/settle/internal/testenv"
)

func TestMain(m *testing.M) {
	log.SetLogger(logr.Discard())
	testenv.Main(m)
}

func must[V any](value V, err error) V {
	check(err)
	return value
}

func check(err error) {
	if err != nil {
		panic(err)
	}
}

func newScheme() *runtime.Scheme {
	scheme := runtime.NewScheme()
	check(errors.Join(clientgoscheme.AddToScheme(scheme), apiextensionsv1.AddToScheme(scheme)))
	return scheme
}

// start runs what a manager is built on. Its cache strips managedFields.
func start(t *testing.T, env *testenv.Env, selector labels.Selector) cluster.Cluster {
	c := must(cluster.New(env.Config, func(o *cluster.Options) {
		o.Scheme = newScheme()
		o.Cache = cache.Options{
			DefaultNamespaces: map[string]cache.Config{env.Namespace: {}},
			DefaultTransform:  cache.TransformStripManagedFields(), DefaultLabelSelector: selector,
		}
	}))
	go func() { check(c.Start(t.Context())) }()
	c.GetCache().WaitForCacheSync(t.Context())
	return c
}

// sent returns the methods of the requests for one object since the last call.
func sent(env *testenv.Env, name string) string {
	var methods []string
	for _, r := range env.Wire.Matching(func(r testenv.Request) bool { return strings.HasSuffix(r.Path, "/"+name) }) {
		methods = append(methods, r.Method)
	}
	env.Wire.Reset()
	return strings.Join(methods, " ")
}

func web(namespace string) *appsv1.Deployment {
	app := map[string]string{"app": "web"}
	return &appsv1.Deployment{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: "web"}, Spec: appsv1.DeploymentSpec{
		Selector: &metav1.LabelSelector{MatchLabels: app},
		Template: corev1.PodTemplateSpec{
			ObjectMeta: metav1.ObjectMeta{Labels: app},
			Spec:       corev1.PodSpec{Containers: []corev1.Container{{Name: "web", Image: "shop/web:1"}}},
		},
	}}
}

func crd(group string) *apiextensionsv1.CustomResourceDefinition {
	return &apiextensionsv1.CustomResourceDefinition{
		ObjectMeta: metav1.ObjectMeta{Name: "things." + group},
		Spec: apiextensionsv1.CustomResourceDefinitionSpec{
			Group: group, Scope: apiextensionsv1.NamespaceScoped, Names: apiextensionsv1.CustomResourceDefinitionNames{Kind: "Thing", Plural: "things"},
			Versions: []apiextensionsv1.CustomResourceDefinitionVersion{{
				Name: "v1", Served: true, Storage: true,
				Subresources: &apiextensionsv1.CustomResourceSubresources{Status: &apiextensionsv1.CustomResourceSubresourceStatus{}},
				Schema:       &apiextensionsv1.CustomResourceValidation{OpenAPIV3Schema: &apiextensionsv1.JSONSchemaProps{Type: "object", XPreserveUnknownFields: new(true)}},
			}},
		},
	}
}

func thing(namespace string) *unstructured.Unstructured {
	return &unstructured.Unstructured{Object: map[string]any{
		"apiVersion": namespace + ".settle.dev/v1", "kind": "Thing", "metadata": map[string]any{"namespace": namespace, "name": "x"},
	}}
}

func label[T client.Object](value string) func(T) error {
	return func(obj T) error { obj.SetLabels(map[string]string{"step": value}); return nil }
}

// exercise takes a new object through every verb.
func exercise[T client.Object](t *testing.T, c *settle.Client[T], obj T) {
	t.Helper()
	ctx := testenv.Context(t)
	labelled := func(value string) T {
		obj := obj.DeepCopyObject().(T)
		check(label[T](value)(obj))
		return obj
	}
	step := func(want settle.Outcome, value string) func(settle.Result[T], error) {
		return func(result settle.Result[T], err error) {
			t.Helper()
			if err != nil || result.Outcome != want || result.Object.GetLabels()["step"] != value {
				t.Fatalf("%T: got %v and the error %v, want %s at step %s", obj, result, err, want, value)
			}
		}
	}
	step(settle.Created, "a")(c.Apply(ctx, labelled("a")))
	step(settle.Unchanged, "a")(c.Apply(ctx, labelled("a")))
	step(settle.Updated, "b")(c.Apply(ctx, labelled("b")))
	step(settle.Updated, "c")(c.Update(ctx, obj, label[T]("c")))
	step(settle.Unchanged, "c")(c.CreateOrPatch(ctx, obj, label[T]("c")))
	step(settle.Updated, "c")(settle.SetCondition(ctx, c, obj, metav1.Condition{Type: "Audited", Status: "True", Reason: "Tested"}))

	// The change falls between the read and the watch.
	must(c.Wait(ctx, obj, settle.Until(func(seen T) (bool, error) {
		_, err := c.Update(ctx, obj, label[T]("d"))
		return seen.GetLabels()["step"] == "d", err
	})))

	step(settle.Updated, "d")(settle.AddFinalizer(ctx, c, obj, "settle.dev/hold"))
	step(settle.Deleted, "d")(c.Delete(ctx, obj))
	must(settle.RemoveFinalizer(ctx, c, obj, "settle.dev/hold"))
	must(c.Delete(ctx, obj, settle.UntilGone()))
	if _, err := c.Get(ctx, obj.GetNamespace(), obj.GetName()); !apierrors.IsNotFound(err) {
		t.Errorf("%T: got %v after the deletion, want NotFound", obj, err)
	}
	step(settle.Created, "e")(c.CreateOrPatch(ctx, obj, label[T]("e")))
}

// source is one of the ways to a client.
type source struct {
	manager cluster.Cluster
	reader  client.Reader
	writer  client.Client
}

func clientOf[T client.Object](s source, kind T) *settle.Client[T] {
	switch {
	case s.manager != nil:
		return must(ctrl.FromManager(s.manager, kind))
	case s.reader != nil:
		return must(ctrl.FromReaderWriter(s.reader, s.writer, kind))
	}
	return must(ctrl.FromClient(s.writer, kind))
}

func TestEveryVerbOnEveryKindFromEverySource(t *testing.T) {
	t.Parallel()
	direct := func(env *testenv.Env) client.Client {
		return must(client.NewWithWatch(env.Config, client.Options{Scheme: newScheme()}))
	}
	for name, connect := range map[string]func(*testing.T, *testenv.Env) source{
		"manager": func(t *testing.T, env *testenv.Env) source { return source{manager: start(t, env, nil)} },
		"client":  func(_ *testing.T, env *testenv.Env) source { return source{writer: direct(env)} },
		"reader and writer": func(t *testing.T, env *testenv.Env) source {
			return source{reader: start(t, env, nil).GetCache(), writer: direct(env)}
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			env := testenv.New(t)
			s, definition := connect(t, env), crd(env.Namespace+".settle.dev")
			deployments, crds := clientOf(s, &appsv1.Deployment{}), clientOf(s, &apiextensionsv1.CustomResourceDefinition{})
			exercise(t, deployments, web(env.Namespace))
			if got := must(deployments.Wait(testenv.Context(t), web(env.Namespace))); got.Status.AvailableReplicas != 1 {
				t.Errorf("Wait returned the status %+v", got.Status)
			}
			must(crds.Wait(testenv.Context(t), must(crds.Apply(t.Context(), definition)).Object))
			testenv.Eventually(t, "discovery", func() bool {
				_, err := env.Other.Discovery().ServerResourcesForGroupVersion(thing(env.Namespace).GetAPIVersion())
				return err == nil
			})
			exercise(t, clientOf(s, thing(env.Namespace)), thing(env.Namespace))
		})
	}
}

func TestTheFakeClient(t *testing.T) {
	newFake := func() source {
		return source{writer: fake.NewClientBuilder().WithScheme(newScheme()).WithStatusSubresource(thing("shop")).Build()}
	}
	raw := &unstructured.Unstructured{Object: must(runtime.DefaultUnstructuredConverter.ToUnstructured(web("shop")))}
	raw.SetGroupVersionKind(appsv1.SchemeGroupVersion.WithKind("Deployment"))
	exercise(t, clientOf(newFake(), &appsv1.Deployment{}), web("shop"))
	exercise(t, clientOf(newFake(), &apiextensionsv1.CustomResourceDefinition{}), crd("settle.dev"))
	exercise(t, clientOf(newFake(), thing("shop")), thing("shop"))
	exercise(t, clientOf(newFake(), raw), raw)
}

func TestReadsComeFromTheCacheUntilItIsWrong(t *testing.T) {
	t.Parallel()
	for name, connect := range map[string]func(cluster.Cluster) source{
		"manager":          func(c cluster.Cluster) source { return source{manager: c} },
		"manager's client": func(c cluster.Cluster) source { return source{writer: c.GetClient()} },
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			env, ctx := testenv.New(t), testenv.Context(t)
			manager := start(t, env, must(labels.Parse("step")))
			maps, theirs := clientOf(connect(manager), &corev1.ConfigMap{}), env.Other.CoreV1().ConfigMaps(env.Namespace)
			expect := func(when, want string) {
				t.Helper()
				if got := sent(env, "x"); got != want {
					t.Errorf("%s: sent %q, want %q", when, got, want)
				}
			}
			cm := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: env.Namespace, Name: "x"}}
			must(theirs.Create(ctx, cm, metav1.CreateOptions{}))
			must(maps.CreateOrPatch(ctx, cm, func(cm *corev1.ConfigMap) error { cm.Data = map[string]string{"a": "1"}; return nil }))
			expect("when the cache filters it out", "GET PATCH")

			cm.Labels = map[string]string{"step": "a"}
			applied := must(maps.Apply(ctx, cm)).Object
			testenv.Eventually(t, "the cache", func() bool {
				cached := &corev1.ConfigMap{}
				return manager.GetCache().Get(ctx, client.ObjectKeyFromObject(cm), cached) == nil && cached.ResourceVersion == applied.ResourceVersion
			})
			env.Wire.Reset()
			must(maps.Apply(ctx, cm))
			must(maps.Get(ctx, cm.Namespace, cm.Name))
			expect("at rest", "")

			env.Wire.Before(testenv.Request.Write, func() {
				must(theirs.Patch(ctx, "x", types.MergePatchType, []byte(`{"data":{"a":"2"}}`), metav1.PatchOptions{}))
			})
			if got := must(maps.Update(ctx, cm, label[*corev1.ConfigMap]("b"), settle.Backoff(wait.Backoff{Steps: 1}))).Object; got.Data["a"] != "2" {
				t.Errorf("the other write is lost: %v", got.Data)
			}
			expect("after a conflict", "PATCH GET PATCH")
		})
	}
}

func TestAClientWithoutACacheOrAWatch(t *testing.T) {
	t.Parallel()
	env, ctx := testenv.New(t), testenv.Context(t)
	maps := must(ctrl.FromClient(must(client.New(env.Config, client.Options{})), &corev1.ConfigMap{}))
	cm := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: env.Namespace, Name: "x"}, Immutable: new(true), Data: map[string]string{"a": "1"}}
	must(maps.Apply(ctx, cm))
	env.Wire.Reset()
	cm.Labels = map[string]string{"step": "a"}
	must(maps.Apply(ctx, cm, settle.DryRun(), settle.FieldManager("mine")))
	if r := env.Wire.Requests(); len(r) != 2 || !r[1].DryRun() || r[1].Query.Get("fieldManager") != "mine" {
		t.Errorf("sent %v, want one read and a dry run by the named manager", r)
	}
	cm.Data["a"] = "2"
	if got := must(maps.Apply(ctx, cm, settle.Recreate())).Outcome; got != settle.Recreated {
		t.Errorf("got %s", got)
	}
	_, err := maps.Wait(ctx, cm, settle.Until(func(*corev1.ConfigMap) (bool, error) { return false, nil }))
	if err == nil || errors.Is(err, context.DeadlineExceeded) || !strings.Contains(err.Error(), "NewWithWatch") {
		t.Errorf("got %v, want advice on how to watch", err)
	}
}

func errorOf[V any](_ V, err error) error { return err }

func TestBadArgumentsAreNamed(t *testing.T) {
	c := fake.NewClientBuilder().Build()
	things := must(ctrl.FromClient(c, thing("shop")))
	for want, err := range map[string]error{
		"no kind is registered": errorOf(ctrl.FromClient(c, &apiextensionsv1.CustomResourceDefinition{})),
		"'Kind' is missing":     errorOf(ctrl.FromClient(c, &unstructured.Unstructured{})),
		"its own type":          errorOf(ctrl.FromClient[client.Object](c, &corev1.Pod{})),
		"not nil":               errorOf(ctrl.FromClient(c, (*corev1.Pod)(nil))),
		"metadata alone":        errorOf(ctrl.FromClient(c, &metav1.PartialObjectMetadata{})),
		"is nil":                errorOf(ctrl.FromClient(nil, &corev1.Pod{})),
		"the client is for":     errorOf(things.CreateOrPatch(t.Context(), thing("bank"), label[*unstructured.Unstructured]("a"))),
	} {
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}
