package mqtt

import (
	"slices"

	"github.com/godwit-mq/godwit/internal/protocol/mqtt/wire"
	"github.com/godwit-mq/godwit/internal/queue"
)

// replyBytes is about the size of a packet that carries no message.
const replyBytes = 16

// output is a packet that waits to be written: packet, a plain acknowledgement, or else publish.
type output struct {
	packet  wire.Appender
	publish wire.Publish
	ack     wire.Type
	ackID   uint16
}

// writer belongs to whoever is writing.
type writer struct {
	aliases    map[string]uint32
	maxAliases uint16
	// finished is set after DISCONNECT, which nothing may follow.
	finished bool
}

func (l *link) push(t *queue.Turn, packet wire.Appender) {
	bytes := replyBytes
	if answer, ok := packet.(*wire.SubAck); ok {
		bytes += len(answer.Reasons)
	}
	l.outbox.Reply(t, output{packet: packet}, bytes)
}

func (l *link) pushAck(t *queue.Turn, kind wire.Type, id uint16) {
	l.outbox.Push(t, output{ack: kind, ackID: id}, replyBytes)
}

func (l *link) pushPublish(t *queue.Turn, p *wire.Publish) {
	l.outbox.Carry(t, output{publish: *p}, p.Payload, false)
}

// Encode implements transport.Encoder.
func (l *link) Encode(data []byte, item *output) []byte {
	switch {
	case l.writer.finished:
		return data
	case item.packet != nil:
		_, l.writer.finished = item.packet.(*wire.Disconnect)
		return item.packet.Append(data, l.version)
	case item.ack != 0:
		ack := wire.Ack{Type: item.ack, ID: item.ackID}
		return ack.Append(data, l.version)
	case l.writer.maxAliases > 0:
		l.abbreviate(&item.publish)
	}
	return l.outbox.Splice(item.publish.AppendHead(data, l.version), item.publish.Payload)
}

// abbreviate gives an alias to each of the first topics that a client is sent.
func (l *link) abbreviate(p *wire.Publish) {
	const mostAddedBytes = 5
	w := &l.writer
	alias, known := w.aliases[p.Topic]
	switch {
	case !known && len(w.aliases) == int(w.maxAliases) || p.Size(l.version)+mostAddedBytes > l.maxPacketBytes:
		return
	case known:
		p.Topic = ""
	default:
		alias = uint32(len(w.aliases) + 1)
		put(&w.aliases, p.Topic, alias)
	}
	p.Properties = append(slices.Clip(p.Properties), wire.Property{ID: wire.TopicAlias, Number: alias})
}

// Failed implements transport.Encoder.
func (l *link) Failed(_ *output, cause error) { l.Conn.Close(cause) }

// Relieved implements transport.Encoder.
func (l *link) Relieved() { queue.InTurn(l.pump) }

// put sets an entry of a map that is made on first use, as most clients need few of their maps.
func put[K comparable, V any](m *map[K]V, key K, value V) {
	if *m == nil {
		*m = map[K]V{}
	}
	(*m)[key] = value
}
