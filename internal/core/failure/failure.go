// Package failure has the kinds of error by which the core tells protocols and operators what went wrong.
// The errors of packages destination, selector, schedule and security pass through the core too.
package failure

import (
	"errors"
	"fmt"

	"github.com/godwit-mq/godwit/internal/destination"
	"github.com/godwit-mq/godwit/internal/security"
)

// The kinds.
var (
	ErrClientID           = errors.New("client id")
	ErrNoDestination      = errors.New("no such destination")
	ErrNoSubscription     = errors.New("no such subscription")
	ErrInUse              = errors.New("in use")
	ErrLimit              = errors.New("limit reached")
	ErrRolledBack         = errors.New("transaction rolled back")
	ErrUnknownTransaction = errors.New("unknown transaction")
	ErrTransactionState   = errors.New("wrong transaction state")
	ErrNotFound           = errors.New("not found")
	ErrMalformed          = errors.New("malformed message")
	ErrUnwanted           = errors.New("nobody would get the message")
	ErrStopped            = errors.New("the broker is stopping")
	ErrAbandoned          = errors.New("the connection closed while its request waited for a limit")
	ErrTakenOver          = errors.New("another connection has taken this one's place")
)

// ErrUnchecked is all that a client is told of a security.ErrUnavailable, whose details are for the log.
var ErrUnchecked = New(security.ErrUnavailable, "The broker cannot check logins and rights at the moment; try again later.")

// New returns an error of a kind. Its text does not mention the kind, as applications often match on ActiveMQ's wording.
func New(kind error, format string, arguments ...any) error {
	return &failure{kind, fmt.Sprintf(format, arguments...)}
}

type failure struct {
	kind error
	text string
}

func (f *failure) Error() string { return f.text }
func (f *failure) Unwrap() error { return f.kind }

// MissingDestination is the ErrNoDestination of a send or a subscription.
type MissingDestination destination.Name

func (m MissingDestination) Error() string {
	return fmt.Sprintf("The destination %s does not exist.", destination.Name(m))
}

func (MissingDestination) Unwrap() error { return ErrNoDestination }
