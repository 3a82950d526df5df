package wire

import (
	"bytes"
	"encoding/base64"
	"fmt"

	"github.com/godwit-mq/godwit/internal/message"
	"github.com/godwit-mq/godwit/internal/xmltree"
)

// MaxBodyBytes is the longest body of a message that becomes a notification, or is made of one.
const MaxBodyBytes = 32 << 20

// Notification is a NotificationMessage. Each part is XML that needs no more than this package's declarations.
type Notification struct {
	// Subscription, Topic and Producer are whole elements, or nil.
	Subscription, Topic, Producer []byte
	Payload                       []byte
}

// ReadNotification reads a NotificationMessage. It keeps the references and the topic as they are.
func ReadNotification(e *xmltree.Element) (n Notification, err error) {
	holder := e.Child(Namespace, "Message")
	if holder == nil || len(holder.Children) != 1 {
		return n, Refuse(BaseFault, "a NotificationMessage needs a Message with one element")
	}
	copyOf := func(name string) []byte {
		if part := e.Child(Namespace, name); part != nil {
			return part.Append(nil)
		}
		return nil
	}
	return Notification{copyOf("SubscriptionReference"), copyOf("Topic"), copyOf("ProducerReference"), holder.Children[0].Append(nil)}, nil
}

// The tags around the parts of a Notify.
var (
	notifyStart, notifyEnd                      = []byte("<wsnt:Notify" + declarations + ">"), []byte("</wsnt:Notify>")
	notificationStart, payloadStart, payloadEnd = []byte("<wsnt:NotificationMessage>"), []byte("<wsnt:Message>"), []byte("</wsnt:Message></wsnt:NotificationMessage>")
)

// appendParts appends those of the NotificationMessage.
func (n *Notification) appendParts(parts [][]byte) [][]byte {
	return append(parts, notificationStart, n.Subscription, n.Topic, n.Producer, payloadStart, n.Payload, payloadEnd)
}

// Append appends the NotificationMessage.
func (n *Notification) Append(data []byte) []byte {
	for _, part := range n.appendParts(nil) {
		data = append(data, part...)
	}
	return data
}

// Notify returns a Notify that is a document of its own.
func Notify(notifications ...Notification) []byte {
	return bytes.Join(appendNotify(nil, notifications), nil)
}

func appendNotify(parts [][]byte, notifications []Notification) [][]byte {
	parts = append(parts, notifyStart)
	for _, n := range notifications {
		parts = n.appendParts(parts)
	}
	return append(parts, notifyEnd)
}

// FromBody makes a notification of any message's body. A Notify with one NotificationMessage is that notification, and
// other XML is its payload. All else is put in an element, as text or in Base64.
func FromBody(body message.Body) (Notification, error) {
	if len(body.Bytes) > MaxBodyBytes {
		return Notification{}, fmt.Errorf("the body has more than %d bytes", MaxBodyBytes)
	}
	// Beyond a request's limits, there is room for the declarations that each part has inherited.
	limits := xmltree.Limits{Bytes: MaxBodyBytes, Depth: maxDepth, Nodes: 2 * maxNodes}
	document := body.Bytes
	if body.Kind == message.TextBody && bytes.HasPrefix(document, []byte("<?xml ")) {
		_, document, _ = bytes.Cut(document, []byte("?>")) // A text is UTF-8 by now, whatever its declaration says.
	}
	if root, err := xmltree.Parse(bytes.NewReader(document), limits); err == nil {
		if root.Is(Namespace, "Notify") && len(root.Children) == 1 {
			if n, err := ReadNotification(root.Children[0]); err == nil {
				return n, nil
			}
		}
		return Notification{Payload: root.Append(nil)}, nil
	}
	name, text := "Text", body.Flat()
	if body.Kind == message.BytesBody || body.Kind == message.ObjectBody || !xmltree.Fits(text) {
		name, text = "Bytes", base64.StdEncoding.AppendEncode(nil, text)
	}
	return Notification{Payload: fmt.Appendf(nil, `<%s xmlns="urn:godwit:wsn">%s</%[1]s>`, name, xmltree.AppendText(nil, text))}, nil
}
