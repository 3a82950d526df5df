// Package backup copies a store that is in use into one stream, and fills a new store from such a stream.
//
// A backup is the store as it was at one snapshot, the last of several. Each round takes a snapshot and copies the messages
// that are new in it. Nothing is held back meanwhile, so some may be consumed before their turn; then another round
// follows, whose snapshot no longer has them. The first round that misses nothing ends the backup.
//
// A busy queue always has messages that are gone a moment after a snapshot. So while a backup runs, it keeps the payloads
// that were stored last, and reads only the older ones from the store.
//
// format.go draws the stream.
package backup

import (
	"bytes"
	"context"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/godwit-mq/godwit/internal/store"
)

const (
	// maxBackups limits how many backups of one store run at a time.
	maxBackups = 4
	// recentBytes limits the payloads that a backup keeps for the round under way, and again for the next.
	recentBytes = 16 << 20
	// overheadBytes is what a message in memory costs beside its payload.
	overheadBytes = 128
)

// ErrBusy refuses a backup while too many others are running.
var ErrBusy = fmt.Errorf("%d backups are running already; try again when one has ended", maxBackups)

// Tap is a store that can be backed up while it is in use.
type Tap struct {
	store.Store
	recentBytes int
	unfinished  bool

	// watching counts the backups, and the snapshots that they have asked for.
	watching atomic.Int32
	mutex    sync.Mutex // guards windows, and what they hold
	windows  []*window
}

// NewTap wraps a store that has not been started.
func NewTap(s store.Store) *Tap { return &Tap{Store: s, recentBytes: recentBytes} }

// Start implements store.Store.
func (t *Tap) Start(completed func([]*store.Batch)) store.Contents {
	contents := t.Store.Start(func(batches []*store.Batch) {
		if t.watching.Load() > 0 {
			batches = t.watch(batches)
		}
		if len(batches) > 0 {
			completed(batches)
		}
	})
	if mark, found := markOf(contents); found {
		// The restore did not finish. A broker that is shown only its mark cannot read that, and stops without a change.
		t.unfinished = true
		contents.Backlogs = map[store.BacklogID]store.Backlog{mark.Backlog: contents.Backlogs[mark.Backlog]}
	}
	return contents
}

// Unfinished reports whether the store was started on a restore that had not come to its end.
func (t *Tap) Unfinished() bool { return t.unfinished }

// watch shows the batches to the backups, and returns those that are not the backups' own.
func (t *Tap) watch(batches []*store.Batch) []*store.Batch {
	t.mutex.Lock()
	defer t.mutex.Unlock()
	others := make([]*store.Batch, 0, len(batches))
	for _, batch := range batches {
		if c, own := batch.Owner.(*snapshot); own {
			c.recent, *c.window = c.window.messages, window{}
			close(c.taken)
			t.watching.Add(-1)
			continue
		}
		others = append(others, batch)
		for _, w := range t.windows {
			w.keep(batch, t.recentBytes)
		}
	}
	return others
}

// window has the last messages that were stored since a backup's previous snapshot, without a gap.
type window struct {
	messages []store.Add
	bytes    int
}

func (w *window) keep(batch *store.Batch, limitBytes int) {
	for i := range batch.Adds {
		switch add := &batch.Adds[i]; {
		case batch.Err != nil || add.Duplicate:
		case len(add.Payload) > limitBytes:
			*w = window{}
		default:
			w.messages = append(w.messages, store.Add{Sequence: add.Sequence, Format: add.Format, Payload: bytes.Clone(add.Payload)})
			w.bytes += len(add.Payload) + overheadBytes
			for w.bytes > limitBytes {
				w.bytes -= len(w.messages[0].Payload) + overheadBytes
				w.messages[0] = store.Add{}
				w.messages = w.messages[1:]
			}
		}
	}
}

func (t *Tap) openWindow() (*window, error) {
	t.mutex.Lock()
	defer t.mutex.Unlock()
	if len(t.windows) == maxBackups {
		return nil, ErrBusy
	}
	w := new(window)
	t.windows = append(t.windows, w)
	t.watching.Add(1)
	return w, nil
}

func (t *Tap) closeWindow(w *window) {
	t.mutex.Lock()
	defer t.mutex.Unlock()
	t.windows = slices.DeleteFunc(t.windows, func(open *window) bool { return open == w })
	t.watching.Add(-1)
}

// snapshot is the contents of the store at one moment, and what a window held at that moment.
type snapshot struct {
	store.Contents
	recent []store.Add

	window *window
	taken  chan struct{}
}

func (t *Tap) takeSnapshot(ctx context.Context, w *window) (*snapshot, error) {
	c := &snapshot{window: w, taken: make(chan struct{})}
	var snapshot store.Snapshot
	batch := &store.Batch{Snapshot: &snapshot, Owner: c}
	t.watching.Add(1)
	t.Append(batch)
	select {
	case <-c.taken:
		if batch.Err != nil {
			return nil, batch.Err
		}
		c.Contents = snapshot()
		return c, nil
	case <-ctx.Done():
		return nil, context.Cause(ctx)
	}
}
