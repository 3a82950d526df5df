package udp

import (
	"bytes"
	"errors"
	"fmt"

	"github.com/godwit-mq/godwit/internal/protocol/openwire/wire"
)

// The window is what may be on its way. Its bytes fit the smallest usual socket buffer. A client answers each datagram
// behind a lost one with a request, and those must not push out all that it keeps.
const windowDatagrams, windowBytes = clientKeeps / 2, 48 << 10

var errExhausted = errors.New("the connection has used up the numbers for its datagrams")

// outbound keeps what the broker has sent until the client has it.
type outbound struct {
	next            int32
	unconfirmed     []datagram
	unconfirmedSize int
	greeting        []byte
	greeted         int
}

func (o *outbound) isHalfFull() bool {
	return len(o.unconfirmed) >= windowDatagrams/2 || o.unconfirmedSize >= windowBytes/2
}

// release forgets the datagrams below a number.
func (s *session) release(below int32) {
	for len(s.unconfirmed) > 0 && s.unconfirmed[0].number() < below {
		s.unconfirmedSize -= len(s.unconfirmed[0])
		s.unconfirmed[0], s.unconfirmed = nil, s.unconfirmed[1:]
	}
	wake(s.writable)
}

// Write waits for room in the window, so a client that cannot keep up pauses dispatch as a full socket would.
func (s *session) Write(data []byte) (int, error) {
	return s.frames.Write(data, nil, s.writeFrame)
}

func (s *session) writeFrame(frame []byte) (err error) {
	size := s.listener.options.DatagramBytes
	switch typ := frame[typeAt]; {
	case typ == typeGreeting:
		s.mu.Lock()
		defer s.mu.Unlock()
		s.greeting = bytes.Clone(frame)
		s.send(frame)
		return nil
	case len(frame) <= size:
		return s.transmit(bytes.Clone(frame))
	case typ >= typeResponse && typ <= typeLastResponse:
		if frame, err = shortened(frame, size); err != nil {
			return err
		}
		return s.transmit(frame)
	}
	for len(frame) > 0 && err == nil {
		n := min(len(frame), size-fragmentHeadBytes)
		err, frame = s.transmit(newFragment(frame[:n], n == len(frame))), frame[n:]
	}
	return err
}

// shortened returns a failure that fits one datagram. A client would never match a fragmented response to its request.
func shortened(frame []byte, size int) ([]byte, error) {
	const otherBytes, bytesPerCharacter = 128, 6
	failure := &wire.ExceptionResponse{
		Response:  wire.Response{Correlation: datagram(frame).word(headBytes)},
		Exception: wire.Exception{Class: "java.io.IOException", Message: "the response does not fit in a datagram; use tcp://"},
	}
	// A list of transactions may be too long to be decoded, and needs no decoding.
	if command, err := new(wire.Decoder).Decode(frame[wire.PrefixBytes:], false, version, 0); err == nil {
		if long, ok := command.(*wire.ExceptionResponse); ok {
			failure.Exception = long.Exception
			failure.Exception.Message = fmt.Sprintf("%.*s", (size-otherBytes)/bytesPerCharacter, long.Exception.Message)
		}
	}
	return new(wire.Encoder).Append(nil, failure, version)
}

// transmit numbers a datagram and sends it.
func (s *session) transmit(d datagram) error {
	s.mu.Lock()
	for len(s.unconfirmed) >= windowDatagrams || s.unconfirmedSize >= windowBytes {
		s.mu.Unlock()
		select {
		case <-s.writable:
		case <-s.Done():
			return s.Err()
		}
		s.mu.Lock()
	}
	defer s.mu.Unlock()
	if s.next >= firstProbe-clientKeeps {
		s.End(errExhausted)
	}
	if err := s.Err(); err != nil {
		return err
	}
	d.put(numberAt, s.next)
	s.next++
	s.unconfirmed, s.unconfirmedSize = append(s.unconfirmed, d), s.unconfirmedSize+len(d)
	s.send(d)
	if !s.probing && s.isHalfFull() {
		s.probe()
	}
	s.hurry()
	return nil
}
