package queue

import "github.com/godwit-mq/godwit/internal/store"

// rareKeys is a set of keys that most queues never need, and that takes one word until they do.
type rareKeys struct{ keys *store.Keys }

func (r rareKeys) isEmpty() bool { return r.keys == nil || r.keys.IsEmpty() }

func (r rareKeys) contains(key store.Key) bool { return !r.isEmpty() && r.keys.Contains(key) }

func (r rareKeys) count() int64 {
	if r.keys == nil {
		return 0
	}
	return int64(r.keys.GetCardinality())
}

// all returns the keys, which the caller must not change.
func (r rareKeys) all() *store.Keys {
	if r.keys == nil {
		return new(store.Keys)
	}
	return r.keys
}

// edit returns the keys for the caller to change.
func (r *rareKeys) edit() *store.Keys {
	r.keys = r.all()
	return r.keys
}

// remove reports whether the set had the key.
func (r rareKeys) remove(key store.Key) bool { return !r.isEmpty() && r.keys.CheckedRemove(key) }
