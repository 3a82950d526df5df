package sql

import (
	"encoding/binary"
	"errors"
	"hash/crc32"

	"github.com/godwit-mq/godwit/internal/fields"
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

// decoder adds the store's own types to what a reader knows.
type decoder struct{ fields.Reader }

// unseal checks the checksum of a change or a checkpoint, and has the rest read.
func unseal(data []byte, read func(*decoder) error) error {
	end := len(data) - crc32.Size
	if end < 0 || binary.LittleEndian.Uint32(data[end:]) != crc32.ChecksumIEEE(data[:end]) {
		return errors.New("its checksum is wrong")
	}
	return read(&decoder{fields.NewReader(data[:end])})
}

func (d *decoder) keys() *store.Keys {
	data, keys := d.Bytes(), new(store.Keys)
	// The library allocates for as many parts as the first field declares.
	if d.Require(len(data) >= 8 && binary.LittleEndian.Uint64(data) <= uint64(len(data)) && keys.UnmarshalBinary(data) == nil && keys.Validate() == nil) {
		return keys
	}
	return new(store.Keys)
}

func (d *decoder) backlog() store.BacklogID { return store.BacklogID(d.Unsigned()) }

func (d *decoder) producer() store.Producer {
	return store.ProducerOf(message.ClientID{Connection: string(d.Bytes()), Session: int64(d.Unsigned()), Value: int64(d.Unsigned())})
}

// replay applies a change.
func (c *countedState) replay(d *decoder) error {
	for d.More() {
		var batch store.Batch
		switch d.Unsigned() {
		case stepDefine:
			batch.Defines = []store.Definition{{Backlog: d.backlog(), Data: d.Bytes()}}
		case stepAdd:
			add := store.Add{Sequence: d.Unsigned(), Origin: store.Origin{Producer: d.producer(), Sequence: int64(d.Unsigned())}}
			for range d.Count() {
				add.Targets = append(add.Targets, store.Target{Backlog: d.backlog(), Rank: uint8(d.Unsigned())})
			}
			batch.Adds = []store.Add{add}
		case stepRemove:
			c.Remove(store.Ref{Backlog: d.backlog(), Key: d.Unsigned()})
		case stepDrop:
			batch.Drops = []store.BacklogID{d.backlog()}
		case stepTotal:
			c.addedBytes = int64(d.Unsigned())
		default:
			d.Fail()
		}
		c.Apply(&batch)
	}
	return d.Err()
}

// load fills a new state from a checkpoint.
func (c *countedState) load(d *decoder) error {
	c.addedBytes = int64(d.Unsigned())
	contents := store.Contents{LastSequence: d.Unsigned(), LastBacklog: d.backlog(), Backlogs: map[store.BacklogID]store.Backlog{}}
	c.unreferenced = d.keys()
	for bits := d.Count(); bits > 0 && !d.Failed(); bits-- {
		c.counts = append(c.counts, d.keys())
	}
	for backlogs := d.Count(); backlogs > 0 && !d.Failed(); backlogs-- {
		id := d.backlog()
		contents.Backlogs[id] = store.Backlog{Definition: append([]byte(nil), d.Bytes()...), Keys: d.keys()}
	}
	duplicates := new(store.DuplicateIndex)
	for d.More() {
		id := d.producer()
		for range d.Count() {
			first := int64(d.Unsigned())
			if last := first + int64(d.Unsigned()); d.Require(first <= last) {
				duplicates.AddRange(id, store.Range{First: first, Last: last})
			}
		}
	}
	c.restore(contents, duplicates)
	return d.Err()
}
