package xmpp

import (
	"encoding/base64"
	"strconv"

	"github.com/godwit-mq/godwit/internal/message"
	"github.com/godwit-mq/godwit/internal/xmltree"
)

const (
	propertyID, propertyNick = "XMPPID", "XMPPNick"
	headerEncoding           = "content-transfer-encoding"
)

// bodyTypes name the bodies that are not text.
var bodyTypes = [...]string{
	message.NoBody: "none", message.BytesBody: "bytes", message.MapBody: "map", message.StreamBody: "stream", message.ObjectBody: "object",
}

// isReserved reports whether a header is the broker's, and so never a property.
func isReserved(name string) bool {
	switch name {
	case "", "message-id", "destination", "timestamp", "persistent", "priority", "expires", "type", "reply-to", "redelivered",
		"JMSXGroupID", "JMSXGroupSeq", "JMSXUserID", "body-type", headerEncoding:
		return true
	}
	return false
}

// appendMessage writes a message from a room.
func (l *link) appendMessage(out markup, item *output) markup {
	r, m := item.room, item.dispatch.Message
	body, err := m.Body()
	if err != nil {
		l.markUnreadable(item.order, err)
		return out
	}
	nick, id := r.sender(item)
	out = out.open("message", "type", "groupchat", "id", id, "from", r.address+"/"+nick, "to", l.address).open("body")
	out, encoding := appendBody(out, body)
	out = out.end("body").leaf("thread", m.CorrelationID)
	if item.order > 0 {
		out = l.appendHeaders(out.open("headers", "xmlns", spaceHeaders), item).
			header("body-type", bodyTypes[body.Kind]).header(headerEncoding, encoding).end("headers")
	}
	return out.end("message")
}

// sender returns the nickname that a message is shown to come from, and its id. Clients pass over what has their own
// nickname, so only an echo may.
func (r *room) sender(item *output) (nick, id string) {
	m := item.dispatch.Message
	if item.order == 0 {
		return r.nick, m.Property(propertyID).String
	}
	if r.name.Kind.IsTopic() && m.Destination == r.name {
		nick = m.Property(propertyNick).String
		if nick != r.nick && isResource(nick) {
			return nick, m.Property(propertyID).String
		}
	}
	return brokerNick, m.MessageID()
}

// appendBody writes in Base64 what XML cannot hold as it is.
func appendBody(out markup, body message.Body) (_ markup, encoding string) {
	text := body.Flat()
	if body.Kind == message.BytesBody || body.Kind == message.ObjectBody || !xmltree.Fits(text) {
		return base64.StdEncoding.AppendEncode(out, text), "base64"
	}
	return xmltree.AppendText(out, text), ""
}

// appendHeaders leaves out those that have their default.
func (l *link) appendHeaders(out markup, item *output) markup {
	d, m := &item.dispatch, item.dispatch.Message
	number := func(name string, value, usual int64) {
		if value != usual {
			out = out.header(name, strconv.FormatInt(value, 10))
		}
	}
	out = out.header("message-id", m.MessageID()).header("type", m.Type).header("JMSXGroupID", m.GroupID).header("JMSXUserID", m.UserID)
	number("timestamp", m.Timestamp, 0)
	number("expires", m.Expiration, 0)
	number("priority", int64(m.Priority), message.DefaultPriority)
	number("JMSXGroupSeq", int64(m.GroupSequence), 0)
	if !m.Persistent {
		out = out.header("persistent", "false")
	}
	if d.Redeliveries > 0 {
		out = out.header("redelivered", "true")
	}
	if d.Destination != item.room.name {
		out = out.header("destination", l.spell(d.Destination))
	}
	out = out.header("reply-to", l.spell(m.ReplyTo))
	for _, p := range m.Properties() {
		if p.Value != nil && !isReserved(p.Name) && p.Name != propertyNick && p.Name != "XMPPTo" {
			out = markup(xmltree.AppendText(out.open("header", "name", p.Name), message.Text(p.Value))).end("header")
		}
	}
	return out
}

func (m markup) header(name, value string) markup { return m.leaf("header", value, "name", name) }
