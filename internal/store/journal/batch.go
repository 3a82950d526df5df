package journal

import (
	"encoding/binary"
	"slices"
	"unsafe"

	"github.com/godwit-mq/godwit/internal/fields"
	"github.com/godwit-mq/godwit/internal/message"
	"github.com/godwit-mq/godwit/internal/store"
)

// A batch is a run of records with these bodies. Numbers are varints.
//
//	define   | backlog | definition |
//	message  | sequence | format 1 | count | count × (backlog, rank 1) | producer | producer's sequence | payload |
//	removes  | any number × (backlog, key), each as the difference from the one before |
//	drops    | any number × backlog |
//	members  | the data of an Entry that changes the membership |

// minBorrowedBytes is the size from which a write of its own costs a payload less than a copy does.
const minBorrowedBytes = 256 << 10

// batch appends a screened batch, and an entry for each of its messages. The buffer will be written at base.
func (e *encoder) batch(batch *store.Batch, base int64, entries []entry) []entry {
	records, copiedBytes := len(batch.Defines)+min(len(batch.Removes), 1)+min(len(batch.Drops), 1), 0
	for i := range batch.Adds {
		if add := &batch.Adds[i]; !add.Duplicate {
			records++
			if !e.borrows(add.Payload) {
				copiedBytes += len(add.Payload)
			}
		}
	}
	const usualOverheadBytes = 128
	e.data = slices.Grow(e.data, copiedBytes+records*usualOverheadBytes)
	flags := batchFlags{records: records}
	for _, definition := range batch.Defines {
		e.endChange(e.define(definition), flags.next(), nil)
	}
	for i := range batch.Adds {
		if add := &batch.Adds[i]; !add.Duplicate {
			offset := e.size()
			e.endChange(e.messageHead(add), flags.next(), add)
			entries = append(entries, entry{add.Sequence, uint32(base + offset), uint32(e.size() - offset)})
		}
	}
	if len(batch.Removes) > 0 {
		start := e.begin(kindRemoves)
		var previous store.Ref
		for _, ref := range batch.Removes {
			e.signed(int64(ref.Backlog - previous.Backlog))
			e.signed(int64(ref.Key - previous.Key))
			previous = ref
		}
		e.endChange(start, flags.next(), nil)
	}
	if len(batch.Drops) > 0 {
		start := e.begin(kindDrops)
		for _, id := range batch.Drops {
			e.unsigned(uint64(id))
		}
		e.endChange(start, flags.next(), nil)
	}
	return entries
}

// batchFlags gives out the flags of a batch's records in turn.
type batchFlags struct{ records, given int }

func (f *batchFlags) next() (flags byte) {
	f.given++
	if f.given == 1 {
		flags |= flagFirst
	}
	if f.given == f.records {
		flags |= flagLast
	}
	return flags
}

func (e *encoder) borrows(payload []byte) bool {
	return e.mayBorrow && len(payload) >= minBorrowedBytes
}

// endChange ends a record of a batch. That of a message, which is otherwise nil, still lacks its payload.
func (e *encoder) endChange(start int, flags byte, message *store.Add) {
	if e.outline != nil {
		e.writeHeader(start, flags, 0)
		*e.outline = append(*e.outline, e.data[start:]...)
	}
	if message == nil {
		e.end(start, flags)
		return
	}
	e.writeHeader(start, flags, len(message.Payload))
	little.PutUint32(e.data[start:], message.UpdateChecksum(e.checksumFrom(start)))
	if e.borrows(message.Payload) {
		e.borrowed = append(e.borrowed, borrowedPayload{len(e.data), message.Payload})
		e.borrowedBytes += int64(len(message.Payload))
	} else {
		e.raw(message.Payload)
	}
}

