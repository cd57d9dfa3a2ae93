package sandbox

import "context"

// TB is the part of testing.TB that [New] uses.
type TB interface {
	Helper()
	Cleanup(func())
	Logf(format string, args ...any)
	Errorf(format string, args ...any)
	Fatalf(format string, args ...any)
}

// New starts a sandbox that stops when the test ends, and fails the test if it
// cannot. It takes at most one Options. Warnings go to the test's log unless
// Options.Warn is set.
func New(t TB, opts ...Options) *Cluster {
	t.Helper()
	if len(opts) > 1 {
		t.Fatalf("sandbox.New takes at most one Options, and got %d", len(opts))
	}
	var o Options
	if len(opts) > 0 {
		o = opts[0]
	}
	if o.Warn == nil {
		o.Warn = func(message string) { t.Logf("sandbox: %s", message) }
	}
	cluster, err := Start(context.Background(), o)
	if err != nil {
		t.Fatalf("%v", err)
	}
	t.Cleanup(func() {
		if err := cluster.Stop(); err != nil {
			t.Errorf("%v", err)
		}
	})
	return cluster
}
