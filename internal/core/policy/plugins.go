package policy

import (
	"cmp"
	"math"
	"math/rand/v2"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/godwit-mq/godwit/internal/destination"
	"github.com/godwit-mq/godwit/internal/message"
	"github.com/godwit-mq/godwit/internal/security"
)

// Plugins are the equivalents of ActiveMQ's broker plugins. Each is off if it is nil or zero.
type Plugins struct {
	Statistics bool
	// ForcePersistent sets the delivery mode of every message to its value.
	ForcePersistent *bool
	// PathSeparator is replaced by a dot in destination names.
	PathSeparator string
	Timestamps    *Timestamps
	Logging       Logging
	DiscardDead   *DiscardDead
	Redelivery    *Redelivery
	SelectorCache *SelectorCache
	// PathProperty is a property to which each broker adds its name.
	PathProperty string
}

// Interceptor is ActiveMQ's headerMessageInterceptorStrategy. Each of its changes is off if it is nil.
type Interceptor struct {
	Persistent *bool
	Timestamps *Timestamps
	// Bridged also changes the messages that come over a bridge.
	Bridged bool
}

func (i Interceptor) apply(header *message.Header, nowMillis int64) {
	if header.Path != "" && !i.Bridged {
		return
	}
	if i.Persistent != nil {
		header.Persistent = *i.Persistent
	}
	if i.Timestamps != nil {
		i.Timestamps.apply(header, nowMillis)
	}
}

// Timestamps replaces each message's timestamp with the broker's time, and moves its expiry to match.
type Timestamps struct {
	// DefaultTimeToLive is for messages without one, and MaxTimeToLive caps all. 0 is none.
	DefaultTimeToLive, MaxTimeToLive time.Duration
	// FutureOnly leaves a message alone if it would expire sooner.
	FutureOnly bool
	// Bridged also stamps the messages that come over a bridge.
	Bridged bool
}

// Logging chooses the events that are logged.
type Logging struct {
	Connections, Sessions, Consumers, Producers, Transactions, Internal bool
}

// DiscardDead drops messages that would be dead-lettered.
type DiscardDead struct {
	All, TemporaryQueues, TemporaryTopics bool
	// Only has patterns that must match the whole of a destination's name.
	Only []*regexp.Regexp
	// ReportEvery, unless it is 0, logs a line after so many.
	ReportEvery int64
}

// SelectorCache has the queues of virtual topics remember their consumers' selectors, also across restarts, so that
// a selector-aware topic feeds them while the consumers are away.
type SelectorCache struct {
	// Single remembers only the newest selector of each queue.
	Single bool
	// IgnoreWildcards forgets selectors with a LIKE pattern that has a wildcard.
	IgnoreWildcards bool
}

// Redelivery has the broker try a poisoned message again later.
type Redelivery struct {
	// The most specific of the Policies that match applies, else Default if it is not nil.
	Policies []RedeliveryEntry
	Default  *RedeliveryPolicy
	// DeadLetterExhausted and DeadLetterUnmatched keep, instead of drop, a message that has used up its redeliveries
	// or has no policy.
	DeadLetterExhausted, DeadLetterUnmatched bool
}

// RedeliveryEntry is the policy for the destinations that a pattern matches.
type RedeliveryEntry struct {
	Pattern destination.Name
	Policy  RedeliveryPolicy
}

// RedeliveryPolicy spaces out redeliveries. Start from DefaultRedeliveryPolicy.
type RedeliveryPolicy struct {
	// MaxRedeliveries is negative for no limit.
	MaxRedeliveries     int
	InitialDelay, Delay time.Duration
	// With BackOff each delay is the last times Multiplier, up to MaxDelay unless that is 0.
	BackOff    bool
	Multiplier float64
	MaxDelay   time.Duration
	// AvoidCollisions varies each delay but the first by up to SpreadPercent.
	AvoidCollisions bool
	SpreadPercent   int
}

// DefaultRedeliveryPolicy returns ActiveMQ's defaults.
func DefaultRedeliveryPolicy() RedeliveryPolicy {
	return RedeliveryPolicy{MaxRedeliveries: 6, InitialDelay: time.Second, Delay: time.Second, Multiplier: 5, SpreadPercent: 15}
}

