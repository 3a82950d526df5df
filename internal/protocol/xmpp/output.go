package xmpp

import (
	"strconv"
	"time"

	"github.com/godwit-mq/godwit/internal/protocol/adapter"
	"github.com/godwit-mq/godwit/internal/queue"
	"github.com/godwit-mq/godwit/internal/xmltree"
)

// pingBytes is about the size of a ping.
const pingBytes = 128

// output waits to be written: a text, a message from a room, or else a ping.
type output struct {
	text markup
	// last is set on the text that ends the stream, and presence on that of another occupant.
	last, presence bool

	room     *room
	dispatch queue.Dispatch
	// order counts the messages that have to be acknowledged. A ping has that of the last one before it, and the echo
	// of the client's own message has none.
	order uint64
}

// push queues what no prefetch holds back.
func (l *link) push(t *queue.Turn, item output) {
	size := pingBytes + len(item.text)
	if item.room != nil {
		size = int(item.dispatch.Message.Size())
	}
	l.outbox.Reply(t, item, size)
}

// say is for the reader.
func (l *link) say(text markup) { l.push(&l.turn, output{text: text}) }

// envelope is what the answer to a stanza needs of it.
type envelope struct{ name, id, to string }

func envelopeOf(stanza *xmltree.Element) envelope {
	return envelope{stanza.Local, stanza.Attribute("id"), stanza.Attribute("to")}
}

func (l *link) answer(t *queue.Turn, to envelope, kind string, content markup) {
	l.push(t, output{text: markup{}.open(to.name, "type", kind, "id", to.id, "from", to.to, "to", l.address).add(content).end(to.name)})
}

// Encode implements transport.Encoder.
func (l *link) Encode(data []byte, item *output) []byte {
	switch {
	case l.ended:
		return data
	case item.room != nil:
		return l.appendMessage(data, item)
	case item.text == nil:
		return l.appendPing(data, item.order)
	case item.presence:
		l.presenceBytes.Add(-int64(len(item.text)))
		// Output puts off the heartbeat, so a client that hears only others' presence would have nothing to answer.
		if l.options.MaxInactivity > 0 && time.Since(l.pinged) > l.options.MaxInactivity/2 {
			data = l.appendPing(data, 0)
		}
	}
	l.ended = item.last
	return append(data, item.text...)
}

func (l *link) appendPing(m markup, order uint64) markup {
	l.pinged = time.Now()
	return m.open("iq", "type", "get", "id", pingPrefix+strconv.FormatUint(order, 10), "from", l.domain, "to", l.address).
		empty("ping", "xmlns", spacePing).end("iq")
}

// Failed implements transport.Encoder. A message is treated like one whose body cannot be decoded.
func (l *link) Failed(item *output, cause error) {
	if item.room != nil {
		l.markUnreadable(item.order, cause)
	} else {
		l.conn.Close(cause)
	}
}

// Relieved implements transport.Encoder.
func (l *link) Relieved() { adapter.Resume(l.connection) }
