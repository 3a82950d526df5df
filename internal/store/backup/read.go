package backup

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"math"

	"github.com/godwit-mq/godwit/internal/store"
)

// ErrDamaged is the cause with which a stream is refused that is not a whole backup.
var ErrDamaged = errors.New("the backup is damaged")

// maxBacklog leaves room for the ids that a broker will give out.
const maxBacklog = math.MaxInt64 / 2

// Progress is told of each message how many have been read, and how many are known of. That number can grow.
type Progress func(done, total uint64)

// Summary describes a backup that is whole.
type Summary struct {
	Contents store.Contents
	// Messages counts a message once, however many backlogs hold it.
	Messages uint64
	// Damaged counts the messages that were left out, because the store could not read them.
	Damaged uint64

	checksum uint32
}

// Verify reads a stream to its end, and checks that it is a whole backup. progress may be nil.
func Verify(ctx context.Context, from io.Reader, progress Progress) (Summary, error) {
	var present store.Keys
	summary, err := scan(ctx, from, progress, func(add store.Add) error {
		present.Add(add.Sequence)
		return nil
	})
	if err != nil {
		return Summary{}, err
	}
	for sequence := range MessagesOf(summary.Contents, 0) {
		summary.Messages++
		if !present.Contains(sequence) {
			return Summary{}, fmt.Errorf("%w: it lacks message %d", ErrDamaged, sequence)
		}
	}
	return summary, nil
}

// scan calls visit for each message. The payload is valid only during the call.
func scan(ctx context.Context, from io.Reader, progress Progress, visit func(store.Add) error) (Summary, error) {
	d := &decoder{from: bufio.NewReaderSize(from, 256<<10), contents: store.Contents{Backlogs: map[store.BacklogID]store.Backlog{}}}
	if err := d.header(); err != nil {
		return Summary{}, err
	}
	for done, total := uint64(0), uint64(0); ; {
		kind, err := d.next()
		if err = cmp.Or(context.Cause(ctx), err); err != nil {
			return Summary{}, err
		}
		switch kind {
		case kindRound:
			total = done + d.number(0, math.MaxInt64)
		case kindMessage:
			d.sequence = d.number(d.sequence+1, store.SequenceOf(math.MaxUint64))
			if format := d.number(0, math.MaxUint8); !d.malformed {
				err = visit(store.Add{Sequence: d.sequence, Format: byte(format), Payload: d.body})
			}
			done++
			if progress != nil {
				progress(done, max(done, total))
			}
		case kindBacklog:
			d.backlog, d.key = store.BacklogID(d.number(uint64(d.backlog)+1, maxBacklog)), 0
			d.contents.Backlogs[d.backlog] = store.Backlog{Definition: bytes.Clone(d.body), Keys: new(store.Keys)}
		case kindKeys:
			d.keys()
		case kindEnd:
			return d.end()
		default:
			d.malformed = true
		}
		if err = cmp.Or(err, d.check()); err != nil {
			return Summary{}, err
		}
	}
}

type decoder struct {
	from   *bufio.Reader
	offset int64
	sum    uint32
	buffer bytes.Buffer
	// body is what is left of the record in hand.
	body      []byte
	malformed bool

	contents store.Contents
	// The last of each that was read.
	sequence uint64
	backlog  store.BacklogID
	key      store.Key
}

func (d *decoder) header() error {
	header, err := d.take(len(magic) + 1)
	switch {
	case err != nil:
		return err
	case string(header[:len(magic)]) != magic:
		return errors.New("this is not a backup of Godwit's")
	case header[len(magic)] != version:
		return fmt.Errorf("the backup's format has version %d, and this Godwit reads only %d", header[len(magic)], version)
	}
	return nil
}

// take returns the next bytes, which are valid until it is called again. Its memory grows only with what arrives.
func (d *decoder) take(count int) (data []byte, err error) {
	if count <= d.from.Size() {
		data, err = d.from.Peek(count)
		if err == nil {
			_, err = d.from.Discard(count)
		}
	} else {
		d.buffer.Reset()
		_, err = io.CopyN(&d.buffer, d.from, int64(count))
		data = d.buffer.Bytes()
	}
	d.offset += int64(len(data))
	if errors.Is(err, io.EOF) {
		err = fmt.Errorf("%w: it breaks off after %d bytes", ErrDamaged, d.offset)
	}
	return data, err
}

// checked takes bytes that are followed by their checksum.
func (d *decoder) checked(count int) ([]byte, error) {
	data, err := d.take(count + checksumBytes)
	if err != nil {
		return nil, err
	}
	d.sum = checksum(d.sum, data[:count])
	if d.sum != binary.LittleEndian.Uint32(data[count:]) {
		return nil, fmt.Errorf("%w: the checksum that ends at byte %d is wrong", ErrDamaged, d.offset)
	}
	return data[:count], nil
}

func (d *decoder) next() (kind byte, err error) {
	head, err := d.checked(headBytes)
	if err != nil {
		return 0, err
	}
	kind, length := head[0], binary.LittleEndian.Uint32(head[1:])
	d.malformed = length > maxBodyBytes
	if d.malformed {
		return 0, d.check()
	}
	d.body, err = d.checked(int(length))
	return kind, err
}

// number takes a number, which has to lie between two others, from the body.
func (d *decoder) number(least, most uint64) uint64 {
	number, size := binary.Uvarint(d.body)
	if size <= 0 || number < least || number > most {
		d.malformed = true
		return 0
	}
	d.body = d.body[size:]
	return number
}

func (d *decoder) keys() {
	keys := d.contents.Backlogs[d.backlog].Keys
	d.malformed = keys == nil
	for len(d.body) > 0 && !d.malformed {
		d.key += d.number(1, store.KeyOf(store.MaxRank+1, 0)-1-d.key)
		d.malformed = d.malformed || store.SequenceOf(d.key) == 0
		keys.Add(d.key)
	}
}

func (d *decoder) end() (Summary, error) {
	d.contents.LastSequence = d.number(d.sequence, store.SequenceOf(math.MaxUint64))
	d.contents.LastBacklog = store.BacklogID(d.number(uint64(d.backlog), maxBacklog))
	var damaged uint64
	if len(d.body) > 0 {
		damaged = d.number(1, math.MaxInt64)
	}
	if _, err := d.from.Peek(1); err == nil {
		return Summary{}, fmt.Errorf("%w: it goes on after its end at byte %d", ErrDamaged, d.offset)
	} else if !errors.Is(err, io.EOF) {
		return Summary{}, err
	}
	return Summary{Contents: d.contents, Damaged: damaged, checksum: d.sum}, d.check()
}

func (d *decoder) check() error {
	if d.malformed {
		return fmt.Errorf("%w: the record that ends at byte %d is malformed", ErrDamaged, d.offset)
	}
	return nil
}
