package diagnose

import (
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/settle/settle/health"
	"github.com/settle/settle/internal/kinds"
)

// peers tells whether a crashing app may just be waiting for the rest of its run.
type peers struct {
	busy     bool
	comingUp sets.Set[types.UID]
	// held are the objects whose crash is final once nothing else is coming up.
	held sets.Set[types.UID]
	// arrivals counts the times that something came up. After each, a crashing
	// container gets one more restart. An object arrives only once, so that
	// two that flap cannot keep each other from failing.
	arrivals int
	// arrived is when an object last came up.
	arrived time.Time
}

// statusLag is how long after an arrival a run that began before it may first show.
const statusLag = 700 * time.Millisecond

// Busy says whether more objects are being applied. Meanwhile no crash is
// final, and afterwards a crashing container gets one more restart. Say false
// before waiting for anything, or a crash in what is awaited never ends the wait.
//
// Objects given to Verdict need no Busy: the Doctor sees which are coming up.
func (d *Doctor) Busy(busy bool) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.peers.busy && !busy {
		d.peers.arrivals++
	}
	d.peers.busy = busy
	d.release()
}

// comingUp reports whether an unready object may be what a crashing one waits for.
func comingUp(p *patient, v health.Verdict, found []finding) bool {
	return v.State == health.Progressing &&
		// These wait for a workload, and not the other way round.
		kinds.Of(p.kind.GroupKind()).Tier != kinds.Interceptors &&
		!slices.ContainsFunc(found, func(f finding) bool { return f.crashing || f.final })
}

func (d *Doctor) setComingUp(uid types.UID, comingUp bool) {
	if comingUp {
		d.peers.comingUp.Insert(uid)
		return
	}
	d.peers.comingUp.Delete(uid)
	d.release()
}

func (p *peers) quiet() bool { return !p.busy && len(p.comingUp) == 0 }

// holds reports whether an object's crash cannot be final yet. If so, the
// object is looked at again once it can.
func (d *Doctor) holds(uid types.UID) bool {
	if d.peers.quiet() {
		return false
	}
	d.peers.held.Insert(uid)
	return true
}

func (d *Doctor) release() {
	if d.peers.quiet() {
		d.touch(d.peers.held.UnsortedList()...)
		clear(d.peers.held)
	}
}
