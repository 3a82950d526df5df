package main

import (
	"bufio"
	"bytes"
	"fmt"
	"net"
	"slices"
	"strconv"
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
	frame   stompFrame
	durable bool
	// input[taken:] has been read but not parsed.
	input []byte
	taken int
	// head is a SEND frame up to the value of its content-length.
	head string
}

func newStompLink(socket net.Conn, where target) (*stompLink, error) {
	l := &stompLink{socket: socket, output: bufio.NewWriterSize(socket, stompBufferBytes), durable: where.durable}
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
func (l *stompLink) next(command string, wait bool) (*stompFrame, error) {
	for {
		f := &l.frame
		switch size := f.read(l.input[l.taken:]); {
		case size == 0 && !wait:
			return nil, nil
		case size > 0 && string(f.command) != command:
			return nil, fmt.Errorf("got %.300q in place of %s", l.input[l.taken:][:size], command)
		case size > 0:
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

// stompFrame has what the client needs of a frame. Like that of NATS, it looks no closer.
type stompFrame struct {
	// ack keeps its escapes.
	command, ack, body []byte
}

// read returns the size of the frame that data starts with, or 0 if that is not whole.
func (f *stompFrame) read(data []byte) (size int) {
	*f = stompFrame{}
	rest, length := data, -1
	for {
		end := bytes.IndexByte(rest, '\n')
		if end < 0 {
			return 0
		}
		line := rest[:end]
		rest = rest[end+1:]
		if len(f.command) == 0 {
			f.command = line
		} else if len(line) == 0 {
			break
		} else if id, found := bytes.CutPrefix(line, []byte("ack:")); found {
			f.ack = id
		} else if digits, found := bytes.CutPrefix(line, []byte("content-length:")); found {
			length, _ = strconv.Atoi(string(digits)) // A wrong one fails the check of the body.
		}
	}
	if length < 0 {
		length = bytes.IndexByte(rest, 0)
	}
	if length < 0 || length >= len(rest) {
		return 0
	}
	f.body = rest[:length]
	return len(data) - len(rest) + length + 1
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
		ack := append(append(l.output.AvailableBuffer(), "ACK\nid:"...), f.ack...)
		_, err = l.output.Write(append(ack, "\n\n\x00"...))
	}
	return f.body, err
}

func (l *stompLink) finish() error { return l.request("DISCONNECT\nreceipt:1\n", "RECEIPT") }
