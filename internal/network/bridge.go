package network

import (
	"cmp"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/godwit-mq/godwit/internal/core"
	"github.com/godwit-mq/godwit/internal/core/broker"
	"github.com/godwit-mq/godwit/internal/core/failure"
	"github.com/godwit-mq/godwit/internal/destination"
	"github.com/godwit-mq/godwit/internal/info"
	"github.com/godwit-mq/godwit/internal/message"
	"github.com/godwit-mq/godwit/internal/protocol/openwire"
	"github.com/godwit-mq/godwit/internal/protocol/openwire/wire"
	"github.com/godwit-mq/godwit/internal/queue"
	"github.com/godwit-mq/godwit/internal/security"
	"github.com/godwit-mq/godwit/internal/transport"
)

// bridge is this broker's end of one socket to a peer. It forwards if it was dialled from here, receives if it was
// accepted, and does both if it is duplex.
type bridge struct {
	openwire.Link
	network *Network
	*route
	// id is that of its connection at the peer.
	id string

	// These belong to the reader, and are set before the bridge is up.
	other       Peer
	stopTimeout func() bool
	since       time.Time
	// local is the connection whose consumers it forwards from, or nil.
	local      *core.Connection
	forwarding broker.Forwarding
	// listed waits for the bridge to be up: ActiveMQ 5 sends it before it logs in.
	listed *wire.BrokerSubscriptionInfo
	// unacknowledged counts the peer's advisories.
	unacknowledged int32
	distrustLogged bool

	demandState
	transfers
}

// newBridge returns one that has to be up within the timeout.
func (n *Network) newBridge(link openwire.Link, r *route, timeout time.Duration) *bridge {
	return &bridge{
		Link: link, network: n, route: r, id: message.NewID(),
		stopTimeout: link.CloseAfter(timeout, errors.New("the peer has not introduced itself in time")),
		demandState: demandState{demands: map[demandKey][]*demand{}, subscriptions: map[subscriptionKey]*subscription{}},
		transfers:   transfers{unconfirmed: map[int32]*transfer{}, windows: map[destination.Name]*window{}},
	}
}

func (b *bridge) idOf(value int64) message.ClientID {
	return message.ClientID{Connection: b.id, Session: 1, Value: value}
}

// clientID makes an id as ActiveMQ does. Stored subscriptions are found by it, also those that ActiveMQ has made.
func (b *bridge) clientID(parts ...string) string {
	return b.terms.Name + b.terms.Separator + strings.Join(parts, b.terms.Separator)
}

func (b *bridge) localClientID() string {
	return b.clientID(b.other.Name, "inbound", b.network.broker.Name())
}

// meet takes note of who the peer is.
func (b *bridge) meet(peer *wire.BrokerInfo) error {
	switch id := peer.BrokerID; {
	case id == "" || strings.Contains(id, message.PathSeparator):
		return errors.New("the peer has no valid broker id")
	case id == b.network.broker.ID():
		return errSelf
	}
	b.other = Peer{Name: peer.Name, ID: peer.BrokerID, URL: peer.URL}
	b.forwarding = broker.Forwarding{BridgeFilter: queue.BridgeFilter{Peer: peer.BrokerID, MaxHops: b.terms.MessageTTL}, Permits: b.lists.permits}
	return nil
}

// Handle implements openwire.Bridge.
func (b *bridge) Handle(t *queue.Turn, command wire.Command) (handled bool, err error) {
	switch command := command.(type) {
	case *wire.Send:
		return b.receive(t, command)
	case *wire.Response:
		b.confirmed(t, command.Correlation)
	case *wire.ExceptionResponse:
		b.refused(t, command.Correlation, command.Exception)
	case *wire.MessageDispatch:
		if command.Message != nil {
			err = b.advised(t, command.Message, command.BrokerSequence)
		}
	case *wire.BrokerSubscriptionInfo:
		b.listed = command
		if b.local != nil {
			b.network.update(func() { b.synchronise(t) })
		}
	case *wire.ConnectionError:
		err = fmt.Errorf("the peer says: %w", command.Exception)
	case *wire.ConsumerControl:
		if command.Close {
			err = errors.New("the peer has closed the consumer of its advisories")
		}
	case *wire.ConnectionInfo:
		err = b.admit(t, command)
	case *wire.BrokerInfo:
		if !b.dialled() {
			return false, nil
		} else if b.other.ID == "" {
			err = b.introduce(t, command)
		}
	default:
		return false, nil
	}
	return true, err
}

