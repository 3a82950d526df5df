package broker

import (
	"slices"

	"github.com/godwit-mq/godwit/internal/core/policy"
	"github.com/godwit-mq/godwit/internal/destination"
	"github.com/godwit-mq/godwit/internal/queue"
)

type rules struct {
	*policy.Rules
	// observed has a bit for each EventKind that some observer wants under some policy.
	observed uint64
}

// Rules returns the rules in force.
func (b *Broker) Rules() *policy.Rules { return b.rules.Load().Rules }

// Configure sets the rules, but applies them to nothing that exists. It is for the start, before anything is restored.
func (b *Broker) Configure(settings policy.Settings) error {
	prepared, err := policy.NewRules(settings)
	if err != nil {
		return err
	}
	next := &rules{Rules: prepared}
	for kind := Received; kind < eventKinds; kind++ {
		if slices.ContainsFunc(prepared.AllPolicies(), func(p *policy.Policy) bool { return b.anyWants(kind, prepared, p) }) {
			next.observed |= 1 << kind
		}
	}
	b.Quota.SetLimits(prepared)
	b.rules.Store(next)
	b.watchesDeliveries.Store(b.IsObserved(Dispatched, nil) || b.IsObserved(Returned, nil))
	return nil
}

// Reload applies new settings, but for the name and the id. If they are invalid, nothing changes.
// Consumers keep their prefetch and limits, unless they have lost the right to read: those are closed.
func (b *Broker) Reload(settings policy.Settings) error {
	return b.Amend(func(s *policy.Settings) { *s = settings })
}

// Amend reloads the settings in force, as change leaves them. It gets a shallow copy, and runs with the registry locked.
func (b *Broker) Amend(change func(*policy.Settings)) error {
	var t queue.Turn
	defer t.Finish()
	r := b.Lock()
	defer r.Unlock()
	settings := b.Rules().Settings
	change(&settings)
	if err := b.Configure(settings); err != nil {
		return err
	}
	b.Features.Limiter.Reload(r)
	rules := b.Rules()
	for _, d := range b.byName {
		r.HoldSenders(d)
		d.apply(rules)
	}
	for _, bl := range r.backlogs {
		if bl.Subscription != nil {
			bl.setPolicy(rules.Policy(bl.Name))
			r.rebind(bl.Subscription)
		}
	}
	for name := range rules.Startup {
		if _, err := r.Ensure(&t, name, nil); err != nil {
			b.Logger.Warn("cannot make a start-up destination", "destination", name, "error", err)
		}
	}
	for _, c := range r.Consumers() {
		if slices.ContainsFunc(c.Members, func(name destination.Name) bool { return !c.Connection.MayRead(name) }) {
			t.Defer(func(t *queue.Turn) { c.Abort(t, "its user has lost the right to read") })
		}
	}
	b.flow.Retry()
	return nil
}
