package network

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"sync/atomic"
	"time"

	"github.com/godwit-mq/godwit/internal/destination"
	"github.com/godwit-mq/godwit/internal/message"
	"github.com/godwit-mq/godwit/internal/queue"
	"github.com/godwit-mq/godwit/internal/security"
)

// Peer is another broker, as it has introduced itself. URL is that of its first connector, and may be empty.
type Peer struct{ Name, ID, URL string }

// State tells whether a bridge works.
type State uint8

// The states.
const (
	// Connecting is dialling, or waiting to dial again.
	Connecting State = iota
	Up
	// Abandoned is not dialled again: it leads to this broker itself, or has used up its attempts.
	Abandoned
	// Lost was dialled by the peer, and has ended.
	Lost
)

// String gives the state as a word.
func (s State) String() string { return [...]string{"connecting", "up", "abandoned", "lost"}[s] }

// route is what lasts from one bridge to the next for a peer that is dialled. An accepted bridge has its own.
type route struct {
	// connector and stop are nil if the peer has dialled.
	connector           *dialler
	stop                context.CancelFunc
	terms               *Terms
	lists               *lists
	forwarded, received atomic.Int64

	// The rest is guarded by the network. bridge is nil unless the state is Up.
	bridge             *bridge
	peer               Peer
	address, lastError string
	state              State
	since, lastErrorAt time.Time
	errors             Errors
}

// Errors counts what has gone wrong at this broker, and at the peer or on the way to it.
type Errors struct{ Local, Remote int64 }

type side uint8

const (
	local side = iota
	remote
)

func (e *Errors) count(at side) {
	if at == local {
		e.Local++
	} else {
		e.Remote++
	}
}

func (r *route) dialled() bool  { return r.connector != nil }
func (r *route) forwards() bool { return r.dialled() || r.terms.Duplex }
func (r *route) receives() bool { return !r.dialled() || r.terms.Duplex }

// Status describes a bridge.
type Status struct {
	// Connector is the name of the network connector, at whichever broker has it.
	Connector string
	// Peer is zero until one has answered.
	Peer Peer
	// Address is where the peer is dialled, or where it has connected from.
	Address string
	// Dialled is set if the connector is this broker's. Forwards and Receives tell which ways messages go.
	Dialled, Forwards, Receives bool
	State                       State
	// Since is when the state began.
	Since       time.Time
	LastError   string
	LastErrorAt time.Time
	// Forwarded and Received count messages. For a dialled bridge they go on across reconnections.
	Forwarded, Received int64
	Errors              Errors
	// Demand is sorted by destination.
	Demand []Demand
}

// Demand is what a bridge forwards of one destination or pattern.
type Demand struct {
	Destination destination.Name
	// Consumers counts those that the peer has told of.
	Consumers       int
	Durable, Static bool
	// Unconfirmed counts the messages that the peer has not answered for, or has refused.
	Unconfirmed int64
}

// Status describes the bridges: each that is dialled, whatever its state, and each that has been accepted and is up.
func (n *Network) Status() []Status { return n.describe((*route).status) }

// Summaries is Status without the Demand, and so costs the same however many destinations cross.
func (n *Network) Summaries() []Status { return n.describe((*route).summary) }

func (n *Network) describe(one func(*route) Status) []Status {
	n.mu.Lock()
	defer n.mu.Unlock()
	all := make([]Status, len(n.routes))
	for i, r := range n.routes {
		all[i] = one(r)
	}
	return all
}

func (r *route) summary() Status {
	return Status{
		Connector: r.terms.Name, Peer: r.peer, Address: r.address, Dialled: r.dialled(), Forwards: r.forwards(), Receives: r.receives(),
		State: r.state, Since: r.since, LastError: r.lastError, LastErrorAt: r.lastErrorAt,
		Forwarded: r.forwarded.Load(), Received: r.received.Load(), Errors: r.errors,
	}
}

func (r *route) status() Status {
	status := r.summary()
	if r.bridge == nil {
		return status
	}
	byName := map[destination.Name]Demand{}
	for key, s := range r.bridge.subscriptions {
		sum := byName[key.name]
		sum.Destination, sum.Durable, sum.Unconfirmed = key.name, sum.Durable || key.durable, sum.Unconfirmed+s.unconfirmed.Load()
		for d := range s.demands {
			if d.key.name.IsZero() || d.key.name.Kind.IsTemporary() {
				sum.Consumers++
			} else if !d.key.kept {
				sum.Static = true
			}
		}
		byName[key.name] = sum
	}
	status.Demand = slices.SortedFunc(maps.Values(byName), func(x, y Demand) int {
		return cmp.Compare(x.Destination.String(), y.Destination.String())
	})
	return status
}