// introduce answers the greeting of a peer that was dialled.
func (b *bridge) introduce(t *queue.Turn, peer *wire.BrokerInfo) error {
	if err := b.meet(peer); err != nil {
		return err
	}
	if err := b.connect(t, b.ownLogin()); err != nil {
		return err
	}
	terms, own := *b.terms, b.network.broker
	if b.connector.RemoteUser != "" {
		terms.User, terms.Password = b.connector.RemoteUser, b.connector.RemotePassword
	}
	b.Post(t, &wire.BrokerInfo{BrokerID: own.ID(), Name: own.Name(), URL: own.URL(), Network: true, Duplex: terms.Duplex,
		NetworkProperties: terms.encode()})
	b.start(t, &terms)
	return nil
}

// ownLogin is the connector's login at this broker.
func (b *bridge) ownLogin() broker.Login {
	return b.Login(&wire.ConnectionInfo{Connection: info.Connection{User: b.terms.User}, Password: b.terms.Password})
}

// admit logs the peer in. A peer that was dialled has the connector's rights, whatever login it gives.
func (b *bridge) admit(t *queue.Turn, command *wire.ConnectionInfo) error {
	if b.other.ID == "" || b.Connection() != nil || !b.receives() || !b.dialled() && !b.since.IsZero() {
		return errors.New("the peer has logged in out of turn")
	}
	login := b.Login(command)
	login.Bridge = b.other.ID
	if b.dialled() {
		login.User, login.Credentials = b.terms.User, b.ownLogin().Credentials
	}
	if err := b.LogIn(command, login); err != nil || b.dialled() {
		return err
	}
	if b.forwards() {
		if err := b.connect(t, login); err != nil {
			return err
		}
	}
	b.start(t, b.terms)
	return nil
}

// connect opens the connection that the bridge forwards from.
func (b *bridge) connect(t *queue.Turn, login broker.Login) (err error) {
	login.ID, login.ClientID, login.Bridge, login.StealClientID = b.id, b.localClientID(), b.other.ID, false
	if b.local, err = b.network.broker.Connect(t, login, localPeer{b}); err != nil {
		return fmt.Errorf("log in at this broker: %w", err)
	}
	b.Feed(b.local)
	return nil
}

// start brings the bridge up. If it forwards, it logs in at the peer with what the terms say. None of that asks for a
// response, which older brokers do not give on a duplex bridge: a refusal comes as an error of the connection.
func (b *bridge) start(t *queue.Turn, terms *Terms) {
	n := b.network
	b.stopTimeout()
	if b.forwards() {
		login := info.Connection{ID: b.id, ClientID: b.clientID(n.broker.Name(), "outbound"), User: terms.User}
		b.Post(t, &wire.ConnectionInfo{Connection: login, Password: terms.Password})
		b.Post(t, &wire.SessionInfo{ID: b.idOf(0)})
		b.Post(t, &wire.ProducerInfo{Producer: info.Producer{ID: b.idOf(1)}})
	}
	if b.forwards() && !terms.StaticOnly {
		consumer := info.Consumer{ID: b.idOf(1), Destination: terms.demandTopics(), Prefetch: b.advisoryPrefetch()}
		b.Post(t, &wire.ConsumerInfo{Consumer: consumer, DispatchAsync: true})
	}
	if b.receives() && terms.SyncDurables && b.Version() >= wire.SubscriptionsVersion {
		b.listDurables(t)
	}
	b.since = time.Now()
	n.update(func() {
		if !b.dialled() {
			n.routes = append(n.routes, b.route)
		}
		b.bridge, b.peer, b.state, b.route.since = b, b.other, Up, b.since
		if b.forwards() {
			b.local.AnnounceBridge(t, info.Bridge{ID: b.other.ID, Name: b.other.Name, URL: b.other.URL, Accepted: !b.dialled()})
			b.resolveDoubt(t)
			b.openStanding(t)
			b.synchronise(t)
		}
	})
	n.options.Logger.Info("a bridge is up", "networkConnector", terms.Name, "peer", b.other.Name, "address", b.Address(),
		"forwards", b.forwards(), "receives", b.receives())
	t.Defer(n.notify)
}

