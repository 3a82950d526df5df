package backup

import (
	"cmp"
	"context"
	"errors"
	"fmt"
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
// is refused by Verify.
func (t *Tap) Backup(ctx context.Context, to io.Writer) error {
	w, err := t.openWindow()
	if err != nil {
		return err
	}
	defer t.closeWindow(w)
	c := &copier{from: t.Store, out: newEncoder(ctx, to)}
	// done is the last sequence number that earlier rounds have covered.
	done, fewest := uint64(0), uint64(math.MaxUint64)
	for setbacks := 0; setbacks < maxSetbacks; {
		taken, err := t.takeCensus(ctx, w)
		if err != nil {
			return err
		}
		if err := c.checkGone(taken.Contents); err != nil {
			return err
		}
		count, err := c.round(taken, done)
		if err != nil {
			return err
		}
		if c.missed.IsEmpty() {
			return c.out.finish(taken.Contents)
		}
		// A round that saves less than an eighth is no progress either, which bounds the number of rounds.
		if count >= fewest-fewest/8 {
			setbacks++
		}
		done, fewest = taken.LastSequence, min(fewest, count)
	}
	return ErrOutrun
}

type copier struct {
	from store.Store
	out  *encoder
	// missed has the sequence numbers that the last round did not find.
	missed store.Keys
}

// checkGone makes sure that the messages which the last round missed had been consumed.
func (c *copier) checkGone(contents store.Contents) error {
	if c.missed.IsEmpty() {
		return nil
	}
	last := c.missed.Maximum()
	for sequence := range messagesOf(contents, c.missed.Minimum()-1) {
		if sequence > last {
			break
		}
		if c.missed.Contains(sequence) {
			return fmt.Errorf("%w: message %d is in a backlog, but cannot be read", store.ErrDamaged, sequence)
		}
	}
	c.missed.Clear()
	return nil
}

// round copies the messages of a census that come after done, and returns how many it has.
func (c *copier) round(taken *census, done uint64) (count uint64, err error) {
	for range messagesOf(taken.Contents, done) {
		count++
	}
	c.out.round(count)
	page := make([]store.Key, 0, pageKeys)
	for sequence, targets := range messagesOf(taken.Contents, done) {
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

// copy writes the messages that the store still has, and notes the others.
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
		if err != nil {
			return err
		}
		if !c.out.isFull() {
			miss(len(keys))
		}
		if err := c.out.flushIfFull(); err != nil {
			return err
		}
	}
	return nil
}
