package diagnose

import (
	"context"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/client-go/kubernetes"
	"k8s.io/klog/v2"

	"github.com/settle/settle/health"
	"github.com/settle/settle/internal/scrub"
	"github.com/settle/settle/internal/track"
)

// Options adjust a [Doctor]. The zero value fails early.
type Options struct {
	// Judge gives the verdict on an object alone. The default is [health.Of].
	Judge health.Judge
	// Restarts is how often a container may be restarted during the run. If it
	// crashes after that, its object fails. The default is 2.
	Restarts int
	// Patience is how long a final cause must last before its object fails,
	// as for an image that is still being pushed. Without it, that is at once.
	Patience time.Duration
	// NoFailFast reports causes, but lets none of them fail an object.
	NoFailFast bool
}

const defaultRestarts = 2

// A Doctor follows the unready objects of one run. Its methods are safe for
// concurrent use.
type Doctor struct {
	ctx    context.Context
	client kubernetes.Interface
	opts   Options
	began  time.Time
	// wake tells the goroutine that calls back that touched is not empty.
	wake chan struct{}
	// logSlots bounds the logs being read at once.
	logSlots chan struct{}

	// mu guards the rest, and all that it points to. It is never held across a request.
	mu        sync.Mutex
	patients  map[types.UID]*patient
	wards     map[string]*ward
	histories map[types.UID]*history
	promises  map[schema.GroupVersionKind]*promise
	classes   map[string]*class
	peers     peers
	open      sets.Set[*reading]
	touched   sets.Set[types.UID]
	blind     sets.Set[string]
}

// Start begins a run, which ends with ctx. changed, which may be nil, is told
// of each object whose verdict may have changed, one call at a time and from
// another goroutine. Call [Doctor.Verdict] for that object again.
func Start(ctx context.Context, client kubernetes.Interface, opts Options, changed func(types.UID)) *Doctor {
	if opts.Judge == nil {
		opts.Judge = health.Of
	}
	if opts.Restarts <= 0 {
		opts.Restarts = defaultRestarts
	}
	// client-go logs an error for each reply that the end of a watch cuts short.
	ctx = klog.NewContext(ctx, klog.Logger{})
	d := &Doctor{
		ctx: ctx, client: client, opts: opts, began: time.Now(),
		wake:      make(chan struct{}, 1),
		logSlots:  make(chan struct{}, logsAtOnce),
		patients:  map[types.UID]*patient{},
		wards:     map[string]*ward{},
		histories: map[types.UID]*history{},
		promises:  map[schema.GroupVersionKind]*promise{},
		classes:   map[string]*class{},
		peers:     peers{comingUp: sets.New[types.UID](), held: sets.New[types.UID]()},
		open:      sets.New[*reading](),
		touched:   sets.New[types.UID](),
		blind:     sets.New[string](),
	}
	if changed != nil {
		go d.callBack(changed)
	}
	return d
}

// Verdict judges a typed or unstructured object with what is known so far, and
// never waits for a request. If the object is not ready, the Doctor follows it
// from then on, by its UID.
//
// The verdict is the Judge's, with the facts that it needs and the causes that
// are known. Its Reason and Message are those of the gravest cause, and it is
// Failed if that cause is final. An object that has failed by itself keeps its
// Reason. One whose only causes are warnings of no known kind keeps both.
func (d *Doctor) Verdict(obj runtime.Object) health.Verdict {
	alone := d.opts.Judge(obj, health.Facts{})
	alone.Message = scrub.Line(alone.Message)
	stored, ok := obj.(track.Object)
	if !ok || alone.Reason == health.ReasonMalformed {
		return alone
	}
	need := d.needs(obj)

	d.mu.Lock()
	defer d.mu.Unlock()
	p := d.patients[stored.GetUID()]
	if p == nil {
		if !unready(alone) && need == (health.Need{}) {
			return alone
		}
		p = d.register(stored)
	}
	p.update(stored, alone, need)
	return d.examine(p, false)
}

// Forget stops following an object that is gone, or is no longer awaited.
func (d *Doctor) Forget(uid types.UID) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if p := d.patients[uid]; p != nil {
		d.discharge(p)
		delete(d.patients, uid)
	}
}

// Sync blocks until all there is to read about the objects given to Verdict
// has been read once, or has failed to be, or ctx ends. That includes the logs
// of the latest crashes. Call Verdict again afterwards.
func (d *Doctor) Sync(ctx context.Context) {
	// One read leads to the next: pods to their logs, a class to its claims' consumers.
	const longestChain = 3
	for round := range longestChain {
		for _, r := range d.readAll(round == longestChain-1) {
			select {
			case <-r.done:
			case <-ctx.Done():
				return
			case <-d.ctx.Done():
				return
			}
		}
	}
}

// readAll starts each read that is called for, and returns those under way.
func (d *Doctor) readAll(latestLogs bool) []*reading {
	d.mu.Lock()
	defer d.mu.Unlock()
	for _, p := range d.patients {
		d.examine(p, latestLogs)
	}
	for _, w := range d.wards {
		d.admit(w)
	}
	return d.open.UnsortedList()
}

// Blind lists what the Doctor had no permission to see, such as "pods in
// namespace shop". It leaves out what it could learn in another way.
func (d *Doctor) Blind() []string {
	d.mu.Lock()
	defer d.mu.Unlock()
	return sets.List(d.blind)
}

// touch notes that the verdicts of these objects may have changed.
func (d *Doctor) touch(uids ...types.UID) {
	for _, uid := range uids {
		if d.patients[uid] == nil {
			continue
		}
		d.touched.Insert(uid)
		select {
		case d.wake <- struct{}{}:
		default:
		}
	}
}

func (d *Doctor) callBack(changed func(types.UID)) {
	for {
		select {
		case <-d.ctx.Done():
			return
		case <-d.wake:
		}
		d.mu.Lock()
		touched := d.touched
		d.touched = sets.New[types.UID]()
		d.mu.Unlock()
		for uid := range touched {
			if d.ctx.Err() == nil {
				changed(uid)
			}
		}
	}
}

// after calls f with the lock held, unless the run has ended by then.
func (d *Doctor) after(delay time.Duration, f func()) {
	time.AfterFunc(delay, func() {
		if d.ctx.Err() == nil {
			d.locked(f)
		}
	})
}

func (d *Doctor) locked(f func()) {
	d.mu.Lock()
	defer d.mu.Unlock()
	f()
}