// maxEncodedBytes is the most that a batch can add to the log, in a group of its own.
func maxEncodedBytes(batch *store.Batch) int64 {
	const number = binary.MaxVarintLen64
	size := groupHeaderBytes + 2*recordHeaderBytes + 2*number*len(batch.Removes) + number*len(batch.Drops)
	for _, definition := range batch.Defines {
		size += recordHeaderBytes + number + len(definition.Data)
	}
	for i := range batch.Adds {
		add := &batch.Adds[i]
		size += recordHeaderBytes + 6*number + 1 + (number+1)*len(add.Targets) + add.Origin.Producer.Size() + len(add.Payload)
	}
	return int64(size)
}

func (e *encoder) define(definition store.Definition) (start int) {
	start = e.begin(kindDefine)
	e.unsigned(uint64(definition.Backlog))
	e.raw(definition.Data)
	return start
}

// messageHead begins the record of a message, and appends all but the payload.
func (e *encoder) messageHead(add *store.Add) (start int) {
	start = e.begin(kindMessage)
	e.unsigned(add.Sequence)
	e.octet(add.Format)
	e.unsigned(uint64(len(add.Targets)))
	for _, target := range add.Targets {
		e.unsigned(uint64(target.Backlog))
		e.octet(target.Rank)
	}
	e.producer(add.Origin.Producer)
	e.signed(add.Origin.Sequence)
	return start
}

func (e *encoder) producer(producer store.Producer) {
	// This is producer.Flatten(), without its allocation.
	e.unsigned(uint64(producer.Size()))
	e.data = append(e.data, producer.Scope...)
	e.data = append(e.data, producer.ID.Connection...)
	e.signed(producer.ID.Session)
	e.signed(producer.ID.Value)
}

// decodeProducer returns an id whose string points into the record, which spares replay an allocation for each message.
func decodeProducer(d *fields.Reader) store.Producer {
	connection := d.Bytes()
	return store.ProducerOf(message.ClientID{
		Connection: unsafe.String(unsafe.SliceData(connection), len(connection)),
		Session:    d.Signed(),
		Value:      d.Signed(),
	})
}

// decodeMessage fills add, whose Targets it reuses, with values that point into body.
func decodeMessage(body []byte, add *store.Add) error {
	d := fields.NewReader(body)
	*add = store.Add{Sequence: d.Unsigned(), Format: d.Byte(), Targets: add.Targets[:0]}
	for count := d.Unsigned(); count > 0 && !d.Failed(); count-- {
		add.Targets = append(add.Targets, store.Target{Backlog: store.BacklogID(d.Unsigned()), Rank: d.Byte()})
	}
	add.Origin = store.Origin{Producer: decodeProducer(&d), Sequence: d.Signed()}
	add.Payload = d.Rest()
	return d.Err()
}

// decodeChange adds what a record of a segment says to batch, with values that point into the record.
func decodeChange(change record, batch *store.Batch) error {
	d := fields.NewReader(change.body)
	switch change.kind {
	case kindDefine:
		id := store.BacklogID(d.Unsigned())
		batch.Defines = append(batch.Defines, store.Definition{Backlog: id, Data: d.Rest()})
	case kindMessage:
		count := len(batch.Adds)
		batch.Adds = slices.Grow(batch.Adds, 1)[:count+1]
		return decodeMessage(change.body, &batch.Adds[count])
	case kindRemoves:
		for ref := (store.Ref{}); d.More(); {
			ref.Backlog += store.BacklogID(d.Signed())
			ref.Key += store.Key(d.Signed())
			batch.Removes = append(batch.Removes, ref)
		}
	case kindDrops:
		for d.More() {
			batch.Drops = append(batch.Drops, store.BacklogID(d.Unsigned()))
		}
	case kindMembership:
	default:
		return errMalformed
	}
	return d.Err()
}

// reset empties a batch and keeps its memory.
func reset(batch *store.Batch) {
	*batch = store.Batch{Defines: batch.Defines[:0], Adds: batch.Adds[:0], Removes: batch.Removes[:0], Drops: batch.Drops[:0]}
}

// sequenceIn returns the sequence number in the body of a message record.
func sequenceIn(body []byte) uint64 {
	d := fields.NewReader(body)
	return d.Unsigned()
}
