// Package compact has a map and a set for the many places that usually hold one entry, such as a subscription's
// consumers. Go's own map takes room for eight with its first.
package compact

import "iter"

// Map keeps one entry in itself, and makes a Go map for the others. The zero value is empty. As with a Go map, entries
// may be deleted during an iteration, whose order is not defined.
type Map[K comparable, V any] struct {
	key    K
	value  V
	used   bool
	others map[K]V
}

// Len counts the entries.
func (m *Map[K, V]) Len() int {
	if m.used {
		return 1 + len(m.others)
	}
	return len(m.others)
}

// Get returns the value of a key, or the zero value.
func (m *Map[K, V]) Get(key K) V {
	if m.used && m.key == key {
		return m.value
	}
	return m.others[key]
}

// Has reports whether the key has an entry.
func (m *Map[K, V]) Has(key K) bool {
	_, found := m.others[key]
	return found || m.used && m.key == key
}

// Put adds an entry, or replaces its value.
func (m *Map[K, V]) Put(key K, value V) {
	_, isOther := m.others[key]
	if !isOther && (!m.used || m.key == key) {
		m.key, m.value, m.used = key, value, true
		return
	}
	if m.others == nil {
		m.others = map[K]V{}
	}
	m.others[key] = value
}

// Delete removes the entry of a key, if there is one.
func (m *Map[K, V]) Delete(key K) {
	if m.used && m.key == key {
		*m = Map[K, V]{others: m.others}
	} else {
		delete(m.others, key)
	}
}

// Keys iterates over the keys.
func (m *Map[K, V]) Keys() iter.Seq[K] {
	return func(yield func(K) bool) {
		m.each(func(key K, _ V) bool { return yield(key) })
	}
}

// Values iterates over the values.
func (m *Map[K, V]) Values() iter.Seq[V] {
	return func(yield func(V) bool) {
		m.each(func(_ K, value V) bool { return yield(value) })
	}
}

func (m *Map[K, V]) each(visit func(K, V) bool) {
	if m.used && !visit(m.key, m.value) {
		return
	}
	for key, value := range m.others {
		if !visit(key, value) {
			return
		}
	}
}

// Set is a Map without values.
type Set[T comparable] struct{ Map[T, struct{}] }

// Add puts a member in the set.
func (s *Set[T]) Add(member T) { s.Put(member, struct{}{}) }

// Store adds an entry to a Go map that is made on first use, for the many that stay empty.
func Store[K comparable, V any](m *map[K]V, key K, value V) {
	if *m == nil {
		*m = map[K]V{}
	}
	(*m)[key] = value
}
