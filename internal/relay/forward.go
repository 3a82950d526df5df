package relay

import (
	"context"
	"crypto/tls"
	"io"
	"net"
	"time"
)

const (
	handshakeTimeout = 30 * time.Second
	retryPause       = 25 * time.Millisecond
	// linger is how long a client has to take the leader's last words, and to close its end.
	linger = 2 * time.Second
	// A buffer follows the size of the reads, so that an idle client holds little.
	minBufferBytes, maxBufferBytes = 1 << 10, 64 << 10
)

// AwaitPorts waits until the leader serves, and returns the names of its ports. It fails only when the route ends.
func AwaitPorts(route Route) ([]string, error) {
	for {
		conn, answer, err := ask(route, request{})
		if err == nil {
			discard(conn)
			return answer.Ports, nil
		}
		select {
		case <-time.After(retryPause):
		case <-route.Context().Done():
			return nil, route.Context().Err()
		}
	}
}

// Connect completes any handshake with a client, and has the leader admit it to a port.
func Connect(route Route, port string, client net.Conn) (leader net.Conn, _ error) {
	var state *tls.ConnectionState
	if secure, ok := client.(*tls.Conn); ok {
		ctx, cancel := context.WithTimeout(route.Context(), handshakeTimeout)
		defer cancel()
		if err := secure.HandshakeContext(ctx); err != nil {
			return nil, err
		}
		state = new(secure.ConnectionState())
	}
	described, err := describe(client.RemoteAddr().String(), client.LocalAddr().String(), state)
	if err != nil {
		return nil, err
	}
	leader, _, err = ask(route, request{Port: port, Client: described})
	return leader, err
}

// Forward copies both ways until the leader has ended the connection, or the client has gone. It closes the leader's
// side, and the caller then the client's.
//
// An end of input is passed on as that alone, since a client may close its half and still wait for answers.
func Forward(client, leader net.Conn) {
	// Whatever fails here, that side has gone, which the other direction finds out too.
	sent := make(chan struct{})
	go func() {
		defer close(sent)
		switch readErr, writeErr := pump(leader, client); {
		case writeErr != nil:
			// A socket that is closed with input unread is reset, which can destroy the leader's last words.
			_ = client.SetDeadline(time.Now().Add(linger))
			_, _ = io.Copy(io.Discard, client)
		case readErr == io.EOF: //nolint:errorlint // A wrapped one is no orderly end.
			_ = leader.(halfCloser).CloseWrite()
		default:
			discard(leader)
		}
	}()
	_, _ = pump(client, leader)
	discard(leader)
	if half, ok := client.(halfCloser); ok {
		_ = half.CloseWrite()
	}
	_ = client.SetDeadline(time.Now().Add(linger))
	<-sent
}

// pump copies until reading or writing fails.
func pump(to io.Writer, from io.Reader) (readErr, writeErr error) {
	// A busy connection has short reads too, so a buffer shrinks only after many in a row.
	const shortReadsToShrink = 16
	buffer, shortReads := make([]byte, minBufferBytes), 0
	for readErr == nil && writeErr == nil {
		var n int
		if n, readErr = from.Read(buffer); n > 0 {
			_, writeErr = to.Write(buffer[:n])
		}
		switch size := len(buffer); {
		case n == size && size < maxBufferBytes:
			buffer, shortReads = make([]byte, 2*size), 0
		case n >= size/4 || size == minBufferBytes:
			shortReads = 0
		case shortReads == shortReadsToShrink:
			buffer, shortReads = make([]byte, size/2), 0
		default:
			shortReads++
		}
	}
	return readErr, writeErr
}
