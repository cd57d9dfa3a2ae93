package settle

import (
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/settle/settle/internal/fingerprint"
	"github.com/settle/settle/internal/memory"
	"github.com/settle/settle/internal/track"
	"github.com/settle/settle/internal/tree"
)

// A client keeps whole objects for its latest few writes, and digests of a few
// hundred bytes for many more. To forget something costs one request.
const (
	keptReplies = 128
	keptDigests = 1 << 15
)

// past is what a client remembers.
type past[T Object] struct {
	mu      sync.Mutex // orders the writes to replies
	replies memory.Recent[types.NamespacedName, reply[T]]
	// versions outlasts replies, since a cache may lag by more than a few writes.
	versions memory.Recent[types.NamespacedName, string]
	// deleted holds the UIDs that this client deleted, which a cache may still show.
	deleted memory.Recent[types.UID, struct{}]
	applied memory.Recent[applier, applied]
	// echoes holds the digests of edits that the server undid: see call.echoes.
	echoes memory.Recent[string, struct{}]
}

// reply is the server's answer to a write. Nothing may change its object.
type reply[T Object] struct {
	object T
	at     time.Time
}

type applier struct {
	types.NamespacedName
	manager string
}

type applied struct {
	mark              fingerprint.Mark
	skipped, tookOver []string
}

func newPast[T Object]() *past[T] {
	return &past[T]{
		replies:  memory.NewRecent[types.NamespacedName, reply[T]](keptReplies),
		versions: memory.NewRecent[types.NamespacedName, string](keptDigests),
		deleted:  memory.NewRecent[types.UID, struct{}](keptDigests),
		applied:  memory.NewRecent[applier, applied](keptDigests),
		echoes:   memory.NewRecent[string, struct{}](keptDigests),
	}
}

func (p *past[T]) wrote(key types.NamespacedName, obj T) {
	if tree.IsNil(obj) || obj.GetResourceVersion() == "" { // a fake, whose versions cannot be told apart
		return
	}
	latest := reply[T]{clone(obj), time.Now()}
	p.mu.Lock()
	defer p.mu.Unlock()
	if last, _ := p.versions.Get(key); !track.OlderVersion(obj.GetResourceVersion(), last) {
		p.replies.Put(key, latest)
		p.versions.Put(key, obj.GetResourceVersion())
	}
}

func (p *past[T]) removed(key types.NamespacedName, uid types.UID) {
	p.versions.Drop(key)
	if p.replies.Drop(key); uid != "" {
		p.deleted.Put(uid, struct{}{})
	}
}

func (p *past[T]) wasRemoved(uid types.UID) bool {
	_, found := p.deleted.Get(uid)
	return found
}

// outdates reports whether the client has written to the object since this version.
func (p *past[T]) outdates(key types.NamespacedName, obj T) bool {
	last, _ := p.versions.Get(key)
	return track.OlderVersion(obj.GetResourceVersion(), last) || p.wasRemoved(obj.GetUID())
}
