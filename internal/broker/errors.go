package broker

import (
	"errors"
	"fmt"

	"github.com/godwit-mq/godwit/internal/destination"
)

// The kinds of failure that protocols tell apart. Those of packages destination, selector, schedule and security pass
// through too.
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
)

// failure is an error of some kind whose text stands alone, as applications often match on ActiveMQ's wording.
type failure struct {
	kind error
	text string
}

func fail(kind error, format string, arguments ...any) error {
	return &failure{kind, fmt.Sprintf(format, arguments...)}
}

func (f *failure) Error() string { return f.text }
func (f *failure) Unwrap() error { return f.kind }

// MissingDestination is the ErrNoDestination of a send or a subscription.
type MissingDestination destination.Name

func (m MissingDestination) Error() string {
	return fmt.Sprintf("The destination %s does not exist.", destination.Name(m))
}

func (MissingDestination) Unwrap() error { return ErrNoDestination }

// discardReason is why a message was dropped.
type discardReason int

const (
	discardExpired discardReason = iota
	discardEvicted
	discardPoisoned
	discardDuplicate
	discardUnrouted
	discardAtLimit
	discardWithDestination
	discardDeleted
	discardReasons
)

var discardNames = [discardReasons]string{"expired", "evicted", "poisoned", "duplicate", "unrouted", "at_limit", "with_destination", "deleted"}

// Discards counts, by reason, the messages that were dropped since the broker started.
func (b *Broker) Discards() map[string]int64 {
	counts := map[string]int64{}
	for reason, name := range discardNames {
		counts[name] = b.discards[reason].Load()
	}
	return counts
}
