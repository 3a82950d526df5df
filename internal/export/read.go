package export

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/godwit-mq/godwit/internal/message"
	"github.com/godwit-mq/godwit/internal/store"
)

const pageKeys = 1024

var errMissing = fmt.Errorf("%w: the store lacks it", store.ErrDamaged)

// unusable marks an error as the fault of one message.
func unusable(err error) error { return fmt.Errorf("%w: %w", store.ErrDamaged, err) }

func (e *exporter) begin(doing string, total uint64) { e.doing, e.done, e.total = doing, 0, total }

// read visits messages, each of which is valid only during the call. visit may fail with an unusable error.
func (e *exporter) read(keys *store.Keys, visit func(store.Key, *message.Message) error) error {
	page := make([]store.Key, min(keys.GetCardinality(), pageKeys))
	for all := keys.ManyIterator(); len(page) > 0; {
		page = page[:all.NextMany(page)]
		for rest := page; len(rest) > 0; {
			done, err := e.readUntilFailure(rest, visit)
			if err != nil {
				if err = e.skip(rest[done], err); err != nil {
					return err
				}
				done++
			}
			rest = rest[done:]
		}
	}
	return nil
}

// readUntilFailure returns how many keys it is done with. An error is about the next.
func (e *exporter) readUntilFailure(keys []store.Key, visit func(store.Key, *message.Message) error) (done int, failure error) {
	err := e.from.Read(keys, func(key store.Key, format byte, payload []byte) bool {
		if failure = e.ctx.Err(); failure != nil || key != keys[done] {
			return false
		}
		m, err := e.parse(key, format, payload)
		if err != nil {
			failure = unusable(err)
		} else {
			failure = visit(key, m)
		}
		if failure == nil {
			done++
			e.done++
			e.Progress(e.doing, e.done, e.total)
		}
		return failure == nil
	})
	if done == len(keys) {
		return done, nil
	}
	return done, cmp.Or(failure, err, errMissing)
}

// skip returns nil if the export is to go on without a message.
func (e *exporter) skip(key store.Key, cause error) error {
	switch sequence := store.SequenceOf(key); {
	case !errors.Is(cause, store.ErrDamaged):
		return cause
	case !e.SkipDamaged:
		return fmt.Errorf("message %d: %w; give --skip-damaged to go on without it", sequence, cause)
	case e.damaged.CheckedAdd(sequence):
		e.Logger.Warn("skipping a damaged message", "sequence", sequence, "error", cause)
	}
	return nil
}

// parse returns the message that a consumer is owed.
func (e *exporter) parse(key store.Key, code byte, payload []byte) (*message.Message, error) {
	at := slices.IndexFunc(e.Formats, func(f message.Format) bool { return f.Code() == code })
	if at < 0 {
		return nil, fmt.Errorf("its format %d is unknown", code)
	}
	m, err := e.Formats[at].Parse(payload)
	switch sequence := store.SequenceOf(key); {
	case err != nil:
		return nil, err
	case e.notes.Contains(sequence):
		return e.messageInNote(sequence, m)
	case e.delayed.Contains(sequence):
		_, m, err = detach(m)
	}
	return m, err
}

func (e *exporter) newID() message.ID {
	e.lastID.Sequence++
	return e.lastID
}
