package quota

import (
	"github.com/godwit-mq/godwit/internal/core/failure"
	"github.com/godwit-mq/godwit/internal/destination"
)

// Allowance is how many producers and consumers a connector lets each connection have open. Each is nil for any number.
type Allowance struct{ Producers, Consumers *int }

// ForProducer refuses one more producer, if so many are open as are allowed.
func (a Allowance) ForProducer(open int) error { return allow("producer", a.Producers, open) }

// ForConsumer does so for a consumer. One of advisories is never refused, as a Java client cannot connect without it.
func (a Allowance) ForConsumer(from destination.Name, open int) error {
	if from.IsAdvisory() {
		return nil
	}
	return allow("consumer", a.Consumers, open)
}

func allow(what string, most *int, open int) error {
	if most == nil || open < *most {
		return nil
	}
	return failure.New(failure.ErrLimit, "Can't add %s on this connection: at maximum limit: %d", what, *most)
}
