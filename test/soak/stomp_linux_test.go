package soak

import (
	"cmp"
	"fmt"
	"math"
	"net"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/godwit-mq/godwit/internal/destination"
	"github.com/godwit-mq/godwit/internal/protocol/stomp/wire"
)

var stompPrefixes = map[destination.Kind]string{destination.Queue: "/queue/", destination.Topic: "/topic/", destination.TempQueue: "/temp-queue/"}

type stompLink struct {
	*session
	inbox
	socket net.Conn
	// transaction is the header that names the open one, if any.
	transaction string
	// reader and input belong to the reading goroutine.
	reader wire.Reader
	input  []byte
}

func openSTOMP(s *session) (link, error) {
	socket, err := s.dial()
	if err != nil {
		return nil, err
	}
	l := &stompLink{session: s, socket: socket, reader: wire.Reader{Version: wire.V12, MaxFrameBytes: math.MaxInt32, MaxBodyBytes: math.MaxInt32}}
	l.start(l.read)
	if err := l.post("CONNECT", nil, "accept-version:1.2", "client-id:"+s.clientID); err != nil {
		return nil, err
	}
	return l, l.await(1)
}

func (l *stompLink) read() error {
	l.input = l.input[wire.Padding(l.input):]
	f, size, err := l.reader.Read(l.input)
	switch {
	case err != nil:
		return err
	case f == nil:
		if len(l.input) == cap(l.input) {
			l.input = slices.Grow(l.input, max(len(l.input), 16<<10))
		}
		size, err = l.socket.Read(l.input[len(l.input):cap(l.input)])
		l.input = l.input[:len(l.input)+size]
		return err
	case f.Command == "ERROR":
		return fmt.Errorf("the broker says: %s", f.Get("message"))
	case f.Command == "MESSAGE":
		id := "id:" + f.Get("ack")
		l.deliveries <- delivery{f.Body, func(reject bool) error {
			if reject {
				return l.post("NACK", nil, id)
			}
			return l.post("ACK", nil, id, l.transaction)
		}, true}
	default:
		l.answers <- struct{}{}
	}
	l.input = l.input[size:]
	return nil
}

// post takes headers as "name:value", and leaves out those without a value.
func (l *stompLink) post(command string, body []byte, headers ...string) error {
	f := wire.Frame{Command: command, Body: body}
	for _, header := range headers {
		if name, value, _ := strings.Cut(header, ":"); value != "" {
			f.Headers = append(f.Headers, wire.Header{Name: name, Value: value})
		}
	}
	_, err := l.socket.Write(f.Append(nil, wire.V12))
	return err
}

func (l *stompLink) request(command string, headers ...string) error {
	if err := l.post(command, nil, append(headers, "receipt:r")...); err != nil {
		return err
	}
	return l.await(1)
}

func (l *stompLink) send(parcels []parcel) error {
	for _, p := range parcels {
		headers := []string{"destination:" + stompPrefixes[p.to.Kind] + p.to.Path, "persistent:" + strconv.FormatBool(p.persistent), cmp.Or(l.transaction, "receipt:r")}
		if p.lifetime > 0 {
			headers = append(headers, fmt.Sprint("expires:", time.Now().Add(p.lifetime).UnixMilli()))
		}
		if p.delay > 0 {
			headers = append(headers, fmt.Sprint("AMQ_SCHEDULED_DELAY:", p.delay.Milliseconds()))
		}
		if err := l.post("SEND", p.body, headers...); err != nil {
			return err
		}
	}
	if l.transaction != "" {
		return nil
	}
	return l.await(len(parcels))
}

func (l *stompLink) subscribe(from destination.Name, prefetch int) error {
	return l.request("SUBSCRIBE", "id:1", "destination:"+stompPrefixes[from.Kind]+from.Path, "ack:client-individual",
		"activemq.subscriptionName:"+l.clientID, "activemq.prefetchSize:"+strconv.Itoa(prefetch))
}

func (l *stompLink) begin() error {
	l.transaction = "transaction:t"
	return l.post("BEGIN", nil, l.transaction)
}

func (l *stompLink) end(commit bool) error {
	transaction := l.transaction
	if l.transaction = ""; commit {
		return l.request("COMMIT", transaction)
	}
	return l.request("ABORT", transaction)
}

func (l *stompLink) leave() error { return l.request("DISCONNECT") }
