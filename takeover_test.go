package settle_test

import (
	"context"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/settle/settle"
)

func TestTakeOverRemovesWhatAnEarlierManagerSet(t *testing.T) {
	l := newLab(t)
	old := l.web(1, "")
	old.Labels = map[string]string{"old": "x"}
	old.Spec.Template.Spec.Containers[0].Env = []corev1.EnvVar{{Name: "OLD", Value: "x"}}
	must(l.Other.AppsV1().Deployments(l.Namespace).Create(t.Context(), old, metav1.CreateOptions{FieldManager: "kubectl-client-side-apply"}))
	l.editWeb(`{"metadata":{"labels":{"theirs":"y"}}}`)
	deployments, takeOver := l.deployments(), settle.TakeOver("kubectl-client-side-apply")

	kept := deploymentIs(t, settle.Unchanged)(deployments.Apply(t.Context(), l.web(1, "")))
	equal(t, "labels without the option", kept.Labels, map[string]string{"old": "x", "theirs": "y"})

	l.Wire.Reset()
	predicted := deploymentIs(t, settle.Updated)(deployments.Apply(t.Context(), l.web(1, ""), takeOver, settle.DryRun()))
	equal(t, "writes of a dry run", l.Wire.Writes(), nil)
	got := deploymentIs(t, settle.Updated)(deployments.Apply(t.Context(), l.web(1, ""), takeOver))
	equal(t, "labels", got.Labels, map[string]string{"theirs": "y"})
	equal(t, "variables", got.Spec.Template.Spec.Containers[0].Env, nil)
	equal(t, "predicted spec", predicted.Spec, got.Spec)
	equal(t, "predicted labels", predicted.Labels, got.Labels)

	l.Wire.Reset()
	deploymentIs(t, settle.Unchanged)(deployments.Apply(t.Context(), l.web(1, ""), takeOver))
	l.sent("GET")
}

func TestTakeOverOfAnIdenticalObjectChangesNothing(t *testing.T) {
	l := newLab(t)
	l.create(l.web(1, ""))
	for _, opts := range [][]settle.ApplyOption{{settle.DryRun()}, nil} {
		got := deploymentIs(t, settle.Unchanged)(l.deployments().Apply(t.Context(), l.web(1, ""), append(opts, settle.TakeOver("other"))...))
		equal(t, "generation", got.Generation, 1)
	}
}

func TestTakeOverOfASecretWrittenAsStringData(t *testing.T) {
	l := newLab(t)
	want := &corev1.Secret{ObjectMeta: l.meta("db"), StringData: map[string]string{"user": "shop", "old": "x"}}
	must(l.Other.CoreV1().Secrets(l.Namespace).Create(t.Context(), want, metav1.CreateOptions{}))
	delete(want.StringData, "old")
	got := must(settle.For(l.Client.CoreV1().Secrets).Apply(t.Context(), want, settle.TakeOver("other"))).Object
	equal(t, "data", got.Data, map[string][]byte{"user": []byte("shop")})
}

func TestTakeOverOfItsOwnNameKeepsItsFinalizer(t *testing.T) {
	l := newLab(t)
	deployments, old := l.deployments(), l.web(1, "")
	old.Labels = map[string]string{"old": "x"}
	web := must(l.Other.AppsV1().Deployments(l.Namespace).Create(t.Context(), old, metav1.CreateOptions{FieldManager: settle.DefaultFieldManager}))
	for range 2 {
		l.Wire.Reset()
		must(settle.AddFinalizer(t.Context(), deployments, web, "example.com/keep"))
		web = must(deployments.Apply(t.Context(), l.web(1, ""), settle.TakeOver(settle.DefaultFieldManager))).Object
		equal(t, "finalizers", web.Finalizers, []string{"example.com/keep"})
		equal(t, "labels", web.Labels, nil)
	}
	equal(t, "writes at rest", l.Wire.Writes(), nil)
}

func TestADryRunOfTakeOverRespectsLeave(t *testing.T) {
	l := newLab(t)
	must(l.Other.AppsV1().Deployments(l.Namespace).Create(t.Context(), l.web(4, ""), metav1.CreateOptions{FieldManager: "earlier"}))
	predicted := deploymentIs(t, settle.Unchanged)(l.deployments().Apply(t.Context(), l.web(1, ""), settle.TakeOver("earlier"), settle.Leave("spec.replicas"), settle.DryRun()))
	equal(t, "replicas", *predicted.Spec.Replicas, 4)
}

func TestTakeOverLooksPastACacheWithoutManagedFields(t *testing.T) {
	l := newLab(t)
	api, old := l.Other.AppsV1().Deployments(l.Namespace), l.web(1, "")
	old.Labels = map[string]string{"old": "x"}
	must(api.Create(t.Context(), old, metav1.CreateOptions{FieldManager: "earlier"}))
	deployments := l.deployments(settle.Cache(func(ctx context.Context, _, name string) (*appsv1.Deployment, error) {
		d, err := api.Get(ctx, name, metav1.GetOptions{})
		d.ManagedFields = nil
		return d, err
	}))
	must(deployments.Apply(t.Context(), l.web(1, "")))
	equal(t, "labels", must(deployments.Apply(t.Context(), l.web(1, ""), settle.TakeOver("earlier"))).Object.Labels, nil)
}