// Peers lists the brokers to which a bridge is up. Clients give their passwords to the brokers that they are told of,
// and any client can call itself one. So a peer is trusted only if it was dialled, or its login administers all queues.
func (n *Network) Peers() (trusted, others []Peer) {
	n.mu.Lock()
	defer n.mu.Unlock()
	for _, r := range n.routes {
		if r.state != Up {
			continue
		}
		if r.bridge.isTrusted() {
			trusted = append(trusted, r.peer)
		} else {
			others = append(others, r.peer)
		}
	}
	return trusted, slices.DeleteFunc(others, func(p Peer) bool { return slices.Contains(trusted, p) })
}

func (b *bridge) isTrusted() bool {
	c, allQueues := b.Connection(), destination.Name{Kind: destination.Queue, Path: ">"}
	return b.dialled() || c != nil && b.network.broker.Rules().Allows(c.Principal(), security.Admin, allQueues)
}

// OnChange has changed called, with no lock held, whenever a bridge has come up or gone down. It must not block.
func (n *Network) OnChange(changed func()) {
	n.update(func() { n.watchers = append(n.watchers, changed) })
}

func (n *Network) notify(*queue.Turn) {
	var watchers []func()
	n.update(func() { watchers = n.watchers })
	for _, changed := range watchers {
		changed()
	}
}

// Cause is why messages do not cross a bridge.
type Cause uint8

// The causes.
const (
	// Excluded is by excludedDestinations, or for a temporary destination by bridgeTempDestinations.
	Excluded Cause = iota + 1
	// NotIncluded is outside dynamicallyIncludedDestinations.
	NotIncluded
	// Down means that the bridge is not up.
	Down
	// BeenThere is for a message that has come through the peer, without replayWhenNoConsumers.
	BeenThere
	// AwaitsReplay is for such a message with that policy, which waits for local consumers to go, or for replayDelay.
	AwaitsReplay
	// OutOfHops is for a message that has crossed as many bridges as messageTTL allows.
	OutOfHops
	// NoDemand means that the peer has told of no consumer within consumerTTL, or that this broker has refused it.
	NoDemand
	// Refused means that the peer refuses messages. Status.LastError says why.
	Refused
	// Unanswered means that the peer has as many unconfirmed messages as it may, as when the destination is full there.
	Unanswered
)

// Hindrance is why one bridge does not take a destination's messages.
type Hindrance struct {
	// Bridge has no Demand.
	Bridge Status
	Cause  Cause
	// MessageTTL and ConsumerTTL are the bridge's.
	MessageTTL, ConsumerTTL int
}

// Explain lists the forwarding bridges that would not take a message of a destination now. The message may be nil.
func (n *Network) Explain(name destination.Name, m *message.Message) (found []Hindrance) {
	n.mu.Lock()
	defer n.mu.Unlock()
	for _, r := range n.routes {
		if cause := cmp.Or(r.lists.bar(name), n.hindrance(r, name, m)); cause != 0 && r.forwards() {
			found = append(found, Hindrance{r.summary(), cause, r.terms.MessageTTL, r.terms.ConsumerTTL})
		}
	}
	return found
}

func (n *Network) hindrance(r *route, name destination.Name, m *message.Message) Cause {
	if r.bridge == nil {
		return Down
	}
	var path message.Path
	if m != nil {
		path = m.Path
	}
	beenThere := path.Contains(r.peer.ID)
	switch {
	case beenThere && (name.Kind != destination.Queue || !n.broker.Rules().Policy(name).Dispatch.Replay.Allowed):
		return BeenThere
	case !beenThere && !path.Within(r.terms.MessageTTL):
		return OutOfHops
	}
	for key, s := range r.bridge.subscriptions {
		if key.name != name && (!key.name.IsPattern() || !key.name.Matches(name)) || s.retired.Load() {
			continue
		}
		if beenThere {
			return AwaitsReplay
		}
		if name.Kind.IsTopic() {
			name = key.name
		}
		return r.bridge.obstacle(name)
	}
	return NoDemand
}
