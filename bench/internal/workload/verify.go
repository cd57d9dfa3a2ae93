package workload

import (
	"context"
	"errors"
	"fmt"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/kubernetes"
)

// Verify returns an error unless the namespace has every object of w with its
// content, and every Deployment is rolled out. It trusts none of the tools, so
// it does not use settle's verdicts.
func (w Workload) Verify(ctx context.Context, client kubernetes.Interface, namespace string) error {
	core, all := client.CoreV1(), metav1.ListOptions{}
	live := map[string]string{}
	note := func(list runtime.Object, err error) error {
		if err != nil {
			return err
		}
		return meta.EachListItem(list, func(obj runtime.Object) error {
			id, state := describe(obj)
			live[id] = state
			return nil
		})
	}
	// Deployments come first, so that a tool that ended early has no time to become right.
	if err := errors.Join(
		note(client.AppsV1().Deployments(namespace).List(ctx, all)),
		note(core.Services(namespace).List(ctx, all)),
		note(core.ServiceAccounts(namespace).List(ctx, all)),
		note(core.ConfigMaps(namespace).List(ctx, all)),
		note(core.Secrets(namespace).List(ctx, all)),
	); err != nil {
		return err
	}
	for id, want := range w.states() {
		switch got, found := live[id]; {
		case !found:
			return fmt.Errorf("%s is missing", id)
		case got != want:
			return fmt.Errorf("%s is %.60q, not %.60q", id, got, want)
		}
	}
	return nil
}

// states returns what describe should say of each object.
func (w Workload) states() map[string]string {
	states := map[string]string{}
	for _, a := range w.apps() {
		states["Deployment "+a.Name] = a.Image
		states["Service "+a.Name] = a.Name
		states["ServiceAccount "+a.Name] = ""
		for name, value := range a.ConfigMaps {
			states["ConfigMap "+name] = value
		}
		for name, value := range a.Secrets {
			states["Secret "+name] = value
		}
	}
	return states
}

func describe(obj runtime.Object) (id, state string) {
	switch o := obj.(type) {
	case *appsv1.Deployment:
		if !RolledOut(o) {
			return "Deployment " + o.Name, "still rolling out"
		}
		return "Deployment " + o.Name, o.Spec.Template.Spec.Containers[0].Image
	case *corev1.Service:
		return "Service " + o.Name, o.Spec.Selector["app"]
	case *corev1.ServiceAccount:
		return "ServiceAccount " + o.Name, ""
	case *corev1.ConfigMap:
		return "ConfigMap " + o.Name, o.Data["value"]
	case *corev1.Secret:
		return "Secret " + o.Name, string(o.Data["value"])
	}
	return "", ""
}

// RolledOut reports whether d has one replica, which is current and available.
func RolledOut(d *appsv1.Deployment) bool {
	s := d.Status
	return s.ObservedGeneration == d.Generation && s.Replicas == 1 && s.UpdatedReplicas == 1 && s.AvailableReplicas == 1
}
