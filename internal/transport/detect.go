package transport

import (
	"bytes"
	"errors"
	"time"
)

// Protocol names what a client speaks.
type Protocol string

// The protocols that Recognise knows. The last two are only worth a hint in the log.
const (
	Unknown  Protocol = ""
	OpenWire Protocol = "OpenWire"
	STOMP    Protocol = "STOMP"
	AMQP     Protocol = "AMQP"
	MQTT     Protocol = "MQTT"
	TLS      Protocol = "TLS"
	HTTP     Protocol = "HTTP"
)

// greetingBytes tell all protocols apart. Every client sends as many before it waits for an answer.
const greetingBytes = 8

var errUndetected = errors.New("the client did not show its protocol within protocolDetectionTimeOut")

// Recognise names the protocol of a client's first bytes.
func Recognise(first []byte) Protocol {
	at := func(offset int, text string) bool {
		return len(first) >= offset+len(text) && string(first[offset:offset+len(text)]) == text
	}
	switch {
	case at(4, "\x01Act"):
		return OpenWire
	case at(0, "AMQP"):
		return AMQP
	case at(0, "CONNECT"), at(0, "STOMP"):
		return STOMP
	case at(0, "\x16\x03"):
		return TLS
	case at(0, "GET "), at(0, "POST "), at(0, "HEAD "):
		return HTTP
	case at(0, "\x10"):
		// One to four bytes of length come before the name, "MQTT" or "MQIsdp".
		last := 1
		for last < 4 && last < len(first) && first[last] >= 0x80 {
			last++
		}
		if at(last+1, "\x00\x04M") || at(last+1, "\x00\x06M") {
			return MQTT
		}
	}
	return Unknown
}

// Detect waits for the client's first bytes, for ever if timeout is 0, and names their protocol. They stay buffered.
func (c *Conn) Detect(timeout time.Duration) (Protocol, error) {
	defer c.CloseAfter(timeout, errUndetected)()
	for {
		first := c.Buffered()
		// STOMP allows blank lines before a frame.
		if rest := bytes.TrimLeft(first, "\r\n"); len(rest) < len(first) {
			c.Take(len(first) - len(rest))
		} else if protocol := Recognise(first); protocol != Unknown || len(first) >= greetingBytes {
			return protocol, nil
		} else if err := c.Fill(greetingBytes); err != nil {
			return Unknown, err
		}
	}
}
