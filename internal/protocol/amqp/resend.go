package amqp

import (
	"cmp"
	"strconv"
	"strings"

	"github.com/godwit-mq/godwit/internal/message"
	"github.com/godwit-mq/godwit/internal/protocol/amqp/wire"
)

// qpidProducer is a producer of Qpid JMS, which after a failover sends again what it has no answer to.
//
// In AMQP a message-id is the application's to choose and to repeat, so it proves nothing by itself. But Qpid JMS names
// the link after its producer's unique id, as in qpid-jms:sender:ID:uuid:1:2:3:orders, and gives each message that id
// and the next number, as in ID:uuid:1:2:3-42. A message that is only passed on under its old id does not fit its link.
type qpidProducer struct {
	id message.ClientID
	// prefix is what its message-ids have before the number.
	prefix string
}

// qpidProducerOf returns the producer that a link belongs to, or nil.
func qpidProducerOf(attach *wire.Attach) *qpidProducer {
	address := "null"
	if attach.Target != nil {
		address = cmp.Or(attach.Target.Address, address)
	}
	text, named := strings.CutPrefix(attach.Name, "qpid-jms:sender:")
	text, addressed := strings.CutSuffix(text, ":"+address)
	if !named || !addressed || len(text) > maxNameBytes {
		return nil
	}
	rest, value, hasValue := cutNumber(text)
	connection, session, hasSession := cutNumber(rest)
	if !hasValue || !hasSession {
		return nil
	}
	return &qpidProducer{
		id:     message.ClientID{Connection: strings.Clone(connection), Session: session, Value: value},
		prefix: "ID:" + strings.TrimPrefix(text, "ID:") + "-",
	}
}

// cutNumber splits a text at its last colon, if a number follows that.
func cutNumber(text string) (before string, number int64, ok bool) {
	colon := strings.LastIndexByte(text, ':')
	number, err := strconv.ParseInt(text[colon+1:], 10, 64)
	return text[:max(colon, 0)], number, colon > 0 && err == nil
}

// idOf returns the id that the producer has given a message, if it has. The producer may be nil.
func (p *qpidProducer) idOf(m *message.Message) (id message.ID, ok bool) {
	if p == nil {
		return id, false
	}
	digits, own := strings.CutPrefix(wire.MessageID(m), p.prefix)
	if !own {
		return id, false
	}
	sequence, err := strconv.ParseInt(digits, 10, 64)
	return message.ID{Producer: p.id, Sequence: sequence}, err == nil
}
