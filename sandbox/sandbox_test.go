package sandbox_test

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/settle/settle/internal/testenv"
	"github.com/settle/settle/sandbox"
)

// TestOwnSandbox has the steps that would disturb a shared one.
func TestOwnSandbox(t *testing.T) {
	t.Parallel()
	var progress strings.Builder
	cluster := sandbox.New(t, sandbox.Options{Nodes: 2, Strict: true, Progress: &progress})
	wantText(t, progress.String(), "nodes are simulated")
	client := kubernetes.NewForConfigOrDie(must(clientcmd.BuildConfigFromFlags("", cluster.Kubeconfig()))(t))
	wantText(t, must(client.ServerVersion())(t).GitVersion, "v"+cluster.Version())
	if nodes := must(client.CoreV1().Nodes().List(t.Context(), metav1.ListOptions{}))(t).Items; len(nodes) != 2 {
		t.Errorf("there are %d nodes, want 2", len(nodes))
	}
	env := &testenv.Env{Namespace: metav1.NamespaceDefault, Client: client}

	t.Run("Strict excuses no Secret", func(t *testing.T) {
		applyText(t, cluster, "default", secretWriter)
		testenv.Eventually(t, "a pod that may create Secrets", func() bool {
			return ready(must(client.CoreV1().Pods("default").Get(t.Context(), "writer", get))(t))
		})
		run(t, env, mounting(t, newPod(""), `secret: {secretName: made}`)).untilEvent("FailedMount", `secret "made" not found`)
	})
	t.Run("data and nodes outlast the API server", func(t *testing.T) {
		must(0, cluster.RestartAPIServer(t.Context()))(t)
		must(client.CoreV1().ServiceAccounts("default").Get(t.Context(), "writer", get))(t)
		pod := newPod("")
		pod.Name = "after"
		run(t, env, pod).untilReady()
	})
	t.Run("Stop leaves nothing", func(t *testing.T) {
		must(0, cluster.Stop())(t)
		if _, err := os.Stat(filepath.Dir(cluster.Kubeconfig())); !errors.Is(err, fs.ErrNotExist) {
			t.Errorf("the folder is still there: %v", err)
		}
		wantError(t, cluster.RestartAPIServer(t.Context()), "has stopped")
	})
}

func TestStrangersAreRefused(t *testing.T) {
	t.Parallel()
	client := kubernetes.NewForConfigOrDie(rest.AnonymousClientConfig(testenv.Cluster().Config()))
	if _, err := client.CoreV1().Secrets("").List(t.Context(), metav1.ListOptions{}); !apierrors.IsForbidden(err) {
		t.Errorf("got %v, want Forbidden", err)
	}
}

func BenchmarkStart(b *testing.B) {
	for b.Loop() {
		must(0, must(sandbox.Start(b.Context(), sandbox.Options{}))(b).Stop())(b)
	}
}

func BenchmarkThousandPods(b *testing.B) {
	pod := newPod("")
	testenv.Cluster()
	for b.Loop() {
		env := testenv.New(b)
		deployments := env.Other.AppsV1().Deployments(env.Namespace)
		must(deployments.Create(b.Context(), &appsv1.Deployment{ObjectMeta: named("app"), Spec: appsv1.DeploymentSpec{
			Replicas: new(int32(1000)), Selector: &metav1.LabelSelector{MatchLabels: pod.Labels},
			Template: corev1.PodTemplateSpec{ObjectMeta: pod.ObjectMeta, Spec: pod.Spec},
		}}, create))(b)
		testenv.Eventually(b, "1,000 pods", func() bool {
			return must(deployments.Get(b.Context(), "app", get))(b).Status.AvailableReplicas == 1000
		})
	}
}
