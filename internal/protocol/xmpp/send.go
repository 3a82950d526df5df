package xmpp

import (
	"encoding/base64"
	"fmt"
	"math"
	"strconv"
	"strings"

	"github.com/godwit-mq/godwit/internal/core/broker"
	"github.com/godwit-mq/godwit/internal/message"
	"github.com/godwit-mq/godwit/internal/queue"
	"github.com/godwit-mq/godwit/internal/xmltree"
)

// send publishes a message stanza. Once that is safe the sender gets its receipt, if it wants one, and its echo, if it
// is in the room.
func (l *link) send(stanza *xmltree.Element) error {
	from, wantsReceipt := envelopeOf(stanza), stanza.Child(spaceReceipts, "request") != nil
	if stanza.Child(spaceClient, "body") == nil {
		if wantsReceipt || stanza.Child(spaceClient, "subject") != nil || stanza.Child(spaceHeaders, "headers") != nil {
			return refuse("bad-request", "a message needs a body, even if that is empty, and rooms have no subject")
		}
		return nil // It says that the user is typing, or the like.
	}
	m, r, err := l.compose(stanza)
	if err != nil {
		return err
	}
	echo := r != nil && stanza.Attribute("type") == "groupchat"
	l.outstanding.Add()
	l.connection.Send(&l.turn, m, broker.SendOptions{}, func(t *queue.Turn, err error) {
		defer l.outstanding.Done()
		if err != nil {
			l.answer(t, from, "error", markup{}.stanzaError(err))
			return
		}
		if echo && !r.left.Load() {
			l.push(t, output{room: r, dispatch: queue.Dispatch{Message: m, Destination: r.name}})
		}
		if wantsReceipt {
			l.answer(t, envelope{name: from.name, to: from.to}, "", markup{}.empty("received", "xmlns", spaceReceipts, "id", from.id))
		}
	})
	return nil
}

// compose also returns the room, if the client is in it.
func (l *link) compose(stanza *xmltree.Element) (*message.Message, *room, error) {
	to := parseAddress(stanza.Attribute("to"))
	name, err := l.resolve(to)
	if err != nil {
		return nil, nil, err
	} else if to.resource != "" {
		return nil, nil, refuse("feature-not-implemented", "there are no private messages; write to the room")
	}
	l.lastSequence++
	now, r := l.turn.Now(), l.room(name)
	c := message.Content{
		Header: message.Header{
			ID: message.ID{Producer: l.clientID(1), Sequence: l.lastSequence}, Destination: name, Persistent: true, Priority: message.DefaultPriority,
			Timestamp: now, InTime: now, Type: stanza.Attribute("type"), CorrelationID: stanza.ChildText(spaceClient, "thread"),
		},
		Properties: l.propertiesOf(stanza, r),
		Body:       message.Body{Kind: message.TextBody, Bytes: []byte(stanza.ChildText(spaceClient, "body"))},
	}
	if len(stanza.Child(spaceClient, "body").Children) > 0 {
		return nil, nil, refuse("bad-request", "a body holds only text; escape the XML in it")
	}
	if headers := stanza.Child(spaceHeaders, "headers"); headers != nil {
		for _, header := range headers.Children {
			if err := l.applyHeader(&c, header.Attribute("name"), header.Text); err != nil {
				return nil, nil, refuse("bad-request", "the header %.40q: %s", header.Attribute("name"), err)
			}
		}
	}
	m, err := l.broker.Format().Compose(c)
	return m, r, err
}

// propertiesOf gives those that ActiveMQ set, and the subject and nickname.
func (l *link) propertiesOf(stanza *xmltree.Element, r *room) message.Map {
	properties := make(message.Map, 0, 6)
	set := func(name, value string) {
		if value != "" {
			properties = append(properties, message.Entry{Name: name, Value: value})
		}
	}
	set("XMPPFrom", l.address)
	set("XMPPTo", stanza.Attribute("to"))
	set(propertyID, stanza.Attribute("id"))
	set("XMPPSubject", stanza.ChildText(spaceClient, "subject"))
	for _, attribute := range stanza.Attributes {
		if attribute.Name.Space == "xml" && attribute.Name.Local == "lang" {
			set("XMPPLang", attribute.Value)
		}
	}
	if r != nil {
		set(propertyNick, r.nick)
	}
	return properties
}

func (l *link) applyHeader(c *message.Content, name, value string) (err error) {
	var n int64
	switch name {
	case "persistent":
		c.Persistent, err = strconv.ParseBool(value)
	case "priority":
		n, err = number(value, message.MaxPriority)
		c.Priority = uint8(n)
	case "expires":
		c.Expiration, err = number(value, math.MaxInt64)
	case "type":
		c.Type = value
	case "reply-to":
		c.ReplyTo, err = l.resolve(parseAddress(value))
	case "JMSXGroupID":
		c.GroupID = value
	case "JMSXGroupSeq":
		n, err = strconv.ParseInt(value, 10, 32)
		c.GroupSequence = int32(n)
	case headerEncoding:
		if value != "base64" || c.Body.Kind != message.TextBody {
			return fmt.Errorf("it is given once, as base64, and not %.40q", value)
		}
		c.Body.Kind = message.BytesBody
		c.Body.Bytes, err = base64.StdEncoding.AppendDecode(nil, c.Body.Bytes)
	default:
		// The broker's own headers are passed over, so that a client may send on what it has received.
		if !isReserved(name) && !strings.HasPrefix(name, "XMPP") && c.Properties.Get(name) == nil {
			c.Properties = append(c.Properties, message.Entry{Name: name, Value: value})
		}
	}
	return err
}

func number(text string, largest int64) (int64, error) {
	n, err := strconv.ParseInt(text, 10, 64)
	if err != nil || n < 0 || n > largest {
		return 0, fmt.Errorf("%.40q is not a whole number from 0 to %d", text, largest)
	}
	return n, nil
}
