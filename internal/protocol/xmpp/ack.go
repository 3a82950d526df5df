package xmpp

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	"github.com/godwit-mq/godwit/internal/protocol/adapter"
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
	order uint64
	room  *room
	tag   queue.Tag
	// unreadable is why the message could not be written after all.
	unreadable error
}

// deliveries numbers a link's messages from 1.
type deliveries struct {
	unacked []unacked
	// lastOrder is that of the last message, and asked that of the last ping.
	lastOrder, asked uint64
}

// find returns how many of the unacknowledged messages are before an order, and whether the next one has it.
func (g *deliveries) find(order uint64) (int, bool) {
	return slices.BinarySearchFunc(g.unacked, order, func(u unacked, order uint64) int { return cmp.Compare(u.order, order) })
}

// deliver queues a message, and sees to it that a ping follows. The link is locked.
func (l *link) deliver(t *queue.Turn, r *room, d queue.Dispatch) {
	l.lastOrder++
	l.unacked = append(l.unacked, unacked{order: l.lastOrder, room: r, tag: adapter.TagOf(d)})
	l.outbox.Carry(t, output{room: r, dispatch: d, order: l.lastOrder}, d.Message.Wire, d.Message.Compressed)
	switch l.lastOrder - l.asked {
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
	if l.asked == l.lastOrder {
		return
	}
	l.asked = l.lastOrder
	l.outbox.Push(t, output{order: l.asked}, pingBytes)
}

// acknowledge takes the answer to a ping. Even an error shows that the client has read so far.
func (l *link) acknowledge(id string) {
	number, ours := strings.CutPrefix(id, pingPrefix)
	order, _ := strconv.ParseUint(number, 10, 64) // What is no number gives 0, or an order that is out of range.
	var read []unacked
	l.mu.Lock()
	if ours && order <= l.asked {
		count, _ := l.find(order + 1)
		read, l.unacked = l.unacked[:count], l.unacked[count:]
	}
	l.mu.Unlock()
	for _, u := range read {
		switch {
		case u.room.left.Load(): // The core has taken it back.
		case u.unreadable != nil:
			u.room.core.Reject(&l.turn, queue.One(u.tag), "The body cannot be read for an XMPP client: "+brief(u.unreadable))
		default:
			adapter.Acknowledge(&l.turn, u.room.core, u.tag)
		}
	}
	clear(read)
}

// markUnreadable has a message dead-lettered when its turn to be acknowledged comes. The writer must not wait for the disk.
func (l *link) markUnreadable(order uint64, reason error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if i, found := l.find(order); found {
		l.unacked[i].unreadable = reason
	}
}
