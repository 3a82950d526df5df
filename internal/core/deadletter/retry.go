package deadletter

import (
	"errors"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/godwit-mq/godwit/internal/core/broker"
	"github.com/godwit-mq/godwit/internal/core/commit"
	"github.com/godwit-mq/godwit/internal/core/discard"
	"github.com/godwit-mq/godwit/internal/core/quota"
	"github.com/godwit-mq/godwit/internal/queue"
	"github.com/godwit-mq/godwit/internal/store"
)

const (
	retryPeriod = time.Second
	// rejectedAgainDelay is how long a message is kept from consumers after one has rejected it in its dead-letter queue.
	rejectedAgainDelay = time.Minute
)

// retries knows the backlogs whose queues have set messages aside. There may be as many of those messages as the store
// holds, so they share one timer, and each backlog gets one line in the log.
type retries struct {
	mu        sync.Mutex // guards what follows
	obstacles map[*broker.Backlog]obstacle
	// scheduled is set from the start of the timer to the end of its round.
	scheduled bool
}

// obstacle is a backlog's last failure. blocking is set if an attempt of this round has failed as the next would too.
type obstacle struct {
	err      error
	blocking bool
}

// note is kept with a message that is set aside. An expired one has none, as there may be millions.
type note struct {
	cause broker.Cause
	// returnAt, unless it is 0, is when a rejected dead letter goes back to its consumers.
	returnAt int64
}

func (h *Handler) retryLater(t *queue.Turn, d *queue.Delivery, cause broker.Cause, err error) {
	bl, r := broker.BacklogOf(d), &h.retries
	switch {
	case errors.Is(err, errRejectedAgain):
		d.SetAside(t, note{cause, t.Now() + rejectedAgainDelay.Milliseconds()})
	case cause.Reason == discard.Expired:
		d.SetAside(t, nil)
	default:
		d.SetAside(t, note{cause: cause})
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.obstacles == nil {
		r.obstacles = map[*broker.Backlog]obstacle{}
	}
	last, known := r.obstacles[bl]
	if !known {
		h.broker.Logger.Warn("cannot dead-letter messages yet", "destination", bl.Name, "error", err)
	}
	blocking := quota.LacksSpace(err) || errors.Is(err, errDiskBehind) || errors.Is(err, store.ErrAway)
	r.obstacles[bl] = obstacle{err, last.blocking || blocking}
	if !r.scheduled {
		r.scheduled = true
		h.broker.Tasks.After(retryPeriod, h.retryAll)
	}
}

// Obstacle returns why the messages that a backlog has set aside have not become dead letters, or nil.
func (h *Handler) Obstacle(bl *broker.Backlog) error { return h.retries.obstacleOf(bl).err }

func (r *retries) obstacleOf(bl *broker.Backlog) obstacle {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.obstacles[bl]
}

func (h *Handler) retryAll(t *queue.Turn) {
	for _, bl := range h.retries.beginRound() {
		h.retryBacklog(t, bl)
	}
	if h.retries.endRound() {
		h.broker.Tasks.After(retryPeriod, h.retryAll)
	}
}

// beginRound returns the backlogs that still have messages set aside, and forgets the others.
func (r *retries) beginRound() []*broker.Backlog {
	r.mu.Lock()
	defer r.mu.Unlock()
	for bl, last := range r.obstacles {
		if bl.Queue.Status().SetAside == 0 {
			delete(r.obstacles, bl)
		} else {
			r.obstacles[bl] = obstacle{err: last.err}
		}
	}
	return slices.Collect(maps.Keys(r.obstacles))
}

// endRound reports whether another round is needed.
func (r *retries) endRound() bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.scheduled = len(r.obstacles) > 0
	return r.scheduled
}

func (h *Handler) retryBacklog(t *queue.Turn, bl *broker.Backlog) {
	for from := store.Key(0); !h.broker.Tasks.IsStopping() && !h.retries.obstacleOf(bl).blocking; {
		d, kept := bl.Queue.TakeAside(from)
		if d == nil {
			return
		}
		first := from == 0
		from = d.Key() + 1
		switch n, noted := kept.(note); {
		case !noted:
			h.Handle(t, d, broker.Cause{Reason: discard.Expired})
		case n.returnAt == 0:
			h.Handle(t, d, n.cause)
		case n.returnAt > t.Now():
			d.SetAside(t, n)
		default:
			d.Restart(t)
		}
		t.Finish()
		// While the disk stays full, a round should read one message in vain and not thousands.
		if first && h.broker.Wait(func(t *queue.Turn, done commit.Done) { h.broker.Log.NewBatch().Commit(t, &bl.Pipeline, done) }) != nil {
			return
		}
		h.broker.Quota.AwaitDisk(t, nil)
	}
}
