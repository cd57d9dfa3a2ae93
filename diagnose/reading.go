package diagnose

import (
	"context"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/settle/settle/internal/retry"
	"github.com/settle/settle/internal/track"
)

const (
	// requestTimeout bounds a request that is not part of a watch.
	requestTimeout = 10 * time.Second
	// longestPause is the most time between two attempts to read something.
	longestPause = 4 * time.Second
)

// reading is something being read in the background.
type reading struct {
	// done is closed when the first attempt has ended, for better or worse.
	done chan struct{}
	// readers are the objects whose verdicts depend on it.
	readers sets.Set[types.UID]
	// known says that it has been read, and refused that it never will be.
	known, refused bool
}

func (d *Doctor) beginReading() *reading {
	r := &reading{done: make(chan struct{}), readers: sets.New[types.UID]()}
	d.open.Insert(r)
	return r
}

// report ends r's first attempt, if it is still open, and tells r's readers.
func (d *Doctor) report(r *reading) {
	if d.open.Has(r) {
		d.open.Delete(r)
		close(r.done)
	}
	d.touch(r.readers.UnsortedList()...)
}

// refuse records that there is no permission for r. what is its name for
// [Doctor.Blind], or empty if there is another way to learn the same.
func (d *Doctor) refuse(r *reading, what string) {
	r.refused = true
	if what != "" && !d.blind.Has(what) {
		d.blind.Insert(what)
		for uid := range d.patients {
			d.touch(uid)
		}
	}
}

// mirror keeps a copy of some objects. Its methods are called with the lock held.
type mirror interface {
	clear()
	put(obj track.Object, deleted bool)
}

// watch keeps m up to date with src, until ctx ends or the server refuses to list.
func (d *Doctor) watch(ctx context.Context, what string, src track.Source, m mirror) *reading {
	r := d.beginReading()
	var listed bool
	handler := track.Handler{
		Listed: func(all []track.Object) bool {
			listed = true
			d.locked(func() {
				m.clear()
				for _, obj := range all {
					m.put(obj, false)
				}
				r.known = true
				d.report(r)
			})
			return false
		},
		Changed: func(obj track.Object, deleted bool) bool {
			d.locked(func() { m.put(obj, deleted) })
			return false
		},
	}
	go d.persist(ctx, r, func() bool {
		// With permission to list but not to watch, each attempt is a poll.
		listed = false
		if err := track.Follow(ctx, src, "", handler); listed || !apierrors.IsForbidden(err) {
			return false
		}
		d.locked(func() {
			m.clear()
			r.known = false
			d.refuse(r, what)
		})
		return true
	})
	return r
}

// persist repeats attempt until that reports true or ctx ends, and reports on r after each.
func (d *Doctor) persist(ctx context.Context, r *reading, attempt func() (over bool)) {
	const firstPause = 250 * time.Millisecond
	for pause := firstPause; ; pause = min(2*pause, longestPause) {
		over := attempt()
		d.locked(func() { d.report(r) })
		if over || retry.Sleep(ctx, pause, nil) != nil {
			return
		}
	}
}
