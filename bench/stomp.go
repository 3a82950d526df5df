package main

import (
	"bufio"
	"fmt"
	"math"
	"net"
	"slices"
	"strconv"

	"github.com/godwit-mq/godwit/internal/protocol/stomp/wire"
)

var stompClient = client{protocol: stomp, sender: onSocket(newStompSender), receiver: onSocket(newStompReceiver)}

var stompWorkloads = []workload{
	streaming("stomp-persistent", "STOMP persistent, 256 receipts outstanding", 80, 60, stream{from: stompClient, to: stompClient, durable: true}),
	streaming("stomp-non-persistent", "STOMP non-persistent", 10, 12, stream{from: stompClient, to: stompClient}),
	streaming("stomp-8-queues", "STOMP, "+eightQueuesTitle, 0, 0, eightQueues),
}

const stompBufferBytes = 64 << 10

// stompLink is a STOMP 1.2 connection, as a sender or as a receiver.
type stompLink struct {
	socket  net.Conn
	output  *bufio.Writer
	reader  wire.Reader
	durable bool
	// input[taken:] has been read but not parsed.
	input []byte
	taken int
	// head is a SEND frame up to the value of its content-length.
	head string
}

func newStompLink(socket net.Conn, where target) (*stompLink, error) {
	l := &stompLink{socket: socket, output: bufio.NewWriterSize(socket, stompBufferBytes), durable: where.durable,
		reader: wire.Reader{Version: wire.V12, MaxFrameBytes: math.MaxInt32, MaxBodyBytes: math.MaxInt32}}
	return l, l.request("CONNECT\naccept-version:1.2\nhost:/\n", "CONNECTED")
}

func stompDestination(where target) string { return "destination:" + where.path() + "\n" }

func newStompSender(socket net.Conn, to target) (sender, error) {
	l, err := newStompLink(socket, to)
	if l.head = "SEND\n" + stompDestination(to); to.durable {
		l.head += "persistent:true\nreceipt:1\n"
	}
	l.head += "content-length:"
	return l, err
}

func newStompReceiver(socket net.Conn, from target) (receiver, error) {
	l, err := newStompLink(socket, from)
	if err != nil {
		return nil, err
	}
	return l, l.subscribe(1, from)
}

func (l *stompLink) subscribe(id int, from target) error {
	head := "SUBSCRIBE\nreceipt:1\nid:" + strconv.Itoa(id) + "\n" + stompDestination(from)
	if from.durable {
		head += "ack:client-individual\n"
	}
	return l.request(head, "RECEIPT")
}

// request sends a frame that has no body, and waits for its answer.
func (l *stompLink) request(head, answer string) error {
	if _, err := l.output.WriteString(head + "\n\x00"); err != nil {
		return err
	}
	_, err := l.next(answer, true)
	return err
}

// next returns the next frame, which must have the command. If none has come, it flushes and waits, or else returns nil.
func (l *stompLink) next(command string, wait bool) (*wire.Frame, error) {
	for {
		l.taken += wire.Padding(l.input[l.taken:])
		f, size, err := l.reader.Read(l.input[l.taken:])
		switch {
		case err != nil || f == nil && !wait:
			return nil, err
		case f != nil && f.Command != command:
			return nil, fmt.Errorf("got %s in place of %s: %s", f.Command, command, f.Get("message"))
		case f != nil:
			l.taken += size
			return f, nil
		}
		if err := l.flush(); err != nil {
			return nil, err
		}
		l.input, l.taken = slices.Grow(append(l.input[:0], l.input[l.taken:]...), stompBufferBytes), 0
		n, err := l.socket.Read(l.input[len(l.input):cap(l.input)])
		if l.input = l.input[:len(l.input)+n]; err != nil {
			return nil, err
		}
	}
}

func (l *stompLink) send(body []byte) error {
	frame := strconv.AppendInt(append(l.output.AvailableBuffer(), l.head...), int64(len(body)), 10)
	_, err := l.output.Write(append(append(append(frame, "\n\n"...), body...), 0))
	return err
}

func (l *stompLink) flush() error { return l.output.Flush() }

func (l *stompLink) confirmations() (int, error) {
	for count := 0; ; count++ {
		if f, err := l.next("RECEIPT", count == 0); f == nil {
			return count, err
		}
	}
}

func (l *stompLink) receive() ([]byte, error) {
	f, err := l.next("MESSAGE", true)
	if err != nil {
		return nil, err
	}
	if l.durable {
		ack := wire.Begin(l.output.AvailableBuffer(), wire.V12, "ACK")
		ack.Joined("id", f.Get("ack"))
		_, err = l.output.Write(ack.End(nil))
	}
	return f.Body, err
}

func (l *stompLink) finish() error { return l.request("DISCONNECT\nreceipt:1\n", "RECEIPT") }
