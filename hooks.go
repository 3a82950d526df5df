package godwit

import (
	"context"
	"crypto/x509"
	"errors"
	"fmt"
	"maps"
	"os"
	"reflect"
	"slices"
	"time"

	"github.com/godwit-mq/godwit/internal/cli"
	"github.com/godwit-mq/godwit/internal/destination"
	"github.com/godwit-mq/godwit/internal/hook"
	"github.com/godwit-mq/godwit/internal/intercept"
	"github.com/godwit-mq/godwit/internal/message"
	"github.com/godwit-mq/godwit/internal/security"
)

// Errors for hooks to return.
var (
	// ErrUnknownUser, from the login hook, leaves the client to the authentication plugin of the configuration.
	// If there is none, the client is refused.
	ErrUnknownUser = hook.ErrUnknownUser
	// ErrUnavailable says that there is no answer for now, so that the client should try again. It is also the cause
	// of the error that a [Conn] gets when a hook has panicked or taken too long.
	ErrUnavailable = security.ErrUnavailable
)

// Main is the godwit program with hooks. It runs the command that the process's arguments name, and exits.
//
//	func main() { godwit.Main(godwit.Hooks{Login: login}) }
func Main(hooks Hooks) { os.Exit(cli.Main(hooks.prepare())) }

// Hooks are a team's own code within the broker, for the clients of every protocol. Each may be nil.
//
// They are called on many goroutines at once, and may block. A call that panics or outlasts its context fails that one
// login or send, and only its own connection waits for it.
type Hooks struct {
	// Login says who a client is. An error refuses the client, and is logged but not told to it.
	Login func(ctx context.Context, credentials Credentials) (User, error)
	// Authorize returns the rights of a user who has just logged in, which last as long as the connection. A user has
	// these and those of the configuration's authorizationPlugin, and no others. An error refuses the login.
	Authorize func(ctx context.Context, user User) ([]Grant, error)
	// Send sees each message that its sender has the right to send, before the configuration's rules do, and once for
	// each member of a composite name. It may change the message and its destination. An error rejects the message,
	// and the sender gets its text.
	Send func(ctx context.Context, send *Send) error
	// Timeout is how long a call may take, and 5 seconds if it is 0.
	Timeout time.Duration
}

// Credentials are what a client presents.
type Credentials struct {
	User, Password string
	// TLS is whether the client came over TLS.
	TLS bool
	// Certificates is the client's chain, its own first, if TLS has verified one. They must not be changed.
	Certificates []*x509.Certificate
}

// User is somebody who has logged in.
type User struct {
	Name   string
	Groups []string
}

// Grant gives rights on destinations. Temporary destinations need none.
type Grant struct {
	// Destination is a name, a pattern such as "topic://prices.>", or a list of them.
	Destination string
	// Admin is the right to create and to destroy, which the first sender or consumer of a destination needs.
	Read, Write, Admin bool
}

// Send is a message on its way in.
type Send struct {
	// User is zero if the broker checks no logins. ClientID and Address are empty for a message from the console or
	// the API. These three are only for reading.
	User              User
	ClientID, Address string

	// Destination has its prefix, as in "queue://orders". It may be changed to one other queue or topic.
	Destination string
	Message
}

func (h Hooks) prepare() *hook.Hooks {
	functions := hook.Functions{Timeout: h.Timeout}
	if h.Login != nil {
		functions.Login = h.login
	}
	if h.Authorize != nil {
		functions.Authorize = h.authorize
	}
	if h.Send != nil {
		functions.Send = h.send
	}
	return hook.New(functions)
}

func (h Hooks) login(ctx context.Context, given security.Credentials) (*security.Principal, error) {
	user, err := h.Login(ctx, Credentials{User: given.User, Password: given.Password, TLS: given.TLS, Certificates: given.Certificates})
	return &security.Principal{Name: user.Name, Groups: slices.Clone(user.Groups)}, err
}

func userOf(principal *security.Principal) User {
	if principal == nil {
		return User{}
	}
	return User{Name: principal.Name, Groups: slices.Clone(principal.Groups)}
}

func (h Hooks) authorize(ctx context.Context, principal *security.Principal) (*security.Rights, error) {
	grants, err := h.Authorize(ctx, userOf(principal))
	if err != nil {
		return nil, err
	}
	rights := new(security.Rights)
	for _, grant := range grants {
		patterns, err := destination.Parse(grant.Destination, destination.Queue).Members()
		if err != nil {
			return nil, fmt.Errorf("a grant on %q: %w", grant.Destination, err)
		}
		var held security.Grant
		for right, given := range [...]bool{security.Read: grant.Read, security.Write: grant.Write, security.Admin: grant.Admin} {
			if given {
				held[right].Groups = []string{security.Everyone}
			}
		}
		for _, pattern := range patterns {
			rights.Add(pattern, held)
		}
	}
	return rights, nil
}

func (h Hooks) send(ctx context.Context, sender intercept.Sender, m *message.Message, to destination.Name) (*message.Message, error) {
	before, err := decode(m)
	if err != nil {
		return nil, err
	}
	send := &Send{User: userOf(sender.Principal), ClientID: sender.ClientID, Address: sender.Address, Destination: to.String()}
	if send.Message, err = decode(m); err != nil {
		return nil, err
	}
	if send.Properties == nil {
		before.Properties, send.Properties = map[string]any{}, map[string]any{}
	}
	switch err := h.Send(ctx, send); {
	case errors.Is(err, ErrUnavailable):
		return nil, err
	case err != nil:
		return nil, intercept.Rejection(err.Error())
	case send.Destination == to.String() && reflect.DeepEqual(send.Message, before):
		return m, nil
	}
	revised, err := send.revise(m, to, before)
	if err != nil {
		return nil, fmt.Errorf("the send hook has made an invalid message: %w", err)
	}
	return revised, nil
}

// revise makes the hook's changes to the message that was decoded as before. All else keeps the form that its sender
// gave it, which a Message cannot always express.
func (s *Send) revise(m *message.Message, to destination.Name, before Message) (*message.Message, error) {
	changes := s.Message
	changes.Properties = maps.Clone(s.Properties)
	maps.DeleteFunc(changes.Properties, func(name string, value any) bool {
		old, had := before.Properties[name]
		return had && reflect.DeepEqual(old, value)
	})
	keepsBody := reflect.DeepEqual(s.Body, before.Body)
	if keepsBody {
		changes.Body = nil
	}
	content, err := changes.content(s.Destination)
	if err == nil && content.Destination != to {
		err = intercept.CheckTarget(content.Destination)
	}
	if err != nil {
		return nil, err
	}

	header := m.Header
	header.Destination = to
	header = header.At(content.Destination)
	header.CorrelationID, header.ReplyTo, header.Type, header.GroupID = content.CorrelationID, content.ReplyTo, content.Type, content.GroupID
	header.Priority, header.Expiration, header.Persistent = content.Priority, content.Expiration, content.Persistent
	properties := slices.DeleteFunc(slices.Clone(m.Properties()), func(property message.Entry) bool {
		_, kept := s.Properties[property.Name]
		_, changed := changes.Properties[property.Name]
		return changed || !kept
	})
	properties = append(properties, content.Properties...)
	if keepsBody {
		return m.Revise(header, properties)
	}
	return m.Format.Compose(message.Content{Header: header, Properties: properties, Body: content.Body})
}
