package backup

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"iter"
	"maps"
	"slices"

	"github.com/godwit-mq/godwit/internal/store"
)

// Errors about the store that a backup goes into.
var (
	ErrNotEmpty   = errors.New("the store is not empty, or has held messages before; restore into a new folder or database")
	ErrUnfinished = errors.New("a restore into this store did not finish; " +
		"run godwit restore again with the same backup, or delete the store")
)

// markPrefix starts the definition of a backlog that exists from the first batch of a restore until its last.
// No broker can read it, so none starts on half a store.
const markPrefix = "unfinished restore of "

// batchBytes limits a batch of more than one message.
const batchBytes = 4 << 20

func markOf(contents store.Contents) (mark store.Definition, found bool) {
	for id, backlog := range contents.Backlogs {
		if bytes.HasPrefix(backlog.Definition, []byte(markPrefix)) {
			return store.Definition{Backlog: id, Data: backlog.Definition}, true
		}
	}
	return mark, false
}

// Restore starts a new store, and fills it from the stream that Verify has returned summary for. Given a store in which
// it was interrupted, it goes on from there. The caller closes the store. progress may be nil.
func Restore(ctx context.Context, into store.Store, from io.Reader, summary Summary, progress Progress) error {
	want := summary.Contents
	mark := store.Definition{
		Backlog: want.LastBacklog + 1,
		Data:    fmt.Appendf(nil, "%s%08x, up to message %d", markPrefix, summary.checksum, want.LastSequence),
	}
	l := &loader{into: into, completed: make(chan struct{}, 1)}
	held := into.Start(func([]*store.Batch) { l.completed <- struct{}{} })
	switch left, found := markOf(held); {
	case !found && (held.LastSequence > 0 || held.LastBacklog > 0):
		return ErrNotEmpty
	case !found:
		for _, id := range slices.Sorted(maps.Keys(want.Backlogs)) {
			l.batch.Defines = append(l.batch.Defines, store.Definition{Backlog: id, Data: want.Backlogs[id].Definition})
		}
		l.batch.Defines = append(l.batch.Defines, mark)
	case !bytes.Equal(left.Data, mark.Data) || held.LastSequence > want.LastSequence:
		return ErrUnfinished
	}

	next, stop := iter.Pull2(MessagesOf(want, held.LastSequence))
	defer stop()
	wanted, targets, _ := next()
	last := held.LastSequence
	again, err := scan(ctx, from, progress, func(add store.Add) error {
		if add.Sequence != wanted {
			return nil
		}
		add.Targets, last = slices.Clone(targets), add.Sequence
		wanted, targets, _ = next()
		return l.add(add)
	})
	if err != nil {
		return err
	}
	if again.checksum != summary.checksum {
		return errors.New("the backup changed while it was restored")
	}
	// A message for no backlog keeps the numbers of consumed ones from being used again.
	if want.LastSequence > last {
		l.batch.Adds = append(l.batch.Adds, store.Add{Sequence: want.LastSequence})
	}
	l.batch.Drops = []store.BacklogID{mark.Backlog}
	return l.commit()
}

// loader has one batch under way at a time, so that an interrupted store holds all messages up to its last.
type loader struct {
	into      store.Store
	completed chan struct{}
	batch     store.Batch
	payloads  []byte
	bytes     int
}

func (l *loader) add(add store.Add) error {
	const targetBytes = 16
	size := len(add.Payload) + overheadBytes + targetBytes*len(add.Targets)
	if l.bytes > 0 && l.bytes+size > batchBytes {
		if err := l.commit(); err != nil {
			return err
		}
	}
	start := len(l.payloads)
	l.payloads = append(l.payloads, add.Payload...)
	add.Payload = l.payloads[start:]
	l.batch.Adds, l.bytes = append(l.batch.Adds, add), l.bytes+size
	return nil
}

func (l *loader) commit() error {
	l.into.Append(&l.batch)
	<-l.completed
	err := l.batch.Err
	l.batch, l.payloads, l.bytes = store.Batch{Adds: l.batch.Adds[:0]}, l.payloads[:0], 0
	return err
}
