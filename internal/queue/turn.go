package queue

import "time"

// EventKind tells what happened.
type EventKind uint8

// The kinds of event.
const (
	// Expired and Evicted carry a Delivery that no consumer has. The host must settle it or return it.
	Expired EventKind = iota
	Evicted
	// Dispatched carries a Dispatch, for a consumer that is Watched.
	Dispatched
	// Returned carries a Delivery that such a consumer has handed back, or left behind as it closed.
	Returned
	// Slow tells that a consumer's prefetch has filled while more messages wait.
	Slow
	// Unreadable carries the error of a tier. The queue tries again later.
	Unreadable
	// Uncounted tells that deliveries wait for their counts to be stored. The host must answer with CountsStored.
	Uncounted
)

// Event is something that a queue's host has to hear of.
type Event struct {
	Kind     EventKind
	Queue    *Queue
	Consumer *Consumer
	Delivery *Delivery
	Dispatch *Dispatch
	Err      error
}

// Flusher has output waiting.
type Flusher = interface{ Flush() }

// LongestTurn is when a loop that a sender can keep supplied leaves the rest to another goroutine, so that its turn ends.
const LongestTurn = 2 * time.Millisecond

// Turn gathers the work that has to wait until no lock is held. A goroutine passes its turn to every call, and
// finishes it before it blocks, so all that one socket read or one disk sync brought about leaves in one write for each
// connection. The zero value is ready, and a finished turn can be used again.
type Turn struct {
	nowMillis int64
	events    []Event
	deferred  []func(*Turn)
	refills   []*Consumer
	flushers  []Flusher
}

// Now returns the time in milliseconds since 1970. The clock is read once in each turn.
func (t *Turn) Now() int64 {
	if t.nowMillis == 0 {
		t.nowMillis = time.Now().UnixMilli()
	}
	return t.nowMillis
}

// HasCallbacks reports whether Finish would call a host or deferred work, either of which may wait for any lock.
func (t *Turn) HasCallbacks() bool { return len(t.events)+len(t.deferred) > 0 }

// Defer has Finish call work.
func (t *Turn) Defer(work func(*Turn)) { t.deferred = append(t.deferred, work) }

// Deferred counts the work that Defer has been given.
func (t *Turn) Deferred() int { return len(t.deferred) }

// Flush has Finish flush f, after all else.
func (t *Turn) Flush(f Flusher) { t.flushers = append(t.flushers, f) }

// Absorb takes over the flushes of a turn that was given to PutEarly.
func (t *Turn) Absorb(other *Turn) { drain(&other.flushers, t.Flush) }

// takeWork takes over all else. It cannot wait as a flush can: a sink that has deferred its work once does not ask again.
func (t *Turn) takeWork(other *Turn) {
	drain(&other.events, t.report)
	drain(&other.deferred, t.Defer)
	drain(&other.refills, t.refillLater)
	other.nowMillis = 0
}

func (t *Turn) report(event Event) { t.events = append(t.events, event) }

func (t *Turn) refillLater(c *Consumer) {
	if n := len(t.refills); n == 0 || t.refills[n-1] != c {
		t.refills = append(t.refills, c)
	}
}

// Finish does the gathered work, and the work that this causes.
func (t *Turn) Finish() {
	for len(t.events)+len(t.deferred)+len(t.refills) > 0 {
		drain(&t.events, func(event Event) { event.Queue.options.Host.Handle(t, event) })
		drain(&t.deferred, func(work func(*Turn)) { work(t) })
		drain(&t.refills, func(c *Consumer) { c.refill(t) })
	}
	// Flush in reverse: the last outbox to be touched is the sender's, and the sender is waiting to send more.
	for i := len(t.flushers) - 1; i >= 0; i-- {
		t.flushers[i].Flush()
	}
	drain(&t.flushers, func(Flusher) {})
	t.nowMillis = 0
}

// drain empties a list that may grow meanwhile. It keeps the list's memory for the next turn, unless that is large.
func drain[T any](list *[]T, do func(T)) {
	for i := 0; i < len(*list); i++ {
		do((*list)[i])
	}
	const keptLength = 128
	clear(*list)
	*list = (*list)[:0]
	if cap(*list) > keptLength {
		*list = nil
	}
}

// InTurn runs work in a turn of its own.
func InTurn(work func(*Turn)) {
	var t Turn
	work(&t)
	t.Finish()
}