// DelayAfter returns how long a message waits after so many earlier redeliveries.
func (p *RedeliveryPolicy) DelayAfter(earlier int) time.Duration {
	if earlier == 0 {
		return p.InitialDelay
	}
	delay := float64(p.Delay)
	if p.BackOff && p.Multiplier > 1 {
		const century = 100 * 365 * 24 * time.Hour
		ceiling := max(cmp.Or(p.MaxDelay, century), p.Delay)
		delay = min(float64(cmp.Or(p.InitialDelay, p.Delay))*math.Pow(p.Multiplier, float64(earlier)), float64(ceiling))
	}
	if p.AvoidCollisions {
		delay *= 1 + float64(p.SpreadPercent)/100*(2*rand.Float64()-1)
	}
	return time.Duration(delay)
}

// Canonical returns a name with dots in place of the path separator.
func (r *Rules) Canonical(name destination.Name) destination.Name {
	separator := r.Plugins.PathSeparator
	if separator == "" || !strings.Contains(name.Path, separator) || name.Kind.IsTemporary() {
		return name
	}
	members, err := name.Members()
	if err != nil {
		return name
	}
	var paths []string
	for _, member := range members {
		elements := slices.DeleteFunc(strings.Split(member.Path, separator), func(element string) bool { return element == "" })
		member.Path = strings.Join(elements, ".")
		if name.IsComposite() {
			member.Path = member.String()
		}
		paths = append(paths, member.Path)
	}
	return destination.Name{Kind: name.Kind, Path: strings.Join(paths, ",")}
}

// Sender is a client that sends.
type Sender struct {
	Principal *security.Principal
	// Claimed is the name that it gave, which a guest or certificate login does not check.
	User, Claimed string
	IsBridge      bool
}

// Accept returns a client's message as the plugins want it, with its JMSXUserID.
func (r *Rules) Accept(m *message.Message, by Sender, nowMillis int64) (*message.Message, error) {
	header := r.Adjust(m.Header, nowMillis)
	// Any client can claim to be a bridge, so only one that administers the destination may name another sender.
	keepsUser := by.IsBridge && header.UserID != "" && r.Allows(by.Principal, security.Admin, header.Destination)
	if r.Security.PopulateUserID && !keepsUser {
		header.UserID = by.User
		if by.Claimed != "" && r.Security.UserIDIsClaimed {
			header.UserID = by.Claimed
		}
	}
	return r.Revise(m, header)
}

// Adjust returns the header that the plugins give a client's message.
func (r *Rules) Adjust(header message.Header, nowMillis int64) message.Header {
	header.Destination = r.Canonical(header.Destination)
	if persistent := r.Plugins.ForcePersistent; persistent != nil {
		header.Persistent = *persistent
	}
	if stamps := r.Plugins.Timestamps; stamps != nil && (header.Path == "" || stamps.Bridged) {
		stamps.apply(&header, nowMillis)
	}
	if r.intercepts {
		for _, interceptor := range r.Policy(header.Destination).Interceptors {
			interceptor.apply(&header, nowMillis)
		}
	}
	return header
}

func (stamps *Timestamps) apply(header *message.Header, nowMillis int64) {
	if header.Timestamp <= 0 {
		return
	}
	life := stamps.DefaultTimeToLive.Milliseconds()
	if header.Expiration > 0 {
		life = header.Expiration - header.Timestamp
	}
	if ceiling := stamps.MaxTimeToLive.Milliseconds(); ceiling > 0 {
		life = min(life, ceiling)
	}
	if !stamps.FutureOnly || nowMillis+life > header.Expiration {
		header.Timestamp = nowMillis
		if life > 0 {
			header.Expiration = nowMillis + life
		}
	}
}

// Revise returns a message with an adjusted header, and with the broker's name in its path if that is traced.
func (r *Rules) Revise(m *message.Message, header message.Header) (*message.Message, error) {
	traced := r.Plugins.PathProperty
	if traced == "" && header == m.Header {
		return m, nil
	}
	properties := m.Properties()
	if earlier, ok := properties.Get(traced).(string); ok && traced != "" {
		properties = properties.With(traced, earlier+","+r.Name)
	} else if traced != "" {
		properties = properties.With(traced, r.Name)
	}
	return m.Revise(header, properties)
}

// Drops reports whether the plugin discards the dead letters of a destination.
func (d *DiscardDead) Drops(name destination.Name) bool {
	return d != nil && (d.All || d.TemporaryQueues && name.Kind == destination.TempQueue ||
		d.TemporaryTopics && name.Kind == destination.TempTopic ||
		slices.ContainsFunc(d.Only, func(only *regexp.Regexp) bool { return matchesWhole(only, name.Path) }))
}

func matchesWhole(pattern *regexp.Regexp, text string) bool {
	longest := *pattern
	longest.Longest()
	found := longest.FindStringIndex(text)
	return found != nil && found[1]-found[0] == len(text)
}
