package admin

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/godwit-mq/godwit/internal/core"
	"github.com/godwit-mq/godwit/internal/destination"
	"github.com/godwit-mq/godwit/internal/message"
	"github.com/godwit-mq/godwit/internal/schedule"
	"github.com/godwit-mq/godwit/internal/security"
)

// Draft is a message to send.
type Draft struct {
	// Text is the body of a text message. If Data is not nil, the message is of those bytes instead.
	Text       string     `json:"text,omitempty"`
	Data       []byte     `json:"data,omitempty"`
	Properties []Property `json:"properties,omitempty"`

	NonPersistent bool `json:"nonPersistent,omitempty"`
	// Priority is from 0 to 9, and 4 if it is nil.
	Priority         *int   `json:"priority,omitempty"`
	TimeToLiveMillis int64  `json:"timeToLiveMillis,omitempty"`
	DelayMillis      int64  `json:"delayMillis,omitempty"`
	CorrelationID    string `json:"correlationId,omitempty"`
	ReplyTo          string `json:"replyTo,omitempty"`
	Type             string `json:"type,omitempty"`
	GroupID          string `json:"groupId,omitempty"`
}

// Send sends a message, and returns its id. At a limit it fails with ErrConflict instead of waiting.
func (a *Admin) Send(to destination.Name, draft Draft) (id string, err error) {
	err = a.change("send", to.String(), sending(to), func(b *core.Core) error {
		content, err := draft.content(to)
		if err != nil {
			return err
		}
		m, err := b.Manage.For(a.asClient()).Inject(content, cmp.Or(a.caller.Principal, &security.Principal{Name: a.caller.Name}))
		if err == nil {
			id = m.MessageID()
		}
		return err
	})
	return id, err
}

func (d *Draft) content(to destination.Name) (c message.Content, err error) {
	const maxMillis = 1 << 45 // over a thousand years
	priority := *cmp.Or(d.Priority, new(message.DefaultPriority))
	switch {
	case priority < 0 || priority > message.MaxPriority:
		return c, fail(ErrInvalid, "a priority is from 0 to %d", message.MaxPriority)
	case min(d.TimeToLiveMillis, d.DelayMillis) < 0 || max(d.TimeToLiveMillis, d.DelayMillis) > maxMillis:
		return c, fail(ErrInvalid, "a time to live or a delay is from 0 to %d milliseconds", int64(maxMillis))
	case d.Text != "" && d.Data != nil:
		return c, fail(ErrInvalid, "a message has either text or data")
	case len(d.Text)+len(d.Data) > MaxBodyBytes:
		return c, fail(ErrInvalid, "a body may have at most %s", bytesText(MaxBodyBytes))
	}
	c.Header = message.Header{Destination: to, Priority: uint8(priority), Persistent: !d.NonPersistent, Timestamp: time.Now().UnixMilli(),
		CorrelationID: d.CorrelationID, Type: d.Type, GroupID: d.GroupID}
	if d.TimeToLiveMillis > 0 {
		c.Expiration = c.Timestamp + d.TimeToLiveMillis
	}
	if c.Body = (message.Body{Kind: message.BytesBody, Bytes: d.Data}); d.Data == nil {
		c.Body = message.Body{Kind: message.TextBody, Bytes: []byte(d.Text)}
	}
	named := map[string]bool{}
	for _, p := range d.Properties {
		if named[p.Name] {
			return c, fail(ErrInvalid, "the property %.80q is given twice", p.Name)
		}
		value, err := p.parse()
		if err != nil {
			return c, err
		}
		c.Properties, named[p.Name] = append(c.Properties, message.Entry{Name: p.Name, Value: value}), true
	}
	if d.DelayMillis > 0 {
		c.Properties = c.Properties.With(schedule.DelayProperty, d.DelayMillis)
	}
	if d.ReplyTo != "" {
		c.ReplyTo = destination.Parse(d.ReplyTo, destination.Queue)
		err = c.ReplyTo.Check()
	}
	return c, err
}

// parse leaves the value out of its errors, which reach the audit log.
func (p Property) parse() (any, error) {
	kind := cmp.Or(p.Type, "string")
	value, err := message.ParseText(kind, p.Value)
	switch {
	case p.Name == "":
		return nil, fail(ErrInvalid, "a property has no name")
	case err == nil:
		return value, nil
	case slices.Contains(strings.Split(strings.Replace(message.ParsedTypes, " or ", ", ", 1), ", "), kind):
		return nil, fail(ErrInvalid, "the value of the property %.80q is no %s", p.Name, kind)
	}
	return nil, fail(ErrInvalid, "the property %.80q has the unknown type %.40q; choose %s", p.Name, kind, message.ParsedTypes)
}
