package replicated

import (
	"bufio"
	"cmp"
	"context"
	"crypto/hmac"
	"crypto/pbkdf2"
	"crypto/sha256"
	"crypto/tls"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"net"
	"slices"
	"sync"
	"time"

	"github.com/godwit-mq/godwit/internal/store/proof"
)

// Every connection between nodes is TLS 1.3, if only under a certificate made up for the occasion. Inside it the caller,
// and then the one called, shows that it has the key:
//
//	greeting  | version 1 | purpose 1 | proof 32 |
//
// Each side's nodeInfo follows, unless the purpose is relaying (route.go). While the secret is being changed, a node has two
// keys. It answers with the one that its caller has used, and calls with each in turn.
const (
	protocolVersion = 1
	greetingBytes   = 2 + proof.Bytes
)

type purpose byte

const (
	forMessages purpose = iota + 1
	forSnapshot
	forFetching
	forRelaying
)

const (
	// silenceLimit ends a handshake, or a link on which nothing moves. Transfers wait for disks, and get longer.
	silenceLimit         = 3 * time.Second
	transferSilenceLimit = time.Minute
	socketBufferBytes    = 128 << 10
)

var errStranger = errors.New("the replicas do not accept each other; give all the same secret, and the same kind of TLS")

// KeyOf turns a secret into a key, slowly, so that whoever poses as a node cannot try many secrets against a proof.
func KeyOf(secret string) ([]byte, error) {
	return pbkdf2.Key(sha256.New, secret, []byte("godwit replicated store"), 200_000, sha256.Size)
}

func fingerprintOf(certificate []byte) string {
	sum := sha256.Sum256(certificate)
	return hex.EncodeToString(sum[:])
}

// socket is a connection beneath TLS. Once it is open, it gathers TLS records into fewer system calls, and times out
// only when nothing moves.
type socket struct {
	net.Conn
	in    *bufio.Reader
	mutex sync.Mutex // guards out, to which TLS writes its alerts while it reads
	out   *bufio.Writer
}

func (s *socket) open(limit time.Duration) {
	s.in = bufio.NewReaderSize(watched{s.Conn, limit}, socketBufferBytes)
	s.out = bufio.NewWriterSize(watched{s.Conn, limit}, socketBufferBytes)
}

func (s *socket) Read(data []byte) (int, error) {
	if s.in == nil {
		return s.Conn.Read(data)
	}
	return s.in.Read(data)
}

func (s *socket) Write(data []byte) (int, error) {
	if s.out == nil {
		return s.Conn.Write(data)
	}
	s.mutex.Lock()
	defer s.mutex.Unlock()
	return s.out.Write(data)
}

// watched gives each read and write its own deadline. One that cannot be set means a closed connection, which they report.
type watched struct {
	net.Conn
	limit time.Duration
}

func (w watched) Read(data []byte) (int, error) {
	_ = w.SetReadDeadline(time.Now().Add(w.limit))
	return w.Conn.Read(data)
}

func (w watched) Write(data []byte) (int, error) {
	_ = w.SetWriteDeadline(time.Now().Add(w.limit))
	return w.Conn.Write(data)
}

// channel is a connection to a node that has proved itself. One goroutine may read while another writes.
type channel struct {
	purpose purpose
	// peer is the other's nodeInfo when the connection was made.
	peer nodeInfo
	in   io.Reader
	out  frameWriter

	socket  *socket
	session *tls.Conn
	// close can be called more than once, from any goroutine.
	close func()
}

func (c *channel) flush() error {
	if err := c.out.Flush(); err != nil {
		return err
	}
	c.socket.mutex.Lock()
	defer c.socket.mutex.Unlock()
	return c.socket.out.Flush()
}

// keepWhile runs a check a few times a second, and closes the channel when that fails or the context ends.
func (c *channel) keepWhile(ctx context.Context, check func() bool) {
	defer c.close()
	for pause(ctx, nodeInfoPeriod) {
		if !check() {
			return
		}
	}
}

// newChannel closes the connection when the context ends.
func newChannel(ctx context.Context, conn net.Conn) *channel {
	closeConn := func() { _ = conn.Close() } // Whatever mattered has been answered.
	stop := context.AfterFunc(ctx, closeConn)
	_ = conn.SetDeadline(time.Now().Add(silenceLimit))
	return &channel{socket: &socket{Conn: conn}, close: func() {
		stop()
		closeConn()
	}}
}

func (c *channel) open() {
	limit := transferSilenceLimit
	if c.purpose == forMessages {
		limit = silenceLimit
	}
	c.socket.open(limit)
	c.in, c.out = c.session, newFrameWriter(c.session, 16<<10)
}

// keys returns those that prove a node, the present one first.
func (n *network) keys() [][]byte {
	if n.options.PreviousKey == nil {
		return [][]byte{n.options.Key}
	}
	return [][]byte{n.options.Key, n.options.PreviousKey}
}

