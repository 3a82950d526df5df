package queue

import "github.com/godwit-mq/godwit/internal/message"

// maxPassingOutboxes bounds the buffers that one turn fills by passing.
const maxPassingOutboxes = 64

// Passer is a Sink that may take a message which its client will not acknowledge.
type Passer interface {
	// Pass either reports false, or has sent the message on its way and keeps nothing of it. It is called under locks.
	Pass(t *Turn, d Dispatch) bool
}

// Pass is a Put, a dispatch and its acknowledgement in one, for a message that is in no tier. It reports false, and does
// nothing, unless the consumer whose turn it is takes the message at once. The queue keeps nothing of it.
func (q *Queue) Pass(t *Turn, m *message.Message) bool {
	if m.GroupID != "" || m.ExpiredAt(t.Now()) || len(t.flushers) >= maxPassingOutboxes {
		return false
	}
	q.mu.Lock()
	defer q.mu.Unlock()
	s := q.firstInLine(q.matching(m), false)
	if s == nil || !s.consumer.pass(t, Dispatch{Message: m, Destination: q.destinationOf(m), Consumer: s.consumer}) {
		return false
	}
	s.lagging = false
	q.noteServed(s)
	waitMillis := max(t.Now()-m.InTime, 0)
	q.observeWait(waitMillis)
	q.Counters.Arrive(m)
	q.Counters.pass(waitMillis)
	if totals := q.totalsOf(m); totals != nil {
		totals.pass(waitMillis)
	}
	return true
}

func (c *Consumer) pass(t *Turn, d Dispatch) bool {
	sink, ok := c.options.Sink.(Passer)
	if !ok {
		return false
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if len(c.pending.deliveries) > 0 || !c.ready() || !sink.Pass(t, d) {
		return false
	}
	c.health.Dispatched++
	c.health.Dequeued++
	c.health.LastAck = t.Now()
	return true
}

func (c *Counters) pass(waitMillis int64) {
	c.dispatch(waitMillis)
	c.Dequeued.Add(1)
}
