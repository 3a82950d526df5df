package intercept

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/godwit-mq/godwit/internal/destination"
	"github.com/godwit-mq/godwit/internal/message"
	"github.com/godwit-mq/godwit/internal/selector"
)

// Rule says what happens to the messages that are sent to some destinations and meet a condition.
type Rule struct {
	Pattern destination.Name
	// Selector is nil for every message.
	Selector *selector.Selector

	// Reject, unless it is empty, refuses the message with this text.
	Reject string
	// Set and Remove change properties.
	Set    message.Map
	Remove []string
	// TimeToLive and Priority are nil to leave those alone. A time to live of 0 is for ever.
	TimeToLive *time.Duration
	Priority   *int
	// RouteTo, unless it is zero, takes the place of the destination.
	RouteTo destination.Name
}

// Check returns what is wrong with the rule, or nil.
func (r *Rule) Check() error {
	changes := len(r.Set) > 0 || len(r.Remove) > 0 || r.TimeToLive != nil || r.Priority != nil || !r.RouteTo.IsZero()
	switch {
	case r.Reject == "" && !changes:
		return errors.New("it does nothing; add reject, setProperty, removeProperty, timeToLive, priority or routeTo")
	case r.Reject != "" && changes:
		return errors.New("a rejected message cannot also be changed; keep either reject or the changes")
	}
	names := slices.Clone(r.Remove)
	for _, property := range r.Set {
		names = append(names, property.Name)
	}
	for i, name := range names {
		switch {
		case name == "":
			return errors.New("a property needs a name")
		case strings.HasPrefix(name, "JMS") && !strings.HasPrefix(name, "JMS_"):
			return fmt.Errorf("%s is a name that JMS keeps for headers, of which a rule can set only timeToLive and priority", name)
		case slices.Contains(names[:i], name):
			return fmt.Errorf("it changes the property %s twice; keep one of the two", name)
		}
	}
	if r.RouteTo.IsZero() {
		return nil
	}
	return CheckTarget(r.RouteTo)
}

// CheckTarget returns why a message cannot be routed to a name, or nil.
func CheckTarget(name destination.Name) error {
	if name.IsComposite() || name.IsPattern() || name.Kind.IsTemporary() || name.IsAdvisory() {
		return fmt.Errorf("%w: a message is routed to one queue or topic, which is neither temporary nor an advisory; "+
			"a compositeQueue can forward it to several", destination.ErrInvalid)
	}
	return name.Check()
}

// matches reports whether a message for a destination meets the condition.
func (r *Rule) matches(m *message.Message, to destination.Name) bool {
	if r.Selector != nil && !m.OriginalDestination.IsZero() {
		// JMSDestination would be the original one, which a sender can claim to be anything.
		m = &message.Message{Header: m.Header, Format: m.Format, Wire: m.Wire, Marks: m.Marks, Plain: m.Plain, Compressed: m.Compressed}
		m.OriginalDestination = destination.Name{}
	}
	return r.Selector.Matches(selector.Candidate{Message: m, Destination: to})
}

// change returns a message for a destination as the rule wants it.
func (r *Rule) change(m *message.Message, to destination.Name, nowMillis int64) (*message.Message, error) {
	header := m.Header
	header.Destination = to
	if !r.RouteTo.IsZero() {
		header = header.At(r.RouteTo)
	}
	if r.Priority != nil {
		header.Priority = uint8(*r.Priority)
	}
	if r.TimeToLive != nil {
		header.Expiration = 0
		if *r.TimeToLive > 0 {
			// The scheduler and bridges take the difference of these two for the time to live.
			header.Timestamp, header.Expiration = nowMillis, nowMillis+r.TimeToLive.Milliseconds()
		}
	}
	properties := m.Properties().Without(r.Remove...)
	for _, property := range r.Set {
		properties = properties.With(property.Name, property.Value)
	}
	return m.Revise(header, properties)
}