// End implements openwire.Bridge.
func (b *bridge) End(t *queue.Turn, reason error) {
	n, up := b.network, !b.since.IsZero()
	b.stopTimeout()
	if up {
		n.update(func() {
			b.leaveInDoubt(t)
			b.closeDemand(t)
			b.bridge, b.state, b.route.since = nil, Connecting, time.Now()
			if !b.dialled() {
				n.lose(b.route, reason)
			}
		})
		t.Defer(n.notify)
	}
	if b.local != nil {
		b.local.Close(t, queue.Delivered{})
	}
	if up {
		n.options.Logger.Info("a bridge is down", "networkConnector", b.terms.Name, "peer", b.other.Name, "reason", reason)
	} else if !b.dialled() && !transport.HungUp(reason) {
		n.options.Logger.Warn("refused a bridge", "peer", b.other.Name, "client", b.Address(), "reason", reason)
	}
}

// receive takes a message from the peer. On a duplex bridge, ActiveMQ sends its advisories as such too.
func (b *bridge) receive(t *queue.Turn, send *wire.Send) (handled bool, err error) {
	c, head := b.Connection(), send.Base
	switch advisory := send.Destination.IsAdvisory(); {
	case advisory && tellsOfDemand(send.Destination):
		b.Respond(t, head, nil)
		return true, b.advised(t, send.Message, send.BrokerSequence)
	case c == nil:
		return false, nil
	case advisory:
		b.republish(t, send.Message)
		b.Respond(t, head, nil)
	case !send.Destination.Kind.IsTemporary() && !b.lists.permits(send.Destination):
		b.Respond(t, head, fmt.Errorf("%w: the bridge does not carry %s", security.ErrDenied, send.Destination))
	default:
		c.Send(t, send.Message, broker.SendOptions{}, func(t *queue.Turn, err error) {
			if err == nil {
				b.received.Add(1)
			}
			// An error of the connection would end the bridge, for a reply whose requester has gone.
			if head.ResponseRequired || !errors.Is(err, failure.ErrNoDestination) {
				b.Respond(t, head, err)
			}
		})
	}
	return true, nil
}

func (b *bridge) advisoryPrefetch() int32 {
	return cmp.Or(b.terms.AdvisoryPrefetch, b.terms.Prefetch)
}

// advised follows one of the peer's advisories.
func (b *bridge) advised(t *queue.Turn, m *message.Message, sequence int64) (err error) {
	if b.local == nil || b.terms.StaticOnly || !tellsOfDemand(m.Destination) {
		return nil
	}
	b.network.update(func() { err = b.follow(t, wire.SubjectOf(m)) })
	b.unacknowledged++
	if b.unacknowledged > b.advisoryPrefetch()/2 {
		b.Post(t, &wire.MessageAck{Destination: m.Destination, Consumer: b.idOf(1), Kind: wire.AckStandard, Count: b.unacknowledged,
			Last: wire.MessageID{ID: m.ID, BrokerSequence: sequence}})
		b.unacknowledged = 0
	}
	return err
}

// localPeer is the bridge as the peer of its local connection.
type localPeer struct{ *bridge }

// ConsumerClosed implements broker.Peer. The next bridge finds out what may still be forwarded.
func (p localPeer) ConsumerClosed(_ *queue.Turn, closed info.Consumer) {
	p.Close(fmt.Errorf("this broker has closed the bridge's consumer of %s", closed.Destination))
}
