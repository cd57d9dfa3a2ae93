package sandbox_test

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/settle/settle/internal/testenv"
	"github.com/settle/settle/sandbox"
)

// traces returns the files in dir, and the processes that work in or on it.
func traces(dir string) []string {
	found, _ := filepath.Glob(filepath.Join(dir, "*"))
	processes, _ := filepath.Glob("/proc/[0-9]*")
	for _, process := range processes {
		cwd, _ := os.Readlink(process + "/cwd")
		args, _ := os.ReadFile(process + "/cmdline")
		if strings.HasPrefix(cwd, dir) || strings.Contains(string(args), dir) {
			found = append(found, "process "+string(args))
		}
	}
	return found
}

func TestKilledParentLeavesNothing(t *testing.T) {
	if os.Getenv("SETTLE_TEST_PARENT") != "" {
		sandbox.New(t)
		fmt.Println("started")
		_, _ = io.Copy(io.Discard, os.Stdin)
		return
	}
	t.Parallel()
	dir := t.TempDir()
	parent := exec.CommandContext(t.Context(), must(os.Executable())(t), "-test.run=^"+t.Name()+"$")
	parent.Env = append(os.Environ(), "SETTLE_TEST_PARENT=1", "TMPDIR="+dir)
	must(parent.StdinPipe())(t)
	out := bufio.NewReader(must(parent.StdoutPipe())(t))
	must(0, parent.Start())(t)
	if line, _ := out.ReadString('\n'); line != "started\n" {
		rest, _ := io.ReadAll(out)
		t.Fatalf("the parent said %s%s", line, rest)
	}
	if got := traces(dir); len(got) < 6 {
		t.Fatalf("found %q, want a folder, four servers and a watchdog", got)
	}
	must(0, parent.Process.Kill())(t)
	_ = parent.Wait()
	testenv.Eventually(t, "every trace to go", func() bool { return len(traces(dir)) == 0 })
}

func TestFailedStartNamesItsCauseAndLeavesNothing(t *testing.T) {
	installed := must(sandbox.Install(t.Context(), sandbox.Options{}))(t)
	broken, empty, dir := t.TempDir(), t.TempDir(), t.TempDir()
	for _, name := range []string{"kube-apiserver", "kube-controller-manager", "kube-scheduler"} {
		must(0, os.Symlink(filepath.Join(installed, name), filepath.Join(broken, name)))(t)
	}
	must(0, os.WriteFile(filepath.Join(broken, "etcd"), []byte("#!/bin/sh\necho no space left; exit 3\n"), 0o755))(t)
	t.Setenv("TMPDIR", dir)
	ended, cancel := context.WithCancel(t.Context())
	cancel()

	for want, tc := range map[string]struct {
		ctx  context.Context
		opts sandbox.Options
	}{
		"has no executable etcd, kube-apiserver":            {t.Context(), sandbox.Options{BinDir: empty}},
		"etcd ended with exit status 3:\n    no space left": {t.Context(), sandbox.Options{BinDir: broken}},
		"1 to 1000 nodes, not -1":                           {t.Context(), sandbox.Options{Nodes: -1}},
		"context canceled":                                  {ended, sandbox.Options{}},
	} {
		_, err := sandbox.Start(tc.ctx, tc.opts)
		wantError(t, err, want)
		if got := traces(dir); len(got) > 0 {
			t.Errorf("after %q there is still %q", want, got)
		}
	}
}
