package rest

import (
	"errors"
	"io"
	"maps"
	"math"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/godwit-mq/godwit/internal/core/broker"
	"github.com/godwit-mq/godwit/internal/destination"
	"github.com/godwit-mq/godwit/internal/message"
	"github.com/godwit-mq/godwit/internal/protocol/adapter"
)

const defaultPriority = 5

// send answers when the message is safe. It waits for as long as a limit holds the message up and the client stays.
func (s *Service) send(w http.ResponseWriter, q *request) error {
	content, err := q.content()
	if err != nil {
		return err
	}
	content.ID = s.producers.Take()
	content.ID.Sequence++
	defer s.producers.Return(content.ID)
	m, err := s.broker.Format().Compose(content)
	if err != nil {
		return badRequest("%v", err)
	}
	client := adapter.NewClient(q.Context(), protocol)
	defer client.Disconnect(&q.turn)
	if err := client.Connect(&q.turn, s.broker, q.login); err != nil {
		return err
	}
	if err := client.Send(&q.turn, m, broker.SendOptions{Resent: true}); err != nil {
		if client.Err() != nil {
			return errClosed
		}
		return err
	}
	w.Header()["messageID"] = []string{m.ID.String()}
	w.Header().Set("Content-Type", "text/plain")
	_, _ = io.WriteString(w, "Message sent") // A client that has left cannot be told.
	return nil
}

// content returns the message that a POST describes, but for its id.
func (q *request) content() (c message.Content, err error) {
	now := q.turn.Now()
	c.Header = message.Header{Priority: defaultPriority, Persistent: true, Timestamp: now, InTime: now}
	if c.Destination, err = q.destination(); err != nil {
		return c, err
	}
	c.Body = message.Body{Kind: message.TextBody, Bytes: q.payload, Withheld: len(q.payload) == 0}
	for _, name := range slices.Sorted(maps.Keys(q.parameters)) {
		if err := apply(&c, name, q.parameters.Get(name)); err != nil {
			return c, badRequest("the parameter %.40q: %v", name, err)
		}
	}
	// These headers of W3C's Trace Context are what an instrumented HTTP client sends.
	for _, name := range [...]string{"traceparent", "tracestate"} {
		if value := q.Header.Get(name); value != "" && utf8.ValidString(value) && !q.parameters.Has("traceparent") {
			c.Properties = c.Properties.With(name, value)
		}
	}
	// As bytes, a body that is not UTF-8 loses nothing.
	if !utf8.Valid(c.Body.Bytes) {
		c.Body.Kind = message.BytesBody
	}
	return c, nil
}

func apply(c *message.Content, name, value string) (err error) {
	if !utf8.ValidString(name) || name != "body" && !utf8.ValidString(value) {
		return errors.New("it is not UTF-8")
	}
	var n int64
	switch name {
	case "", "destination", "type", "JMSXUserID":
	case "body":
		c.Body.Bytes, c.Body.Withheld = []byte(value), false
	case "JMSDeliveryMode":
		c.Persistent = strings.EqualFold(strings.TrimSpace(value), "persistent")
	case "JMSPriority":
		n, err = strconv.ParseInt(value, 10, 32)
		c.Priority = uint8(min(max(n, 0), message.MaxPriority))
	case "JMSExpiration":
		c.Expiration, err = strconv.ParseInt(value, 10, 64)
	case "JMSTimeToLive":
		n, err = strconv.ParseInt(value, 10, 64)
		if n > 0 {
			c.Expiration = c.Timestamp + min(n, math.MaxInt64-c.Timestamp)
		}
	case "JMSCorrelationID":
		c.CorrelationID = value
	case "JMSType":
		c.Type = value
	case "JMSReplyTo":
		c.ReplyTo = destination.Parse(destination.WithoutOptions(value), destination.Queue)
		err = c.ReplyTo.Check()
	case "JMSXGroupID":
		c.GroupID = value
	case "JMSXGroupSeq":
		n, err = strconv.ParseInt(value, 10, 32)
		c.GroupSequence = int32(n)
	default:
		c.Properties = append(c.Properties, message.Entry{Name: name, Value: value})
	}
	return err
}
