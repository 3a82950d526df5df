package admin

import (
	"cmp"
	"slices"
	"sync"
	"time"

	"github.com/godwit-mq/godwit/internal/network"
)

// maxDemand is how many of a bridge's destinations are listed.
const maxDemand = 100

// Bridge joins this broker to another, or is trying to.
type Bridge struct {
	// Peer and PeerID are empty until the other broker has answered.
	Peer   string `json:"peer"`
	PeerID string `json:"peerId"`
	// Connector names the networkConnector. It is this broker's if Dialled is set, and otherwise the peer's.
	Connector string `json:"connector"`
	Dialled   bool   `json:"dialled"`
	// Address is where the peer is dialled, or where it has connected from.
	Address string `json:"address"`
	// Direction is out, in or both.
	Direction string `json:"direction"`
	// State is up, connecting, abandoned or lost, and has been so Since then.
	State string    `json:"state"`
	Since time.Time `json:"since"`
	// LastError may be older than the state.
	LastError   string    `json:"lastError,omitempty"`
	LastErrorAt time.Time `json:"lastErrorAt,omitzero"`

	// Forwarded and Received count messages. The rates are in messages a second, over the last two seconds.
	Forwarded   int64   `json:"forwarded"`
	Received    int64   `json:"received"`
	ForwardRate float64 `json:"forwardRate"`
	ReceiveRate float64 `json:"receiveRate"`
	// Unconfirmed counts the messages that the peer has not answered for, or has refused.
	Unconfirmed int64 `json:"unconfirmed"`
	// Destinations counts those that it forwards. Demand lists up to 100, those with the most Unconfirmed first.
	Destinations int      `json:"destinations"`
	Demand       []Demand `json:"demand"`
	BridgeErrors
}

// BridgeErrors counts what has gone wrong at this broker, and at the peer or on the way to it.
type BridgeErrors struct {
	Local  int64 `json:"localErrors"`
	Remote int64 `json:"remoteErrors"`
}

// Demand is a destination or a pattern that a bridge forwards.
type Demand struct {
	Destination string `json:"destination"`
	// Consumers counts those that the peer has told of. Static needs none.
	Consumers   int   `json:"consumers"`
	Durable     bool  `json:"durable"`
	Static      bool  `json:"static"`
	Unconfirmed int64 `json:"unconfirmed"`
}

// Up reports whether it carries messages.
func (b Bridge) Up() bool { return b.State == network.Up.String() }

// Name is the peer's, or its address until it has answered.
func (b Bridge) Name() string { return cmp.Or(b.Peer, b.Address) }

// Bridges lists those that this broker dials, in any state, and those from other brokers that are up.
// It leaves out one that has turned out to lead to this broker itself.
func (a *Admin) Bridges(q Query) (List[Bridge], error) {
	if _, err := a.broker("list bridges", role(Monitor)); err != nil {
		return List[Bridge]{}, err
	}
	var states []network.Status
	if n := a.network(); n != nil {
		states = slices.DeleteFunc(n.Status(), network.Status.LeadsHome)
		if q.Lost {
			states = append(states, n.Lost()...)
		}
	}
	return list(q, states, unrestricted, a.describeBridge,
		func(b *Bridge, filter string) bool { return finds(filter, b.Peer, b.Connector, b.Address) },
		func(b *Bridge) string { return b.Name() + "\x00" + b.Connector + "\x00" + b.Direction })
}

func (s *state) network() *network.Network {
	if s.options.Network == nil {
		return nil
	}
	return s.options.Network()
}

func (a *Admin) describeBridge(s *network.Status) Bridge {
	b := Bridge{
		Peer: s.Peer.Name, PeerID: s.Peer.ID, Connector: s.Connector, Dialled: s.Dialled, Address: s.Address, Direction: "both",
		State: s.State.String(), Since: s.Since.UTC(), LastError: s.LastError, LastErrorAt: s.LastErrorAt.UTC(),
		Forwarded: s.Forwarded, Received: s.Received, Destinations: len(s.Demand), Demand: []Demand{}, BridgeErrors: BridgeErrors(s.Errors),
	}
	switch {
	case !s.Receives:
		b.Direction = "out"
	case !s.Forwards:
		b.Direction = "in"
	}
	b.ForwardRate, b.ReceiveRate = a.traffic.rates(s)
	slices.SortStableFunc(s.Demand, func(x, y network.Demand) int { return cmp.Compare(y.Unconfirmed, x.Unconfirmed) })
	for i, d := range s.Demand {
		if b.Unconfirmed += d.Unconfirmed; i < maxDemand {
			b.Demand = append(b.Demand, Demand{d.Destination.String(), d.Consumers, d.Durable, d.Static, d.Unconfirmed})
		}
	}
	return b
}

// traffic has the last sample of each bridge.
type traffic struct {
	mu    sync.Mutex // guards what follows
	at    time.Time
	flows map[flowKey]flow
}

type flowKey struct{ connector, address string }

type flow struct {
	forwarded, received      int64
	forwardRate, receiveRate float64
}

// sample takes a network that is nil on a standby.
func (t *traffic) sample(n *network.Network) {
	var states []network.Status
	if n != nil {
		states = n.Summaries()
	}
	t.add(states, time.Now())
}

// add gives a bridge a rate from its second sample on.
func (t *traffic) add(states []network.Status, now time.Time) {
	t.mu.Lock()
	defer t.mu.Unlock()
	flows, seconds := make(map[flowKey]flow, len(states)), max(now.Sub(t.at), time.Millisecond).Seconds()
	for _, s := range states {
		key, f := flowKey{s.Connector, s.Address}, flow{forwarded: s.Forwarded, received: s.Received}
		if last, known := t.flows[key]; known {
			f.forwardRate, f.receiveRate = float64(max(f.forwarded-last.forwarded, 0))/seconds, float64(max(f.received-last.received, 0))/seconds
		}
		flows[key] = f
	}
	t.flows, t.at = flows, now
}

func (t *traffic) rates(s *network.Status) (forward, receive float64) {
	t.mu.Lock()
	defer t.mu.Unlock()
	f := t.flows[flowKey{s.Connector, s.Address}]
	return f.forwardRate, f.receiveRate
}
