package sandbox

import (
	"strings"
	"testing"
)

func TestUnsupportedSystemIsNamed(t *testing.T) {
	if err := supported("windows"); err == nil || !strings.Contains(err.Error(), "cannot run on windows") {
		t.Errorf("got %v", err)
	}
}

func TestOptionsOutrankTheEnvironment(t *testing.T) {
	t.Setenv("SETTLE_SANDBOX_BIN", "/from/environment")
	t.Setenv("SETTLE_SANDBOX_VERSION", "1.30.3")
	if got := (Options{}).withDefaults(); got.BinDir != "/from/environment" || got.Version != "1.30.3" {
		t.Errorf("with no options: %+v", got)
	}
	if got := (Options{Version: "1.34.3"}).withDefaults(); got.BinDir != "" || got.Version != "1.34.3" {
		t.Errorf("with a version: %+v", got)
	}
}
