package main

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/cookiejar"
	"strconv"
	"strings"

	amqp "github.com/Azure/go-amqp"
	"github.com/coder/websocket"
	mqtt "github.com/eclipse/paho.mqtt.golang"

	"github.com/godwit-mq/godwit/internal/info"
	"github.com/godwit-mq/godwit/internal/message"
	"github.com/godwit-mq/godwit/internal/protocol/openwire/client"
	"github.com/godwit-mq/godwit/internal/protocol/openwire/wire"
)

// stompClient reads only when it is asked to, and skips the bodies. Unlike the other clients, it can be slow.
type stompClient struct {
	net.Conn
	load   *load
	reader *bufio.Reader
}

func (l *load) stomp() *stompClient {
	c, err := l.dialSTOMP()
	l.must(err)
	return c
}

func (l *load) dialSTOMP() (*stompClient, error) {
	socket, err := new(net.Dialer).DialContext(l.ctx, "tcp", l.addresses["auto"])
	if err != nil {
		return nil, err
	}
	return l.stompOver(socket)
}

func (l *load) dialWebSTOMP() (*stompClient, error) {
	conn, _, err := websocket.Dial(l.ctx, "ws://"+l.addresses["ws"], nil) //nolint:bodyclose // The library does.
	if err != nil {
		return nil, err
	}
	l.Cleanup(func() { _ = conn.CloseNow() })
	return l.stompOver(websocket.NetConn(l.ctx, conn, websocket.MessageText))
}

func (l *load) stompOver(socket net.Conn) (*stompClient, error) {
	l.Cleanup(func() { _ = socket.Close() })
	deadline, _ := l.ctx.Deadline()
	c := &stompClient{Conn: socket, load: l, reader: bufio.NewReader(socket)}
	if err := errors.Join(socket.SetDeadline(deadline), c.post("CONNECT", nil, "accept-version:1.2")); err != nil {
		return nil, err
	}
	_, _, err := c.await("CONNECTED")
	return c, err
}

func (c *stompClient) post(command string, body []byte, headers ...string) error {
	head := command + "\n" + strings.Join(headers, "\n") + "\n\n"
	_, err := (&net.Buffers{[]byte(head), body, {0}}).WriteTo(c.Conn)
	return err
}

func (c *stompClient) request(command string, body []byte, headers ...string) error {
	if err := c.post(command, body, append(headers, "receipt:r")...); err != nil {
		return err
	}
	return c.awaitReceipt()
}

func (c *stompClient) subscribe(to, mode string, headers ...string) {
	c.load.must(c.request("SUBSCRIBE", nil, append(headers, "id:1", "destination:"+to, "ack:"+mode)...))
}

func (c *stompClient) awaitReceipt() error {
	_, _, err := c.await("RECEIPT")
	return err
}

func (c *stompClient) receive() (ack string, size int, err error) { return c.await("MESSAGE") }

// await reads a frame that must have the command, and returns its ack header and the size of its body.
func (c *stompClient) await(command string) (ack string, size int, err error) {
	var head []string
	for {
		line, err := c.reader.ReadString('\n')
		if err != nil {
			return "", 0, fmt.Errorf("waiting for %s: %w", command, err)
		}
		if line == "\n" && len(head) > 0 {
			break
		} else if line != "\n" {
			head = append(head, strings.TrimSuffix(line, "\n"))
		}
		if value, found := strings.CutPrefix(line, "ack:"); found {
			ack = strings.TrimSuffix(value, "\n")
		}
	}
	for err = bufio.ErrBufferFull; errors.Is(err, bufio.ErrBufferFull); {
		var piece []byte
		piece, err = c.reader.ReadSlice(0)
		size += len(piece)
	}
	if err == nil && head[0] != command {
		err = fmt.Errorf("expected %s, and got %q", command, head)
	}
	return ack, size - 1, err
}

// senders each send a persistent message on a connection of their own, and wait for its confirmation.
var senders = []func(l *load, n int, queue string, body []byte) error{
	func(l *load, _ int, queue string, body []byte) error {
		return sendSTOMP(l.dialSTOMP, queue, body, "content-length:"+strconv.Itoa(len(body)))
	},
	func(l *load, _ int, queue string, body []byte) error { return sendSTOMP(l.dialSTOMP, queue, body) },
	func(l *load, _ int, queue string, body []byte) error { return sendSTOMP(l.dialWebSTOMP, queue, body) },
	sendOpenWire, sendAMQP, sendMQTT,
}

func sendSTOMP(dial func() (*stompClient, error), queue string, body []byte, headers ...string) error {
	c, err := dial()
	if err != nil {
		return err
	}
	return c.request("SEND", body, append(headers, "destination:/queue/"+queue, "persistent:true")...)
}

func sendOpenWire(l *load, _ int, queue string, body []byte) error {
	conn, err := client.Dial(l.ctx, client.Options{URL: l.url})
	if err != nil {
		return err
	}
	defer conn.Abort()
	return conn.Send(message.Content{
		Header: message.Header{Destination: named(queue), Persistent: true}, Body: message.Body{Kind: message.BytesBody, Bytes: body},
	})
}

