package settle_test

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/dynamic/dynamicinformer"
	"k8s.io/client-go/informers"
	"k8s.io/client-go/tools/cache"

	"github.com/settle/settle"
	"github.com/settle/settle/internal/testenv"
)

// showing is a cache that is stuck at obj.
func showing[T settle.Object](obj T) settle.Option {
	return settle.Cache(func(context.Context, string, string) (T, error) { return obj, nil })
}

func (l lab) informers(opts ...informers.SharedInformerOption) informers.SharedInformerFactory {
	return informers.NewSharedInformerFactoryWithOptions(l.Other, 0, append(opts, informers.WithNamespace(l.Namespace))...)
}

func (l lab) start(factory informers.SharedInformerFactory) {
	factory.Start(l.t.Context().Done())
	factory.WaitForCacheSync(l.t.Context().Done())
}

func stripManagedFields(obj any) (any, error) {
	must(meta.Accessor(obj)).SetManagedFields(nil)
	return obj, nil
}

// mutate has admission rewrite the image of the namespace's Deployments, and set one more field.
func (l lab) mutate() {
	var version string
	for _, v := range []string{"v1alpha1", "v1beta1", "v1"} {
		list, err := l.Other.Discovery().ServerResourcesForGroupVersion("admissionregistration.k8s.io/" + v)
		for i := 0; err == nil && i < len(list.APIResources); i++ {
			if list.APIResources[i].Kind == "MutatingAdmissionPolicy" {
				version = list.GroupVersion
			}
		}
	}
	if version == "" {
		l.t.Skip("the server has no mutating admission policies")
	}
	l.createObject(`
apiVersion: ` + version + `
kind: MutatingAdmissionPolicy
metadata: {name: $NS}
spec:
  reinvocationPolicy: Never
  matchConstraints:
    namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: $NS}}
    resourceRules: [{apiGroups: [apps], apiVersions: [v1], resources: [deployments], operations: [CREATE, UPDATE]}]
  mutations:
  - patchType: JSONPatch
    jsonPatch:
      expression: >-
        [JSONPatch{op: "replace", path: "/spec/template/spec/containers/0/image", value: "mirror/web:1"},
         JSONPatch{op: "add", path: "/spec/template/spec/containers/0/workingDir", value: "/injected"}]`)
	l.createObject(`{apiVersion: ` + version + `, kind: MutatingAdmissionPolicyBinding, metadata: {name: $NS}, spec: {policyName: $NS}}`)
	testenv.Eventually(l.t, "the policy", func() bool {
		d, err := l.Other.AppsV1().Deployments(l.Namespace).Create(l.t.Context(), l.web(1, ""), metav1.CreateOptions{DryRun: []string{metav1.DryRunAll}})
		return err == nil && d.Spec.Template.Spec.Containers[0].Image == "mirror/web:1"
	})
}

func TestASettledApplyCostsNoRequestWithACache(t *testing.T) {
	t.Parallel()
	for _, tc := range []struct{ stripped, mutated bool }{{false, false}, {true, false}, {false, true}, {true, true}} {
		t.Run(fmt.Sprintf("%+v", tc), func(t *testing.T) {
			l := newLab(t)
			factory := l.informers()
			if tc.stripped {
				factory = l.informers(informers.WithTransform(stripManagedFields))
			}
			if tc.mutated {
				l.mutate()
			}
			lister := factory.Apps().V1().Deployments().Lister()
			l.start(factory)
			caughtUp := func() {
				l.ready()
				testenv.Eventually(t, "the cache", func() bool {
					cached, err := lister.Deployments(l.Namespace).Get("web")
					return err == nil && cached.ResourceVersion == l.storedWeb().ResourceVersion
				})
				l.Wire.Reset()
			}
			deployments := l.deployments(settle.Lister(lister.Deployments))
			rests := func() {
				t.Helper()
				caughtUp()
				for i := range 5 {
					must(settle.SetCondition(t.Context(), settle.For(l.Other.AppsV1().Deployments), l.storedWeb(), condition(fmt.Sprint("C", i), "True")))
					deploymentIs(t, settle.Unchanged)(deployments.Apply(t.Context(), l.web(1, "")))
				}
				l.sent("")
			}
			deploymentIs(t, settle.Created)(deployments.Apply(t.Context(), l.web(1, "")))
			rests()

			l.editWeb(`{"spec":{"replicas":2}}`)
			caughtUp()
			equal(t, "replicas", *deploymentIs(t, settle.Updated)(deployments.Apply(t.Context(), l.web(1, ""))).Spec.Replicas, 1)
			rests()

			l.editWeb(`{"spec":{"revisionHistoryLimit":3}}`)
			caughtUp()
			deploymentIs(t, settle.Unchanged)(deployments.Apply(t.Context(), l.web(1, "")))
			equal(t, "writes after an edit of somebody else's field", l.Wire.Writes(), nil)
			rests()

			deployments = l.deployments(settle.Lister(lister.Deployments)) // a restart
			deploymentIs(t, settle.Unchanged)(deployments.Apply(t.Context(), l.web(1, "")))
			rests()
		})
	}
}

