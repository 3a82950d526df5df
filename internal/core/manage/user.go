package manage

import (
	"fmt"

	"github.com/godwit-mq/godwit/internal/core/failure"
	"github.com/godwit-mq/godwit/internal/destination"
	"github.com/godwit-mq/godwit/internal/intercept"
	"github.com/godwit-mq/godwit/internal/message"
	"github.com/godwit-mq/godwit/internal/queue"
	"github.com/godwit-mq/godwit/internal/security"
)

// A user who has only rights on destinations can do no more as an operator than as a client. What it sends and makes
// counts towards its limits, and what it moves, copies or retries passes the message rules.

// For returns the operator as such a user, or as an administrator if that is nil.
func (o *Operator) For(user *security.Principal) *Operator { return &Operator{o.broker, user} }

// For is Operator.For.
func (x Backlog) For(user *security.Principal) Backlog {
	x.user = user
	return x
}

// asSentByUser returns what the send hook and the rules make of a message, and makes the destinations for that.
func (x Backlog) asSentByUser(m *message.Message, nowMillis int64) ([]*message.Message, error) {
	if x.user == nil {
		return []*message.Message{m}, nil
	}
	first, more, err := x.broker.Rules().Interceptor.Apply(intercept.Sender{Principal: x.user}, m, nowMillis)
	if err != nil {
		return nil, fmt.Errorf("%s does not take the message %s: %w", m.Destination, m.MessageID(), err)
	}
	versions := append([]*message.Message{first}, more...)
	return versions, New(x.broker).For(x.user).ensureTargets(versions)
}

func (o *Operator) ensureTargets(messages []*message.Message) error {
	for _, m := range messages {
		if err := o.ensureForUser(m.Destination); err != nil {
			return err
		}
	}
	return nil
}

// ensureForUser makes those of some destinations that do not exist, which a batch would make as the broker's own.
func (o *Operator) ensureForUser(names destination.Name) error {
	if o.user == nil {
		return nil
	}
	members, err := names.Members()
	for _, name := range members {
		if err == nil && !name.Kind.IsTemporary() && o.broker.Lookup(name) == nil {
			err = o.createForUser(name)
		}
	}
	return err
}

func (o *Operator) createForUser(name destination.Name) (err error) {
	// The send hook may have chosen a name that nobody has checked.
	if !o.broker.Rules().Allows(o.user, security.Admin, name) {
		return failure.New(security.ErrDenied, "%s does not exist, and the user %q may not create it", name, o.user.Name)
	}
	var t queue.Turn
	defer t.Finish()
	r := o.broker.Lock()
	defer r.Unlock()
	if r.Destination(name) == nil {
		_, err = r.CreateFor(&t, name, o.user)
	}
	return err
}
