package order

import (
	"cmp"
	"fmt"
	"strconv"
	"strings"

	"github.com/settle/settle/internal/tree"
)

const (
	helmHook  = "helm.sh/hook"
	argoHook  = "argocd.argoproj.io/hook"
	syncWave  = "argocd.argoproj.io/sync-wave"
	dependsOn = "config.kubernetes.io/depends-on"
)

// Wave is a group of objects that is ready before the next one is written.
type Wave struct {
	// Phase is -1 for hooks that come before, and 1 for those that come after.
	Phase, Weight int
}

// Compare orders waves.
func (w Wave) Compare(other Wave) int {
	return cmp.Or(cmp.Compare(w.Phase, other.Phase), cmp.Compare(w.Weight, other.Weight))
}

// phases has the hooks that a deploy applies. Any other is for a delete, a rollback, a failure or a test.
var phases = map[string]int{
	"crd-install": -1, "pre-install": -1, "pre-upgrade": -1, "presync": -1,
	"sync":         0,
	"post-install": 1, "post-upgrade": 1, "postsync": 1,
}

func annotation(obj tree.Map, key string) string {
	return strings.TrimSpace(tree.At[string](obj, "metadata", "annotations", key))
}

// hook returns the object's hooks, and the earliest phase among those that a deploy applies.
func hook(obj tree.Map) (hooks string, phase int, applied bool) {
	hooks = cmp.Or(annotation(obj, argoHook), annotation(obj, helmHook))
	for name := range strings.SplitSeq(hooks, ",") {
		if p, known := phases[strings.ToLower(strings.TrimSpace(name))]; known && (!applied || p < phase) {
			phase, applied = p, true
		}
	}
	return hooks, phase, applied
}

// Unapplied returns the hooks of an object that a deploy never applies, and otherwise "".
func Unapplied(obj tree.Map) string {
	if hooks, _, applied := hook(obj); !applied {
		return hooks
	}
	return ""
}

// waveOf returns the object's wave, and whether the object states it.
func waveOf(obj tree.Map) (wave Wave, stated bool, fault *Fault) {
	_, wave.Phase, stated = hook(obj)
	key := syncWave
	if annotation(obj, key) == "" && stated {
		key = "helm.sh/hook-weight"
	}
	text := annotation(obj, key)
	if text == "" {
		return wave, stated, nil
	}
	var err error
	if wave.Weight, err = strconv.Atoi(text); err != nil {
		fault = &Fault{Annotation: key, Message: fmt.Sprintf("%s must be a whole number, not %q", key, text)}
	}
	return wave, true, fault
}
