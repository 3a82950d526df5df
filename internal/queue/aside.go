package queue

import "github.com/godwit-mq/godwit/internal/store"

// aside has the messages that the host cannot deal with yet, such as expired ones whose dead letters do not fit on the
// disk. No consumer gets them, but Scan lists them and Take takes them, so that an operator can still purge them.
type aside struct {
	keys rareKeys
	// details has what the key alone does not tell: a note, a redelivery count, or a message that is not in the store.
	// Most messages need none, so a whole backlog can expire at the cost of its keys.
	details map[store.Key]asideDetail
}

type asideDetail struct {
	delivery *Delivery
	note     any
}

// SetAside ends a claimed delivery, and keeps its message out of dispatch until it is taken. note may be nil.
func (d *Delivery) SetAside(t *Turn, note any) {
	d.leaveConsumer(t)
	d.leave()
	d.Shed()
	q := d.queue
	q.mu.Lock()
	defer q.mu.Unlock()
	if q.closed {
		d.finish()
		return
	}
	q.ownBacklog()
	q.aside.keys.edit().Add(d.key)
	if note != nil || d.tier != InStore || d.entry != nil || d.counted() {
		detached := q.claimAside(d.key)
		detached.tier, detached.entry = d.tier, d.entry
		detached.redeliveries, detached.countedFirst = d.redeliveries, d.countedFirst
		put(&q.aside.details, d.key, asideDetail{detached, note})
	}
}

// claimAside returns a delivery of a stored message that has not been read.
func (q *Queue) claimAside(key store.Key) *Delivery {
	return &Delivery{queue: q, key: key, tier: InStore, state: claimed, expiration: unknownExpiration}
}

// TakeAside claims the first message that is set aside at or after a key, and returns it with its note.
// It returns nil if there is none.
func (q *Queue) TakeAside(from store.Key) (_ *Delivery, note any) {
	q.mu.Lock()
	defer q.mu.Unlock()
	keys := q.aside.keys.all().Iterator()
	keys.AdvanceIfNeeded(from)
	if !keys.HasNext() {
		return nil, nil
	}
	return q.takeAside(keys.Next())
}

func (q *Queue) takeAside(key store.Key) (_ *Delivery, note any) {
	q.aside.keys.remove(key)
	detail, found := q.aside.details[key]
	if !found {
		return q.claimAside(key), nil
	}
	delete(q.aside.details, key)
	if len(q.aside.details) == 0 {
		q.aside.details = nil
	}
	return detail.delivery, detail.note
}

// Restart returns a claimed message to its place, and starts its count of deliveries again.
func (d *Delivery) Restart(t *Turn) {
	if d.counted() {
		d.queue.restart.set(d.key, 0)
	}
	d.redeliveries = 0
	Return(t, []*Delivery{d}, false)
}

// listable returns the keys that are ready or set aside. The caller must not change them.
func (q *Queue) listable() *store.Keys {
	if q.aside.keys.isEmpty() {
		return &q.ready
	}
	keys := q.ready.Clone()
	keys.Or(q.aside.keys.all())
	return keys
}

// list describes a listable message. The entry is nil unless the message is in memory.
func (q *Queue) list(key store.Key) (Listed, *Entry) {
	if d := q.aside.details[key].delivery; d != nil {
		return Listed{Key: key, Redeliveries: d.redeliveries, tier: d.tier}, d.entry
	}
	return Listed{Key: key, Redeliveries: q.redeliveries[key], tier: q.tierOf(key)}, q.lookUp(key)
}

func (q *Queue) dropAside() {
	for _, detail := range q.aside.details {
		if e := detail.delivery.entry; e != nil {
			e.release()
		}
	}
	q.Counters.Size.Add(-int64(q.aside.keys.all().GetCardinality()))
	q.aside = aside{}
}
