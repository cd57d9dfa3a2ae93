package site

import (
	"context"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
)

const quietPeriod = 500 * time.Millisecond

// NewNamespace creates a namespace and returns its name.
func (s *Site) NewNamespace(ctx context.Context) (string, error) {
	namespace := &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{GenerateName: "bench-"}}
	namespace, err := s.Admin.CoreV1().Namespaces().Create(ctx, namespace, metav1.CreateOptions{})
	if err != nil {
		return "", err
	}
	return namespace.Name, nil
}

// AwaitQuiet returns once nothing at all has been written for half a second.
func (s *Site) AwaitQuiet(ctx context.Context) error {
	var last string
	err := wait.PollUntilContextTimeout(ctx, quietPeriod, 10*time.Minute, true, func(ctx context.Context) (bool, error) {
		// A list bears etcd's revision, which a write of any kind moves.
		list, err := s.Admin.CoreV1().Namespaces().List(ctx, metav1.ListOptions{Limit: 1})
		if err != nil {
			return false, err
		}
		quiet := list.ResourceVersion == last
		last = list.ResourceVersion
		return quiet, nil
	})
	if err != nil {
		return fmt.Errorf("wait for the control plane to go quiet: %w", err)
	}
	return nil
}

// leavings is what a deploy leaves in a namespace, owners first.
var leavings = []struct{ api, resource string }{
	{"/apis/apps/v1", "deployments"},
	{"/apis/apps/v1", "replicasets"},
	{"/api/v1", "services"},
	{"/api/v1", "pods"},
	{"/api/v1", "serviceaccounts"},
	{"/api/v1", "configmaps"},
	{"/api/v1", "secrets"},
	{"/apis/coordination.k8s.io/v1", "leases"},
	{"/api/v1", "events"},
}

// Empty deletes what a deploy left in a namespace. The namespace stays, since
// its controller would start work seconds later, in somebody else's time.
func (s *Site) Empty(ctx context.Context, namespace string) error {
	for _, kind := range leavings {
		err := s.Admin.CoreV1().RESTClient().Delete().AbsPath(kind.api, "namespaces", namespace, kind.resource).
			Param("gracePeriodSeconds", "0").Do(ctx).Error()
		if err != nil {
			return fmt.Errorf("delete the %s in %s: %w", kind.resource, namespace, err)
		}
	}
	return nil
}
