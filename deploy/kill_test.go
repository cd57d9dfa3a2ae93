package deploy_test

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/settle/settle/deploy"
	"github.com/settle/settle/internal/testenv"
)

// The versions differ by a create, an update, a prune, a recreate and a claim resize.
var (
	oldVersion = []doc{configMap("settings", "1"), configMap("pruned", "1"), deployment("web"), statefulSet("db").claiming(claim("data", "1Gi"))}
	newVersion = []doc{configMap("settings", "2"), configMap("added", "1"), deployment("web").selecting("new"), statefulSet("db").claiming(claim("data", "2Gi"))}
)

// killedAfter deploys the new version, and lets no request out after the nth
// write. It returns how many there were. A renewal of the lock does not count.
func (s site) killedAfter(n int) (writes int) {
	ctx, kill := context.WithCancel(s.t.Context())
	defer kill()
	var mu sync.Mutex
	s.Wire.Intercept(func(r testenv.Request, send func() (*http.Response, error)) (*http.Response, error) {
		mu.Lock()
		if writes == n {
			mu.Unlock()
			return nil, errors.New("the process is dead")
		}
		if !isWrite(r) || r.Method == http.MethodPut && strings.Contains(r.Path, "/leases/") {
			mu.Unlock()
			return send()
		}
		defer mu.Unlock()
		reply, err := send()
		if writes++; writes == n {
			kill()
		}
		return reply, err
	})
	defer s.Wire.Intercept(nil)
	if end := <-s.start(ctx, newVersion...); n < 0 {
		s.check(end.err)
	}
	return writes
}

func TestADeployCanBeKilledAfterAnyWrite(t *testing.T) {
	prepare := func(t *testing.T) site {
		s := newSite(t).with(func(o *deploy.Options) { o.LeaseDuration, o.MaxBackoff = 4*time.Second, 50*time.Millisecond })
		s.apply(oldVersion...)
		return s
	}
	writes := prepare(t).with(recreate).killedAfter(-1)
	for n := 1; n <= writes; n++ {
		for name, next := range map[string][]doc{"new": newVersion, "old": oldVersion} {
			t.Run(fmt.Sprintf("%d of %d then %s", n, writes, name), func(t *testing.T) {
				s := prepare(t)
				pod := s.live(object("v1", "Pod", "db-0")).uid()
				s.with(recreate).killedAfter(n)
				if name == "new" {
					s = s.with(recreate)
				} else if statuses := s.statuses(); slices.Equal(statuses, []string{"Ready", "Ready"}) {
					// The deploy was complete, so the old version is a smaller one, and only a rollback may ask for that.
					_, err := s.with(recreate).deployer().Rollback(t.Context(), s.set, 1)
					s.check(err)
				}
				s.apply(next...)
				s.holds(next...)
				s.rests(next...)
				s.hasOnlyConfigMaps(next[0].name(), next[1].name())
				if now := s.live(object("v1", "Pod", "db-0")); now.uid() != pod {
					t.Error("the database's pod was restarted")
				}
			})
		}
	}
}

func (s site) hasOnlyConfigMaps(names ...string) {
	s.t.Helper()
	list, err := s.Other.CoreV1().ConfigMaps(s.Namespace).List(s.t.Context(), metav1.ListOptions{})
	s.check(err)
	for _, item := range list.Items {
		if !slices.Contains(names, item.Name) && item.Name != "kube-root-ca.crt" {
			s.t.Errorf("the ConfigMap %s is an orphan", item.Name)
		}
	}
}
