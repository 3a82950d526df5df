package amqp

import (
	"errors"
	"fmt"
	"strings"

	"github.com/godwit-mq/godwit/internal/core/failure"
	"github.com/godwit-mq/godwit/internal/destination"
	"github.com/godwit-mq/godwit/internal/message"
	"github.com/godwit-mq/godwit/internal/protocol/adapter"
	"github.com/godwit-mq/godwit/internal/protocol/amqp/wire"
	"github.com/godwit-mq/godwit/internal/schedule"
	"github.com/godwit-mq/godwit/internal/security"
	"github.com/godwit-mq/godwit/internal/selector"
	"github.com/godwit-mq/godwit/internal/transport"
)

// The error conditions that the adapter raises itself.
const (
	invalidField     = "amqp:invalid-field"
	notAllowed       = "amqp:not-allowed"
	notImplemented   = "amqp:not-implemented"
	limitExceeded    = "amqp:resource-limit-exceeded"
	handleInUse      = "amqp:session:handle-in-use"
	unattachedHandle = "amqp:session:unattached-handle"
	detachForced     = "amqp:link:detach-forced"
	creditExceeded   = "amqp:link:transfer-limit-exceeded"
	sizeExceeded     = "amqp:link:message-size-exceeded"
	unknownID        = "amqp:transaction:unknown-id"
)

// conditions gives the condition for each kind of failure; the first that fits applies.
var conditions = adapter.Codes[string]{
	{failure.ErrRolledBack, "amqp:transaction:rollback"},
	{failure.ErrUnknownTransaction, unknownID},
	{security.ErrDenied, "amqp:unauthorized-access"},
	{failure.ErrLimit, limitExceeded},
	{failure.ErrClientID, invalidField},
	{failure.ErrNoDestination, "amqp:not-found"},
	{failure.ErrNoSubscription, "amqp:not-found"},
	{failure.ErrInUse, "amqp:resource-locked"},
	{destination.ErrInvalid, invalidField},
	{selector.ErrInvalid, invalidField},
	{schedule.ErrInvalid, invalidField},
	{wire.ErrUnportable, invalidField},
	{wire.ErrMalformed, "amqp:decode-error"},
	{transport.ErrStopping, "amqp:connection:forced"},
	{wire.ErrFraming, "amqp:connection:framing-error"},
}

func refuse(condition, format string, arguments ...any) error {
	return &wire.Error{Condition: condition, Description: fmt.Sprintf(format, arguments...)}
}

// condition returns an error as a client gets it, short enough for the smallest frame.
func condition(err error) *wire.Error {
	const maxDescriptionBytes = 300
	if err == nil {
		return nil
	}
	told := wire.Error{Condition: "amqp:internal-error", Description: err.Error()}
	if own, ok := errors.AsType[*wire.Error](err); ok {
		told = *own
	}
	if known := conditions.Of(err, ""); known != "" {
		told.Condition, told.Description = known, err.Error()
	}
	if errors.Is(err, failure.ErrClientID) {
		told.Info = message.Map{{Name: "invalid-field", Value: wire.Symbol("container-id")}}
	}
	told.Description = strings.ToValidUTF8(told.Description[:min(len(told.Description), maxDescriptionBytes)], "")
	return &told
}
