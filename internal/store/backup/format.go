package backup

import (
	"context"
	"encoding/binary"
	"hash/crc32"
	"io"
	"maps"
	"slices"

	"github.com/godwit-mq/godwit/internal/store"
)

// A stream is the magic, a version of one byte, and records:
//
//	| kind 1 | length of the body 4 | checksum 4 | body | checksum 4 |
//
// Each checksum is the CRC32C of all kinds, lengths and bodies up to it, so no record can be left out or moved. These are
// little-endian, and the numbers in a body are varints.
//
//	round    | how many messages it will have, at most |
//	message  | sequence | format | payload |                in ascending order over all rounds
//	backlog  | id | definition |                            after the rounds, in ascending order
//	keys     | any number × difference from the key before |  of the last backlog
//	end      | last sequence | last backlog | how many damaged messages were left out, if any |
//
// A message that is in no backlog was consumed during the backup.
const (
	magic   = "Godwit backup\n"
	version = 1

	headBytes, checksumBytes = 5, 4
	maxBodyBytes             = store.MaxBatchBytes + 2*binary.MaxVarintLen64
	keysPerRecord            = 1 << 14
)

const (
	kindRound = iota + 1
	kindMessage
	kindBacklog
	kindKeys
	kindEnd
)

func checksum(sum uint32, data []byte) uint32 {
	// The table is made on first use, and not when the program starts.
	return crc32.Update(sum, crc32.MakeTable(crc32.Castagnoli), data)
}

// encoder gathers records, and writes them only when it is flushed.
type encoder struct {
	ctx     context.Context
	to      io.Writer
	pending []byte
	numbers []byte
	sum     uint32
}

func newEncoder(ctx context.Context, to io.Writer) *encoder {
	return &encoder{ctx: ctx, to: to, pending: append([]byte(magic), version)}
}

func (e *encoder) record(kind byte, rest []byte, numbers ...uint64) {
	e.numbers = e.numbers[:0]
	for _, number := range numbers {
		e.numbers = binary.AppendUvarint(e.numbers, number)
	}
	start := len(e.pending)
	e.pending = binary.LittleEndian.AppendUint32(append(e.pending, kind), uint32(len(e.numbers)+len(rest)))
	e.seal(start)
	e.pending = append(append(e.pending, e.numbers...), rest...)
	e.seal(start + headBytes + checksumBytes)
}

func (e *encoder) seal(start int) {
	e.sum = checksum(e.sum, e.pending[start:])
	e.pending = binary.LittleEndian.AppendUint32(e.pending, e.sum)
}

func (e *encoder) round(count uint64) { e.record(kindRound, nil, count) }

func (e *encoder) message(sequence uint64, format byte, payload []byte) {
	e.record(kindMessage, payload, sequence, uint64(format))
}

// finish writes the snapshot that the backup stands for.
func (e *encoder) finish(contents store.Contents, damaged uint64) error {
	var differences []uint64
	for _, id := range slices.Sorted(maps.Keys(contents.Backlogs)) {
		e.record(kindBacklog, contents.Backlogs[id].Definition, uint64(id))
		keys, previous := contents.Backlogs[id].Keys.Iterator(), store.Key(0)
		for more := true; more; more = keys.HasNext() {
			differences = differences[:0]
			for keys.HasNext() && len(differences) < keysPerRecord {
				key := keys.Next()
				differences, previous = append(differences, key-previous), key
			}
			e.record(kindKeys, nil, differences...)
			if err := e.flushIfFull(); err != nil {
				return err
			}
		}
	}
	end := []uint64{contents.LastSequence, uint64(contents.LastBacklog)}
	if damaged > 0 {
		end = append(end, damaged)
	}
	e.record(kindEnd, nil, end...)
	return e.flush()
}

func (e *encoder) isFull() bool { return len(e.pending) >= pageBytes }

func (e *encoder) flushIfFull() error {
	if !e.isFull() {
		return context.Cause(e.ctx)
	}
	return e.flush()
}

func (e *encoder) flush() error {
	if err := context.Cause(e.ctx); err != nil {
		return err
	}
	_, err := e.to.Write(e.pending)
	e.pending = e.pending[:0]
	if cap(e.pending) > 4*pageBytes {
		e.pending = nil
	}
	return err
}