// sendThroughTunnel waits only until the broker has read the message.
func sendThroughTunnel(l *load, n int, queue string, body []byte) error {
	jar, err := cookiejar.New(nil)
	if err != nil {
		return err
	}
	id, web := fmt.Sprint("tunnel", n), http.Client{Jar: jar}
	defer web.CloseIdleConnections()
	call := func(method string, command wire.Command) error {
		var text []byte
		if command != nil {
			frame, err := new(wire.Encoder).Append(nil, command, wire.NewestVersion)
			if err != nil {
				return err
			}
			if text, err = wire.AppendXML(nil, frame[wire.PrefixBytes:]); err != nil {
				return err
			}
		}
		request, err := http.NewRequestWithContext(l.ctx, method, "http://"+l.addresses["http"], bytes.NewReader(text))
		if err != nil {
			return err
		}
		request.Header.Set("Clientid", id)
		response, err := web.Do(request)
		if err != nil {
			return err
		}
		if response.StatusCode != http.StatusOK {
			err = fmt.Errorf("%s got %s", method, response.Status)
		}
		return errors.Join(err, response.Body.Close())
	}
	send := wire.Envelope{Type: 24, Header: message.Header{Destination: named(queue), Persistent: true}, Content: body}
	send.ID.Producer.Connection, send.Producer.Connection = id, id
	return errors.Join(call(http.MethodHead, nil),
		call(http.MethodPost, &wire.ConnectionInfo{Connection: info.Connection{ID: id, ClientID: id}}), call(http.MethodPost, &send))
}

func (l *load) amqpSession() (*amqp.Session, error) {
	conn, err := amqp.Dial(l.ctx, "amqp://"+l.addresses["auto"], &amqp.ConnOptions{SASLType: amqp.SASLTypeAnonymous()})
	if err != nil {
		return nil, err
	}
	l.Cleanup(func() { _ = conn.Close() })
	return conn.NewSession(l.ctx, nil)
}

func sendAMQP(l *load, _ int, queue string, body []byte) error {
	session, err := l.amqpSession()
	if err != nil {
		return err
	}
	sender, err := session.NewSender(l.ctx, queue, nil)
	if err != nil {
		return err
	}
	return sender.Send(l.ctx, &amqp.Message{Header: &amqp.MessageHeader{Durable: true}, Data: [][]byte{body}}, nil)
}

// sendMQTT publishes to the topic that the configuration forwards to the queue.
func sendMQTT(l *load, n int, queue string, body []byte) error {
	c := mqtt.NewClient(mqtt.NewClientOptions().AddBroker("tcp://" + l.addresses["auto"]).SetClientID(fmt.Sprint("mqtt", n)).
		SetAutoReconnect(false).SetKeepAlive(0))
	defer c.Disconnect(0)
	for _, step := range []func() mqtt.Token{c.Connect, func() mqtt.Token { return c.Publish("to/"+queue, 1, false, body) }} {
		token := step()
		select {
		case <-token.Done():
		case <-l.ctx.Done():
			return l.ctx.Err()
		}
		if token.Error() != nil {
			return token.Error()
		}
	}
	return nil
}

// receivers each take one message of that size, on a connection of their own.
var receivers = []func(l *load, queue string, size int) error{
	func(l *load, queue string, size int) error { return receiveSTOMP(l.dialSTOMP, queue, size) },
	func(l *load, queue string, size int) error { return receiveSTOMP(l.dialWebSTOMP, queue, size) },
	receiveOpenWire, receiveAMQP,
}

func wantSize(got, want int, err error) error {
	if err == nil && got != want {
		return fmt.Errorf("%w: got a body of %d bytes for one of %d", io.ErrUnexpectedEOF, got, want)
	}
	return err
}

func receiveSTOMP(dial func() (*stompClient, error), queue string, size int) error {
	c, err := dial()
	if err == nil {
		err = c.post("SUBSCRIBE", nil, "id:1", "destination:/queue/"+queue)
	}
	if err != nil {
		return err
	}
	_, got, err := c.receive()
	return wantSize(got, size, err)
}

func receiveOpenWire(l *load, queue string, size int) error {
	conn, err := client.Dial(l.ctx, client.Options{URL: l.url})
	if err != nil {
		return err
	}
	defer conn.Abort()
	consumer, err := conn.Subscribe(reading(queue))
	if err != nil {
		return err
	}
	delivery, err := consumer.Receive(l.ctx)
	if err != nil {
		return err
	}
	body, err := delivery.Message.Body()
	return wantSize(len(body.Bytes), size, errors.Join(err, conn.Acknowledge(delivery), conn.Close()))
}

func receiveAMQP(l *load, queue string, size int) error {
	session, err := l.amqpSession()
	if err != nil {
		return err
	}
	receiver, err := session.NewReceiver(l.ctx, queue, nil)
	if err != nil {
		return err
	}
	m, err := receiver.Receive(l.ctx, nil)
	if err != nil {
		return err
	}
	text, _ := m.Value.(string)
	return wantSize(len(m.GetData())+len(text), size, receiver.AcceptMessage(l.ctx, m))
}
