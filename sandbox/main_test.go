package sandbox_test

import (
	"context"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/settle/settle/internal/testenv"
)

const fate = "settle.dev/sandbox-fate"

func TestMain(m *testing.M) { testenv.Main(m) }

var (
	create = metav1.CreateOptions{}
	get    = metav1.GetOptions{}
)

func must[T any](value T, err error) func(testing.TB) T {
	return func(t testing.TB) T {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
		return value
	}
}

func named(name string) metav1.ObjectMeta { return metav1.ObjectMeta{Name: name} }

// newPod returns the pod "app", whose container "main" has a fate.
func newPod(itsFate string) *corev1.Pod {
	return &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{Name: "app", Labels: map[string]string{"app": "app"}, Annotations: map[string]string{fate: itsFate}},
		Spec:       corev1.PodSpec{Containers: []corev1.Container{{Name: "main", Image: "registry.example/app:1"}}},
	}
}

// A story is every state of one pod, from its creation on.
type story struct {
	t    *testing.T
	env  *testenv.Env
	name string
	next func() (*corev1.Pod, bool)
	seen []*corev1.Pod
}

func run(t *testing.T, env *testenv.Env, pod *corev1.Pod) *story {
	t.Helper()
	pods := env.Client.CoreV1().Pods(env.Namespace)
	pod = must(pods.Create(t.Context(), pod, create))(t)
	watch := must(pods.Watch(testenv.Context(t), metav1.SingleObject(pod.ObjectMeta)))(t)
	t.Cleanup(func() {
		watch.Stop()
		_ = pods.Delete(context.Background(), pod.Name, metav1.DeleteOptions{}) // or it would crash on
	})
	return &story{t: t, env: env, name: pod.Name, seen: []*corev1.Pod{pod}, next: func() (*corev1.Pod, bool) {
		pod, ok := (<-watch.ResultChan()).Object.(*corev1.Pod)
		return pod, ok
	}}
}

// until returns the next state for which done is true.
func (s *story) until(what string, done func(*corev1.Pod) bool) *corev1.Pod {
	s.t.Helper()
	for {
		pod, ok := s.next()
		if !ok {
			s.t.Fatalf("the pod was never %s; last status: %+v", what, s.seen[len(s.seen)-1].Status)
		}
		if s.seen = append(s.seen, pod); done(pod) {
			return pod
		}
	}
}

func (s *story) untilReady() *corev1.Pod {
	s.t.Helper()
	return s.until("ready", ready)
}

func (s *story) untilPhase(phase corev1.PodPhase) *corev1.Pod {
	s.t.Helper()
	return s.until(string(phase), func(p *corev1.Pod) bool { return p.Status.Phase == phase })
}

// untilWaiting returns the status of a container that waits for the reason.
func (s *story) untilWaiting(reason string) (found corev1.ContainerStatus) {
	s.t.Helper()
	s.until(reason, func(p *corev1.Pod) bool {
		return slices.ContainsFunc(slices.Concat(p.Status.InitContainerStatuses, p.Status.ContainerStatuses), func(c corev1.ContainerStatus) bool {
			found = c
			return c.State.Waiting != nil && c.State.Waiting.Reason == reason
		})
	})
	return found
}

func (s *story) untilEvent(reason, message string) {
	s.t.Helper()
	untilEvent(s.t, s.env, reason, message)
}

func untilEvent(t *testing.T, env *testenv.Env, reason, message string) {
	t.Helper()
	testenv.Eventually(t, "the event "+message, func() bool {
		events := must(env.Client.CoreV1().Events(env.Namespace).List(t.Context(), metav1.ListOptions{}))(t)
		return slices.ContainsFunc(events.Items, func(e corev1.Event) bool { return e.Reason == reason && strings.Contains(e.Message, message) })
	})
}

func (s *story) patch(patch string, subresources ...string) {
	s.t.Helper()
	must(s.env.Client.CoreV1().Pods(s.env.Namespace).Patch(s.t.Context(), s.name,
		"application/strategic-merge-patch+json", []byte(patch), metav1.PatchOptions{}, subresources...))(s.t)
}

func (s *story) log(opts corev1.PodLogOptions) (string, error) {
	result := s.env.Client.CoreV1().Pods(s.env.Namespace).GetLogs(s.name, &opts).Do(testenv.Context(s.t))
	text, _ := result.Raw()
	return string(text), result.Error()
}

const healed = `{"metadata":{"annotations":{"` + fate + `":null}}}`

func conditionOf(pod *corev1.Pod, kind corev1.PodConditionType) corev1.PodCondition {
	for _, c := range pod.Status.Conditions {
		if c.Type == kind {
			return c
		}
	}
	return corev1.PodCondition{}
}

func ready(pod *corev1.Pod) bool {
	return conditionOf(pod, corev1.PodReady).Status == corev1.ConditionTrue
}

func wantText(t *testing.T, got, want string) {
	t.Helper()
	if !strings.Contains(got, want) {
		t.Errorf("got %q, want it to contain %q", got, want)
	}
}

func wantError(t *testing.T, err error, want string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), want) {
		t.Errorf("got error %v, want one with %q", err, want)
	}
}
