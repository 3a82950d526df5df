package admin

import (
	"cmp"
	"slices"
	"time"

	"github.com/godwit-mq/godwit/internal/core"
	"github.com/godwit-mq/godwit/internal/core/inspect"
	"github.com/godwit-mq/godwit/internal/core/policy"
	"github.com/godwit-mq/godwit/internal/destination"
)

// SlowStrategy is an abortSlowConsumerStrategy, or with ByAcks an abortSlowAckConsumerStrategy. A limit of -1 is none.
type SlowStrategy struct {
	Name                   string `json:"name"`
	ByAcks                 bool   `json:"byAcks"`
	MaxSlowCount           int64  `json:"maxSlowCount"`
	MaxSlowMillis          int64  `json:"maxSlowMillis"`
	CheckPeriodMillis      int64  `json:"checkPeriodMillis"`
	MaxMillisSinceLastAck  int64  `json:"maxMillisSinceLastAck"`
	IgnoreIdleConsumers    bool   `json:"ignoreIdleConsumers"`
	IgnoreNetworkConsumers bool   `json:"ignoreNetworkConsumers"`
	// Slow has the consumers that are slow by its measure.
	Slow []SlowConsumer `json:"slow"`
}

// SlowConsumer has been slow so many Times, and the last time for Millis so far.
type SlowConsumer struct {
	ID     string `json:"id"`
	Times  int    `json:"times"`
	Millis int64  `json:"millis"`
}

// strategyName is empty if there is no strategy.
func strategyName(s *policy.AbortSlow) string {
	if s == nil {
		return ""
	}
	return s.Name
}

// SlowStrategies lists the strategies against slow consumers, by name unless the query sorts them.
func (a *Admin) SlowStrategies(q Query) (List[SlowStrategy], error) {
	b, err := a.broker("list slow-consumer strategies", role(Monitor))
	if err != nil {
		return List[SlowStrategy]{}, err
	}
	var all []SlowStrategy
	rules, places := b.Rules(), map[string]int{}
	for _, p := range rules.AllPolicies() {
		name := strategyName(p.AbortSlow)
		if _, known := places[name]; name != "" && !known {
			places[name] = len(all)
			all = append(all, describeStrategy(p.AbortSlow))
		}
	}
	if len(all) > 0 {
		for _, c := range b.Inspect.Consumers(destination.Name{}) {
			members, _ := c.Destination.Members() // The broker has checked them.
			if place, found := places[strategyName(rules.Policy(members[0]).AbortSlow)]; found && !members[0].IsAdvisory() {
				all[place].addIfSlow(&c)
			}
		}
	}
	return list(q, all, unrestricted, func(s *SlowStrategy) SlowStrategy { return *s },
		func(s *SlowStrategy, filter string) bool { return finds(filter, s.Name) }, func(s *SlowStrategy) string { return s.Name })
}

func describeStrategy(s *policy.AbortSlow) SlowStrategy {
	return SlowStrategy{
		Name: s.Name, ByAcks: s.ByAcks, MaxSlowCount: cmp.Or(max(int64(s.MaxCount), 0), -1), MaxSlowMillis: cmp.Or(max(s.MaxDuration.Milliseconds(), 0), -1),
		CheckPeriodMillis: s.CheckPeriod.Milliseconds(), MaxMillisSinceLastAck: s.MaxSilence.Milliseconds(),
		IgnoreIdleConsumers: s.IgnoreIdle, IgnoreNetworkConsumers: s.SpareBridges, Slow: []SlowConsumer{},
	}
}

func (s *SlowStrategy) addIfSlow(c *inspect.ConsumerState) {
	now := time.Now().UnixMilli()
	overdue := now - c.LastAck - s.MaxMillisSinceLastAck
	switch {
	case s.IgnoreNetworkConsumers && c.Path != "":
	case !s.ByAcks && c.SlowSince != 0:
		s.Slow = append(s.Slow, SlowConsumer{c.ID.String(), c.SlowCount, now - c.SlowSince})
	case s.ByAcks && s.MaxMillisSinceLastAck >= 0 && overdue > 0 && (c.InFlight > 0 || !s.IgnoreIdleConsumers):
		s.Slow = append(s.Slow, SlowConsumer{c.ID.String(), 1, overdue})
	}
}

// SlowChange has new settings for a SlowStrategy. What is left out stays.
type SlowChange struct {
	Name                   string `json:"name"`
	MaxSlowCount           *int   `json:"maxSlowCount,omitempty"`
	MaxSlowMillis          *int64 `json:"maxSlowMillis,omitempty"`
	MaxMillisSinceLastAck  *int64 `json:"maxMillisSinceLastAck,omitempty"`
	IgnoreIdleConsumers    *bool  `json:"ignoreIdleConsumers,omitempty"`
	IgnoreNetworkConsumers *bool  `json:"ignoreNetworkConsumers,omitempty"`
}

// ChangeSlowStrategy lasts until the next reload, restart or change of master.
func (a *Admin) ChangeSlowStrategy(c SlowChange) error {
	return a.change("change slow-consumer strategy", c.Name, role(Administrator), func(b *core.Core) error {
		if err := c.check(b.Rules().AllPolicies()); err != nil {
			return err
		}
		return b.Amend(func(s *policy.Settings) {
			s.Policies = slices.Clone(s.Policies)
			for _, p := range s.AllPolicies() {
				if c.concerns(p) {
					p.AbortSlow = c.applied(*p.AbortSlow)
				}
			}
		})
	}, "settings", inJSON(c))
}

func (c *SlowChange) concerns(p *policy.Policy) bool {
	return p.AbortSlow != nil && p.AbortSlow.Name == c.Name
}

func (c *SlowChange) check(policies []*policy.Policy) error {
	i := slices.IndexFunc(policies, c.concerns)
	if i < 0 {
		return fail(ErrNotFound, "there is no slow-consumer strategy %.200q", c.Name)
	}
	if !policies[i].AbortSlow.ByAcks && (c.MaxMillisSinceLastAck != nil || c.IgnoreIdleConsumers != nil) {
		return fail(ErrInvalid, "only an abortSlowAckConsumerStrategy has maxMillisSinceLastAck and ignoreIdleConsumers")
	}
	return nil
}

func (c *SlowChange) applied(to policy.AbortSlow) *policy.AbortSlow {
	const longestMillis = 1 << 42 // which a time.Duration can hold
	for setting, millis := range map[*time.Duration]*int64{&to.MaxDuration: c.MaxSlowMillis, &to.MaxSilence: c.MaxMillisSinceLastAck} {
		if millis != nil {
			*setting = time.Duration(min(max(*millis, -1), longestMillis)) * time.Millisecond
		}
	}
	set(&to.MaxCount, c.MaxSlowCount)
	set(&to.IgnoreIdle, c.IgnoreIdleConsumers)
	set(&to.SpareBridges, c.IgnoreNetworkConsumers)
	return &to
}

// CloseConsumer closes one consumer, whose messages go to others. Its client is told, if its protocol has a way.
func (a *Admin) CloseConsumer(id string) error {
	return a.change("close consumer", id, role(Administrator), func(b *core.Core) error { return b.Manage.CloseConsumer(id) })
}
