// Package relay lets a follower in a group of replicas take clients for the leader.
//
// The follower accepts a client as the leader would, TLS included, so each broker shows its own certificate. It then opens
// a connection of the client's own over a Route, says who the client is, and copies bytes both ways. It knows no protocol,
// so the leader checks every login and applies every limit. The leader's Hub hands the connection to the port of the same
// name, as a socket with the client's addresses and certificates.
//
// A Route encrypts, and proves both ends. On each of its connections the follower sends a request, and the leader a reply:
//
//	| length 4, big-endian | JSON |
//
// Nothing of the client's is sent before the reply, so a connection that the follower has given up is never served.
// Unknown fields are ignored, which lets releases differ.
package relay

import (
	"context"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"time"
)

const (
	// maxFrameBytes holds the longest chain of certificates that TLS accepts, in base64.
	maxFrameBytes = 512 << 10
	// exchangeTimeout bounds a request and its reply.
	exchangeTimeout = 10 * time.Second
)

// Route is the way to one leader.
type Route interface {
	// Dial returns a connection that the leader gives to Hub.Serve. It has a CloseWrite, and its Close does not block.
	Dial() (net.Conn, error)
	// Context ends when the leader changes, which closes those connections.
	Context() context.Context
}

// request brings a client to a port. Without one, it asks which ports there are.
type request struct {
	Port   string  `json:"port,omitempty"`
	Client *Client `json:"client,omitempty"`
}

type reply struct {
	NotServing bool     `json:"notServing,omitempty"`
	Refusal    string   `json:"refusal,omitempty"`
	Ports      []string `json:"ports,omitempty"`
}

// ErrNotServing says that the leader's broker has yet to start, or is stopping.
var ErrNotServing = errors.New("the leader is not serving")

func writeFrame(to io.Writer, value any) error {
	body, err := json.Marshal(value)
	if err != nil {
		return err
	}
	_, err = to.Write(append(binary.BigEndian.AppendUint32(nil, uint32(len(body))), body...))
	return err
}

// readFrame reads nothing beyond the frame.
func readFrame(from io.Reader, value any) error {
	var length uint32
	if err := binary.Read(from, binary.BigEndian, &length); err != nil {
		return err
	}
	if length > maxFrameBytes {
		return fmt.Errorf("a replica has sent a frame of %d bytes", length)
	}
	body := make([]byte, length)
	if _, err := io.ReadFull(from, body); err != nil {
		return err
	}
	return json.Unmarshal(body, value)
}

// ask returns the connection on which the leader has granted a request.
func ask(route Route, asked request) (net.Conn, reply, error) {
	var answer reply
	conn, err := route.Dial()
	if err != nil {
		return nil, answer, err
	}
	timeout := time.AfterFunc(exchangeTimeout, func() { discard(conn) })
	defer timeout.Stop()
	err = writeFrame(conn, asked)
	if err == nil {
		err = readFrame(conn, &answer)
	}
	if answer.NotServing {
		err = ErrNotServing
	} else if answer.Refusal != "" {
		err = fmt.Errorf("the leader refuses it: %s", answer.Refusal)
	}
	if err != nil {
		discard(conn)
		return nil, answer, err
	}
	return conn, answer, nil
}

// discard closes a connection to which nothing more is owed.
func discard(conn net.Conn) { _ = conn.Close() }
