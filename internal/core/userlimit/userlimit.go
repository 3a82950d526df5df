// Package userlimit bounds what each user or group has of the broker: connections, consumers, destinations, and messages
// a second. A client counts towards the share of its user and that of each of its groups, and needs room in all of them.
//
// Nothing is counted while no limit is set. A reload counts what exists from the registry, and ends none of it.
package userlimit

import (
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/godwit-mq/godwit/internal/core/broker"
	"github.com/godwit-mq/godwit/internal/core/failure"
	"github.com/godwit-mq/godwit/internal/core/policy"
	"github.com/godwit-mq/godwit/internal/queue"
	"github.com/godwit-mq/godwit/internal/security"
)

// resource is something of which a share has a number.
type resource int

const (
	connections resource = iota
	consumers
	destinations
	resources
)

var settingOf = [resources]string{"maxConnections", "maxConsumers", "maxDestinations"}

// Limiter implements broker.Limiter and broker.Observer.
type Limiter struct {
	broker *broker.Broker
	// table is nil while no limit is set.
	table atomic.Pointer[table]
}

// New returns a limiter that has no limits until Reload.
func New(b *broker.Broker) *Limiter { return &Limiter{broker: b} }

// owner is a user or a group.
type owner struct{ user, group string }

func (o owner) String() string {
	if o.group != "" {
		return "group " + o.group
	}
	return "user " + o.user
}

// share is what an owner has and may have.
type share struct {
	owner
	limits [resources]int
	// used is guarded by the registry.
	used [resources]int
	rate *rate // nil without a limit
}

// table has the shares under one set of limits.
type table struct {
	entries []policy.UserLimit
	// named has the shares that the settings name, and never changes.
	named map[owner]*share
	// eachUser, unless it is nil, applies to the other users. others has their shares by name, while they use anything.
	eachUser *policy.UserLimit
	others   sync.Map
}

func newTable(entries []policy.UserLimit) *table {
	t := &table{entries: entries, named: map[owner]*share{}}
	for i, entry := range entries {
		if o := (owner{entry.User, entry.Group}); o.user == policy.EachUser {
			t.eachUser = &entries[i]
		} else {
			t.named[o] = newShare(o, &entry)
		}
	}
	return t
}

func newShare(o owner, entry *policy.UserLimit) *share {
	s := &share{owner: o, limits: [resources]int{entry.Connections, entry.Consumers, entry.Destinations}}
	if entry.SendRate > 0 {
		s.rate = &rate{perSecond: int64(entry.SendRate)}
	}
	return s
}

// appendShares appends those that a principal counts towards. A user who has used nothing yet may have none of their own.
func (t *table) appendShares(shares []*share, p *security.Principal) []*share {
	if t == nil || p == nil {
		return shares
	}
	if s := t.shareOfUser(p.Name); s != nil {
		shares = append(shares, s)
	}
	for _, group := range p.Groups {
		if s := t.named[owner{group: group}]; s != nil && !slices.Contains(shares, s) {
			shares = append(shares, s)
		}
	}
	return shares
}

func (t *table) shareOfUser(name string) *share {
	if s := t.named[owner{user: name}]; s != nil || t.eachUser == nil {
		return s
	}
	found, _ := t.others.Load(name)
	s, _ := found.(*share)
	return s
}

// count needs the registry locked for writing.
func (t *table) count(p *security.Principal, what resource, change int) {
	if p == nil {
		return
	}
	if t.eachUser != nil && t.shareOfUser(p.Name) == nil {
		t.others.Store(p.Name, newShare(owner{user: p.Name}, t.eachUser))
	}
	for _, s := range t.appendShares(nil, p) {
		s.used[what] += change
	}
}

// forgetIdle drops the shares of unnamed users who have nothing. One that has just sent stays, or else a new connection
// for each message would escape the rate. It needs the registry's lock.
func (t *table) forgetIdle() {
	for name, value := range t.others.Range {
		if s, _ := value.(*share); s.used == [resources]int{} && s.rate.used() == 0 {
			t.others.Delete(name)
		}
	}
}

// Start frees the memory of users who have gone, from now until the broker stops.
func (l *Limiter) Start() { l.broker.Tasks.Every(func() time.Duration { return time.Minute }, l.tidy) }

func (l *Limiter) tidy(*queue.Turn) {
	if t := l.table.Load(); t != nil && t.eachUser != nil {
		r := l.broker.RLock()
		defer r.RUnlock()
		t.forgetIdle()
	}
}

// Reload implements broker.Limiter.
func (l *Limiter) Reload(r *broker.Registry) {
	entries := l.broker.Rules().UserLimits
	switch current := l.table.Load(); {
	case len(entries) == 0:
		l.table.Store(nil)
		return
	case current != nil && slices.Equal(current.entries, entries):
		return
	}
	t := newTable(entries)
	for c := range r.Connections() {
		t.count(c.Principal(), connections, 1)
	}
	for _, c := range r.Consumers() {
		t.count(userOf(c), consumers, 1)
	}
	for _, d := range r.Destinations() {
		t.count(d.Creator, destinations, 1)
	}
	l.table.Store(t)
}

// userOf returns whom a consumer counts towards. The one by which a JMS connection learns of temporary destinations is
// not the application's, and counts towards nobody.
func userOf(c *broker.Consumer) *security.Principal {
	if described := c.Info(); described.TracksTemporaries && described.Destination.IsAdvisory() {
		return nil
	}
	return c.Connection.Principal()
}

// effectOf returns whose count of what an event changes. The principal is nil if there is none.
func effectOf(e *broker.Event) (_ *security.Principal, _ resource, change int) {
	switch e.Kind {
	case broker.ConnectionOpened:
		return e.Connection.Principal(), connections, 1
	case broker.ConnectionClosed:
		return e.Connection.Principal(), connections, -1
	case broker.ConsumerOpened:
		return userOf(e.Consumer), consumers, 1
	case broker.ConsumerClosed:
		return userOf(e.Consumer), consumers, -1
	case broker.DestinationAdded:
		return e.Destination.Creator, destinations, 1
	case broker.DestinationRemoved:
		return e.Destination.Creator, destinations, -1
	default:
		return nil, 0, 0
	}
}

// Observe implements broker.Observer.
func (l *Limiter) Observe(_ *queue.Turn, e broker.Event) {
	if t := l.table.Load(); t != nil {
		t.count(effectOf(&e))
	}
}

// AdmitConnection implements broker.Limiter.
func (l *Limiter) AdmitConnection(c *broker.Connection) error {
	return l.admit(c.Principal(), connections, "connect")
}

// AdmitConsumer implements broker.Limiter.
func (l *Limiter) AdmitConsumer(c *broker.Consumer) error {
	return l.admit(userOf(c), consumers, "open a consumer")
}

// AdmitDestination implements broker.Limiter.
func (l *Limiter) AdmitDestination(by *security.Principal) error {
	return l.admit(by, destinations, "make a destination")
}

func (l *Limiter) admit(p *security.Principal, what resource, action string) error {
	for _, s := range l.table.Load().appendShares(nil, p) {
		if limit := s.limits[what]; limit > 0 && s.used[what] >= limit {
			return failure.New(failure.ErrLimit, "cannot %s: %s of %s has reached its limit of %d", action, settingOf[what], s.owner, limit)
		}
	}
	return nil
}
