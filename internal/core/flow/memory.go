package flow

import (
	"github.com/godwit-mq/godwit/internal/core/commit"
	"github.com/godwit-mq/godwit/internal/core/failure"
	"github.com/godwit-mq/godwit/internal/message"
	"github.com/godwit-mq/godwit/internal/queue"
	"github.com/godwit-mq/godwit/internal/store"
	"github.com/godwit-mq/godwit/internal/usage"
)

// A connection is read until one of its sends is blocked, so sends go on arriving when Meters.Blocked is full.
// A large one then waits in the spool. Any other overflows into Transit.Accepted, which holds up large frames once it is
// full too; line.makeWay ends that.

// lineBytes estimates a line, with the closed connection that it may keep, and requestBytes a place in it.
const lineBytes, requestBytes = 8 << 10, 512

// hold decides where a request's message waits. It blocks while the spool writes.
func (c *Control) hold(t *queue.Turn, r *blocked) {
	r.heldBytes = requestBytes
	if r.Message == nil {
		return
	}
	q := c.Quota
	r.size = r.Message.Size()
	if r.size > usage.LargeBytes && q.Blocked.Used()+r.size > q.Blocked.Limit() && c.Log.OpenSpool() && q.SpoolLimit() == nil {
		r.spooled = c.writeToSpool(t, r.Message)
	}
	if r.spooled != 0 {
		r.Message = nil
	} else {
		r.heldBytes = max(r.size, requestBytes)
	}
	r.overflows = q.Blocked.Full()
}

// writeToSpool returns the message's key, or 0 if the spool has failed.
func (c *Control) writeToSpool(t *queue.Turn, m *message.Message) store.Key {
	if c.spool.Load() == nil {
		c.spool.CompareAndSwap(nil, c.Log.NewBacklog(nil))
	}
	batch, written := c.Log.NewBatch(), make(chan store.Key, 1)
	batch.AddPut(batch.Add(m, store.Origin{}), commit.Put{Backlog: c.spool.Load(), Entry: &queue.Entry{Message: m, Tier: queue.InSpool}})
	batch.Finally(func(*queue.Turn, error) {
		if batch.WasSpooled() {
			written <- batch.Messages[0].Sequence
		}
		close(written)
	})
	batch.Commit(t, nil, nil)
	t.Finish()
	return <-written
}

// messageOf reads a request's message back, if that is in the spool.
func (c *Control) messageOf(r *blocked) (m *message.Message, err error) {
	if r.spooled == 0 {
		return r.Message, nil
	}
	err = c.Log.Read(queue.InSpool, []store.Key{r.spooled}, func(_ store.Key, read *message.Message) bool {
		m = read
		return false
	})
	if m == nil {
		c.Logger.Error("cannot read a waiting send from the spool", "error", err)
		return nil, failure.New(failure.ErrLimit, "The message waited for a limit in a temporary file, which cannot be read.")
	}
	return m, nil
}

func (s *Sender) charge(r *blocked, sign int64) {
	q := s.Control.Quota
	s.count.Add(sign)
	s.bytes.Add(sign * r.size)
	q.Blocked.Add(sign * r.heldBytes)
	if r.overflows {
		q.Overflow.Add(sign * r.heldBytes)
	}
}

// release frees what a request held.
func (s *Sender) release(r *blocked) {
	s.charge(r, -1)
	if r.spooled != 0 {
		s.Control.spool.Load().Remove(queue.InSpool, r.spooled)
	}
}
