// Package tunnel carries OpenWire over HTTP, for the http:// and https:// URLs of ActiveMQ's Java client.
//
// Each request names its tunnel in a clientID header. HEAD opens the tunnel, POST brings one command as XML, and GET
// waits for one. The client polls through one HTTP client and posts through another, and each of those keeps cookies.
//
// A tunnel's name can be guessed from any of its client's message ids, so two cookies are what proves a request to be
// the client's: one that HEAD sets for the polls, and one that the first POST sets for the others. The first also counts
// the answers, so that one that was lost on its way is sent again.
package tunnel

import (
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"sync"
	"sync/atomic"
	"time"

	"github.com/godwit-mq/godwit/internal/protocol/openwire/carrier"
	"github.com/godwit-mq/godwit/internal/transport"
)

const (
	maxHeaderBytes, maxNameBytes = 16 << 10, 256
	// socketsPerTunnel is twice what a client needs, and spareSockets leaves room to tell others that the port is full.
	socketsPerTunnel, spareSockets = 4, 16
)

// Options describe a port.
type Options struct {
	transport.Options
	MaxFrameBytes int64
	// MaxInactivity is how long a tunnel lasts without a request, and a request without progress. It is positive.
	MaxInactivity time.Duration
	// TrustedPackages are the Java packages whose exceptions all clients accept, beside ActiveMQ's own.
	TrustedPackages []string
	// Accept is set by the server.
	Accept carrier.Accept
}

type listener struct {
	*carrier.Port[string, *tunnel]
	options Options
	address net.Addr
	server  http.Server
	sockets atomic.Int64
	// running counts the server's goroutine and those of its sockets.
	running sync.WaitGroup
}

// Listen opens a port whose connections are tunnels.
func Listen(options Options, log *slog.Logger) (net.Listener, error) {
	socket, err := transport.Open(options.Options, log)
	if err != nil {
		return nil, err
	}
	if options.TLS != nil {
		socket = tls.NewListener(socket, options.TLS)
	}
	l := &listener{Port: carrier.NewPort[string, *tunnel](), options: options, address: socket.Addr()}
	l.server = http.Server{
		Handler: l, ConnState: l.count, MaxHeaderBytes: maxHeaderBytes, ErrorLog: slog.NewLogLogger(log.Handler(), slog.LevelDebug),
		// Reading a body and writing an answer move these deadlines on.
		ReadTimeout: options.MaxInactivity, WriteTimeout: options.MaxInactivity, IdleTimeout: 4 * options.MaxInactivity,
	}
	l.running.Go(func() {
		if err := l.server.Serve(socket); !errors.Is(err, http.ErrServerClosed) {
			log.Error("the port accepts no more connections", "error", err)
		}
	})
	return l, nil
}

func (l *listener) Addr() net.Addr { return l.address }

func (l *listener) Close() error {
	l.Dismiss()
	defer l.running.Wait()
	return l.server.Close()
}

func (l *listener) count(socket net.Conn, state http.ConnState) {
	switch limit := int64(l.options.MaxConnections); state {
	case http.StateNew:
		l.running.Add(1)
		if l.sockets.Add(1) > socketsPerTunnel*limit+spareSockets && limit > 0 {
			_ = socket.Close() // Nothing has been said on it.
		}
	case http.StateClosed:
		l.sockets.Add(-1)
		l.running.Done()
	default:
	}
}

// refusal is an answer other than 200.
type refusal struct {
	status int
	reason string
}

var (
	gone     = &refusal{http.StatusGone, "there is no such tunnel; it may have expired"}
	stranger = &refusal{http.StatusForbidden, "the request lacks the tunnel's cookie or certificate; a proxy must pass cookies on"}
)

func (l *listener) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	r.RemoteAddr = l.options.Proxies.Client(r)
	w.Header().Set("Cache-Control", "no-store")
	if refused := l.serve(w, r); refused != nil {
		_ = http.NewResponseController(w).SetWriteDeadline(time.Now().Add(l.options.MaxInactivity)) // Then writing fails too.
		http.Error(w, refused.reason, refused.status)
	}
}

func (l *listener) serve(w http.ResponseWriter, r *http.Request) *refusal {
	name := r.Header.Get("Clientid")
	switch {
	case r.Header.Get("Origin") != "" || r.Header.Get("Sec-Fetch-Site") != "":
		return &refusal{http.StatusForbidden, "this port is not for web pages"}
	case r.Method == http.MethodOptions:
		w.Header().Set("Accepts-Encoding", "gzip")
		return nil
	case r.Method != http.MethodHead && r.Method != http.MethodGet && r.Method != http.MethodPost:
		w.Header().Set("Allow", "GET, HEAD, OPTIONS, POST")
		return &refusal{http.StatusMethodNotAllowed, "a tunnel has no use for this method"}
	case name == "" || len(name) > maxNameBytes:
		return &refusal{http.StatusBadRequest, fmt.Sprintf("a request needs a clientID header of up to %d bytes", maxNameBytes)}
	case r.Method == http.MethodHead:
		return l.open(w, r, name)
	}
	t, found := l.Find(name)
	switch {
	case !found:
		return gone
	case !t.hasCertificateOf(r):
		return stranger
	case r.Method == http.MethodGet:
		return t.poll(w, r)
	default:
		return t.post(w, r)
	}
}

func (l *listener) open(w http.ResponseWriter, r *http.Request, name string) *refusal {
	t := newTunnel(&l.options, l.address, r)
	if !l.Add(name, t) {
		return &refusal{http.StatusBadRequest, "a tunnel of this clientID is open already"}
	}
	defer t.attend()()
	if r.TLS != nil {
		l.Offer(secureTunnel{t})
	} else {
		l.Offer(t)
	}
	select {
	case <-t.greeted:
		t.setPollCookie(w, 0)
		return nil
	case <-r.Context().Done():
		t.End(net.ErrClosed)
	case <-t.Done():
	}
	return &refusal{http.StatusServiceUnavailable, "the connector has its maximumConnections, or is closing"}
}
