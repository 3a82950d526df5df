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

	"github.com/godwit-mq/godwit/internal/fields"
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
	s := &scanner{from: bufio.NewReaderSize(from, 256<<10), contents: store.Contents{Backlogs: map[store.BacklogID]store.Backlog{}}}
	if err := s.header(); err != nil {
		return Summary{}, err
	}
	for done, total := uint64(0), uint64(0); ; {
		kind, err := s.next()
		if err = cmp.Or(context.Cause(ctx), err); err != nil {
			return Summary{}, err
		}
		switch kind {
		case kindRound:
			total = done + s.body.Between(0, math.MaxInt64)
		case kindMessage:
			s.sequence = s.body.Between(s.sequence+1, store.SequenceOf(math.MaxUint64))
			if format := s.body.Between(0, math.MaxUint8); !s.body.Failed() {
				err = visit(store.Add{Sequence: s.sequence, Format: byte(format), Payload: s.body.Rest()})
			}
			done++
			if progress != nil {
				progress(done, max(done, total))
			}
		case kindBacklog:
			s.backlog, s.key = store.BacklogID(s.body.Between(uint64(s.backlog)+1, maxBacklog)), 0
			s.contents.Backlogs[s.backlog] = store.Backlog{Definition: bytes.Clone(s.body.Rest()), Keys: new(store.Keys)}
		case kindKeys:
			s.keys()
		case kindEnd:
			return s.end()
		default:
			s.body.Fail()
		}
		if err = cmp.Or(err, s.check()); err != nil {
			return Summary{}, err
		}
	}
}

// scanner takes the records from a stream, and gathers what they say of the backlogs.
type scanner struct {
	from   *bufio.Reader
	offset int64
	sum    uint32
	buffer bytes.Buffer
	// body is what is left of the record in hand.
	body fields.Reader

	contents store.Contents
	// The last of each that was read.
	sequence uint64
	backlog  store.BacklogID
	key      store.Key
}

func (s *scanner) header() error {
	header, err := s.take(len(magic) + 1)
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
func (s *scanner) take(count int) (data []byte, err error) {
	if count <= s.from.Size() {
		data, err = s.from.Peek(count)
		if err == nil {
			_, err = s.from.Discard(count)
		}
	} else {
		s.buffer.Reset()
		_, err = io.CopyN(&s.buffer, s.from, int64(count))
		data = s.buffer.Bytes()
	}
	s.offset += int64(len(data))
	if errors.Is(err, io.EOF) {
		err = fmt.Errorf("%w: it breaks off after %d bytes", ErrDamaged, s.offset)
	}
	return data, err
}

// checked takes bytes that are followed by their checksum.
func (s *scanner) checked(count int) ([]byte, error) {
	data, err := s.take(count + checksumBytes)
	if err != nil {
		return nil, err
	}
	s.sum = checksum(s.sum, data[:count])
	if s.sum != binary.LittleEndian.Uint32(data[count:]) {
		return nil, fmt.Errorf("%w: the checksum that ends at byte %d is wrong", ErrDamaged, s.offset)
	}
	return data[:count], nil
}

func (s *scanner) next() (kind byte, err error) {
	head, err := s.checked(headBytes)
	if err != nil {
		return 0, err
	}
	kind, length := head[0], binary.LittleEndian.Uint32(head[1:])
	if !s.body.Require(length <= maxBodyBytes) {
		return 0, s.check()
	}
	body, err := s.checked(int(length))
	s.body = fields.NewReader(body)
	return kind, err
}

func (s *scanner) keys() {
	keys := s.contents.Backlogs[s.backlog].Keys
	s.body.Require(keys != nil)
	for s.body.More() {
		s.key += s.body.Between(1, store.KeyOf(store.MaxRank+1, 0)-1-s.key)
		s.body.Require(store.SequenceOf(s.key) != 0)
		keys.Add(s.key)
	}
}

func (s *scanner) end() (Summary, error) {
	s.contents.LastSequence = s.body.Between(s.sequence, store.SequenceOf(math.MaxUint64))
	s.contents.LastBacklog = store.BacklogID(s.body.Between(uint64(s.backlog), maxBacklog))
	var damaged uint64
	if s.body.More() {
		damaged = s.body.Between(1, math.MaxInt64)
	}
	if _, err := s.from.Peek(1); err == nil {
		return Summary{}, fmt.Errorf("%w: it goes on after its end at byte %d", ErrDamaged, s.offset)
	} else if !errors.Is(err, io.EOF) {
		return Summary{}, err
	}
	return Summary{Contents: s.contents, Damaged: damaged, checksum: s.sum}, s.check()
}

func (s *scanner) check() error {
	if s.body.Failed() {
		return fmt.Errorf("%w: the record that ends at byte %d is malformed", ErrDamaged, s.offset)
	}
	return nil
}
