package replicated

import (
	"bytes"
	"crypto/tls"
	"io"
	"math/rand/v2"
	"net"
	"testing"
	"time"

	"github.com/godwit-mq/godwit/internal/store/proof"
	"github.com/godwit-mq/godwit/internal/testkit"
)

// relayedPair returns the two ends of a relayed connection over loopback.
func relayedPair(t *testing.T) (near, far *relayedConn) {
	listener := testkit.Must(net.Listen("tcp", "127.0.0.1:0"))
	defer func() { testkit.NoError(t, listener.Close()) }()
	secure := func(conn net.Conn, as func(net.Conn, *tls.Config) *tls.Conn) *channel {
		c := newChannel(t.Context(), conn)
		testkit.NoError(t, conn.SetDeadline(time.Time{}))
		c.session = as(c.socket, testkit.Must(proof.NewConfig()))
		return c
	}
	caller := secure(testkit.Must(net.Dial("tcp", listener.Addr().String())), tls.Client)
	called := secure(testkit.Must(listener.Accept()), tls.Server)
	answered := make(chan error)
	go func() { answered <- called.session.Handshake() }()
	testkit.NoError(t, caller.session.Handshake())
	testkit.NoError(t, <-answered)
	return caller.stream().(*relayedConn), called.stream().(*relayedConn)
}

func TestARelayedConnectionCarriesWritesAndReadsOfAnySizeAndThenItsEnd(t *testing.T) {
	near, far := relayedPair(t)
	sent := make([]byte, 4<<20)
	testkit.Must(rand.NewChaCha8([32]byte{}).Read(sent))
	anySize := func(random *rand.Rand) int { return 1 + random.IntN(1<<random.IntN(19)) }
	wrote := make(chan error, 1)
	go func() {
		random := rand.New(rand.NewPCG(1, 1))
		for rest := sent; len(rest) > 0; {
			n, err := near.Write(rest[:min(anySize(random), len(rest))])
			if err != nil {
				break // The reader then misses the rest.
			}
			rest = rest[n:]
		}
		wrote <- near.CloseWrite()
	}()
	var got []byte
	var err error
	for random := rand.New(rand.NewPCG(2, 2)); err == nil; {
		buffer := make([]byte, anySize(random))
		var n int
		n, err = far.Read(buffer)
		got = append(got, buffer[:n]...)
		got = append(got, buffer[:far.ReadArrived(buffer)]...)
	}
	testkit.ErrorIs(t, err, io.EOF)
	testkit.NoError(t, <-wrote)
	if !bytes.Equal(got, sent) {
		t.Errorf("%d bytes were sent, and %d others arrived", len(sent), len(got))
	}
}

func TestReadingWhatHasArrivedDoesNotWaitForMore(t *testing.T) {
	near, far := relayedPair(t)
	buffer := make([]byte, 100)
	for _, text := range []string{"first", "second"} {
		far.socket.mayHaveMore = true
		if n := far.ReadArrived(buffer); n > 0 {
			t.Fatalf("it read %q", buffer[:n])
		}
		testkit.Must(near.Write([]byte(text)))
		if n := testkit.Must(far.Read(buffer)); string(buffer[:n]) != text {
			t.Errorf("it read %q in place of %q", buffer[:n], text)
		}
	}
}
