package deploy_test

import (
	"context"
	"errors"
	"slices"
	"testing"

	"github.com/settle/settle"
	"github.com/settle/settle/deploy"
	"github.com/settle/settle/health"
	"github.com/settle/settle/internal/testenv"
	"github.com/settle/settle/manifest"
	"github.com/settle/settle/sandbox"
)

func loadPublic(t *testing.T, name string) []manifest.Object {
	t.Helper()
	objects, err := manifest.Load(manifest.Input{Paths: []string{testenv.Data(t, "manifests/"+name)}, Recursive: true})
	if err != nil {
		t.Fatal(err)
	}
	return objects
}

func TestPublicManifestsInstallRestAndGo(t *testing.T) {
	for _, name := range []string{"ingress-nginx", "metallb", "local-path-provisioner"} {
		t.Run(name, func(t *testing.T) {
			s := newSite(t).with(pruneData)
			objects := loadPublic(t, name+".yaml")
			for range 2 {
				s.Wire.Reset()
				_, err := s.deployer().Apply(t.Context(), s.set, objects)
				s.check(err)
			}
			s.noWrites()
			for _, o := range s.delete().Objects {
				if o.Outcome != settle.Deleted {
					t.Errorf("%s is %s: %s", o.ID(), o.Outcome, o.Note)
				}
			}
		})
	}
}

func TestKubePrometheusNamesJustWhatNeedsAnOperator(t *testing.T) {
	t.Parallel()
	objects := loadPublic(t, "kube-prometheus")
	// Its APIService would keep the other tests' namespaces from being deleted.
	config := sandbox.New(t).Config()
	want := []string{"APIService v1beta1.metrics.k8s.io", "Alertmanager monitoring/main", "Prometheus monitoring/k8s"}
	ctx, enough := context.WithCancel(t.Context())
	defer enough()
	ready := map[settle.ID]bool{}
	d, err := deploy.New(config, deploy.Options{Timeout: testenv.Patience, Progress: func(e deploy.Event) {
		if e.Object.State == health.Ready {
			ready[e.Object.ID()] = true
		}
		if len(ready) == len(objects)-len(want) && e.Phase == deploy.Waiting {
			enough()
		}
	}})
	if err != nil {
		t.Fatal(err)
	}
	result, err := d.Apply(ctx, "monitoring", objects)
	var unready []string
	for _, o := range result.Objects {
		if o.State != health.Ready {
			unready = append(unready, o.ID().String())
		}
	}
	if slices.Sort(unready); !slices.Equal(unready, want) || !errors.Is(err, context.Canceled) {
		t.Errorf("got %v, %v, want %v", unready, err, want)
	}
}
