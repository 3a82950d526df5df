// Package intercept refuses, changes or reroutes what clients send: first by the program's send hook, then by the rules
// of the configuration.
//
// It runs once, as a message arrives, so a transaction and the scheduler hold only what has passed. Rules apply in their
// order, each to the message and the destination that those before have left. None applies twice, so there is no loop.
//
// Each member of a composite name is treated as if it had been sent to alone. Where the results differ, the send becomes
// several messages with one id, which the broker stores in one batch.
package intercept

import (
	"cmp"
	"fmt"
	"reflect"
	"slices"
	"strings"

	"github.com/godwit-mq/godwit/internal/destination"
	"github.com/godwit-mq/godwit/internal/message"
	"github.com/godwit-mq/godwit/internal/security"
)

// maxVersions bounds the copies of a body that one send to a composite name can cause.
const maxVersions = 16

// Rejection is the reason for which a rule or the hook refuses a message. The sender gets it as it is.
type Rejection string

func (r Rejection) Error() string { return string(r) }

// Unwrap has each protocol answer as it does to a lack of the right to send.
func (Rejection) Unwrap() error { return security.ErrDenied }

// Sender is who sends a message.
type Sender struct {
	// Principal is nil if nobody logs in.
	Principal *security.Principal
	// These are empty for an operator.
	ConnectionID, ClientID, Address string
}

// Hook is asked about a message for one destination. It returns m itself, or a changed message with its own
// destination. It runs on the sender's goroutine with no lock held, and may block.
type Hook func(sender Sender, m *message.Message, to destination.Name) (*message.Message, error)

// Settings are the rules and the hook, which may be nil.
type Settings struct {
	Rules []Rule
	Hook  Hook
}

// Interceptor is Settings, prepared for look-up. It is immutable. A nil one leaves every message alone.
type Interceptor struct {
	Settings
	// byPattern has the indexes of the rules.
	byPattern destination.Tree[int]
}

// New checks and prepares settings. It returns nil if they ask for nothing.
func New(settings Settings) (*Interceptor, error) {
	if len(settings.Rules) == 0 && settings.Hook == nil {
		return nil, nil
	}
	in := &Interceptor{Settings: settings}
	for i, rule := range settings.Rules {
		patterns, err := rule.Pattern.Members()
		if err = cmp.Or(err, rule.Check()); err != nil {
			return nil, fmt.Errorf("message rule %d: %w", i+1, err)
		}
		for _, pattern := range patterns {
			in.byPattern.Add(pattern, i)
		}
	}
	return in, nil
}

// Apply returns what is to be sent in place of a message. There is more than one only for a composite name.
// With an error it returns m.
func (in *Interceptor) Apply(sender Sender, m *message.Message, nowMillis int64) (first *message.Message, more []*message.Message, err error) {
	switch {
	case in == nil:
		return m, nil, nil
	case m.Destination.IsComposite():
		versions, err := in.applyToMembers(sender, m, nowMillis)
		if err != nil {
			return m, nil, err
		}
		return versions[0], versions[1:], nil
	}
	if first, err = in.applyTo(sender, m, m.Destination, nowMillis); err != nil {
		return m, nil, err
	}
	return first, nil, nil
}

// applyTo treats a message for one destination. It returns m itself if nothing applies.
func (in *Interceptor) applyTo(sender Sender, m *message.Message, to destination.Name, nowMillis int64) (*message.Message, error) {
	if in.Hook != nil {
		hooked, err := in.Hook(sender, m, to)
		if err != nil {
			return nil, err
		}
		if hooked != m {
			m, to = hooked, hooked.Destination
		}
	}
	for pending := in.rulesFor(to, -1); len(pending) > 0; {
		index := pending[0]
		pending = pending[1:]
		rule := &in.Rules[index]
		if !rule.matches(m, to) {
			continue
		}
		if rule.Reject != "" {
			return nil, Rejection(rule.Reject)
		}
		var err error
		if m, err = rule.change(m, to, nowMillis); err != nil {
			return nil, err
		}
		if m.Destination != to {
			to, pending = m.Destination, in.rulesFor(m.Destination, index)
		}
	}
	return m, nil
}

// rulesFor returns in order the indexes of a destination's rules that come after one.
func (in *Interceptor) rulesFor(name destination.Name, after int) []int {
	indexes := slices.DeleteFunc(in.byPattern.Covering(name), func(index int) bool { return index <= after })
	slices.Sort(indexes)
	return slices.Compact(indexes)
}

// version is a message that some members of a composite name get alike.
type version struct {
	message *message.Message
	to      []destination.Name
}

func (in *Interceptor) applyToMembers(sender Sender, m *message.Message, nowMillis int64) ([]*message.Message, error) {
	members, err := m.Destination.Members()
	if err != nil {
		return nil, err
	}
	var versions []version
	for _, to := range members {
		treated, err := in.applyTo(sender, m, to, nowMillis)
		if err != nil {
			return nil, err
		}
		if treated != m {
			to = treated.Destination
		}
		i := slices.IndexFunc(versions, func(v version) bool { return differOnlyInDestination(v.message, treated) })
		switch {
		case i >= 0:
			versions[i].to = append(versions[i].to, to)
		case len(versions) == maxVersions:
			return nil, Rejection(fmt.Sprintf("The members of the composite name would get more than %d versions of the message; send to fewer at once", maxVersions))
		default:
			versions = append(versions, version{treated, []destination.Name{to}})
		}
	}
	if len(versions) == 1 && versions[0].message == m && slices.Equal(versions[0].to, members) {
		return []*message.Message{m}, nil
	}
	messages := make([]*message.Message, len(versions))
	for i, v := range versions {
		if messages[i], err = v.addressed(); err != nil {
			return nil, err
		}
	}
	return messages, nil
}

// addressed returns the message with a name that lists just those who get it.
func (v version) addressed() (*message.Message, error) {
	header := v.message.Header
	header.Destination = v.to[0]
	if len(v.to) > 1 {
		var names []string
		for _, name := range v.to {
			names = append(names, name.String())
		}
		header.Destination.Path = strings.Join(names, ",")
	}
	if header == v.message.Header {
		return v.message, nil
	}
	return v.message.Revise(header, v.message.Properties())
}

func differOnlyInDestination(a, b *message.Message) bool {
	if a == b {
		return true
	}
	header := b.Header
	header.Destination = a.Destination
	if header != a.Header || !reflect.DeepEqual(a.Properties(), b.Properties()) {
		return false
	}
	bodyA, errA := a.Body()
	bodyB, errB := b.Body()
	return errA == nil && errB == nil && reflect.DeepEqual(bodyA, bodyB)
}
