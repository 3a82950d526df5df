package queue

import "github.com/godwit-mq/godwit/internal/store"

// candidates is a set of keys that is mostly taken from the front. A bitmap has to search for its lowest key each time.
type candidates struct {
	rareKeys
	// floor is at most the lowest key.
	floor store.Key
}

// add reports whether the key is new.
func (c *candidates) add(key store.Key) bool {
	c.floor = min(c.floor, key)
	return c.edit().CheckedAdd(key)
}

func (c *candidates) addAll(keys *store.Keys) {
	c.floor = 0
	c.edit().Or(keys)
}

func (c *candidates) keepOnly(keys *store.Keys) {
	if !c.isEmpty() {
		c.keys.And(keys)
	}
}

// remove reports whether the key was there.
func (c *candidates) remove(key store.Key) bool {
	if key == c.floor {
		c.floor++
	}
	return c.rareKeys.remove(key)
}

// first returns the lowest key of a set that is not empty.
func (c *candidates) first() store.Key {
	if !c.keys.Contains(c.floor) {
		c.floor = c.keys.Minimum()
	}
	return c.floor
}
