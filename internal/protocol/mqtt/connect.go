package mqtt

import (
	"errors"
	"hash/fnv"
	"math"
	"time"

	"github.com/godwit-mq/godwit/internal/core/commit"
	"github.com/godwit-mq/godwit/internal/core/session"
	"github.com/godwit-mq/godwit/internal/message"
	"github.com/godwit-mq/godwit/internal/protocol/adapter"
	"github.com/godwit-mq/godwit/internal/protocol/mqtt/wire"
	"github.com/godwit-mq/godwit/internal/queue"
	"github.com/godwit-mq/godwit/internal/security"
	"github.com/godwit-mq/godwit/internal/transport"
)

const (
	maxClientIDBytes = 1024
	// maxAliases is how many topic aliases there may be in each direction.
	maxAliases = 256
	// maxWindow is how many messages may await a client's acknowledgement, unless it asks for fewer.
	maxWindow = 1024
)

// StartReading implements transport.Adapter. It reads the first packet and answers it.
func (l *link) StartReading() error {
	request, err := l.readConnect()
	var was session.Resumption
	l.version = l.decoder.Version
	if err == nil {
		was, err = l.open(request)
	}
	if reason := reasonFor(err); err != nil {
		// Before version 5, a packet that breaks the protocol gets no answer.
		if !transport.HungUp(err) && (l.version == wire.V5 || request != nil || reason == wire.UnsupportedVersion) {
			l.push(&l.turn, &wire.ConnAck{Reason: reason, Properties: l.explain(err)})
		}
		return err
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	l.push(&l.turn, &wire.ConnAck{SessionPresent: was.Present, Properties: l.terms(request)})
	l.accepted.Store(true)
	l.resume(&l.turn, was)
	if l.version == wire.V5 {
		l.OnDismissal(l.Close)
	}
	const checks = 15
	l.Watch(transport.Heartbeat{MaxSilence: l.keepAlive(request) * 3 / 2, Checks: checks})
	return nil
}

func (l *link) readConnect() (*wire.Connect, error) {
	defer l.CloseAfter(l.options.ConnectTimeout, errNoConnect)()
	packet, err := transport.NextFrame(l.Conn, l)
	request, _ := packet.(*wire.Connect)
	return request, err
}

// agree takes the client's terms.
func (l *link) agree(request *wire.Connect) error {
	properties, id := request.Properties, message.NewID()
	l.window = int(min(properties.Number(wire.ReceiveMaximum, maxWindow), maxWindow))
	l.maxPacketBytes = int(min(properties.Number(wire.MaximumPacketSize, wire.MaxPacketBytes), wire.MaxPacketBytes))
	l.wantsReasons = l.version == wire.V5 && properties.Number(wire.RequestProblemInfo, 1) == 1
	l.writer.maxAliases = uint16(min(properties.Number(wire.TopicAliasMaximum, 0), maxAliases))
	l.linger = lingerOf(properties.Number(wire.SessionExpiry, 0))
	if l.version < wire.V5 && !request.CleanStart {
		l.linger = queue.Forever
	}
	_, hasMethod := properties.Get(wire.AuthMethod)
	_, hasData := properties.Get(wire.AuthData)
	l.clientID = request.ClientID
	switch {
	case hasMethod:
		return wire.Errorf(wire.BadAuthMethod, "enhanced authentication is not offered; log in with a name and a password, or a certificate")
	case hasData:
		return wire.Errorf(wire.ProtocolError, "CONNECT has authentication data, but no method")
	case len(l.clientID) > maxClientIDBytes:
		return wire.Errorf(wire.InvalidClientID, "a client id may be at most %d bytes long", maxClientIDBytes)
	case l.clientID != "":
	case l.version < wire.V5 && !request.CleanStart:
		return wire.Errorf(wire.InvalidClientID, "a session that is not clean needs a client id")
	default:
		l.clientID = id
	}
	// The producer's number tells a client's own messages from others', whichever connection it sent them on.
	hash := fnv.New64a()
	_, _ = hash.Write([]byte(l.clientID)) // A hash takes all.
	l.producer = message.ClientID{Connection: id, Session: -1, Value: int64(hash.Sum64() >> 1)}
	return nil
}

func lingerOf(seconds uint32) time.Duration {
	if seconds == math.MaxUint32 {
		return queue.Forever
	}
	return time.Duration(seconds) * time.Second
}

// open logs the client in, and returns once its session and will are durable.
func (l *link) open(request *wire.Connect) (was session.Resumption, err error) {
	if err := l.agree(request); err != nil {
		return was, err
	}
	t, terms := &l.turn, session.Terms{Linger: l.linger}
	if will := request.Will; will != nil {
		terms.WillDelay = time.Duration(will.Properties.Number(wire.WillDelay, 0)) * time.Second
		if terms.Will, err = l.composeWill(will); err != nil {
			return was, err
		}
	}
	login := adapter.Login(l.Conn, request.User, request.Password, l.options.AllowLinkStealing)
	login.ID, login.ClientID = l.producer.Connection, l.clientID
	c, err := l.broker.Connect(t, login, l)
	switch {
	case errors.Is(err, security.ErrDenied):
		return was, wire.Errorf(wire.BadLogin, "%v", err)
	case errors.Is(err, security.ErrUnavailable):
		return was, wire.Errorf(wire.ServerUnavailable, "%v", err)
	case err != nil:
		return was, err
	}
	l.connection = c
	if terms == (session.Terms{}) && !l.broker.Sessions.Has(l.clientID) {
		return was, nil
	}
	if l.session, was, err = l.broker.Sessions.Open(t, c.Connection, request.CleanStart, terms); err != nil {
		return was, err
	}
	if was.Present {
		err = l.session.Notes(t, l.recall)
	}
	if was.Foreign {
		l.forgetUnreadable(t)
	}
	// A new start also waits for the end of the session that it replaces.
	l.durable = was.Present || l.linger != 0
	if err == nil && (l.durable || terms.Will != nil || was.Replaced) {
		err = adapter.Await(t, func(done commit.Done) { c.Sync(t, done) })
	}
	return was, err
}

// composeWill returns nil for a will that is dropped. Before version 5 that is any which could not be sent, as devices set
// the will's flag with a topic that is empty, and ActiveMQ admits them.
func (l *link) composeWill(will *wire.Publish) (m *message.Message, err error) {
	switch {
	case l.withholds(will):
		err = errReserved(will)
	case !wire.IsTopic(will.Topic):
		err = wire.Errorf(wire.InvalidTopic, "the topic %.100q is empty or has a wildcard", will.Topic)
	default:
		m, err = l.compose(will, nil)
		if err == nil || l.version == wire.V5 {
			return m, err
		}
	}
	l.warnOnce("dropped an MQTT client's will", err)
	return nil, nil
}

func (l *link) keepAlive(request *wire.Connect) time.Duration {
	if request.KeepAliveSeconds == 0 {
		return l.options.DefaultKeepAlive
	}
	return time.Duration(request.KeepAliveSeconds) * time.Second
}

// terms returns the properties of a successful CONNACK.
func (l *link) terms(request *wire.Connect) wire.Properties {
	if l.version < wire.V5 {
		return nil
	}
	properties := wire.Properties{
		{ID: wire.TopicAliasMaximum, Number: maxAliases},
		{ID: wire.MaximumPacketSize, Number: uint32(min(l.options.MaxFrameSize, wire.MaxPacketBytes))},
	}
	if request.ClientID == "" {
		properties = append(properties, wire.Property{ID: wire.AssignedClientID, Text: l.clientID})
	}
	if imposed := l.options.DefaultKeepAlive; request.KeepAliveSeconds == 0 && imposed > 0 {
		seconds := min(max(imposed/time.Second, 1), math.MaxUint16)
		properties = append(properties, wire.Property{ID: wire.ServerKeepAlive, Number: uint32(seconds)})
	}
	return properties
}

// disconnect returns the error that ends the reading. Only a normal DISCONNECT withdraws the will.
func (l *link) disconnect(p *wire.Disconnect) error {
	if expiry, given := p.Properties.Get(wire.SessionExpiry); given {
		if l.linger == 0 && expiry.Number != 0 {
			return wire.Errorf(wire.ProtocolError, "DISCONNECT cannot give an expiry interval to a session that had none")
		}
		l.linger = lingerOf(expiry.Number)
	}
	if l.session != nil {
		l.session.Settle(l.linger, p.Reason != wire.Success)
	}
	return errDisconnected
}
