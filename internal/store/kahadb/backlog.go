package kahadb

import (
	"bytes"
	"hash/maphash"
	"math"
	"slices"

	"github.com/RoaringBitmap/roaring/v2"
)

// digest stands for a message id. With 128 bits, no two ids share one.
type digest [2]uint64

// backlogs are the queues and topics of a folder, and its open transactions.
type backlogs struct {
	*reading
	seeds        [2]maphash.Seed
	byName       map[Destination]*backlog
	transactions map[transactionID]*transaction
}

// backlog is a destination: what the index has for it, and how the replay has changed that.
//
// After a crash the index may already have some of the commands that are replayed, so each can be applied twice.
type backlog struct {
	Destination
	// trees are those of its messages in the index.
	trees []int64
	// readers has the subscriptions of a topic, or for a queue one reader with the empty key.
	readers []*reader
	byKey   map[string]*reader
	// added has the messages that the replay has added, and positions finds those in it that are still awaited.
	added     []location
	positions map[digest]uint32
	// updated has the latest versions of the index's messages.
	updated map[digest]location
}

// reader is a subscription, or the consumers of a queue.
type reader struct {
	key   string
	frame []byte
	// since is where the subscription was made. Cleanup moves that on, but only while it awaits nothing.
	since location
	// It awaits the messages of the index that are in any of indexed and not in acked, and the positions in added.
	indexed []sequences
	acked   map[digest]bool
	added   roaring.Bitmap
	// prepared has the acknowledgements of prepared branches.
	prepared map[digest]*XID
}

type transaction struct {
	prepared   bool
	operations []operation
}

// operation is an add, an update or a remove.
type operation struct {
	typ byte
	in  Destination
	id  digest
	// key is that of the reader that removes.
	key string
	at  location
}

func newBacklogs(r *reading) *backlogs {
	return &backlogs{
		reading: r, seeds: [2]maphash.Seed{maphash.MakeSeed(), maphash.MakeSeed()},
		byName: map[Destination]*backlog{}, transactions: map[transactionID]*transaction{},
	}
}

func (b *backlogs) digestOf(id []byte) digest {
	return digest{maphash.Bytes(b.seeds[0], id), maphash.Bytes(b.seeds[1], id)}
}

// ensure returns nil for a temporary destination, which has ended with its connection.
func (b *backlogs) ensure(kind int64, name []byte) *backlog {
	if kind != kindQueue && kind != kindTopic {
		return nil
	}
	if bl := b.byName[Destination{kind == kindTopic, string(name)}]; bl != nil {
		return bl
	}
	bl := &backlog{Destination: Destination{kind == kindTopic, string(name)}}
	b.byName[bl.Destination] = bl
	if !bl.Topic {
		bl.subscribe("").indexed = []sequences{{{math.MinInt64, math.MaxInt64}}}
	}
	return bl
}

func put[K comparable, V any](in *map[K]V, key K, value V) {
	if *in == nil {
		*in = map[K]V{}
	}
	(*in)[key] = value
}

func (bl *backlog) subscribe(key string) *reader {
	r := &reader{key: key}
	bl.readers = append(bl.readers, r)
	put(&bl.byKey, key, r)
	return r
}

// track follows a command. Of those that the index has, it needs only to see which transactions they leave open.
func (b *backlogs) track(c *command, at location) {
	isNew, tx := at.follows(b.indexed), b.transactions[c.transaction]
	switch c.typ {
	case typeAdd, typeRemove, typeUpdate:
		inTransaction := c.transaction != transactionID{}
		if !isNew && !inTransaction || c.kind != kindQueue && c.kind != kindTopic {
			return
		}
		op := operation{typ: c.typ, in: Destination{c.kind == kindTopic, string(c.name)}, id: b.digestOf(c.bytes[3]), at: at}
		if op.in.Topic && c.typ == typeRemove {
			op.key = string(c.bytes[5])
		}
		if isNew {
			op.in = b.ensure(c.kind, c.name).Destination
		}
		switch {
		case !inTransaction:
			b.apply(op, at)
		case tx != nil:
			tx.operations = append(tx.operations, op)
		default:
			b.transactions[c.transaction] = &transaction{operations: []operation{op}}
		}
	case typePrepare:
		if tx != nil {
			tx.prepared = c.transaction.xa
		}
	case typeCommit, typeRollback:
		delete(b.transactions, c.transaction)
		if tx != nil && isNew && c.typ == typeCommit {
			b.commit(tx, at)
		}
	case typeRemoveDestination:
		if isNew && (c.kind == kindQueue || c.kind == kindTopic) {
			delete(b.byName, Destination{c.kind == kindTopic, string(c.name)})
		}
	case typeSubscription:
		if isNew && c.kind == kindTopic {
			b.ensure(c.kind, c.name).resubscribe(string(c.bytes[2]), c.bytes[4], c.numbers[3] != 0, at)
		}
	}
}

func (b *backlogs) commit(tx *transaction, at location) {
	for _, op := range tx.operations {
		b.apply(op, at)
	}
}

// apply lets an operation take effect at a place in the logs.
func (b *backlogs) apply(op operation, now location) {
	bl := b.byName[op.in]
	if bl == nil {
		return
	}
	position, added := bl.positions[op.id]
	switch r := bl.byKey[op.key]; {
	case op.typ == typeRemove && r != nil:
		if bl.trees != nil {
			put(&r.acked, op.id, true)
		}
		if added && r.added.CheckedRemove(position) && !bl.awaits(position) {
			delete(bl.positions, op.id)
		}
	case op.typ == typeRemove:
	case op.typ == typeUpdate && added:
		bl.added[position] = op.at
	case op.typ == typeUpdate && b.pages != nil:
		put(&bl.updated, op.id, op.at)
	case !added || !bl.awaits(position):
		// Without an index an update counts as an add, whose own log may have been deleted.
		bl.add(op, now)
	}
}

func (bl *backlog) add(op operation, now location) {
	position := uint32(len(bl.added))
	bl.added = append(bl.added, op.at)
	for _, r := range bl.readers {
		if now.follows(r.since) {
			r.added.Add(position)
		}
	}
	if bl.awaits(position) {
		put(&bl.positions, op.id, position)
	}
}

func (bl *backlog) awaits(position uint32) bool {
	return slices.ContainsFunc(bl.readers, func(r *reader) bool { return r.added.Contains(position) })
}

// resubscribe makes a subscription, or with no frame deletes it. One that exists stays as it is, since cleanup repeats
// the command. A retroactive one inherits what the others await.
func (bl *backlog) resubscribe(key string, frame []byte, retroactive bool, at location) {
	switch known := bl.byKey[key]; {
	case frame == nil:
		delete(bl.byKey, key)
		bl.readers = slices.DeleteFunc(bl.readers, func(r *reader) bool { return r == known })
	case known != nil && known.since == location{} && !retroactive:
		// An old index does not tell where it was made, and an old cleanup repeats nothing: so it is made here.
		known.added.Clear()
	case known == nil:
		others, r := bl.readers, bl.subscribe(key)
		r.frame, r.since = bytes.Clone(frame), at
		if !retroactive {
			return
		}
		for _, other := range others {
			r.added.Or(&other.added)
			if len(other.indexed) > 0 {
				r.indexed = append(r.indexed, other.indexed[0])
			}
		}
	}
}

// awaitsIndexed reports whether the reader awaits a message of the index.
func (r *reader) awaitsIndexed(sequence int64, id digest) bool {
	return slices.ContainsFunc(r.indexed, func(set sequences) bool { return set.contains(sequence) }) && !r.acked[id]
}
