package policy

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/godwit-mq/godwit/internal/destination"
	"github.com/godwit-mq/godwit/internal/intercept"
	"github.com/godwit-mq/godwit/internal/route"
	"github.com/godwit-mq/godwit/internal/security"
)

// Rules are Settings, prepared for look-up. They are immutable, and a reload replaces them.
type Rules struct {
	Settings
	Router       *route.Router
	policies     destination.Tree[*Entry]
	redeliveries destination.Tree[*RedeliveryPolicy]
	// Interceptor is nil if there are neither message rules nor a send hook.
	Interceptor *intercept.Interceptor
	// Startup has the members of Destinations, and those that message rules route to, which a sender may have no right to make.
	Startup map[destination.Name]bool
	// Adjusts is set if the header of a message may have to be changed.
	Adjusts bool
	// KeepsHistory is set if some policy has history.
	KeepsHistory bool
	// intercepts is set if some policy has Interceptors.
	intercepts bool
	// SweepPeriod and AbortPeriod are the shortest that any policy has, or 0.
	SweepPeriod, AbortPeriod time.Duration
	// sharedDeadLetters and individualDeadLetters are the names that the policies give to dead-letter destinations.
	sharedDeadLetters     []destination.Name
	individualDeadLetters []DeadLetterName
}

// NewRules checks and prepares settings.
func NewRules(settings Settings) (*Rules, error) {
	router, err := route.New(settings.Routes)
	if err != nil {
		return nil, err
	}
	r := &Rules{Settings: settings, Router: router, Startup: map[destination.Name]bool{}}
	if r.Interceptor, err = intercept.New(settings.Intercept); err != nil {
		return nil, err
	}
	for _, rule := range settings.Intercept.Rules {
		if !rule.RouteTo.IsZero() {
			r.Startup[rule.RouteTo] = true
		}
	}
	each := func(names destination.Name, do func(destination.Name)) {
		members, invalid := names.Members()
		if invalid != nil {
			err = cmp.Or(err, fmt.Errorf("%q: %w", names.Path, invalid))
		}
		for _, member := range members {
			do(member)
		}
	}
	r.Adjusts = r.Security.PopulateUserID || r.Plugins.ForcePersistent != nil || r.Plugins.Timestamps != nil || r.Plugins.PathSeparator != ""
	r.note(&r.DefaultPolicy)
	for i, entry := range r.Policies {
		each(entry.Pattern, func(pattern destination.Name) { r.policies.Add(pattern, &r.Policies[i]) })
		r.note(&entry.Policy)
	}
	r.Adjusts = r.Adjusts || r.intercepts || r.Plugins.PathProperty != ""
	r.sharedDeadLetters = append(r.sharedDeadLetters, r.DeadLetterQueues...)
	for _, p := range r.AllPolicies() {
		r.KeepsHistory = r.KeepsHistory || p.History.Period > 0
	}
	if redelivery := r.Plugins.Redelivery; redelivery != nil {
		for _, entry := range redelivery.Policies {
			each(entry.Pattern, func(pattern destination.Name) { r.redeliveries.Add(pattern, &entry.Policy) })
		}
	}
	for _, names := range r.Destinations {
		each(r.Canonical(names), func(name destination.Name) { r.Startup[name] = true })
	}
	return r, err
}

func (r *Rules) note(policy *Policy) {
	shorten := func(period *time.Duration, to time.Duration) {
		if to > 0 && (*period == 0 || to < *period) {
			*period = to
		}
	}
	if individual := policy.DeadLetters.Individual; individual != nil {
		r.individualDeadLetters = destination.Distinct(append(r.individualDeadLetters, individual.Queues, individual.Topics))
	} else {
		shared, _ := policy.DeadLetters.Shared.Members() // An invalid name lists nothing.
		r.sharedDeadLetters = destination.Distinct(append(r.sharedDeadLetters, shared...))
	}
	r.intercepts = r.intercepts || policy.Interceptors != nil
	shorten(&r.SweepPeriod, policy.ExpirePeriod)
	if policy.AbortSlow != nil {
		shorten(&r.AbortPeriod, policy.AbortSlow.CheckPeriod)
	}
}

// NamesDeadLetters reports whether a queue is marked as one for dead letters, or some policy would give one the name.
func (r *Rules) NamesDeadLetters(name destination.Name) bool {
	if marked := r.Adjustments[name].DeadLetters; marked != nil {
		return *marked
	}
	return slices.Contains(r.sharedDeadLetters, name) || slices.ContainsFunc(r.individualDeadLetters, func(n DeadLetterName) bool {
		return !n.Topic && strings.HasPrefix(name.Path, n.Prefix) && strings.HasSuffix(name.Path, n.Suffix) && (n.Prefix != "" || n.Suffix != "")
	})
}

// Entry returns the most specific entry that matches a destination or pattern, or nil.
func (r *Rules) Entry(name destination.Name) *Entry {
	if entries := r.policies.Covering(name); len(entries) > 0 {
		return entries[0]
	}
	return nil
}

// Policy returns the policy of a destination or pattern.
func (r *Rules) Policy(name destination.Name) *Policy {
	if entry := r.Entry(name); entry != nil {
		return &entry.Policy
	}
	return &r.DefaultPolicy
}

// AllPolicies lists the default policy, and those of the entries.
func (s *Settings) AllPolicies() []*Policy {
	all := []*Policy{&s.DefaultPolicy}
	for i := range s.Policies {
		all = append(all, &s.Policies[i].Policy)
	}
	return all
}

// RedeliveryPolicy returns that of a destination, or nil. There has to be a redelivery plugin.
func (r *Rules) RedeliveryPolicy(name destination.Name) *RedeliveryPolicy {
	if policies := r.redeliveries.Covering(name); len(policies) > 0 {
		return policies[0]
	}
	return r.Plugins.Redelivery.Default
}

// Allows reports whether a principal has a right.
func (r *Rules) Allows(principal *security.Principal, right security.Right, name destination.Name) bool {
	authorizer, grants := r.Security.Authorizer, r.Security.Grants
	return authorizer == nil || authorizer.Allows(principal, right, name) || grants != nil && grants.Allows(principal, right, name)
}

// Sources returns the virtual topics and composite destinations that feed any of the names.
func (r *Rules) Sources(names destination.Name) (found []destination.Name) {
	members, _ := names.Members() // An invalid name has none.
	var wanted destination.Tree[bool]
	for _, name := range members {
		wanted.Add(name, true)
		if feeder := r.Router.Feeder(name); feeder != nil {
			found = append(found, feeder.Topics(name))
		}
	}
	for _, composite := range r.Routes.Composites {
		if slices.ContainsFunc(composite.ForwardTo, func(f route.Forward) bool {
			targets, _ := f.To.Members()
			return slices.ContainsFunc(targets, func(name destination.Name) bool { return len(wanted.Covering(name)) > 0 })
		}) {
			found = append(found, composite.Name)
		}
	}
	return destination.Distinct(found)
}
