package main

import (
	"bufio"
	"bytes"
	"cmp"
	"fmt"
	"io"
	"net"
	"slices"
	"strconv"
)

// natsClient speaks NATS's own protocol. A durable target is a JetStream work queue, and any other a core subject.
var natsClient = client{protocol: natsProtocol, sender: onSocket(newNATSSender), receiver: onSocket(newNATSReceiver)}

// natsRows are the workloads in which that client takes the place of both ends.
var natsRows = []string{"stomp-persistent", "stomp-non-persistent", "mqtt-qos1", "mqtt-qos0"}

const (
	natsBufferBytes = 64 << 10
	// natsUnacknowledged is how many deliveries JetStream may have under way: the others' usual prefetch.
	natsUnacknowledged = 1000
)

// natsLink is a connection, as a sender or as a receiver.
type natsLink struct {
	in  *bufio.Reader
	out *bufio.Writer
	target
	// inbox is the subject of its one subscription, on which answers and messages come.
	inbox string
	// head is a PUB line up to the size.
	head string
	// Of the last message that came.
	replyTo, payload []byte
}

func newNATSLink(socket net.Conn, where target, inbox string) (*natsLink, error) {
	l := &natsLink{in: bufio.NewReaderSize(socket, natsBufferBytes), out: bufio.NewWriterSize(socket, natsBufferBytes), target: where, inbox: inbox}
	if _, err := fmt.Fprintf(l.out, "CONNECT {\"verbose\":false}\r\nSUB %s 1\r\nPING\r\n", inbox); err != nil {
		return nil, err
	}
	_, err := l.line("PONG")
	return l, err
}

func newNATSSender(socket net.Conn, to target) (sender, error) {
	l, err := newNATSLink(socket, to, to.name+".confirmations")
	if err != nil {
		return nil, err
	}
	l.head = "PUB " + to.name + " "
	if to.durable {
		l.head += l.inbox + " "
	}
	return l, nil
}

func newNATSReceiver(socket net.Conn, from target) (receiver, error) {
	if !from.durable {
		return newNATSLink(socket, from, from.name)
	}
	l, err := newNATSLink(socket, from, from.name+".deliveries")
	if err != nil {
		return nil, err
	}
	stream := fmt.Sprintf(`{"name":%q,"subjects":[%[1]q],"storage":"file","retention":"workqueue"}`, from.name)
	if err := l.request("STREAM.CREATE."+from.name, stream); err != nil {
		return nil, err
	}
	consumer := fmt.Sprintf(`{"stream_name":%q,"config":{"durable_name":"bench","deliver_subject":%q,"ack_policy":"explicit","max_ack_pending":%d}}`,
		from.name, l.inbox, natsUnacknowledged)
	return l, l.request("CONSUMER.CREATE."+from.name+".bench", consumer)
}

// request calls JetStream's API.
func (l *natsLink) request(operation, argument string) error {
	if _, err := fmt.Fprintf(l.out, "PUB $JS.API.%s %s %d\r\n%s\r\n", operation, l.inbox, len(argument), argument); err != nil {
		return err
	}
	return l.answer()
}

// answer reads JetStream's answer to a request or a send.
func (l *natsLink) answer() error {
	if err := l.read(); err != nil {
		return err
	}
	if bytes.Contains(l.payload, []byte(`"error"`)) {
		return fmt.Errorf("JetStream answered %s", l.payload)
	}
	return nil
}

// line returns what follows the verb on the next line that has it. It answers pings, and flushes before it waits.
func (l *natsLink) line(verb string) ([]byte, error) {
	for {
		if buffered, _ := l.in.Peek(l.in.Buffered()); bytes.IndexByte(buffered, '\n') < 0 {
			if err := l.flush(); err != nil {
				return nil, err
			}
		}
		line, err := l.in.ReadSlice('\n')
		switch {
		case err != nil:
		case bytes.HasPrefix(line, []byte(verb)):
			return bytes.TrimSpace(line[len(verb):]), nil
		case bytes.HasPrefix(line, []byte("PING")):
			_, err = l.out.WriteString("PONG\r\n")
		case !bytes.HasPrefix(line, []byte("INFO")):
			err = fmt.Errorf("got %q in place of %s", line, verb)
		}
		if err != nil {
			return nil, err
		}
	}
}

// read takes the next message: "MSG subject subscription [reply] size", and the payload on a line of its own.
func (l *natsLink) read() error {
	const lineEndBytes = 2
	space := []byte{' '}
	fields, err := l.line("MSG")
	if err != nil {
		return err
	}
	_, fields, _ = bytes.Cut(fields, space)
	_, fields, _ = bytes.Cut(fields, space)
	replyTo, digits, hasReply := bytes.Cut(fields, space)
	if !hasReply {
		replyTo, digits = nil, fields
	}
	size, err := strconv.Atoi(string(digits))
	if err != nil || size < 0 || size > maximumBodyBytes {
		return fmt.Errorf("a message has the size %q", digits)
	}
	l.replyTo = append(l.replyTo[:0], replyTo...)
	l.payload = slices.Grow(l.payload[:0], size+lineEndBytes)[:size]
	_, err = io.ReadFull(l.in, l.payload[:size+lineEndBytes])
	return err
}

func (l *natsLink) send(body []byte) error {
	frame := append(l.out.AvailableBuffer(), l.head...)
	frame = strconv.AppendInt(frame, int64(len(body)), 10)
	frame = append(frame, "\r\n"...)
	frame = append(frame, body...)
	_, err := l.out.Write(append(frame, "\r\n"...))
	return err
}

func (l *natsLink) flush() error { return l.out.Flush() }

func (l *natsLink) confirmations() (count int, err error) {
	for ; err == nil && (count == 0 || l.in.Buffered() > 0); count++ {
		err = l.answer()
	}
	return count, err
}

func (l *natsLink) receive() ([]byte, error) {
	err := l.read()
	if err == nil && l.durable {
		_, err = fmt.Fprintf(l.out, "PUB %s 0\r\n\r\n", l.replyTo)
	}
	return l.payload, err
}

func (l *natsLink) finish() error {
	if l.durable {
		return l.request("STREAM.DELETE."+l.name, "")
	}
	_, err := l.out.WriteString("UNSUB 1\r\nPING\r\n")
	_, failure := l.line("PONG")
	return cmp.Or(err, failure)
}
