package plane

import (
	"context"
	"errors"
	"slices"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/util/version"
)

func TestOnlyATakenPortIsRetried(t *testing.T) {
	answers := []error{&exitError{log: "bind: address already in use"}, &exitError{log: "unknown flag"}, nil}
	tries := 0
	err := retryTakenPort(func() error { tries++; return answers[tries-1] })
	if !errors.Is(err, answers[1]) {
		t.Errorf("got %v after %d tries, want the second error", err, tries)
	}
}

func TestTunnelRefusesWhatIsNotLoopback(t *testing.T) {
	// With an ended context nothing is dialled, even if the guard should fail.
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	for address, want := range map[string]string{
		"192.0.2.1:443":     "only loopback",
		"hooks.invalid:443": "only loopback",
		"127.96.0.10:443":   "no container runs behind a Service",
	} {
		if _, err := dialLoopback(ctx, address); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want an error with %q", address, err, want)
		}
	}
}

func TestMutatingPolicyGateIsSetOnlyWhereItIsNeeded(t *testing.T) {
	for release, want := range map[string]bool{"1.30.3": false, "1.34.3": true, "1.37.2": false} {
		flags := apiServerFlags(1, version.MustParseGeneric(release))
		if got := slices.Contains(flags, "--feature-gates=MutatingAdmissionPolicy=true"); got != want {
			t.Errorf("%s: gate set is %v, want %v", release, got, want)
		}
	}
}
