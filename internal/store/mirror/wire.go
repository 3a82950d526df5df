package mirror

import (
	"bytes"
	"encoding/binary"
	"errors"
	"io"
	"math"
	"time"

	"github.com/godwit-mq/godwit/internal/fields"
	"github.com/godwit-mq/godwit/internal/message"
	"github.com/godwit-mq/godwit/internal/store"
)

// After the greetings (link.go), a source sends frames. A frame is its length, in four bytes and little-endian, and steps:
//
//	snapshot  |                                              every backlog that is not defined after this has gone
//	define    | backlog | definition |
//	keep      | backlog | count | count × difference |       the keys that a snapshot has of messages that were sent before
//	add       | sequence | format | connection | session | producer | number | count | count × backlog, rank | payload |
//	remove    | backlog | key |
//	drop      | backlog |
//	point     | nanoseconds since 1970 | nanoseconds since the greeting |       only as a frame's last step
//
// Each step starts with its kind. Numbers are varints, and bytes follow their count. TLS guards against damage.
const (
	kindSnapshot = iota + 1
	kindDefine
	kindKeep
	kindAdd
	kindRemove
	kindDrop
	kindPoint
)

const (
	// frameBytes ends a frame. Its last step may take it up to maxFrameBytes.
	frameBytes    = 256 << 10
	maxFrameBytes = store.MaxBatchBytes + 64<<20
	// maxBacklog leaves room for the ids that a broker will give out.
	maxBacklog = math.MaxInt64 / 2
)

var errMalformed = errors.New("the other site has sent a malformed frame")

// encoder gathers the bodies of frames. It never moves more than one of them, however many it holds.
type encoder struct {
	full      [][]byte
	fullBytes int
	open      []byte
}

func (e *encoder) size() int { return e.fullBytes + len(e.open) }

func (e *encoder) take() [][]byte {
	frames := e.full
	if len(e.open) > 0 {
		frames = append(frames, e.open)
	}
	*e = encoder{}
	return frames
}

func (e *encoder) begin(kind uint64) {
	if len(e.open) >= frameBytes {
		e.full, e.fullBytes = append(e.full, e.open), e.size()
		e.open = make([]byte, 0, frameBytes+frameBytes/16)
	}
	e.numbers(kind)
}

func (e *encoder) numbers(numbers ...uint64) {
	for _, number := range numbers {
		e.open = binary.AppendUvarint(e.open, number)
	}
}

func (e *encoder) bytes(data []byte) {
	e.numbers(uint64(len(data)))
	e.open = append(e.open, data...)
}

func (e *encoder) snapshot() { e.begin(kindSnapshot) }

func (e *encoder) define(id store.BacklogID, data []byte) {
	e.begin(kindDefine)
	e.numbers(uint64(id))
	e.bytes(data)
}

func (e *encoder) keep(id store.BacklogID, keys []store.Key) {
	e.begin(kindKeep)
	e.numbers(uint64(id), uint64(len(keys)))
	var previous store.Key
	for _, key := range keys {
		e.numbers(key - previous)
		previous = key
	}
}

func (e *encoder) add(add *store.Add) {
	e.begin(kindAdd)
	e.numbers(add.Sequence, uint64(add.Format))
	producer := add.Origin.Producer.Flatten()
	e.bytes([]byte(producer.Connection))
	e.numbers(uint64(producer.Session), uint64(producer.Value), uint64(add.Origin.Sequence), uint64(len(add.Targets)))
	for _, target := range add.Targets {
		e.numbers(uint64(target.Backlog), uint64(target.Rank))
	}
	e.bytes(add.Payload)
}

func (e *encoder) remove(ref store.Ref) {
	e.begin(kindRemove)
	e.numbers(uint64(ref.Backlog), ref.Key)
}

func (e *encoder) drop(id store.BacklogID) {
	e.begin(kindDrop)
	e.numbers(uint64(id))
}

func (e *encoder) point(at time.Time, elapsed time.Duration) {
	e.begin(kindPoint)
	e.numbers(uint64(at.UnixNano()), uint64(elapsed))
}

// step has the fields that its kind has. Its bytes are the frame's.
type step struct {
	kind    uint64
	backlog store.BacklogID
	key     store.Key
	keys    []store.Key
	data    []byte
	add     store.Add
	at      time.Time
	elapsed time.Duration
}

func writeFrame(to io.Writer, body []byte) error {
	if _, err := to.Write(binary.LittleEndian.AppendUint32(nil, uint32(len(body)))); err != nil {
		return err
	}
	_, err := to.Write(body)
	return err
}

// readFrame returns a body that is not empty. Beyond the usual size, its memory grows only with what arrives.
func readFrame(from io.Reader, limitBytes uint32) ([]byte, error) {
	var length uint32
	if err := binary.Read(from, binary.LittleEndian, &length); err != nil {
		return nil, err
	}
	if length == 0 || length > limitBytes {
		return nil, errMalformed
	}
	body := bytes.NewBuffer(make([]byte, 0, min(length, 2*frameBytes)+bytes.MinRead))
	_, err := io.CopyN(body, from, int64(length))
	return body.Bytes(), err
}

// decode returns at least one step, given a body that is not empty.
func decode(body []byte) (steps []step, _ error) {
	d := decoder{fields.NewReader(body)}
	for d.More() {
		// A step takes far more memory than its bytes, so their number is bounded as the encoder bounds it.
		if len(body)-len(d.Rest()) >= frameBytes {
			return nil, errMalformed
		}
		steps = append(steps, d.step())
	}
	if d.Failed() {
		return nil, errMalformed
	}
	return steps, nil
}

// decoder adds the steps to what a reader knows.
type decoder struct{ fields.Reader }

func (d *decoder) step() (s step) {
	switch s.kind = d.Between(kindSnapshot, kindPoint); s.kind {
	case kindDefine:
		s.backlog, s.data = d.backlog(), d.Bytes()
	case kindKeep:
		s.backlog = d.backlog()
		for count := d.Count(); count > 0 && !d.Failed(); count-- {
			s.key += d.Unsigned()
			s.keys = append(s.keys, s.key)
		}
	case kindAdd:
		s.add = d.add()
	case kindRemove:
		s.backlog, s.key = d.backlog(), d.Unsigned()
	case kindDrop:
		s.backlog = d.backlog()
	case kindPoint:
		s.at, s.elapsed = time.Unix(0, int64(d.Between(1, math.MaxInt64))).UTC(), time.Duration(d.Between(0, math.MaxInt64))
		d.Require(!d.More())
	}
	return s
}

func (d *decoder) add() (add store.Add) {
	add.Sequence, add.Format = d.Between(1, store.SequenceOf(math.MaxUint64)), byte(d.Between(0, math.MaxUint8))
	producer := message.ClientID{Connection: string(d.Bytes()), Session: int64(d.Unsigned()), Value: int64(d.Unsigned())}
	add.Origin = store.Origin{Producer: store.ProducerOf(producer), Sequence: int64(d.Unsigned())}
	for count := d.Count(); count > 0 && !d.Failed(); count-- {
		add.Targets = append(add.Targets, store.Target{Backlog: store.BacklogID(d.Unsigned()), Rank: uint8(d.Between(0, store.MaxRank))})
	}
	add.Payload = d.Bytes()
	return add
}

func (d *decoder) backlog() store.BacklogID { return store.BacklogID(d.Between(1, maxBacklog)) }
