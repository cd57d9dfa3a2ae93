package faulttest

import (
	"flag"
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/rest"

	"github.com/settle/settle/deploy"
	"github.com/settle/settle/internal/faultproxy"
	"github.com/settle/settle/internal/testenv"
	"github.com/settle/settle/internal/tree"
	"github.com/settle/settle/manifest"
)

func TestMain(m *testing.M) {
	// These tests mostly wait, so more can run than there are cores. The command line overrides this.
	if err := flag.Set("test.parallel", "24"); err != nil {
		panic(err)
	}
	testenv.Main(m)
}

const set = "app"

// site is a namespace with one set in it, which is deployed through a proxy.
type site struct {
	*testenv.Env
	t      *testing.T
	proxy  *faultproxy.Proxy
	config *rest.Config
	opts   deploy.Options

	mu     sync.Mutex
	events []deploy.Event
}

func newSite(t *testing.T, protocol faultproxy.Protocol) *site {
	t.Helper()
	s := &site{Env: testenv.New(t), t: t, proxy: faultproxy.Start(t, testenv.Cluster().Config(), protocol)}
	s.config = s.proxy.Config()
	s.opts = deploy.Options{
		Namespace: s.Namespace, Timeout: testenv.Patience, Recreate: true, LeaseDuration: 4 * time.Second, MaxBackoff: 100 * time.Millisecond,
		Progress: func(e deploy.Event) {
			s.mu.Lock()
			defer s.mu.Unlock()
			s.events = append(s.events, e)
		},
	}
	return s
}

func parallelSite(t *testing.T) *site {
	t.Helper()
	t.Parallel()
	return newSite(t, faultproxy.HTTP2)
}

func (s *site) check(err error) {
	s.t.Helper()
	if err != nil {
		s.t.Fatal(err)
	}
}

func (s *site) seen() []deploy.Event {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.events)
}

func (s *site) deployer() *deploy.Deployer {
	s.t.Helper()
	d, err := deploy.New(s.config, s.opts)
	s.check(err)
	return d
}

func (s *site) objects(v version) []manifest.Object {
	s.t.Helper()
	objects, err := manifest.Parse("app.yaml", []byte("---\n"+strings.Join(v, "\n---\n")))
	s.check(err)
	return objects
}

func (s *site) try(v version) (*deploy.Result, error) {
	s.t.Helper()
	return s.deployer().Apply(s.t.Context(), set, s.objects(v))
}

func (s *site) apply(v version) *deploy.Result {
	s.t.Helper()
	result, err := s.try(v)
	s.check(err)
	return result
}

func (s *site) says(text any, words ...string) {
	s.t.Helper()
	for _, word := range words {
		if !strings.Contains(fmt.Sprint(text), word) {
			s.t.Errorf("%q lacks %q", fmt.Sprint(text), word)
		}
	}
}

func resourceOf(obj manifest.Object) string {
	resource, _ := meta.UnsafeGuessKindToResource(obj.GroupVersionKind())
	return resource.Resource
}

// api goes past the proxy.
func (s *site) api(obj manifest.Object) dynamic.ResourceInterface {
	return s.OtherDynamic.Resource(obj.GroupVersionKind().GroupVersion().WithResource(resourceOf(obj))).Namespace(s.Namespace)
}

// live returns the stored version of obj, or nil.
func (s *site) live(obj manifest.Object) *unstructured.Unstructured {
	s.t.Helper()
	live, err := s.api(obj).Get(s.t.Context(), obj.GetName(), metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		return nil
	}
	s.check(err)
	return live
}

// isAt checks that the cluster has all of want, and that it is ready. It has
// nothing that only other has. It judges by itself, and not with package health.
func (s *site) isAt(want, other version) {
	s.t.Helper()
	wanted := map[string]bool{}
	for _, obj := range s.objects(want) {
		wanted[obj.GetName()] = true
		switch live := s.live(obj); {
		case obj.GetKind() == "Job": // its TTL may have removed it
			if live != nil && tree.Get(live.Object, "status", "succeeded") == nil {
				s.t.Errorf("the Job %s has not succeeded", obj.GetName())
			}
		case live == nil || live.GetDeletionTimestamp() != nil || !tree.Covers(live.Object, obj.Object):
			s.t.Errorf("the cluster has %v, want %v", live, obj.Object)
		case tree.Get(obj.Object, "spec", "template") != nil && !rolledOut(live):
			s.t.Errorf("%s is not ready: generation %d, %v", obj.GetName(), live.GetGeneration(), live.Object["status"])
		}
	}
	for _, obj := range s.objects(append(slices.Clone(other), configMap("db.settle-swap", ""))) {
		if !wanted[obj.GetName()] && obj.GetKind() != "Job" && obj.GetKind() != "PersistentVolumeClaim" && s.live(obj) != nil {
			s.t.Errorf("%s %s is an orphan", obj.GetKind(), obj.GetName())
		}
	}
}

func rolledOut(workload *unstructured.Unstructured) bool {
	n := tree.Get(workload.Object, "spec", "replicas")
	return tree.Covers(workload.Object["status"], tree.Map{
		"observedGeneration": workload.GetGeneration(), "replicas": n, "updatedReplicas": n, "availableReplicas": n,
	})
}
