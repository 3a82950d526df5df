package admin

import (
	"context"
	"crypto/x509"

	"github.com/godwit-mq/godwit/internal/audit"
	"github.com/godwit-mq/godwit/internal/core"
	"github.com/godwit-mq/godwit/internal/core/inspect"
	"github.com/godwit-mq/godwit/internal/destination"
	"github.com/godwit-mq/godwit/internal/histogram"
)

// Measurements are what alerts go by. Their lists are in no order, and a standby's are empty.
type Measurements struct {
	Destinations  []MeasuredDestination
	Subscriptions []MeasuredSubscription

	// The rest is only for a Monitor. Syncs and Confirmations are those of commit.Timings, and Waits are from arrival to dispatch.
	Syncs, Confirmations, Waits histogram.Snapshot
	Refusals                    audit.Refusals
	// Certificates are the broker's own, with their issuers'.
	Certificates []*x509.Certificate
}

// MeasuredDestination is a queue or a topic that is not temporary.
type MeasuredDestination struct {
	Destination
	Redelivered int64
	// Stuck is that of Why.
	Stuck bool
	// Age is not known for a topic.
	Age inspect.Age
}

// MeasuredSubscription is a durable subscription.
type MeasuredSubscription struct {
	Subscription
	Age inspect.Age
}

// Measure works on a standby too. It leaves out what the caller may not see, and what cannot be told at the moment.
func (a *Admin) Measure(ctx context.Context) (m Measurements) {
	if a.Has(Monitor) {
		m.Refusals = a.options.Audit.Refusals()
		if a.options.Certificates != nil {
			m.Certificates = a.options.Certificates()
		}
	}
	b, err := a.broker("measure", filtered)
	if err != nil {
		return m
	}
	if a.Has(Monitor) {
		m.Syncs, m.Confirmations = b.Log.Timings.Syncs.Snapshot(), b.Log.Timings.Confirmations.Snapshot()
		m.Waits = b.Quota.Queues.Waits.Snapshot()
	}
	m.Destinations = a.measureDestinations(ctx, b)
	visible := func(s *inspect.SubscriptionState) bool { return a.May(See, s.Topics) }
	b.Inspect.SubscriptionAges(visible, func(s *inspect.SubscriptionState, age inspect.Age) {
		m.Subscriptions = append(m.Subscriptions, MeasuredSubscription{subscriptionOf(s), age})
	})
	return m
}

func (a *Admin) measureDestinations(ctx context.Context, b *core.Core) []MeasuredDestination {
	around := a.surroundings(ctx, b)
	count, diagnoses := b.Inspect.DiagnoseAll(func(name destination.Name) bool { return !name.Kind.IsTemporary() && a.May(See, name) })
	measured := make([]MeasuredDestination, 0, count)
	for d, age := range diagnoses {
		if ctx.Err() != nil {
			break
		}
		measured = append(measured, MeasuredDestination{destinationOf(&d.DestinationState), d.Redelivered, a.isStuck(ctx, around, d), age})
	}
	return measured
}