func TestCreateOrPatchRestsUnderAMutatingPolicy(t *testing.T) {
	l := newLab(t)
	l.mutate()
	deployments := l.deployments()
	for range 20 {
		must(deployments.CreateOrPatch(t.Context(), l.web(0, ""), func(d *appsv1.Deployment) error {
			d.Spec.Template = pods("")
			return nil
		}))
		l.ready()
	}
	if writes := l.Wire.Writes(); len(writes) > 2 {
		t.Errorf("sent %v, want at most 2 writes", writes)
	}
}

func TestApplyDoesNotBelieveACacheThatPredatesItsWrite(t *testing.T) {
	l := newLab(t)
	maps := l.maps(showing(must(l.maps().Apply(t.Context(), l.settings("a", "1"))).Object))
	mapIs(t, settle.Updated)(maps.Apply(t.Context(), l.settings("a", "2")))
	mapIs(t, settle.Updated)(maps.Apply(t.Context(), l.settings("a", "1")))

	maps = l.maps(showing(l.storedSettings()))
	mapIs(t, settle.Deleted)(maps.Delete(t.Context(), l.settings()))
	mapIs(t, settle.Created)(maps.Apply(t.Context(), l.settings("a", "1")))
}

func TestCachedObjectsAreNeverModified(t *testing.T) {
	l := newLab(t)
	cached := must(l.maps().Apply(t.Context(), l.settings("a", "1"))).Object
	before, maps := cached.DeepCopy(), l.maps(showing(cached))
	l.Wire.Reset()
	for _, got := range []*corev1.ConfigMap{
		must(maps.Get(t.Context(), l.Namespace, "settings")),
		must(maps.Apply(t.Context(), l.settings("a", "1"))).Object,
		must(maps.CreateOrPatch(t.Context(), l.settings(), set("a", "1"))).Object,
		must(maps.Update(t.Context(), l.settings(), set("a", "2"))).Object,
	} {
		got.Data["a"] = "scribbled"
	}
	l.sent("PATCH")
	equal(t, "the cached object", cached, before)
}

func TestABadCacheUsesUpNoAttempt(t *testing.T) {
	l := newLab(t)
	stale := l.createSettings("n", "0")
	l.editSettings(`{"data":{"n":"1"}}`)
	once := settle.Backoff(wait.Backoff{Steps: 1})
	must(l.maps(showing(stale)).Update(t.Context(), l.settings(), increment, once))
	l.sent("PATCH GET PATCH")
	broken := settle.Cache(func(context.Context, string, string) (*corev1.ConfigMap, error) { return nil, errors.New("broken") })
	must(l.maps(broken).Update(t.Context(), l.settings(), increment, once))
	l.sent("GET PATCH")
	must(l.maps(showing(stale)).Update(t.Context(), stale, increment, once))
	l.hasSettings("n", "4")
}

