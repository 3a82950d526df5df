package mqtt

import (
	"cmp"
	"errors"
	"slices"

	"github.com/godwit-mq/godwit/internal/core/session"
	"github.com/godwit-mq/godwit/internal/destination"
	"github.com/godwit-mq/godwit/internal/protocol/mqtt/wire"
	"github.com/godwit-mq/godwit/internal/queue"
	"github.com/godwit-mq/godwit/internal/security"
)

// noteVersion is the first byte of a note. The rest is a packet of MQTT 5:
//
//	SUBSCRIBE  a filter, with a user property whose name is its durable subscription's, and whose value its destination;
//	           its identifier is subscribedID or retiredID
//	PUBLISH    a message that the client has not acknowledged
//	PUBREL     a message of QoS 2 that the client has received, and not completed
//	PUBREC     a message of QoS 2 that the client has sent, and not released
const noteVersion = 1

const subscribedID, retiredID = 1, 2

var errUnknownNote = errors.New("it is not of a kind or a version that this Godwit reads")

func noteOf(packet wire.Appender) []byte { return packet.Append([]byte{noteVersion}, wire.V5) }

func decodeNote(data []byte) (any, error) {
	if len(data) == 0 || data[0] != noteVersion {
		return nil, errUnknownNote
	}
	decoder := wire.Decoder{Version: wire.V5}
	return decoder.Decode(data[1:])
}

func (s *subscription) noted() []byte {
	properties := wire.Properties{{ID: wire.UserProperty, Name: s.backing.subscription, Text: s.backing.destination.String()}}
	if s.identifier != 0 {
		properties = append(properties, wire.Property{ID: wire.SubscriptionID, Number: s.identifier})
	}
	packet := &wire.Subscribe{ID: subscribedID, Properties: properties, Subscriptions: []wire.Subscription{s.Subscription}}
	if s.retired {
		packet.ID = retiredID
	}
	return noteOf(packet)
}

// amend changes the notes where no packet has to wait for that.
func (l *link) amend(t *queue.Turn, a session.Amendment) {
	l.session.Amend(t, l.connection.Connection, a, func(_ *queue.Turn, err error) {
		if err != nil {
			l.Close(err)
		}
	})
}

// recall takes in a note of the session that is being resumed.
func (l *link) recall(note *session.Note, data []byte) {
	packet, err := decodeNote(data)
	l.mu.Lock()
	defer l.mu.Unlock()
	switch p := packet.(type) {
	case *wire.Subscribe:
		backed, _ := p.Properties.Get(wire.UserProperty)
		l.subscriptions.Put(p.Subscriptions[0].Filter, &subscription{
			Subscription: p.Subscriptions[0], link: l, identifier: p.Properties.Number(wire.SubscriptionID, 0), note: note,
			retired: p.ID == retiredID,
			backing: backing{destination.Parse(backed.Text, destination.Topic), backed.Name},
		})
	case *wire.Publish:
		p.Duplicate = true
		l.resend(&exchange{packet: *p, note: note})
	case *wire.Ack:
		if p.Type == wire.TypePubRec {
			put(&l.received, p.ID, &receipt{note: note, taken: true})
		} else {
			l.resend(&exchange{packet: wire.Publish{ID: p.ID}, note: note, released: true})
		}
	default:
		l.log.Error("cannot read a note of an MQTT session", "clientId", l.clientID, "error", cmp.Or(err, errUnknownNote))
	}
}

// forgetUnreadable drops the unacknowledged messages that the session's new user has no right to.
func (l *link) forgetUnreadable(t *queue.Turn) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.startOutbound()
	l.resends = slices.DeleteFunc(l.resends, func(f *exchange) bool {
		name, err := l.options.destinationOf(f.packet.Topic)
		if f.released || err == nil && l.connection.MayRead(name) {
			return false
		}
		l.warnOnce("dropped a message of another user's MQTT session", security.ErrDenied)
		l.finish(t, f)
		return true
	})
}
