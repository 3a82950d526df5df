package discovery

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"maps"
	"net"
	"os"
	"slices"
	"time"

	"golang.org/x/net/ipv4"
)

const (
	// MaxPeers is how many connectors a listener remembers. It ignores further ones until one of those has gone.
	MaxPeers = 128
	// A connector that has missed so many announcements is gone.
	missesAllowed = 10
	reportPeriod  = 100 * time.Millisecond
)

// Listen follows the group's announcements until the context ends. Whenever the set of open connectors has changed,
// it calls report with the Endpoint of each, in order.
func Listen(ctx context.Context, options Options, log *slog.Logger, report func(urls []string)) {
	log = log.With("multicast", options.Address, "group", options.Group)
	l := listener{options: options, log: log, report: report, heard: map[string]time.Time{}}
	persist(ctx, log, "cannot listen for other brokers", func() error { return l.listen(ctx) })
}

type listener struct {
	options Options
	log     *slog.Logger
	report  func([]string)
	// heard has the time of each connector's last announcement.
	heard    map[string]time.Time
	reported []string
	// overflowed is set once the log has said that there are too many.
	overflowed bool
}

func (l *listener) listen(ctx context.Context) error {
	on, err := findInterface(cmp.Or(l.options.JoinInterface, l.options.Interface))
	if err != nil {
		return err
	}
	group := net.UDPAddrFromAddrPort(l.options.Address)
	socket, err := net.ListenMulticastUDP("udp4", on, group)
	if err != nil {
		return err
	}
	defer func() { _ = socket.Close() }()
	defer context.AfterFunc(ctx, func() { _ = socket.Close() })()
	// The port also gets what is sent to it directly, from however far away. Windows cannot tell the two apart.
	packets := ipv4.NewPacketConn(socket)
	_ = packets.SetControlMessage(ipv4.FlagDst, true)
	for datagram := make([]byte, datagramBytes); ; l.review(time.Now()) {
		err := socket.SetReadDeadline(time.Now().Add(reportPeriod))
		for err == nil {
			var size int
			var control *ipv4.ControlMessage
			if size, control, _, err = packets.ReadFrom(datagram); err == nil && (control == nil || control.Dst.Equal(group.IP)) {
				l.hear(datagram[:size], time.Now())
			}
		}
		if !errors.Is(err, os.ErrDeadlineExceeded) {
			return err
		}
	}
}

func (l *listener) hear(datagram []byte, now time.Time) {
	a, ok := decode(datagram, l.options.Group)
	switch _, known := l.heard[a.url]; {
	case !ok:
	case !a.alive:
		delete(l.heard, a.url)
	case known || len(l.heard) < MaxPeers:
		l.heard[a.url] = now
	case !l.overflowed:
		l.overflowed = true
		l.log.Warn("too many brokers announce themselves, and further ones are ignored; split them into groups", "limit", MaxPeers)
	}
}

// review forgets the connectors that have fallen silent, and reports any change.
func (l *listener) review(now time.Time) {
	maps.DeleteFunc(l.heard, func(_ string, at time.Time) bool { return now.Sub(at)/missesAllowed > l.options.KeepAlive })
	if urls := slices.Sorted(maps.Keys(l.heard)); !slices.Equal(urls, l.reported) {
		l.reported = urls
		l.report(slices.Clone(urls))
	}
}
