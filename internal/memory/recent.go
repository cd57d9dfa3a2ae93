// Package memory holds what a client or a run keeps between calls.
package memory

import "k8s.io/utils/lru"

// Recent is a map that forgets its least recently used entries. It is safe for concurrent use.
type Recent[K comparable, V any] struct{ entries *lru.Cache }

// NewRecent returns a map of at most size entries.
func NewRecent[K comparable, V any](size int) Recent[K, V] { return Recent[K, V]{lru.New(size)} }

// Get returns the value of key, or the zero value.
func (r Recent[K, V]) Get(key K) (value V, found bool) {
	entry, _ := r.entries.Get(key)
	value, found = entry.(V)
	return value, found
}

// Put sets the value of key.
func (r Recent[K, V]) Put(key K, value V) { r.entries.Add(key, value) }

// Drop forgets key.
func (r Recent[K, V]) Drop(key K) { r.entries.Remove(key) }
