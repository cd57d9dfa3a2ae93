//go:build unix

package binaries

import (
	"context"
	"errors"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"golang.org/x/sync/errgroup"
)

// The tools are scripts here, which note each call in the file $CALLS.
const (
	workingConda = `while [ "$1" != --prefix ]; do shift; done
mkdir -p "$2/bin"
for name in etcd kube-apiserver kube-controller-manager kube-scheduler; do
	echo '#!/bin/sh' > "$2/bin/$name"; chmod +x "$2/bin/$name"
done`
	workingGo = `if [ "$1" = mod ]; then
	printf 'go 1.26.0\nreplace (\n\tk8s.io/api => ./staging/src/k8s.io/api\n)\n' > upstream.mod
	echo "{\"GoMod\": \"$PWD/upstream.mod\"}"
else
	cp go.mod "$5"; chmod +x "$5"
fi`
	failing = `echo "the disk is full" >&2; exit 1`
)

// withTools leaves only the given scripts on PATH. It returns an empty cache
// and a function that returns the calls so far.
func withTools(t *testing.T, scripts map[string]string) (Cache, func() string) {
	t.Helper()
	bin, calls := t.TempDir(), filepath.Join(t.TempDir(), "calls")
	for _, name := range []string{"cp", "mkdir", "chmod", "sleep"} {
		path, err := exec.LookPath(name)
		if err == nil {
			err = os.Symlink(path, filepath.Join(bin, name))
		}
		if err != nil {
			t.Fatal(err)
		}
	}
	for name, script := range scripts {
		if err := os.WriteFile(filepath.Join(bin, name), []byte("#!/bin/sh\necho "+name+` "$@" >> "$CALLS"`+"\n"+script+"\n"), 0o755); err != nil {
			t.Fatal(err)
		}
	}
	t.Setenv("PATH", bin)
	t.Setenv("CALLS", calls)
	return Cache{Dir: t.TempDir(), Progress: io.Discard}, func() string {
		text, _ := os.ReadFile(calls)
		return string(text)
	}
}

func mustGet(t *testing.T, cache Cache, want string) string {
	t.Helper()
	dir, err := cache.Get(t.Context(), want)
	if err == nil {
		err = Check(dir)
	}
	if err != nil {
		t.Fatal(err)
	}
	return dir
}

func wantOnlyLocks(t *testing.T, cache Cache) {
	t.Helper()
	entries, _ := os.ReadDir(cache.Dir)
	for _, entry := range entries {
		if filepath.Ext(entry.Name()) != ".lock" {
			t.Errorf("%s was left in the cache", entry.Name())
		}
	}
}

func TestParallelFirstRunsInstallOnce(t *testing.T) {
	cache, calls := withTools(t, map[string]string{"micromamba": workingConda})
	var runs errgroup.Group
	for range 8 {
		runs.Go(func() error {
			dir, err := cache.Get(t.Context(), "")
			return errors.Join(err, Check(dir))
		})
	}
	if err := runs.Wait(); err != nil {
		t.Fatal(err)
	}
	if got := calls(); strings.Count(got, "kubernetes-server=="+CondaVersion) != 1 {
		t.Errorf("calls were %q, want one", got)
	}
}

func TestAnotherVersionDoesNotChangeTheDefault(t *testing.T) {
	cache, _ := withTools(t, map[string]string{"conda": workingConda})
	first := mustGet(t, cache, "")
	if other := mustGet(t, cache, "v1.35.0"); other != cache.folder("1.35.0") {
		t.Errorf("got %s", other)
	}
	if again := mustGet(t, cache, ""); again != first {
		t.Errorf("the default went from %s to %s", first, again)
	}
}

func TestDamagedCacheIsRepaired(t *testing.T) {
	cache, _ := withTools(t, map[string]string{"mamba": workingConda})
	if err := os.Truncate(filepath.Join(mustGet(t, cache, ""), "etcd"), 0); err != nil {
		t.Fatal(err)
	}
	mustGet(t, cache, "")
}

func TestGoBuildsWhatCondaDoesNotSupply(t *testing.T) {
	for name, tools := range map[string]map[string]string{
		"no conda":      {"go": workingGo},
		"failing conda": {"go": workingGo, "conda": failing},
	} {
		t.Run(name, func(t *testing.T) {
			cache, calls := withTools(t, tools)
			module, _ := os.ReadFile(filepath.Join(mustGet(t, cache, ""), "etcd"))
			if want := "replace k8s.io/api => k8s.io/api v0" + BuildVersion[1:]; !strings.Contains(string(module), want) {
				t.Errorf("the module is %q, want %q in it", module, want)
			}
			if !strings.Contains(calls(), "gitVersion=v"+BuildVersion) {
				t.Errorf("no call stamps the version: %s", calls())
			}
		})
	}
}

func TestFailuresNameTheirCauseAndLeaveNothing(t *testing.T) {
	for name, tc := range map[string]struct {
		tools         map[string]string
		version, want string
	}{
		"no tools":      {nil, "", "needs micromamba, mamba or conda, or else Go"},
		"failing conda": {map[string]string{"conda": failing}, "", "the disk is full"},
		"failing go":    {map[string]string{"go": failing}, "", "the disk is full"},
		"short version": {nil, "1.34", `"1.34" is not a Kubernetes release`},
		"path":          {nil, "../1.34.3", "is not a Kubernetes release"},
	} {
		t.Run(name, func(t *testing.T) {
			cache, _ := withTools(t, tc.tools)
			if _, err := cache.Get(t.Context(), tc.version); err == nil || !strings.Contains(err.Error(), tc.want) {
				t.Errorf("got %v, want an error with %q", err, tc.want)
			}
			wantOnlyLocks(t, cache)
		})
	}
}

type writerFunc func()

func (f writerFunc) Write(p []byte) (int, error) { f(); return len(p), nil }

func TestCancelledInstallLeavesNothing(t *testing.T) {
	cache, _ := withTools(t, map[string]string{"conda": "sleep 600"})
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	cache.Progress = writerFunc(cancel)
	if _, err := cache.Get(ctx, ""); !errors.Is(err, context.Canceled) {
		t.Errorf("got %v, want the context's error", err)
	}
	wantOnlyLocks(t, cache)
}
