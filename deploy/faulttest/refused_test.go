package faulttest

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"strings"
	"sync"
	"testing"
	"time"

	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/settle/settle/deploy"
	fp "github.com/settle/settle/internal/faultproxy"
	"github.com/settle/settle/internal/testenv"
)

// promptly is what "within seconds" may come to on a loaded machine. The run's own timeout is far longer.
const promptly = 20 * time.Second

// wantRefusal makes a call that must soon give one short line with all the words.
func (s *site) wantRefusal(call func() error, words ...string) {
	s.t.Helper()
	began := time.Now()
	err := call()
	if text := fmt.Sprint(err); !errors.Is(err, deploy.ErrRefused) || len(text) > 320 || strings.Contains(text, "\n") {
		s.t.Errorf("got %q, want ErrRefused in one short line", text)
	}
	if s.says(err, words...); time.Since(began) > promptly {
		s.t.Errorf("%q took %s", err, time.Since(began))
	}
}

func (s *site) refuses(v version, words ...string) {
	s.t.Helper()
	s.wantRefusal(func() error { _, err := s.try(v); return err }, words...)
}

func (s *site) listen() net.Listener {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	s.check(err)
	s.t.Cleanup(func() { _ = listener.Close() })
	s.config.Host = "https://" + listener.Addr().String()
	return listener
}

func TestEveryCallSoonSaysThatItCannotGetIn(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		breakIt func(*site)
		want    string
	}{
		"connection refused":  {func(s *site) { s.check(s.listen().Close()) }, "connection refused"},
		"no handshake":        {func(s *site) { s.listen() }, "does not answer"},
		"no reply":            {func(s *site) { s.proxy.Inject(fp.Always(fp.Stall)) }, "does not answer"},
		"expired credentials": {func(s *site) { s.config.BearerToken = "expired" }, "does not accept the credentials"},
	} {
		t.Run(name, func(t *testing.T) {
			s := parallelSite(t)
			c.breakIt(s)
			d, ctx, objects := s.deployer(), t.Context(), s.objects(before)
			calls := []func() error{
				func() error { _, err := d.Apply(ctx, set, objects); return err },
				func() error { _, err := d.Plan(ctx, "", objects); return err },
				func() error { _, err := d.Rollback(ctx, set, 0); return err },
				func() error { _, err := d.Delete(ctx, set); return err },
				func() error { _, err := d.History(ctx, set); return err },
				func() error { _, err := d.List(ctx, true); return err },
				func() error { _, err := d.Status(ctx, deploy.Target{Names: []string{"deploy/web"}}); return err },
				func() error { _, err := d.Wait(ctx, deploy.Target{Set: set}, deploy.Goal{}); return err },
			}
			var all sync.WaitGroup
			for _, call := range calls {
				all.Go(func() { s.wantRefusal(call, c.want, s.config.Host) })
			}
			all.Wait()
		})
	}
}

// A credential plugin does its work in the transport, where no context ends it.
func TestASlowLoginIsNotTakenForNoCluster(t *testing.T) {
	s := parallelSite(t)
	loggedIn, cancel := context.WithTimeout(t.Context(), 9*time.Second)
	defer cancel()
	s.Wire = testenv.Tap(s.config)
	s.Wire.Intercept(func(_ testenv.Request, send func() (*http.Response, error)) (*http.Response, error) {
		<-loggedIn.Done()
		return send()
	})
	s.apply(before)
}

func TestAMissingPermissionIsNamedBeforeAnyChange(t *testing.T) {
	t.Parallel()
	for _, missing := range []string{"get secrets", "create secrets", "update secrets", "create leases", "get deployments", "patch deployments"} {
		t.Run(missing, func(t *testing.T) {
			s := parallelSite(t)
			role := &rbacv1.ClusterRole{ObjectMeta: metav1.ObjectMeta{Name: s.Namespace}}
			for _, resource := range []string{"secrets", "leases", "deployments", "configmaps", "horizontalpodautoscalers"} {
				for _, verb := range []string{"get", "list", "watch", "create", "update", "patch", "delete"} {
					if verb+" "+resource != missing {
						role.Rules = append(role.Rules, rbacv1.PolicyRule{APIGroups: []string{"*"}, Resources: []string{resource}, Verbs: []string{verb}})
					}
				}
			}
			_, err := s.Other.RbacV1().ClusterRoles().Create(t.Context(), role, metav1.CreateOptions{})
			s.check(err)
			s.config = s.As(t, role.Name).Config
			verb, resource, _ := strings.Cut(missing, " ")
			s.refuses(before, fmt.Sprintf("cannot %s resource %q", verb, resource))
			for _, obj := range s.objects(before) {
				if s.live(obj) != nil {
					t.Errorf("%s was written", obj.GetName())
				}
			}
		})
	}
}