// call opens a channel to the node at an address.
func (n *network) call(ctx context.Context, address string, wanted purpose) (*channel, error) {
	c, err := n.connect(ctx, address, wanted)
	if err != nil {
		return nil, err
	}
	if err := n.introduce(c, address); err != nil {
		c.close()
		return nil, err
	}
	return c, nil
}

// connect returns a channel on which both sides have greeted.
func (n *network) connect(ctx context.Context, address string, wanted purpose) (c *channel, err error) {
	for _, key := range n.keys() {
		c, err = n.connectWith(ctx, address, wanted, key)
		if !errors.Is(err, errStranger) {
			break
		}
	}
	return c, err
}

func (n *network) connectWith(ctx context.Context, address string, wanted purpose, key []byte) (_ *channel, err error) {
	dialing, cancel := context.WithTimeout(ctx, silenceLimit)
	defer cancel()
	conn, err := n.dial(dialing, address)
	if err != nil {
		return nil, err
	}
	c := newChannel(ctx, conn)
	defer func() {
		if err != nil {
			c.close()
		}
	}()
	config := n.anonymous
	if n.options.ClientTLS != nil {
		host, _, _ := net.SplitHostPort(address)
		config = n.options.ClientTLS(host)
	}
	c.session = tls.Client(c.socket, config)
	if err := n.greet(c.session, proof.Caller, wanted, key); err != nil {
		return nil, err
	}
	c.purpose, _, err = n.checkGreeting(c.session, proof.Called, key)
	if errors.Is(err, io.EOF) {
		return nil, errStranger
	}
	return c, err
}

// introduce is the caller's side of the exchange of nodeInfos.
func (n *network) introduce(c *channel, address string) (err error) {
	c.open()
	if err := cmp.Or(c.out.nodeInfo(n.self.Load()), c.flush()); err != nil {
		return err
	}
	c.peer, err = readNodeInfo(c.in)
	switch {
	case err != nil:
		return err
	case c.peer.Address != address:
		return fmt.Errorf("it calls itself %s; all replicas must use the same name for it", c.peer.Address)
	case c.peer.ID == n.self.Load().ID:
		return errors.New("its directory is a copy of this one; empty it")
	}
	return n.membership.Load().admitsFormatOf(c.peer)
}

// answer completes a channel that another node has opened. A stranger is told nothing.
func (n *network) answer(c *channel) (err error) {
	c.session = tls.Server(c.socket, cmp.Or(n.options.ServerTLS, n.anonymous))
	var key []byte
	if c.purpose, key, err = n.checkGreeting(c.session, proof.Caller, n.keys()...); err != nil {
		return err
	}
	if err := n.greet(c.session, proof.Called, c.purpose, key); err != nil || c.purpose == forRelaying {
		return err
	}
	c.open()
	if c.peer, err = readNodeInfo(c.in); err != nil {
		return err
	}
	return cmp.Or(c.out.nodeInfo(n.self.Load()), c.flush(), n.membership.Load().admitsFormatOf(c.peer))
}

// proofOf completes the TLS handshake, and returns what one side of the session has to show.
func (n *network) proofOf(session *tls.Conn, side proof.Side, key []byte) ([]byte, error) {
	shown, err := proof.Of(session, proof.Replica, side, key)
	if err != nil {
		return nil, err
	}
	certificates := session.ConnectionState().PeerCertificates
	if key == nil && (len(certificates) == 0 || !n.registry.vouchesFor(fingerprintOf(certificates[0].Raw))) {
		return nil, errors.New("it is not registered in ZooKeeper")
	}
	return shown, nil
}

func (n *network) greet(session *tls.Conn, side proof.Side, wanted purpose, key []byte) error {
	shown, err := n.proofOf(session, side, key)
	if err == nil {
		_, err = session.Write(append([]byte{protocolVersion, byte(wanted)}, shown...))
	}
	return err
}

// checkGreeting also returns the one of the keys that the other side has proved.
func (n *network) checkGreeting(session *tls.Conn, side proof.Side, keys ...[]byte) (_ purpose, proved []byte, err error) {
	proofs := make([][]byte, len(keys))
	for i, key := range keys {
		if proofs[i], err = n.proofOf(session, side, key); err != nil {
			return 0, nil, err
		}
	}
	var greeting [greetingBytes]byte
	if _, err := io.ReadFull(session, greeting[:]); err != nil {
		return 0, nil, err
	}
	i := slices.IndexFunc(proofs, func(wanted []byte) bool { return hmac.Equal(greeting[2:], wanted) })
	if i < 0 {
		return 0, nil, errStranger
	}
	if greeting[0] != protocolVersion {
		return 0, nil, fmt.Errorf("%w: one speaks version %d of their protocol, and the other %d", errStranger, greeting[0], protocolVersion)
	}
	return purpose(greeting[1]), keys[i], nil
}
