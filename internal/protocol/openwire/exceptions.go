package openwire

import (
	"errors"
	"fmt"
	"strconv"
	"strings"

	"github.com/godwit-mq/godwit/internal/core/failure"
	"github.com/godwit-mq/godwit/internal/destination"
	"github.com/godwit-mq/godwit/internal/protocol/adapter"
	"github.com/godwit-mq/godwit/internal/protocol/openwire/wire"
	"github.com/godwit-mq/godwit/internal/schedule"
	"github.com/godwit-mq/godwit/internal/security"
	"github.com/godwit-mq/godwit/internal/selector"
)

// classes gives the Java class for each kind of failure; the first that fits applies. A name that starts with a dot is
// in the client's JMS package.
var classes = adapter.Codes[string]{
	{errXA, "javax.transaction.xa.XAException"},
	{security.ErrDenied, "java.lang.SecurityException"},
	{failure.ErrLimit, ".ResourceAllocationException"},
	{failure.ErrRolledBack, ".TransactionRolledBackException"},
	{failure.ErrClientID, ".InvalidClientIDException"},
	{failure.ErrNoDestination, "org.apache.activemq.DestinationDoesNotExistException"},
	{failure.ErrNoSubscription, ".InvalidDestinationException"},
	{destination.ErrInvalid, ".InvalidDestinationException"},
	{selector.ErrInvalid, ".InvalidSelectorException"},
	{schedule.ErrInvalid, ".MessageFormatException"},
	{wire.ErrTooLarge, "java.io.IOException"},
	{wire.ErrMalformed, "java.io.IOException"},
}

// usesJakarta reports whether a client of that version has its JMS classes under jakarta instead of javax.
func usesJakarta(providerVersion string) bool {
	major, _, _ := strings.Cut(providerVersion, ".")
	n, err := strconv.Atoi(major)
	return err == nil && n >= 6
}

func (l *link) exception(err error) wire.Exception {
	const maxCharacters = 8000 // A frame can carry so many.
	class := classes.Of(err, ".JMSException")
	if class[0] == '.' && l.jakarta {
		class = "jakarta.jms" + class
	} else if class[0] == '.' {
		class = "javax.jms" + class
	}
	// That class takes the bare name. An ActiveMQ bridge reads from it whether to carry on.
	if missing, ok := errors.AsType[failure.MissingDestination](err); ok && strings.HasSuffix(class, "DoesNotExistException") {
		err = errors.New(destination.Name(missing).String())
	}
	return wire.Exception{Class: class, Message: adapter.Brief(err, maxCharacters)}
}

var errXA = errors.New("XA")

// asXA returns the error with its XA code, which clients read from the end of the text.
func asXA(err error) error {
	const rolledBack, unknown, wrongState, failed = 100, -4, -6, -7
	code := failed
	switch {
	case err == nil:
		return nil
	case errors.Is(err, failure.ErrRolledBack):
		code = rolledBack
	case errors.Is(err, failure.ErrUnknownTransaction):
		code = unknown
	case errors.Is(err, failure.ErrTransactionState):
		code = wrongState
	}
	return fmt.Errorf("%w: %.4000s xaErrorCode:%d", errXA, err.Error(), code)
}