func TestALaggingCacheFailsNoUpdate(t *testing.T) {
	l := newLab(t)
	l.createSettings()
	factory := l.informers(informers.WithTransform(func(obj any) (any, error) {
		if t.Context().Err() == nil {
			time.Sleep(200 * time.Millisecond)
		}
		return obj, nil
	}))
	lister := settle.Lister(factory.Core().V1().ConfigMaps().Lister().ConfigMaps)
	l.start(factory)
	for range 20 {
		must(l.maps(lister).Update(t.Context(), l.settings(), increment, settle.Backoff(wait.Backoff{Steps: 1})))
	}
	l.hasSettings("n", "20")
}

func TestAFilteredCacheHidesNothing(t *testing.T) {
	l := newLab(t)
	l.createSettings("theirs", "x")
	factory := l.informers(informers.WithTweakListOptions(func(opts *metav1.ListOptions) { opts.LabelSelector = "mine" }))
	maps := l.maps(settle.Lister(factory.Core().V1().ConfigMaps().Lister().ConfigMaps))
	l.start(factory)
	mapIs(t, settle.Updated)(maps.CreateOrPatch(t.Context(), l.settings(), set("a", "1")))
	l.sent("GET PATCH")
	equal(t, "data", must(maps.Get(t.Context(), l.Namespace, "settings")).Data, l.settings("theirs", "x", "a", "1").Data)
}

func TestOtherListersServeAsTheCache(t *testing.T) {
	l := newLab(t)
	l.createSettings("a", "1")
	factory := l.informers()
	namespaces := settle.ForCluster(l.Client.CoreV1().Namespaces(), settle.ClusterLister(factory.Core().V1().Namespaces().Lister()))
	l.start(factory)
	equal(t, "name", must(namespaces.Get(t.Context(), "", l.Namespace)).Name, l.Namespace)

	resource := corev1.SchemeGroupVersion.WithResource("configmaps")
	informer := dynamicinformer.NewFilteredDynamicInformer(l.OtherDynamic, resource, l.Namespace, 0, cache.Indexers{}, nil)
	go informer.Informer().RunWithContext(t.Context())
	cache.WaitForCacheSync(t.Context().Done(), informer.Informer().HasSynced)
	maps := settle.ForDynamic(l.Dynamic.Resource(resource), settle.Lister(informer.Lister().ByNamespace))
	equal(t, "value", field(must(maps.Get(t.Context(), l.Namespace, "settings")), "data.a"), "1")
	l.sent("")
}

func TestAllVerbsMayRunAtOnce(t *testing.T) {
	l := newLab(t)
	maps, cm := l.maps(), l.createSettings()
	var group sync.WaitGroup
	for i := range 4 {
		key := fmt.Sprint("k", i)
		group.Go(func() {
			for range 5 {
				must(maps.Apply(t.Context(), l.settings(key, "x"), settle.FieldManager(key)))
				must(maps.Update(testenv.Context(t), cm, increment)).Object.Data["n"] = "scribbled"
				must(maps.Wait(t.Context(), cm))
			}
		})
	}
	group.Wait()
	l.hasSettings("n", "20", "k0", "x", "k1", "x", "k2", "x", "k3", "x")
}

func TestALaggingCacheIsNotBelievedAfterManyOtherWrites(t *testing.T) {
	l := newLab(t)
	want := func(name, value string) *corev1.ConfigMap {
		return &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: l.Namespace, Name: name}, Data: map[string]string{"key": value}}
	}
	stale := must(settle.For(l.Client.CoreV1().ConfigMaps).Apply(t.Context(), want("x", "1"))).Object
	maps := settle.For(l.Client.CoreV1().ConfigMaps, settle.Cache(func(_ context.Context, _, name string) (*corev1.ConfigMap, error) {
		if name != "x" {
			return nil, errors.New("absent")
		}
		return stale, nil
	}))
	must(maps.Apply(t.Context(), want("x", "2")))
	for i := range 130 {
		must(maps.Apply(t.Context(), want(fmt.Sprint("other-", i), "1")))
	}
	mapIs(t, settle.Updated)(maps.Apply(t.Context(), want("x", "1")))
}
