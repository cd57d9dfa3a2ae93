// Package binaries finds the control plane's programs, or installs them.
package binaries

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"strings"
	"time"

	"github.com/gofrs/flock"
	"k8s.io/apimachinery/pkg/util/version"
)

// The default versions, by where the programs come from.
const (
	CondaVersion = "1.34.3"
	BuildVersion = "1.37.2"
)

// Names are the programs that a complete folder holds.
var Names = []string{"etcd", "kube-apiserver", "kube-controller-manager", "kube-scheduler"}

const platform = "-" + runtime.GOOS + "-" + runtime.GOARCH

var release = regexp.MustCompile(`^1\.(0|[1-9]\d{0,3})\.(0|[1-9]\d{0,3})$`)

// Check returns an error that names the programs which dir lacks.
func Check(dir string) error {
	var missing []string
	for _, name := range Names {
		info, err := os.Stat(filepath.Join(dir, name))
		if err != nil || !info.Mode().IsRegular() || info.Mode()&0o111 == 0 || info.Size() == 0 {
			missing = append(missing, name)
		}
	}
	if len(missing) > 0 {
		return fmt.Errorf("%s has no executable %s", dir, strings.Join(missing, ", "))
	}
	return nil
}

// A Cache is a folder with a subfolder of programs for each version.
type Cache struct {
	Dir      string // an absolute path
	Progress io.Writer
}

// Get returns the folder that holds the wanted version, or any version if want
// is empty, and installs it first if need be. Processes may call it at once.
func (c Cache) Get(ctx context.Context, want string) (string, error) {
	if want != "" && !release.MatchString(strings.TrimPrefix(want, "v")) {
		return "", fmt.Errorf("%q is not a Kubernetes release such as %s", want, CondaVersion)
	}
	want = strings.TrimPrefix(want, "v")
	if dir, ok := c.find(want); ok {
		return dir, nil
	}
	var condaErr error
	if conda := findConda(); conda != "" {
		dir, err := c.ensure(ctx, cmp.Or(want, CondaVersion), func(j *job) error { return j.fromConda(ctx, conda) })
		if err == nil || ctx.Err() != nil {
			return dir, err
		}
		condaErr = err
		fmt.Fprintf(c.Progress, "Kubernetes will be built, since it could not be installed from conda-forge: %v\n", err)
	}
	dir, err := c.ensure(ctx, cmp.Or(want, BuildVersion), func(j *job) error { return j.fromSource(ctx) })
	if err != nil {
		return "", errors.Join(condaErr, err)
	}
	return dir, nil
}

// ensure installs a release, unless another process has done so meanwhile.
func (c Cache) ensure(ctx context.Context, release string, fill func(*job) error) (string, error) {
	unlock, err := c.lock(ctx, release)
	if err != nil {
		return "", err
	}
	defer unlock()
	if dir, ok := c.find(release); ok {
		return dir, nil
	}
	if err := c.install(release, fill); err != nil {
		return "", err
	}
	return c.folder(release), nil
}

func (c Cache) folder(release string) string { return filepath.Join(c.Dir, release+platform) }

// find prefers the default versions, so that installing another one does not
// change what later runs get. Failing those it takes the newest.
func (c Cache) find(want string) (string, bool) {
	candidates := []string{want}
	if want == "" {
		candidates = append([]string{CondaVersion, BuildVersion}, c.newestFirst()...)
	}
	for _, candidate := range candidates {
		if dir := c.folder(candidate); Check(dir) == nil {
			return dir, true
		}
	}
	return "", false
}

func (c Cache) newestFirst() []string {
	entries, _ := os.ReadDir(c.Dir) // an absent cache is an empty one
	var found []string
	for _, entry := range entries {
		if name, ok := strings.CutSuffix(entry.Name(), platform); ok && release.MatchString(name) {
			found = append(found, name)
		}
	}
	slices.SortFunc(found, func(a, b string) int {
		order, _ := version.MustParseGeneric(b).Compare(a)
		return order
	})
	return found
}

func (c Cache) lock(ctx context.Context, release string) (unlock func(), err error) {
	if err := os.MkdirAll(c.Dir, 0o755); err != nil {
		return nil, fmt.Errorf("create the cache: %w", err)
	}
	lock := flock.New(c.folder(release) + ".lock")
	held, err := lock.TryLock()
	if err == nil && !held {
		fmt.Fprintf(c.Progress, "Waiting for another process that is installing Kubernetes %s\n", release)
		_, err = lock.TryLockContext(ctx, 100*time.Millisecond)
	}
	if err != nil {
		return nil, fmt.Errorf("lock %s: %w", lock.Path(), err)
	}
	return func() { _ = lock.Unlock() }, nil
}

func findConda() string {
	for _, name := range []string{"micromamba", "mamba", "conda"} {
		if path, err := exec.LookPath(name); err == nil {
			return path
		}
	}
	return ""
}
