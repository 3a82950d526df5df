package tunnel

import (
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"encoding/binary"
	"net"
	"net/http"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/godwit-mq/godwit/internal/protocol/openwire/carrier"
	"github.com/godwit-mq/godwit/internal/protocol/openwire/wire"
	"github.com/godwit-mq/godwit/internal/transport"
)

// tunnel is the net.Conn of one client. It holds one command in each direction, and the last answer.
type tunnel struct {
	carrier.Socket
	options *Options
	// secure is that of the request that opened the tunnel, or nil.
	secure                 *tls.ConnectionState
	pollSecret, postSecret string
	// posted is set by the first POST, which is told postSecret.
	posted atomic.Bool
	login  loginWatch

	// The adapter takes a request from posts when it has dealt with all frames, and reads the command in it.
	posts chan posted
	// conn, unless it is nil, is charged with that command.
	conn   *transport.Conn
	unread []byte
	// greeted is closed by the adapter's first frame, for which the client has no use.
	greeted    chan struct{}
	hasGreeted bool
	frames     carrier.Frames
	answers    chan []byte

	// polling is held by one poll at a time, and guards the number of answers and the last one.
	polling  chan struct{}
	answered uint64
	last     []byte

	mu       sync.Mutex // guards what follows
	requests int
	expiry   *time.Timer
}

// secureTunnel is a tunnel over TLS.
type secureTunnel struct{ *tunnel }

// ConnectionState tells the transport the client's certificates.
func (t secureTunnel) ConnectionState() tls.ConnectionState { return *t.secure }

type address struct{ scheme, host string }

func (a address) Network() string { return a.scheme }
func (a address) String() string  { return a.host }

func newTunnel(options *Options, local net.Addr, r *http.Request) *tunnel {
	t := &tunnel{
		options: options, secure: r.TLS, pollSecret: rand.Text(), postSecret: rand.Text(), unread: carrier.Greeting(wire.NewestVersion),
		posts: make(chan posted), greeted: make(chan struct{}), answers: make(chan []byte),
		polling: make(chan struct{}, 1),
	}
	t.Local, t.Remote = local, address{"http", r.RemoteAddr}
	if reached, ok := r.Context().Value(http.LocalAddrContextKey).(net.Addr); ok {
		t.Local = reached
	}
	if r.TLS != nil {
		t.Remote = address{"https", r.RemoteAddr}
	}
	t.Farewell = func() { t.count(0) }
	return t
}

// attend keeps the tunnel from expiring until leave is called.
func (t *tunnel) attend() (leave func()) {
	t.count(1)
	return func() { t.count(-1) }
}

// count changes the number of requests under way. The expiry runs while there is none and the tunnel is open.
func (t *tunnel) count(change int) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.expiry != nil {
		t.expiry.Stop()
		t.expiry = nil
	}
	t.requests += change
	if t.requests == 0 && t.Err() == nil {
		t.expiry = time.AfterFunc(t.options.MaxInactivity, func() { t.End(transport.ErrSilent) })
	}
}

func (t *tunnel) hasCertificateOf(r *http.Request) bool {
	return t.secure == nil || slices.EqualFunc(t.secure.PeerCertificates, r.TLS.PeerCertificates, (*x509.Certificate).Equal)
}

// ChargeTo implements transport.Parser.
func (t *tunnel) ChargeTo(conn *transport.Conn) { t.conn = conn }

func (t *tunnel) Read(data []byte) (int, error) {
	if len(t.unread) == 0 {
		if err := t.readNext(); err != nil {
			return 0, err
		}
	}
	n := copy(data, t.unread)
	if t.unread = t.unread[n:]; len(t.unread) == 0 {
		t.unread = nil
	}
	return n, nil
}

// Write returns when polls have taken all the frames.
func (t *tunnel) Write(data []byte) (int, error) {
	return t.frames.Write(data, nil, t.answer)
}

// CloseWrite ends the tunnel, which has no halves.
func (t *tunnel) CloseWrite() error { return t.Close() }

// answer gives a poll the body that brings a frame to the client: a length, and XML.
func (t *tunnel) answer(frame []byte) error {
	if !t.hasGreeted {
		t.hasGreeted = true
		close(t.greeted)
		return checkGreeting(frame)
	}
	if t.login.admits(frame) {
		t.Stay()
	}
	const usualTagBytes = 1 << 10
	body := make([]byte, wire.PrefixBytes, len(frame)*4/3+usualTagBytes)
	body, err := wire.AppendXML(body, frame[wire.PrefixBytes:], t.options.TrustedPackages...)
	if err != nil {
		return err
	}
	binary.BigEndian.PutUint32(body, uint32(len(body)-wire.PrefixBytes))
	select {
	case t.answers <- body:
		return nil
	case <-t.Done():
		return t.Err()
	}
}
