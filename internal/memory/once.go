package memory

import "sync"

// Once loads the value of each key once, however many ask at a time. The zero Once is ready for use.
type Once[K comparable, V any] struct{ loads sync.Map }

// Get returns what the first load for key returned.
func (o *Once[K, V]) Get(key K, load func() (V, error)) (V, error) {
	first, _ := o.loads.LoadOrStore(key, sync.OnceValues(load))
	return first.(func() (V, error))()
}
