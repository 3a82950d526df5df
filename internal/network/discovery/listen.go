package discovery

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"net"
	"os"
	"strings"
	"time"
)

const (
	// MaxPeers is how many connectors a listener remembers. It ignores further ones until one of those has gone.
	MaxPeers = 128
	// A connector that has missed so many announcements is gone.
	missesAllowed = 10
	reportPeriod  = 100 * time.Millisecond
)

// Agent finds the peers of a network connector. The server sets Own, InUse and Log, and the configuration the rest.
type Agent struct {
	Options
	// Directory, unless it is nil, takes the place of multicast.
	Directory Directory
	// RequireTLS passes over the connectors that do not speak it. If it is nil, that is done when all that are Own do.
	RequireTLS *bool
	// Own are the URLs of this broker's connectors.
	Own []string
	// InUse reports whether a bridge to an Endpoint is up. Such a peer is kept, as datagrams can be lost or forged.
	InUse func(url string) bool
	Log   *slog.Logger
}

// Watch reports the Endpoint of each other broker's connector that comes or goes, until the context ends.
func (a Agent) Watch(ctx context.Context, report func(url string, present bool)) error {
	if a.Registry != "" {
		defer a.startRegistry(ctx, a.Log)()
		a.Directory = registryClient{a.Options}
	}
	l := a.listener(report)
	if a.Directory != nil {
		persist(ctx, l.Log, "cannot look up other brokers", func() error { return l.poll(ctx) })
	} else {
		persist(ctx, l.Log, "cannot listen for other brokers", func() error { return l.listen(ctx) })
	}
	return ctx.Err()
}

type listener struct {
	Agent
	report  func(url string, present bool)
	own     map[string]bool
	peers   map[string]peer
	onlyTLS bool
	// overflowed is set once the log has said that there are too many, and declined once it has named one without TLS.
	overflowed, declined bool
}

type peer struct {
	// heard is the time of its last announcement, or zero if that said that it has closed.
	heard    time.Time
	reported bool
}

func (a Agent) listener(report func(string, bool)) *listener {
	l := &listener{Agent: a, report: report, own: map[string]bool{}, peers: map[string]peer{}}
	if a.Directory == nil {
		l.Log = a.Log.With("multicast", a.Address, "group", a.Group)
	}
	var plain bool
	for _, url := range a.Own {
		if endpoint, ok := Endpoint(url); ok {
			l.own[endpoint], plain = true, plain || !isSecure(endpoint)
		}
	}
	if l.onlyTLS = len(l.own) > 0 && !plain; a.RequireTLS != nil {
		l.onlyTLS = *a.RequireTLS
	}
	return l
}

func isSecure(endpoint string) bool { return strings.HasPrefix(endpoint, "ssl://") }

func (l *listener) listen(ctx context.Context) error {
	on, err := findInterface(cmp.Or(l.JoinInterface, l.Interface))
	if err != nil {
		return err
	}
	group := net.UDPAddrFromAddrPort(l.Address)
	socket, err := net.ListenMulticastUDP(l.network(), on, group)
	if err != nil {
		return err
	}
	defer func() { _ = socket.Close() }()
	defer context.AfterFunc(ctx, func() { _ = socket.Close() })()
	read := reader(socket, group.IP)
	for datagram := make([]byte, datagramBytes); ; l.review(time.Now()) {
		err := socket.SetReadDeadline(time.Now().Add(reportPeriod))
		for err == nil {
			var size int
			var toGroup bool
			if size, toGroup, err = read(datagram); err == nil && toGroup {
				l.hear(datagram[:size], time.Now())
			}
		}
		if !errors.Is(err, os.ErrDeadlineExceeded) {
			return err
		}
	}
}

func (l *listener) hear(datagram []byte, now time.Time) {
	if a, ok := decode(datagram, l.Group); ok {
		l.note(a, now)
	}
}

func (l *listener) note(a announcement, now time.Time) {
	switch p, known := l.peers[a.url]; {
	case l.own[a.url] || !a.alive && !known:
	case l.onlyTLS && !isSecure(a.url):
		if !l.declined {
			l.declined = true
			l.Log.Warn("brokers that announce a port without TLS are ignored; requireTLS=false in the uri allows them", "first", a.url)
		}
	case !a.alive:
		l.peers[a.url] = peer{reported: p.reported}
	case known || len(l.peers) < MaxPeers:
		l.peers[a.url] = peer{now, p.reported}
	case !l.overflowed:
		l.overflowed = true
		l.Log.Warn("too many brokers announce themselves, and further ones are ignored; split them into groups", "limit", MaxPeers)
	}
}

// review reports the peers that are new, and forgets those that have closed or fallen silent.
func (l *listener) review(now time.Time) {
	for url, p := range l.peers {
		switch gone := p.heard.IsZero() || now.Sub(p.heard)/missesAllowed > l.KeepAlive; {
		case !gone && !p.reported:
			l.peers[url] = peer{p.heard, true}
			l.report(url, true)
		case gone && (l.Directory != nil || !l.InUse(url)):
			if delete(l.peers, url); p.reported {
				l.report(url, false)
			}
		}
	}
}
