// Package flow is producer flow control. A send or a commit that has reached a limit waits here, while its connection
// goes on being read, so that the acknowledgements which make room still arrive.
//
// A connection's blocked requests for one destination, or of one transaction, form a line, and keep their order. Each
// line waits on the list of the limit that its first request has reached. One goroutine watches each limit that has a
// list; a line costs only a timer.
package flow

import (
	"container/list"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"github.com/godwit-mq/godwit/internal/core/commit"
	"github.com/godwit-mq/godwit/internal/core/discard"
	"github.com/godwit-mq/godwit/internal/core/quota"
	"github.com/godwit-mq/godwit/internal/core/task"
	"github.com/godwit-mq/godwit/internal/queue"
	"github.com/godwit-mq/godwit/internal/usage"
)

// diskPoll is how often a limit on disk is looked at. A store does not tell when it has freed space.
const diskPoll = 25 * time.Millisecond

// Control has the lists of all limits.
type Control struct {
	Quota    *quota.Quota
	Log      *commit.Log
	Tasks    *task.Group
	Discards *discard.Counts
	Logger   *slog.Logger

	// spool has the messages of requests that do not fit in memory. unspooling reads them back one at a time.
	spool      atomic.Pointer[commit.Backlog]
	unspooling usage.Serial
	// changes counts the reloads and the closings of senders. A line that was running meanwhile runs again.
	changes atomic.Uint64

	mu    sync.Mutex // guards lists, and each line's place in one
	lists map[quota.Bound]*list.List
}

// place is where a line waits.
type place struct {
	list    *list.List // nil while the line is running
	element *list.Element
	timer   *time.Timer
}

// enlist makes a line wait for a limit, but for no longer than patience. It reports false if the line has to run again
// at once, because something has changed since it read changes.
func (c *Control) enlist(l *line, limit *quota.Limit, patience time.Duration, changes uint64) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.changes.Load() != changes {
		return false
	}
	waiting := c.lists[limit.Bound]
	if waiting == nil {
		if !c.Tasks.Enter() {
			return false
		}
		if c.lists == nil {
			c.lists = map[quota.Bound]*list.List{}
		}
		waiting = list.New()
		c.lists[limit.Bound] = waiting
		go c.watch(limit, waiting)
	}
	l.place = place{waiting, waiting.PushBack(l), c.Tasks.After(patience, func(t *queue.Turn) { c.wake(t, l) })}
	if l.isNext {
		waiting.MoveToFront(l.element)
		l.isNext = false
	}
	return true
}

// delist needs c.mu, and reports whether the line was waiting. The caller then runs it.
func (l *line) delist() bool {
	if l.list == nil {
		return false
	}
	l.list.Remove(l.element)
	l.timer.Stop()
	l.place = place{}
	return true
}

// wake runs a line, unless it is running.
func (c *Control) wake(t *queue.Turn, l *line) {
	c.mu.Lock()
	waited := l.delist()
	c.mu.Unlock()
	if waited {
		l.run(t)
	}
}

// watch runs the lines of a list in turn whenever their limit has room, until the list is empty.
func (c *Control) watch(limit *quota.Limit, waiting *list.List) {
	defer c.Tasks.Leave()
	var t queue.Turn
	for {
		hasRoom := !limit.IsReached() || c.Tasks.IsStopping()
		first, more := c.takeFirst(limit.Bound, waiting, hasRoom)
		if first != nil {
			first.run(&t)
			continue
		}
		t.Finish()
		if !more {
			return
		}
		var room <-chan struct{}
		poll := diskPoll
		if limit.Meter != nil && limit.Meter.Limit() == limit.Bytes {
			room, poll = limit.Meter.Room(), time.Second
		}
		select {
		case <-room:
		case <-time.After(poll):
		case <-c.Tasks.Stopping():
		}
	}
}

// takeFirst returns the first line of a list if there is room for it. It deletes a list that is empty.
func (c *Control) takeFirst(bound quota.Bound, waiting *list.List, hasRoom bool) (first *line, more bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if waiting.Len() == 0 {
		delete(c.lists, bound)
		return nil, false
	}
	if hasRoom {
		first, _ = waiting.Front().Value.(*line)
		first.delist()
		first.isNext = true
	}
	return first, true
}

// Retry attempts all blocked requests again, as the settings have changed.
func (c *Control) Retry() {
	c.changes.Add(1)
	var lines []*line
	c.mu.Lock()
	for _, waiting := range c.lists {
		for each := waiting.Front(); each != nil; each = each.Next() {
			l, _ := each.Value.(*line)
			lines = append(lines, l)
		}
	}
	c.mu.Unlock()
	c.wakeAll(lines)
}

func (c *Control) wakeAll(lines []*line) {
	if len(lines) == 0 {
		return
	}
	c.Tasks.Go(func() {
		queue.InTurn(func(t *queue.Turn) {
			for _, l := range lines {
				c.wake(t, l)
			}
		})
	})
}
