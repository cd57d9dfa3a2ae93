// Package testenv gives the tests of a package one sandbox, and each test a
// namespace and clients whose requests it can read and intercept.
//
//	func TestMain(m *testing.M) { testenv.Main(m) }
//
//	func TestSomething(t *testing.T) {
//		env := testenv.New(t)
//		...
//	}
package testenv

import (
	"context"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	authv1 "k8s.io/api/authorization/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"

	"github.com/settle/settle/sandbox"
)

// Patience bounds each wait of a test. It is generous, since only a failing test uses it up.
const Patience = 2 * time.Minute

var (
	started    atomic.Pointer[sandbox.Cluster]
	namespaces atomic.Int64
)

// Cluster returns the package's sandbox, which the first call starts. It
// panics if the sandbox cannot start.
var Cluster = sync.OnceValue(func() *sandbox.Cluster {
	cluster, err := sandbox.Start(context.Background(), sandbox.Options{})
	if err != nil {
		panic(err)
	}
	started.Store(cluster)
	return cluster
})

// Main runs a package's tests, out of reach of the caller's kubeconfig, and stops its sandbox.
func Main(m interface{ Run() int }) {
	if err := os.Setenv("KUBECONFIG", os.DevNull); err != nil {
		panic(err)
	}
	// The tests mostly wait, so more of them can run at once than there are cores.
	if parallel := flag.Lookup("test.parallel"); parallel.Value.String() == parallel.DefValue {
		_ = parallel.Value.Set("8") // it is a number
	}
	code := m.Run()
	if cluster := started.Load(); cluster != nil {
		if err := cluster.Stop(); err != nil {
			fmt.Fprintln(os.Stderr, err)
			code = 1
		}
	}
	os.Exit(code)
}

// Env is one test's view of the sandbox.
type Env struct {
	Namespace string
	// Config, Client and Dynamic go through Wire.
	Config  *rest.Config
	Client  *kubernetes.Clientset
	Dynamic dynamic.Interface
	Wire    *Wire
	// Other and OtherDynamic stand for somebody else: Wire does not see them.
	Other        *kubernetes.Clientset
	OtherDynamic dynamic.Interface
}

// New returns an administrator's view of a new namespace.
func New(t testing.TB) *Env {
	t.Helper()
	return connect(Namespace(), Cluster().Config())
}

// Namespace creates a namespace in which pods can run. It is for examples,
// which have no testing.T, and panics on failure.
func Namespace() string {
	client := kubernetes.NewForConfigOrDie(Cluster().Config()).CoreV1()
	ctx, name := context.Background(), fmt.Sprintf("test-%d", namespaces.Add(1))
	_, err := client.Namespaces().Create(ctx, &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: name}}, metav1.CreateOptions{})
	if err == nil {
		err = poll(func() bool {
			_, err := client.ServiceAccounts(name).Get(ctx, "default", metav1.GetOptions{})
			return err == nil
		})
	}
	if err != nil {
		panic(err)
	}
	return name
}

func connect(namespace string, config *rest.Config) *Env {
	other := Cluster().Config()
	other.UserAgent, other.WarningHandler = "other", rest.NoWarnings{}
	config.WarningHandler = rest.NoWarnings{}
	wire := Tap(config)
	return &Env{
		Namespace: namespace, Config: config, Wire: wire,
		Client: kubernetes.NewForConfigOrDie(config), Dynamic: dynamic.NewForConfigOrDie(config),
		Other: kubernetes.NewForConfigOrDie(other), OtherDynamic: dynamic.NewForConfigOrDie(other),
	}
}

// As returns the view of a user who has only the named ClusterRole, such as
// "edit", and only in e's namespace.
func (e *Env) As(t testing.TB, clusterRole string) *Env {
	t.Helper()
	user := e.Namespace + "-" + clusterRole
	_, err := e.Other.RbacV1().RoleBindings(e.Namespace).Create(t.Context(), &rbacv1.RoleBinding{
		ObjectMeta: metav1.ObjectMeta{Name: user},
		RoleRef:    rbacv1.RoleRef{APIGroup: rbacv1.GroupName, Kind: "ClusterRole", Name: clusterRole},
		Subjects:   []rbacv1.Subject{{APIGroup: rbacv1.GroupName, Kind: rbacv1.UserKind, Name: user}},
	}, metav1.CreateOptions{})
	if err != nil {
		t.Fatal(err)
	}
	config := Cluster().Config()
	config.Impersonate.UserName = user
	env := connect(e.Namespace, config)
	Eventually(t, "the role to take effect", func() bool {
		review, err := env.Client.AuthorizationV1().SelfSubjectRulesReviews().Create(t.Context(),
			&authv1.SelfSubjectRulesReview{Spec: authv1.SelfSubjectRulesReviewSpec{Namespace: e.Namespace}}, metav1.CreateOptions{})
		// Every user may create reviews, and may read nothing.
		return err == nil && slices.ContainsFunc(review.Status.ResourceRules, func(r authv1.ResourceRule) bool {
			return slices.Contains(r.Verbs, "get") && !slices.Contains(r.APIGroups, "certificates.k8s.io")
		})
	})
	env.Wire.Reset()
	return env
}

// Context returns a context that ends with the test, or after Patience.
func Context(t testing.TB) context.Context {
	ctx, cancel := context.WithTimeout(t.Context(), Patience)
	t.Cleanup(cancel)
	return ctx
}

// Eventually waits until done is true, and fails the test after Patience.
func Eventually(t testing.TB, what string, done func() bool) {
	t.Helper()
	if poll(done) != nil {
		t.Fatalf("gave up waiting for %s", what)
	}
}

func poll(done func() bool) error {
	return wait.PollUntilContextTimeout(context.Background(), 25*time.Millisecond, Patience, true,
		func(context.Context) (bool, error) { return done(), nil })
}

// Data returns the path of a public test file, and skips the test if the
// folder of those files is absent.
func Data(t testing.TB, name string) string {
	t.Helper()
	_, file, _, _ := runtime.Caller(0)
	dir := filepath.Join(filepath.Dir(file), "..", "..", "..", "shared", "data")
	if _, err := os.Stat(dir); err != nil {
		t.Skipf("the public test data is not at %s", dir)
	}
	return filepath.Join(dir, name)
}
