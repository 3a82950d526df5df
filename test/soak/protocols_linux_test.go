package soak

import (
	"context"
	"crypto/tls"
	"net"
	"net/http"
	"strings"
	"time"

	"github.com/coder/websocket"

	"github.com/godwit-mq/godwit/internal/destination"
)

// ability is something that not all protocols can do. All can send to a topic.
type ability int

const (
	// useQueues includes sending messages that expire, are scheduled or are not persistent.
	useQueues ability = 1 << iota
	// listen is for plain subscriptions, and collect for durable ones.
	listen
	collect
	reject
	// transact is for links that are transactors.
	transact
	useTemporaries
	useXA

	ofJMS = useQueues | listen | collect | reject | transact | useTemporaries
)

// protocol is a way to reach the broker. A new one needs a row in protocols, and a link.
type protocol struct {
	name string
	// scheme is that of its connector, or empty for the HTTP port. subprotocol is for WebSocket.
	scheme, subprotocol string
	abilities           ability
	// open logs in. The link is cut when the session's context ends.
	open func(*session) (link, error)
}

var protocols = []*protocol{
	{"openwire", "tcp", "", ofJMS | useXA, openOpenWire},
	{"stomp", "stomp", "", ofJMS, openSTOMP},
	{"amqp", "amqp", "", ofJMS &^ transact, openAMQP},
	{"mqtt", "mqtt", "", listen | collect, openMQTT(2)},
	{"rest", "", "", useQueues, openREST},
	{"xmpp", "xmpp", "", useQueues | listen, openXMPP},
	{"stomp-wss", "wss", "v12.stomp", ofJMS, openSTOMP},
	{"amqp-ws", "ws", "amqp", ofJMS &^ transact, openAMQP},
	{"mqtt-ws", "ws", "mqtt", listen | collect, openMQTT(1)},
	// These have no subscriptions of their own, so that a message for the topic costs no more.
	{"openwire-tls", "ssl", "", ofJMS&^(listen|collect) | useXA, openOpenWire},
	{"stomp-tls", "stomp+ssl", "", ofJMS &^ (listen | collect), openSTOMP},
	{"amqp-tls", "amqp+ssl", "", ofJMS &^ (listen | collect | transact), openAMQP},
	{"mqtt-tls", "mqtt+ssl", "", 0, openMQTT(1)},
}

func (p *protocol) usesTLS() bool { return p.scheme == "wss" || strings.HasSuffix(p.scheme, "ssl") }

func (p *protocol) can(needs ability) bool { return p.abilities&needs == needs }

// link is one connection, for one goroutine.
type link interface {
	// send returns when the broker has confirmed all, or in a transaction when they are on their way.
	send([]parcel) error
	// subscribe opens the link's only consumer. It is durable if the session has a client id, which is also its name.
	subscribe(from destination.Name, prefetch int) error
	receive(context.Context) (delivery, error)
	// leave says goodbye, and waits until the broker has confirmed what acknowledgements it can.
	leave() error
}

// transactor is a link whose sends and acknowledgements between begin and end are a transaction.
type transactor interface {
	begin() error
	end(commit bool) error
}

type delivery struct {
	body []byte
	// settle is nil if the broker has not waited for an acknowledgement.
	settle func(reject bool) error
	// confirmable is set if leaving confirms its acknowledgement.
	confirmable bool
}

// temporary stands for a temporary queue that a link makes when it subscribes.
var temporary = destination.Name{Kind: destination.TempQueue, Path: "replies"}

// session is what a link knows of its client.
type session struct {
	ctx      context.Context
	broker   *broker
	protocol *protocol
	life     int
	address  string
	clientID string
	// sluggish is set if the socket is to be read slowly.
	sluggish bool
}

// dial returns a stream to the protocol's port, in TLS and WebSocket if need be.
func (s *session) dial() (net.Conn, error) {
	socket, err := new(net.Dialer).DialContext(s.ctx, "tcp", s.address)
	if err != nil {
		return nil, err
	}
	context.AfterFunc(s.ctx, func() { _ = socket.Close() }) // The link may have closed it.
	stream := socket
	if s.sluggish {
		stream = sluggishConn{socket}
	}
	if s.protocol.usesTLS() {
		stream = tls.Client(stream, s.broker.trust)
	}
	if s.protocol.subprotocol == "" {
		return stream, nil
	}
	transport := &http.Transport{DialContext: func(context.Context, string, string) (net.Conn, error) { return stream, nil }}
	options := &websocket.DialOptions{Subprotocols: []string{s.protocol.subprotocol}, HTTPClient: &http.Client{Transport: transport}}
	web, _, err := websocket.Dial(s.ctx, "ws://"+s.address, options) //nolint:bodyclose // Dial closes it.
	if err != nil {
		return nil, err
	}
	context.AfterFunc(s.ctx, func() { _ = web.CloseNow() }) // The link may have closed it.
	if s.protocol.subprotocol == "v12.stomp" {
		return websocket.NetConn(s.ctx, web, websocket.MessageText), nil
	}
	return websocket.NetConn(s.ctx, web, websocket.MessageBinary), nil
}

type sluggishConn struct{ net.Conn }

func (c sluggishConn) Read(data []byte) (int, error) {
	time.Sleep(time.Millisecond)
	return c.Conn.Read(data)
}

// inbox has what a link's reading goroutine has found. Its channels have room for more than any prefetch or batch.
type inbox struct {
	deliveries chan delivery
	answers    chan struct{}
	// reading ends with the goroutine, for the cause that ended that.
	reading context.Context
}

// start has a goroutine call read until that fails.
func (in *inbox) start(read func() error) {
	reading, end := context.WithCancelCause(context.Background())
	*in = inbox{make(chan delivery, 4*largestPrefetch), make(chan struct{}, 4*largestPrefetch), reading}
	go func() {
		for reading.Err() == nil {
			if err := read(); err != nil {
				end(err)
			}
		}
	}()
}

func (in *inbox) receive(ctx context.Context) (delivery, error) {
	select {
	case d := <-in.deliveries:
		return d, nil
	case <-in.reading.Done():
		return delivery{}, context.Cause(in.reading)
	case <-ctx.Done():
		return delivery{}, ctx.Err()
	}
}

// await waits for so many answers.
func (in *inbox) await(count int) error {
	for ; count > 0; count-- {
		select {
		case <-in.answers:
		case <-in.reading.Done():
			if len(in.answers) == 0 {
				return context.Cause(in.reading)
			}
			<-in.answers
		}
	}
	return nil
}
