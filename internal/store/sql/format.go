package sql

import (
	"encoding/binary"
	"errors"
	"hash/crc32"

	"github.com/godwit-mq/godwit/internal/message"
	"github.com/godwit-mq/godwit/internal/store"
)

// formatVersion covers the tables, and the data of changes and checkpoints. Those end with their CRC-32. Numbers in them
// are varints, and texts and sets of keys follow their lengths.
//
//	change      any number of steps, and then stepTotal
//	  stepDefine | backlog | definition
//	  stepAdd    | sequence | producer | its sequence | count × (backlog, rank)
//	  stepRemove | backlog | key
//	  stepDrop   | backlog
//	  stepTotal  | added bytes
//	checkpoint  added bytes | last sequence | last backlog | unreferenced messages | count × bit of the counts |
//	            count × (backlog, definition, keys) | any number × (producer, count × (first, last - first))
const formatVersion = 1

const (
	stepDefine = iota + 1
	stepAdd
	stepRemove
	stepDrop
	stepTotal
)

var errMalformed = errors.New("it is malformed")

type encoder struct{ data []byte }

func (e *encoder) numbers(numbers ...uint64) {
	for _, number := range numbers {
		e.data = binary.AppendUvarint(e.data, number)
	}
}

func (e *encoder) bytes(data []byte) {
	e.numbers(uint64(len(data)))
	e.data = append(e.data, data...)
}

func (e *encoder) keys(keys *store.Keys) {
	keys.RunOptimize()
	data, _ := keys.ToBytes() // It writes to memory.
	e.bytes(data)
}

func (e *encoder) producer(producer store.Producer) {
	id := producer.Flatten()
	e.bytes([]byte(id.Connection))
	e.numbers(uint64(id.Session), uint64(id.Value))
}

func (e *encoder) remove(ref store.Ref) { e.numbers(stepRemove, uint64(ref.Backlog), ref.Key) }

func (e *encoder) batch(batch *store.Batch) {
	for _, definition := range batch.Defines {
		e.numbers(stepDefine, uint64(definition.Backlog))
		e.bytes(definition.Data)
	}
	for i := range batch.Adds {
		if add := &batch.Adds[i]; !add.Duplicate {
			e.numbers(stepAdd, add.Sequence)
			e.producer(add.Origin.Producer)
			e.numbers(uint64(add.Origin.Sequence), uint64(len(add.Targets)))
			for _, target := range add.Targets {
				e.numbers(uint64(target.Backlog), uint64(target.Rank))
			}
		}
	}
	for _, ref := range batch.Removes {
		e.remove(ref)
	}
	for _, id := range batch.Drops {
		e.numbers(stepDrop, uint64(id))
	}
}

func (e *encoder) sealed() []byte {
	return binary.LittleEndian.AppendUint32(e.data, crc32.ChecksumIEEE(e.data))
}

// checkpoint encodes the state, with the messages that are still to be deleted.
func (c *countedState) checkpoint(unreferenced *store.Keys) []byte {
	var e encoder
	contents := c.Contents()
	e.numbers(uint64(c.addedBytes), contents.LastSequence, uint64(contents.LastBacklog))
	e.keys(unreferenced)
	e.numbers(uint64(len(c.counts)))
	for _, bit := range c.counts {
		e.keys(bit.Clone())
	}
	e.numbers(uint64(len(contents.Backlogs)))
	for id, backlog := range contents.Backlogs {
		e.numbers(uint64(id))
		e.bytes(backlog.Definition)
		e.keys(backlog.Keys)
	}
	for id, ranges := range c.Duplicates().All() {
		e.producer(id)
		e.numbers(uint64(len(ranges)))
		for _, sequences := range ranges {
			e.numbers(uint64(sequences.First), uint64(sequences.Last-sequences.First))
		}
	}
	return e.sealed()
}

// decoder returns zeros once it has met an error.
type decoder struct {
	data []byte
	err  error
}

func unseal(data []byte) *decoder {
	end := len(data) - crc32.Size
	if end < 0 || binary.LittleEndian.Uint32(data[end:]) != crc32.ChecksumIEEE(data[:end]) {
		return &decoder{err: errors.New("its checksum is wrong")}
	}
	return &decoder{data: data[:end]}
}

func (d *decoder) require(holds bool) bool {
	if !holds && d.err == nil {
		d.data, d.err = nil, errMalformed
	}
	return holds
}

func (d *decoder) number() uint64 {
	number, size := binary.Uvarint(d.data)
	if d.require(size > 0) {
		d.data = d.data[size:]
	}
	return number
}

// count reads a number of things that take at least a byte each.
func (d *decoder) count() int {
	if count := d.number(); d.require(count <= uint64(len(d.data))) {
		return int(count)
	}
	return 0
}

func (d *decoder) bytes() (data []byte) {
	size := d.count()
	data, d.data = d.data[:size], d.data[size:]
	return data
}

func (d *decoder) keys() *store.Keys {
	data, keys := d.bytes(), new(store.Keys)
	// The library allocates for as many parts as the first field declares.
	if d.require(len(data) >= 8 && binary.LittleEndian.Uint64(data) <= uint64(len(data)) && keys.UnmarshalBinary(data) == nil && keys.Validate() == nil) {
		return keys
	}
	return new(store.Keys)
}

func (d *decoder) backlog() store.BacklogID { return store.BacklogID(d.number()) }

func (d *decoder) producer() store.Producer {
	return store.ProducerOf(message.ClientID{Connection: string(d.bytes()), Session: int64(d.number()), Value: int64(d.number())})
}

// replay applies a change.
func (c *countedState) replay(d *decoder) error {
	for len(d.data) > 0 {
		var batch store.Batch
		switch d.number() {
		case stepDefine:
			batch.Defines = []store.Definition{{Backlog: d.backlog(), Data: d.bytes()}}
		case stepAdd:
			add := store.Add{Sequence: d.number(), Origin: store.Origin{Producer: d.producer(), Sequence: int64(d.number())}}
			for range d.count() {
				add.Targets = append(add.Targets, store.Target{Backlog: d.backlog(), Rank: uint8(d.number())})
			}
			batch.Adds = []store.Add{add}
		case stepRemove:
			c.Remove(store.Ref{Backlog: d.backlog(), Key: d.number()})
		case stepDrop:
			batch.Drops = []store.BacklogID{d.backlog()}
		case stepTotal:
			c.addedBytes = int64(d.number())
		default:
			d.require(false)
		}
		c.Apply(&batch)
	}
	return d.err
}

// load fills a new state from a checkpoint.
func (c *countedState) load(d *decoder) error {
	c.addedBytes = int64(d.number())
	contents := store.Contents{LastSequence: d.number(), LastBacklog: d.backlog(), Backlogs: map[store.BacklogID]store.Backlog{}}
	c.unreferenced = d.keys()
	for bits := d.count(); bits > 0 && d.err == nil; bits-- {
		c.counts = append(c.counts, d.keys())
	}
	for backlogs := d.count(); backlogs > 0 && d.err == nil; backlogs-- {
		id := d.backlog()
		contents.Backlogs[id] = store.Backlog{Definition: append([]byte(nil), d.bytes()...), Keys: d.keys()}
	}
	duplicates := new(store.DuplicateIndex)
	for len(d.data) > 0 {
		id := d.producer()
		for range d.count() {
			first := int64(d.number())
			if last := first + int64(d.number()); d.require(first <= last) {
				duplicates.AddRange(id, store.Range{First: first, Last: last})
			}
		}
	}
	c.restore(contents, duplicates)
	return d.err
}
