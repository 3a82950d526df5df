package broker

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/godwit-mq/godwit/internal/destination"
	"github.com/godwit-mq/godwit/internal/queue"
	"github.com/godwit-mq/godwit/internal/route"
)

// rules are Settings, prepared for look-up. They are immutable, and a reload replaces them.
type rules struct {
	Settings
	router       *route.Router
	policies     destination.Tree[*PolicyEntry]
	redeliveries destination.Tree[*RedeliveryPolicy]
	startup      map[destination.Name]bool
	// adjusts is set if the header of a message may have to be changed.
	adjusts bool
	// watchDispatch is set if some policy wants an advisory for each dispatch.
	watchDispatch bool
	// sweepPeriod and abortPeriod are the shortest that any policy has, or 0.
	sweepPeriod, abortPeriod time.Duration
	// sharedDeadLetters and individualDeadLetters are the names that the policies give to dead-letter destinations.
	sharedDeadLetters     []destination.Name
	individualDeadLetters []DeadLetterName
}

func newRules(settings Settings) (*rules, error) {
	router, err := route.New(settings.Routes)
	if err != nil {
		return nil, err
	}
	r := &rules{Settings: settings, router: router, startup: map[destination.Name]bool{}}
	each := func(names destination.Name, do func(destination.Name)) {
		members, invalid := names.Members()
		if invalid != nil {
			err = cmp.Or(err, fmt.Errorf("%q: %w", names.Path, invalid))
		}
		for _, member := range members {
			do(member)
		}
	}
	r.adjusts = r.Security.PopulateUserID || r.Plugins.ForcePersistent != nil || r.Plugins.Timestamps != nil || r.Plugins.PathSeparator != ""
	r.note(&r.DefaultPolicy)
	for i, entry := range r.Policies {
		each(entry.Pattern, func(pattern destination.Name) { r.policies.Add(pattern, &r.Policies[i]) })
		r.note(&entry.Policy)
	}
	if redelivery := r.Plugins.Redelivery; redelivery != nil {
		for _, entry := range redelivery.Policies {
			each(entry.Pattern, func(pattern destination.Name) { r.redeliveries.Add(pattern, &entry.Policy) })
		}
	}
	for _, names := range r.Destinations {
		each(r.canonical(names), func(name destination.Name) { r.startup[name] = true })
	}
	return r, err
}

func (r *rules) note(policy *Policy) {
	shorten := func(period *time.Duration, to time.Duration) {
		if to > 0 && (*period == 0 || to < *period) {
			*period = to
		}
	}
	if individual := policy.DeadLetters.Individual; individual != nil {
		r.individualDeadLetters = distinct(append(r.individualDeadLetters, individual.Queues, individual.Topics))
	} else if !slices.Contains(r.sharedDeadLetters, policy.DeadLetters.Shared) {
		r.sharedDeadLetters = append(r.sharedDeadLetters, policy.DeadLetters.Shared)
	}
	r.watchDispatch = r.watchDispatch || policy.Advise.Dispatched
	if shorten(&r.sweepPeriod, policy.ExpirePeriod); policy.AbortSlow != nil {
		shorten(&r.abortPeriod, policy.AbortSlow.CheckPeriod)
	}
}

// namesDeadLetters reports whether some policy would give a dead-letter queue the name.
func (r *rules) namesDeadLetters(name destination.Name) bool {
	return slices.Contains(r.sharedDeadLetters, name) || slices.ContainsFunc(r.individualDeadLetters, func(n DeadLetterName) bool {
		return !n.Topic && strings.HasPrefix(name.Path, n.Prefix) && strings.HasSuffix(name.Path, n.Suffix) && (n.Prefix != "" || n.Suffix != "")
	})
}

// policy returns the policy of a destination or pattern.
func (r *rules) policy(name destination.Name) *Policy {
	if entries := r.policies.Covering(name); len(entries) > 0 {
		return &entries[0].Policy
	}
	return &r.DefaultPolicy
}

func (b *Broker) setRules(settings Settings) error {
	r, err := newRules(settings)
	if err != nil {
		return err
	}
	b.rules.Store(r)
	b.memory.SetLimit(r.Limits.MemoryBytes)
	b.uncommitted.SetLimit(r.Limits.MemoryBytes)
	b.retained.SetLimit(r.Limits.MemoryBytes / retainedShare)
	b.retainedByDefault.SetLimit(r.Limits.Scale(defaultRetainedBytes, 256<<10))
	b.cached.SetLimit(r.Limits.Scale(cacheBytes, 1<<20))
	b.unwritten.SetLimit(r.Limits.Scale(unwrittenBytes, 1<<20))
	b.parked.SetLimit(r.Limits.Scale(allParkedBytes, 8<<20))
	b.accounts.setLimits(r.Limits)
	for _, c := range b.connections {
		c.limitParked()
	}
	return nil
}

// Reload applies new settings, but for the name and the id. If they are invalid, nothing changes.
// Consumers keep their prefetch and limits, unless they have lost the right to read: those are closed.
func (b *Broker) Reload(settings Settings) error {
	var t queue.Turn
	defer t.Finish()
	b.mu.Lock()
	defer b.mu.Unlock()
	if err := b.setRules(settings); err != nil {
		return err
	}
	r := b.rules.Load()
	b.generation++
	for _, d := range b.destinations {
		d.apply(r)
	}
	for _, bl := range b.backlogs {
		if bl.subscriber != nil {
			bl.policy.Store(r.policy(bl.subscriber.members[0]))
			bl.subscriber.rebind()
		}
	}
	for name := range r.startup {
		if _, err := b.ensure(&t, name, nil); err != nil {
			b.log.Warn("cannot make a start-up destination", "destination", name, "error", err)
		}
	}
	for _, c := range b.allConsumers() {
		if slices.ContainsFunc(c.members, c.connection.mayNotRead) {
			t.Defer(func(t *queue.Turn) { c.abort(t, "its user has lost the right to read") })
		}
	}
	return nil
}
