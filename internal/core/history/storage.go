package history

import (
	"context"
	"errors"
	"iter"
	"slices"

	"github.com/godwit-mq/godwit/internal/core/commit"
	"github.com/godwit-mq/godwit/internal/core/failure"
	"github.com/godwit-mq/godwit/internal/destination"
	"github.com/godwit-mq/godwit/internal/message"
	"github.com/godwit-mq/godwit/internal/queue"
	"github.com/godwit-mq/godwit/internal/store"
)

// One read or one batch of a replay has at most so many messages, and ends once it has so many bytes.
const stepMessages, stepBytes = 1024, 4 << 20

// recordsName is the destination of the messages that carry records, as a message needs one. Nothing is routed there.
var recordsName = destination.Name{Kind: destination.Queue, Path: "ActiveMQ.History"}

// commit blocks until a batch is confirmed. Unlike Broker.CommitAndWait, it works while the broker is stopping.
func (h *History) commit(batch *commit.Batch) error {
	outcome := make(chan error, 1)
	queue.InTurn(func(t *queue.Turn) {
		batch.Commit(t, nil, func(t *queue.Turn, err error) {
			h.noteRefusal(t, err)
			outcome <- err
		})
	})
	return <-outcome
}

// store writes records in one batch, and returns their keys, which are consecutive. The caller adds them to the set.
func (k *keptSet) store(records ...[]byte) (keys []store.Key, _ error) {
	h := k.section.history
	batch := h.broker.Log.NewBatch()
	for _, record := range records {
		content := message.Content{Header: message.Header{Destination: recordsName}, Body: message.Body{Kind: message.BytesBody, Bytes: record}}
		m, err := h.broker.Compose(new(queue.Turn), content)
		if err != nil {
			batch.Discard()
			return nil, err
		}
		batch.Store(k.backlog, m, store.Origin{})
	}
	batch.WhenNumbered(func() {
		for _, m := range batch.Messages {
			keys = append(keys, m.Sequence)
		}
	})
	err := h.commit(batch)
	return keys, err
}

// stored is a message that has been read.
type stored struct {
	key store.Key
	*message.Message
}

// readSome reads the first of some ascending keys, and returns the keys that are left. It passes over a message that
// has gone, or is damaged: the store reports damage itself.
func (h *History) readSome(keys []store.Key) (found []stored, rest []store.Key, err error) {
	var bytes int64
	rest = keys
	err = h.broker.Log.Read(queue.InStore, keys, func(key store.Key, m *message.Message) bool {
		found, bytes = append(found, stored{key, m}), bytes+m.Size()
		rest = rest[slices.Index(rest, key)+1:]
		return bytes < stepBytes
	})
	switch {
	case errors.Is(err, store.ErrDamaged):
		return found, rest[min(1, len(rest)):], nil
	case bytes < stepBytes:
		return found, nil, err
	}
	return found, rest, err
}

// read yields the messages of ascending keys, a step at a time. An error ends it.
func (h *History) read(ctx context.Context, keys *store.Keys) iter.Seq2[[]stored, error] {
	return func(yield func([]stored, error) bool) {
		buffer := make([]store.Key, min(keys.GetCardinality(), stepMessages))
		all := keys.ManyIterator()
		var next []store.Key
		for len(buffer) > 0 {
			if len(next) == 0 {
				next = buffer[:all.NextMany(buffer)]
			}
			if len(next) == 0 {
				return
			}
			var found []stored
			err := h.interruption(ctx)
			if err == nil {
				found, next, err = h.readSome(next)
			}
			if !yield(found, err) || err != nil {
				return
			}
		}
	}
}

// interruption returns why long work has to end, or nil.
func (h *History) interruption(ctx context.Context) error {
	if h.broker.Tasks.IsStopping() {
		return failure.ErrStopped
	}
	return ctx.Err()
}

// errEnough ends readRecords early, and is not passed on.
var errEnough = errors.New("no more is wanted")

// readRecords visits the records of some keys in their order. It logs and passes over one that is malformed.
func (h *History) readRecords(ctx context.Context, keys *store.Keys, visit func(key store.Key, record []byte) error) error {
	for found, err := range h.read(ctx, keys) {
		if err != nil {
			return err
		}
		for _, each := range found {
			body, err := each.Body()
			if err == nil {
				err = visit(each.key, body.Bytes)
			}
			if errors.Is(err, errEnough) {
				return nil
			}
			if err != nil {
				h.broker.Logger.Error("cannot read a part of history", "record", each.key, "error", err)
			}
		}
	}
	return nil
}

func keysOf(keys ...store.Key) *store.Keys {
	set := new(store.Keys)
	for _, key := range keys {
		set.Add(key)
	}
	return set
}

// readSteps visits the steps of some pages in their order.
func (h *History) readSteps(ctx context.Context, pages *store.Keys, visit func(*step)) error {
	return h.readRecords(ctx, pages, func(_ store.Key, record []byte) error {
		_, err := readPage(record, visit)
		return err
	})
}

// lastPageBefore returns the last page that was closed before a time, and its header. The key is 0 if there is none.
func (s *section) lastPageBefore(ctx context.Context, at int64) (found store.Key, header pageHeader, _ error) {
	pages := s.pages.copyKeys()
	for low, high := uint64(0), pages.GetCardinality(); low < high; {
		middle := (low + high) / 2
		key, err := pages.Select(middle)
		if err != nil {
			return 0, header, err
		}
		var read pageHeader
		err = s.history.readRecords(ctx, keysOf(key), func(_ store.Key, record []byte) (err error) {
			read, err = readPage(record, nil)
			return err
		})
		switch {
		case err != nil:
			return 0, header, err
		case read.closedAt == 0: // It has gone, or cannot be read.
			pages.Remove(key)
			high--
		case read.closedAt < at:
			found, header, low = key, read, middle+1
		default:
			high = middle
		}
	}
	return found, header, nil
}
