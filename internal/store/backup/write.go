package backup

import (
	"cmp"
	"context"
	"errors"
	"io"
	"math"
	"slices"

	"github.com/godwit-mq/godwit/internal/store"
)

const (
	// A page is read from the store before any of it is written, so that a slow reader holds nothing of the store's.
	// Its last message may take it past pageBytes.
	pageKeys, pageBytes = 1024, 1 << 20
	// maxSetbacks is how many rounds may have no less to copy than an earlier one.
	maxSetbacks = 16
)

// ErrOutrun ends a backup whose rounds do not get shorter.
var ErrOutrun = errors.New("messages pass through a backlog faster than the backup is read; " +
	"write it to a faster place, or at a quieter time")

// Backup writes what the store holds at one moment between its call and its return. If it fails, what it has written
// is refused by Verify. It leaves out the messages that are damaged or missing, and returns how many those are.
func (t *Tap) Backup(ctx context.Context, to io.Writer) (damaged uint64, _ error) {
	w, err := t.openWindow()
	if err != nil {
		return 0, err
	}
	defer t.closeWindow(w)
	c := &copier{from: t.Store, out: newEncoder(ctx, to)}
	// done is the last sequence number that earlier rounds have covered.
	done, fewest := uint64(0), uint64(math.MaxUint64)
	for setbacks := 0; setbacks < maxSetbacks; {
		taken, err := t.takeSnapshot(ctx, w)
		if err != nil {
			return 0, err
		}
		// What the last round missed has been consumed, or else is damaged.
		c.absent.Or(&c.missed)
		c.missed.Clear()
		count, err := c.round(taken, done)
		if err != nil {
			return 0, err
		}
		if c.missed.IsEmpty() {
			damaged = leaveOut(taken.Contents, &c.absent)
			return damaged, c.out.finish(taken.Contents, damaged)
		}
		// A round that saves less than an eighth is no progress either, which bounds the number of rounds.
		if count >= fewest-fewest/8 {
			setbacks++
		}
		done, fewest = taken.LastSequence, min(fewest, count)
	}
	return 0, ErrOutrun
}

type copier struct {
	from store.Store
	out  *encoder
	// missed has the sequence numbers that the round under way could not read, and absent those of earlier rounds.
	missed, absent store.Keys
}

// leaveOut takes messages out of all backlogs, and returns how many of them were in any.
func leaveOut(contents store.Contents, sequences *store.Keys) (count uint64) {
	if sequences.IsEmpty() {
		return 0
	}
	var refs []store.Ref
	last := sequences.Maximum()
	for sequence, targets := range MessagesOf(contents, sequences.Minimum()-1) {
		if sequence > last {
			break
		}
		if !sequences.Contains(sequence) {
			continue
		}
		count++
		for _, target := range targets {
			refs = append(refs, store.Ref{Backlog: target.Backlog, Key: store.KeyOf(target.Rank, sequence)})
		}
	}
	for _, ref := range refs {
		contents.Backlogs[ref.Backlog].Keys.Remove(ref.Key)
	}
	return count
}

// round copies the messages of a snapshot that come after done, and returns how many it has.
func (c *copier) round(taken *snapshot, done uint64) (count uint64, err error) {
	for range MessagesOf(taken.Contents, done) {
		count++
	}
	c.out.round(count)
	page := make([]store.Key, 0, pageKeys)
	for sequence, targets := range MessagesOf(taken.Contents, done) {
		at, recent := slices.BinarySearchFunc(taken.recent, sequence, func(add store.Add, sequence uint64) int {
			return cmp.Compare(add.Sequence, sequence)
		})
		if !recent {
			page = append(page, store.KeyOf(targets[0].Rank, sequence))
		}
		if recent || len(page) == pageKeys {
			if err := c.copy(page); err != nil {
				return 0, err
			}
			page = page[:0]
		}
		if recent {
			c.out.message(sequence, taken.recent[at].Format, taken.recent[at].Payload)
			if err := c.out.flushIfFull(); err != nil {
				return 0, err
			}
		}
	}
	return count, c.copy(page)
}

// copy writes the messages that the store can still read, and notes the others.
func (c *copier) copy(keys []store.Key) error {
	miss := func(count int) {
		for _, key := range keys[:count] {
			c.missed.Add(store.SequenceOf(key))
		}
		keys = keys[count:]
	}
	for len(keys) > 0 {
		err := c.from.Read(keys, func(key store.Key, format byte, payload []byte) bool {
			miss(slices.Index(keys, key))
			keys = keys[1:]
			c.out.message(store.SequenceOf(key), format, payload)
			return !c.out.isFull()
		})
		switch {
		case errors.Is(err, store.ErrDamaged):
			miss(min(1, len(keys)))
		case err != nil:
			return err
		case !c.out.isFull():
			miss(len(keys))
		}
		if err := c.out.flushIfFull(); err != nil {
			return err
		}
	}
	return nil
}
