package memory

import (
	"context"
	"sync"
	"time"
)

// stuck is how long a line may stand still before its waiters go ahead. The
// holder may be waiting for them: a callback can update its own object.
const stuck = 2 * time.Second

// Queue lets callers with the same key take turns, first come first served.
// Turns save conflicts, and correctness never rests on them. The zero Queue is
// ready for use, and it holds nothing for a key that nobody is using.
type Queue[K comparable] struct {
	mu    sync.Mutex
	lines map[K]*line
}

type line struct {
	turn    chan struct{}
	callers int
	moved   time.Time
}

// Enter waits for the caller's turn, which ends when it calls leave.
func (q *Queue[K]) Enter(ctx context.Context, key K) (leave func(), err error) {
	l := q.join(key)
	select {
	case l.turn <- struct{}{}:
		return func() { q.part(key, l, true) }, nil
	default:
	}
	// One send waits in the channel's own line. A timer in the same select would lose its place.
	waiting, giveUp := context.WithCancel(ctx)
	defer giveUp()
	go q.watch(waiting, l, giveUp)
	select {
	case l.turn <- struct{}{}:
		return func() { q.part(key, l, true) }, nil
	case <-waiting.Done():
		q.part(key, l, false)
		return func() {}, ctx.Err()
	}
}

// watch calls giveUp once the line is stuck.
func (q *Queue[K]) watch(ctx context.Context, l *line, giveUp func()) {
	for wait := stuck; wait > 0; {
		select {
		case <-ctx.Done():
			return
		case <-time.After(wait):
		}
		q.mu.Lock()
		wait = stuck - time.Since(l.moved)
		q.mu.Unlock()
	}
	giveUp()
}

func (q *Queue[K]) join(key K) *line {
	q.mu.Lock()
	defer q.mu.Unlock()
	if q.lines == nil {
		q.lines = map[K]*line{}
	}
	if q.lines[key] == nil {
		q.lines[key] = &line{turn: make(chan struct{}, 1)}
	}
	q.lines[key].callers++
	return q.lines[key]
}

func (q *Queue[K]) part(key K, l *line, hadTurn bool) {
	q.mu.Lock()
	defer q.mu.Unlock()
	if hadTurn {
		l.moved = time.Now()
		<-l.turn
	}
	if l.callers--; l.callers == 0 {
		delete(q.lines, key)
	}
}
