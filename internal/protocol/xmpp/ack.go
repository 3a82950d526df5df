package xmpp

import (
	"strconv"
	"strings"

	"github.com/godwit-mq/godwit/internal/info"
	"github.com/godwit-mq/godwit/internal/queue"
)

const (
	// pingPrefix and the order of the last message before it are the id of a ping.
	pingPrefix = "read-"
	// maxBatch is how many messages may go without a ping between them.
	maxBatch = 16
)

// unacked is a message that the client has been sent. It points into none, so a large prefetch keeps none in memory.
type unacked struct {
	room *room
	mark queue.Mark
	// unreadable is why the message could not be written after all.
	unreadable error
}

// ledger numbers a link's messages from 1.
type ledger struct {
	// unacked are those after the order acknowledged.
	unacked      []unacked
	acknowledged uint64
	// asked is the order of the last ping.
	asked uint64
}

func (g *ledger) lastOrder() uint64 { return g.acknowledged + uint64(len(g.unacked)) }

// deliver queues a message, and sees to it that a ping follows. The link is locked.
func (l *link) deliver(t *queue.Turn, r *room, d queue.Dispatch) {
	u := unacked{room: r, mark: queue.Mark{Sequence: d.Sequence}}
	if !d.Destination.Kind.IsTopic() {
		u.mark.Destination = d.Destination
	}
	l.unacked = append(l.unacked, u)
	if l.outbox.Push(t, output{room: r, dispatch: d, order: l.lastOrder()}, int(d.Message.Size())) {
		t.Flush(l.outbox)
	}
	switch l.lastOrder() - l.asked {
	case 1:
		t.Defer(func(t *queue.Turn) {
			l.mu.Lock()
			defer l.mu.Unlock()
			l.ask(t)
		})
	case maxBatch:
		l.ask(t)
	}
}

// ask pings, unless there has been no message since the last time. The link is locked.
func (l *link) ask(t *queue.Turn) {
	if l.asked == l.lastOrder() {
		return
	}
	if l.asked = l.lastOrder(); l.outbox.Push(t, output{order: l.asked}, pingBytes) {
		t.Flush(l.outbox)
	}
}

// acknowledge takes the answer to a ping. Even an error shows that the client has read so far.
func (l *link) acknowledge(id string) {
	number, ours := strings.CutPrefix(id, pingPrefix)
	order, _ := strconv.ParseUint(number, 10, 64) // What is no number gives an order that is out of range.
	var read []unacked
	if l.mu.Lock(); ours && l.acknowledged < order && order <= l.asked {
		count := order - l.acknowledged
		read, l.unacked, l.acknowledged = l.unacked[:count], l.unacked[count:], order
	}
	l.mu.Unlock()
	for _, u := range read {
		switch {
		case u.room.left.Load(): // The core has taken it back.
		case u.unreadable != nil:
			u.room.core.Reject(&l.turn, queue.One(u.mark), "The body cannot be read for an XMPP client: "+brief(u.unreadable))
		default:
			_ = u.room.core.Acknowledge(&l.turn, queue.One(u.mark), info.Transaction{}) // Only a transaction can make it fail.
		}
	}
	clear(read)
}

// condemn has a message dead-lettered when its turn to be acknowledged comes. The writer must not wait for the disk.
func (l *link) condemn(order uint64, reason error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if order > l.acknowledged {
		l.unacked[order-l.acknowledged-1].unreadable = reason
	}
}
