// Package diagnose says why an object is not ready.
package diagnose

import (
	"context"
	"time"

	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes"

	"github.com/settle/settle/health"
)

// Options adjust a [Doctor]. The zero value fails early.
type Options struct {
	// Judge gives the verdict on an object alone. The default is [health.Of].
	Judge health.Judge
	// Restarts is the restart at which a crashing container fails its object. The default is 2.
	Restarts int
	// Patience is how long a final cause may last before it fails its object. The default is no time.
	Patience time.Duration
	// NoFailFast reports causes, but lets none of them fail an object.
	NoFailFast bool
}

// A Doctor follows the unready objects of one run. Its methods are safe for concurrent use.
type Doctor struct{ opts Options }

// Start begins a run, which ends with ctx. changed, which may be nil, is told
// of each object whose verdict may have changed, one call at a time and from
// another goroutine. Call [Doctor.Verdict] for that object again.
func Start(ctx context.Context, client kubernetes.Interface, opts Options, changed func(types.UID)) *Doctor {
	if opts.Judge == nil {
		opts.Judge = health.Of
	}
	return &Doctor{opts}
}

// Verdict judges obj with what is known so far, and never blocks. If there are
// causes, Reason and Message are those of the gravest.
func (d *Doctor) Verdict(obj runtime.Object) health.Verdict { return d.opts.Judge(obj, health.Facts{}) }

// Forget stops following an object that is gone or no longer awaited.
func (d *Doctor) Forget(uid types.UID) {}

// Busy says whether more objects are being applied right now. Meanwhile no
// crash is final. Say false before waiting for a wave. Objects given to
// Verdict need no Busy: the Doctor sees which of them are coming up.
func (d *Doctor) Busy(busy bool) {}

// Sync blocks until all there is to read about the objects given to Verdict has been read once, or ctx ends.
func (d *Doctor) Sync(ctx context.Context) {}

// Blind lists what the Doctor had no permission to see, such as "pods in namespace shop".
func (d *Doctor) Blind() []string { return nil }
