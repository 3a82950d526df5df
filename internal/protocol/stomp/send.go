package stomp

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/godwit-mq/godwit/internal/core/broker"
	"github.com/godwit-mq/godwit/internal/destination"
	"github.com/godwit-mq/godwit/internal/info"
	"github.com/godwit-mq/godwit/internal/message"
	"github.com/godwit-mq/godwit/internal/protocol/stomp/wire"
)

func (l *link) send(f *wire.Frame) error {
	tx, err := l.transactionOf(f)
	if err != nil {
		return err
	}
	m, err := l.compose(f)
	if err == nil && !l.produces {
		err = l.connection.AddProducer(&l.turn, info.Producer{ID: l.producer()})
		l.produces = err == nil
	}
	if err != nil {
		l.connection.Doom(tx.identity(), err)
		return err
	}
	l.connection.Send(&l.turn, m, broker.SendOptions{Transaction: tx.identity()}, l.pending())
	return nil
}

func (l *link) compose(f *wire.Frame) (_ *message.Message, err error) {
	l.lastSequence++
	now := l.turn.Now()
	c := message.Content{Header: message.Header{
		ID: message.ID{Producer: l.producer(), Sequence: l.lastSequence}, Priority: message.DefaultPriority, Timestamp: now, InTime: now,
	}}
	for i, h := range f.Headers {
		if slices.ContainsFunc(f.Headers[:i], func(earlier wire.Header) bool { return earlier.Name == h.Name }) {
			continue
		}
		if err = l.applyHeader(&c, h); err != nil {
			return nil, fmt.Errorf("the header %s: %w", h.Name, err)
		}
	}
	if c.Destination.IsZero() {
		return nil, missing(f, "destination")
	}
	if err = setBody(&c, f); err != nil {
		return nil, err
	}
	return message.Draft(l.broker.Format(), &c, l.frameBytes[:len(l.frameBytes)-1]) // The body is followed by a NUL.
}

func missing(f *wire.Frame, header string) error {
	return fmt.Errorf("%s received without the header %s", f.Command, header)
}

// applyHeader knows the JMS headers by their JMS names too, as ActiveMQ does.
func (l *link) applyHeader(c *message.Content, h wire.Header) (err error) {
	switch h.Name {
	case "destination":
		c.Destination, err = l.destinationOf(h.Value)
	case "correlation-id", "JMSCorrelationID":
		c.CorrelationID = h.Value
	case "type", "JMSType":
		c.Type = h.Value
	case "persistent":
		c.Persistent = h.Value == "true"
	case "JMSDeliveryMode":
		c.Persistent = h.Value == "2" || strings.EqualFold(h.Value, "PERSISTENT")
	case "expires", "JMSExpiration":
		c.Expiration, err = number[int64](h.Value)
	case "timestamp", "JMSTimestamp":
		c.Timestamp, err = number[int64](h.Value)
	case "priority", "JMSPriority":
		var priority int32
		priority, err = number[int32](h.Value)
		c.Priority = uint8(min(max(priority, 0), message.MaxPriority))
	case "JMSXGroupID":
		c.GroupID = h.Value
	case "JMSXGroupSeq":
		c.GroupSequence, err = number[int32](h.Value)
	case "content-length", "amq-msg-type", "receipt", "transaction", "message-id", "redelivered", "subscription", "JMSXUserID":
	default:
		if h.Name == "reply-to" && isDestination(h.Value) {
			c.ReplyTo, err = l.resolve(h.Value)
		} else {
			c.Properties = append(c.Properties, message.Entry{Name: h.Name, Value: h.Value})
		}
	}
	return err
}

// destinationOf is resolve for a sender, which tends to name the same one again.
func (l *link) destinationOf(text string) (destination.Name, error) {
	if last := &l.lastSentTo; text != last.text || last.name.IsZero() {
		last.text = strings.Clone(text)
		var err error
		if last.name, err = l.resolve(last.text); err != nil {
			last.name = destination.Name{}
			return last.name, err
		}
	}
	return l.lastSentTo.name, nil
}

func number[T int32 | int64](text string) (T, error) {
	n, err := strconv.ParseInt(strings.TrimSpace(text), 10, 64)
	if err != nil || int64(T(n)) != n {
		return 0, fmt.Errorf("%.40q is not a whole number that fits", text)
	}
	return T(n), nil
}

// setBody keeps a body that is not UTF-8 as bytes, which loses nothing of it, unless the sender insists on text.
func setBody(c *message.Content, f *wire.Frame) error {
	_, counted := f.Lookup("content-length")
	c.Body = message.Body{Kind: message.BytesBody, Bytes: f.Body}
	switch kind := strings.ToLower(f.Get("amq-msg-type")); {
	case kind == "bytes", kind == "" && counted:
	case kind != "" && kind != "text":
		return fmt.Errorf("unsupported message type %.40q: amq-msg-type is text or bytes", kind)
	case utf8.Valid(f.Body):
		c.Body.Kind = message.TextBody
	case kind == "text":
		c.Body = message.Body{Kind: message.TextBody, Bytes: []byte(message.AsUTF8(string(f.Body)))}
	}
	if c.Body.Kind == message.TextBody {
		if err := transformSent(&c.Body, f.Get("transformation")); err != nil {
			c.Properties = c.Properties.With("transformation-error", brief(err))
		}
	}
	return nil
}
