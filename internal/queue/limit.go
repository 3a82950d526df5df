package queue

import (
	"github.com/godwit-mq/godwit/internal/message"
	"github.com/godwit-mq/godwit/internal/panics"
	"github.com/godwit-mq/godwit/internal/store"
)

// Eviction chooses the messages that a slow subscriber loses.
type Eviction uint8

// The ways to choose. All but EvictOldest need the messages in memory.
const (
	EvictOldest Eviction = iota
	// EvictLowestPriority takes the oldest of those with the lowest priority.
	EvictLowestPriority
	// EvictSuperseded keeps only the newest message for each value of Limit.Property, or else takes the oldest.
	EvictSuperseded
)

// evictionWindow is how many of the oldest messages are compared.
const evictionWindow = 1000

// Limit bounds the messages that wait for a subscriber whose prefetch is full.
type Limit struct {
	Messages int
	Eviction Eviction
	Property string
}

// valueOf returns the message's value of Property, which is null if it cannot be read.
func (l *Limit) valueOf(m *message.Message) message.Value {
	defer panics.Recover("read a property", nil)
	return m.Property(l.Property)
}

func (q *Queue) enforceLimit(t *Turn) {
	limit := q.options.Limit
	if limit == nil {
		return
	}
	// A message may wait only because the socket is busy, though the prefetch has room. That is not held against the limit.
	allowed := limit.Messages
	for s := range q.subscriptions.Keys() {
		allowed += s.consumer.spareRoom()
	}
	for q.ready.GetCardinality() > uint64(allowed) {
		for _, key := range q.chooseEvicted(limit) {
			q.withdraw(t, key, q.lookUp(key), Evicted)
		}
	}
	for v := range q.views.Values() {
		for !v.candidates.isEmpty() && !q.ready.Contains(v.candidates.first()) {
			v.candidates.remove(v.candidates.first())
		}
	}
}

func (q *Queue) chooseEvicted(limit *Limit) []store.Key {
	victim, lowest := q.ready.Minimum(), uint8(message.MaxPriority+1)
	if limit.Eviction == EvictOldest {
		return []store.Key{victim}
	}
	var superseded []store.Key
	newest := map[message.Value]store.Key{}
	for keys, seen := q.ready.Iterator(), 0; keys.HasNext() && seen < evictionWindow; seen++ {
		key := keys.Next()
		switch e := q.lookUp(key); {
		case e == nil:
		case limit.Eviction == EvictSuperseded:
			value := limit.valueOf(e.Message)
			if older, ok := newest[value]; ok && value.Kind != message.Null {
				superseded = append(superseded, older)
			}
			newest[value] = key
		case e.Message.Priority < lowest:
			victim, lowest = key, e.Message.Priority
		}
	}
	if len(superseded) > 0 {
		return superseded
	}
	return []store.Key{victim}
}
