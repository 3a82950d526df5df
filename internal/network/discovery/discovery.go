// Package discovery lets brokers and clients find each other, by ActiveMQ's multicast announcements, or in a list
// such as its HTTP registry.
//
// A connector repeats one datagram of text, and sends it once more with "dead" for "alive" when it closes:
//
//	GROUP.ActiveMQ-4.alive.%localhost%tcp://HOST:PORT
//
// Anybody on the network can send one. So a listener takes nothing from it but a host, a port and whether to speak TLS,
// remembers at most MaxPeers, and reports no more often than reportPeriod.
package discovery

import (
	"net"
	"net/netip"
	"net/url"
	"regexp"
	"strconv"
	"strings"
	"sync"
	"time"
)

// Options are those of a multicast: or http: URI.
type Options struct {
	// Registry, unless it is empty, is the URL of an HTTP registry that takes the place of multicast.
	// With ServeRegistry, this broker is that registry.
	Registry      string
	ServeRegistry bool
	// Address is a multicast address. Group separates the brokers that share it.
	Address netip.AddrPort
	Group   string
	// KeepAlive is the time between two announcements, or two readings of a list.
	KeepAlive time.Duration
	// TimeToLive is 0 for this machine, 1 for its network, and one more for each router.
	TimeToLive int
	// NoLoopback keeps announcements from the listeners on this machine.
	NoLoopback bool
	// Interface is the name or an address of the one to use, or empty for the system's choice.
	// JoinInterface, unless it is empty, takes its place for listening.
	Interface, JoinInterface string
}

// DefaultOptions returns those of multicast://default.
func DefaultOptions() Options {
	return Options{
		Address: netip.AddrPortFrom(netip.AddrFrom4([4]byte{239, 255, 2, 3}), 6155),
		Group:   "default", KeepAlive: 500 * time.Millisecond, TimeToLive: 1,
	}
}

// String gives the URI without its options, and without any password.
func (o Options) String() string {
	if registry, err := url.Parse(o.Registry); err == nil && o.Registry != "" {
		return registry.Redacted()
	}
	return "multicast://" + o.Address.String()
}

const (
	marker = ".ActiveMQ-4."
	// datagramBytes is the most that ActiveMQ reads.
	datagramBytes = 8192
)

// announcement says that a connector is open, or that it has closed.
type announcement struct {
	url   string
	alive bool
}

func (a announcement) encode(group string) []byte {
	state := "dead"
	if a.alive {
		state = "alive"
	}
	return []byte(group + marker + state + ".%localhost%" + a.url)
}

// decode accepts only an announcement of the group about a port for OpenWire, whose URL it reduces to an Endpoint.
func decode(datagram []byte, group string) (a announcement, ok bool) {
	text, ours := strings.CutPrefix(string(datagram), group+marker)
	state, text, _ := strings.Cut(text, ".%")
	_, text, _ = strings.Cut(text, "%")
	if !ours || state != "alive" && state != "dead" {
		return a, false
	}
	a.alive = state == "alive"
	a.url, ok = Endpoint(text)
	return a, ok
}

var (
	openWireScheme = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`^(tcp|ssl|(nio|auto|auto\+nio)(\+ssl)?)$`) })
	hostName       = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`^\w[\w.-]{0,252}$`) })
)

// Endpoint reduces the URL of a connector to tcp://HOST:PORT or ssl://HOST:PORT. It reports false if that cannot be
// dialled for OpenWire.
func Endpoint(connector string) (string, bool) {
	parsed, err := url.Parse(connector)
	if err != nil || parsed.User != nil || !openWireScheme().MatchString(parsed.Scheme) {
		return "", false
	}
	host := parsed.Hostname()
	valid := hostName().MatchString(host)
	if ip, err := netip.ParseAddr(host); err == nil {
		valid = ip.Zone() == "" && !ip.Unmap().IsUnspecified() && !ip.IsMulticast()
	}
	port, err := strconv.ParseUint(parsed.Port(), 10, 16)
	if !valid || err != nil || port == 0 {
		return "", false
	}
	scheme := "tcp://"
	if strings.HasSuffix(parsed.Scheme, "ssl") {
		scheme = "ssl://"
	}
	return scheme + net.JoinHostPort(host, strconv.FormatUint(port, 10)), true
}
