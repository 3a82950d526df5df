package network

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"net/url"
	"strconv"
	"strings"
	"time"

	"github.com/godwit-mq/godwit/internal/destination"
	"github.com/godwit-mq/godwit/internal/protocol/openwire"
	"github.com/godwit-mq/godwit/internal/security/keystore"
	"github.com/godwit-mq/godwit/internal/transport"
)

// Connector is ActiveMQ's networkConnector. Start from DefaultConnector.
type Connector struct {
	Terms
	// Peers has an element for each bridge: the addresses at which its peer may be, of which one answers at a time.
	Peers [][]Address
	// Lists has further addresses for some of the Peers, by their index.
	Lists map[int]*AddressList
	// Discovery, unless it is nil, finds more peers. They have the options of Discovered.
	Discovery  Discovery
	Discovered Address
	Backoff    Backoff
	// RemoteUser and RemotePassword are the login at the peer, if that is not the one in Terms.
	RemoteUser, RemotePassword string
	// SSLContext, unless it is empty, names the keys that take the place of the broker's.
	SSLContext string
}

// Discovery finds brokers.
type Discovery interface {
	// Watch reports the URL of each broker that comes or goes, from one goroutine at a time, until the context ends.
	// It is called anew for each time that the broker is the master, and after a pause if it fails.
	Watch(ctx context.Context, report func(url string, present bool)) error
}

// Terms say what crosses a bridge. The broker that dials sends them to the other, which obeys them if they are Duplex.
type Terms struct {
	Name string
	// User and Password are the login at both brokers.
	User, Password string
	Duplex         bool
	// MessageTTL and ConsumerTTL are how many bridges a message, and the news of a consumer, may cross; -1 is any number.
	MessageTTL, ConsumerTTL int
	// Prefetch is how many messages of each destination may be unconfirmed. AdvisoryPrefetch is 0 for the same.
	Prefetch, AdvisoryPrefetch int32

	// Excluded wins over the others. Unless Included is empty, only it and Static cross. Static needs no demand.
	Included, Static, Excluded []Entry
	// StaticOnly asks the peer for no demand at all.
	StaticOnly bool
	// Filter, unless it is empty, names the advisory topics that tell of demand.
	Filter string
	// Temporaries mirrors the peer's temporary destinations.
	Temporaries bool
	// VirtualDemand also heeds the demand that the peer announces for its virtual destinations.
	VirtualDemand bool

	// Conduit has the consumers of a destination share one subscription, without their selectors.
	// For a queue, those of further bridges do so only with ConduitBridges.
	Conduit, ConduitBridges bool
	// DecreasePriority gives subscriptions PriorityBase, and less the farther their consumers are.
	DecreasePriority bool
	PriorityBase     int
	// SuppressQueues and SuppressTopics serve a consumer that several bridges lead to by the shortest way only.
	SuppressQueues, SuppressTopics bool
	// DynamicOnly opens a durable subscription only when a durable subscriber connects to the peer.
	DynamicOnly bool
	// SyncDurables compares durable subscriptions with the peer when the bridge starts.
	SyncDurables bool
	// AdviseFailures publishes an advisory about each message that could not be forwarded.
	AdviseFailures bool
	// Separator joins the parts of the bridge's client ids.
	Separator string
}

// Entry is a name or a pattern in one of the lists of Terms.
type Entry struct {
	destination.Name
	// ForceDurable collects a topic's messages while the bridge is down, also for subscribers that are not durable.
	ForceDurable bool
}

// ParseEntry reads a name, which may end in ?forceDurable=true. Without a prefix it is of the given kind.
func ParseEntry(text string, kind destination.Kind) (entries []Entry, err error) {
	text, option, _ := strings.Cut(strings.TrimSpace(text), "?")
	if option != "" && option != "forceDurable=true" && option != "forceDurable=false" {
		return nil, errors.New("the only option of a destination here is ?forceDurable=true")
	}
	members, err := destination.Parse(text, kind).Members()
	for _, name := range members {
		entries = append(entries, Entry{name, option == "forceDurable=true"})
	}
	return entries, err
}

// Backoff spaces out the attempts to reach a peer.
type Backoff struct {
	// The first pause is Initial. Each further one is the last times Multiplier, up to Max.
	Initial, Max time.Duration
	Multiplier   float64
	// Stable is how long a bridge must have lasted for the pauses to start again from Initial.
	Stable time.Duration
	// MaxAttempts, unless it is 0, gives a peer up after so many failures in a row.
	MaxAttempts int
}

// DefaultConnector returns ActiveMQ's defaults, without a peer.
func DefaultConnector() Connector {
	return Connector{
		Terms: Terms{
			Name: "NC", MessageTTL: 1, ConsumerTTL: 1, Prefetch: 1000, Temporaries: true, Conduit: true, DecreasePriority: true,
			PriorityBase: -5, SuppressTopics: true, Separator: "_",
		},
		Discovered: DefaultAddress(),
		Backoff:    Backoff{Initial: time.Second, Max: 30 * time.Second, Multiplier: 2, Stable: 5 * time.Second},
	}
}

// Address is where a peer listens.
type Address struct {
	Host, Port string
	// Secure speaks TLS. AnyName accepts a trusted certificate that does not name the host.
	Secure, AnyName bool
	TLS             keystore.Policy
	Socket          transport.SocketOptions
	Conn            transport.ConnOptions
	OpenWire        openwire.Options
	// Timeout is how long connecting may take, and then the greeting.
	Timeout time.Duration
	// Detects is set if its scheme says that the port takes any protocol.
	Detects bool
	// ClientsPort is set by a proxy. It is the IP address and port by which its client has come, which is never dialled.
	ClientsPort string
	// Tunnelled goes by HTTP, to that Path.
	Tunnelled bool
	Path      string
	Tunnel    TunnelOptions
}

// TunnelOptions apply to an Address that is Tunnelled.
type TunnelOptions struct {
	// PollTimeout is how long the peer may take over a poll; 0 is for ever.
	PollTimeout time.Duration
	// ProxyHost, unless it is empty, names an HTTP proxy. NonProxyHosts, separated by |, are reached without it.
	ProxyHost, ProxyUser, ProxyPassword, NonProxyHosts string
	ProxyPort                                          int
}

// DefaultAddress returns one that sets no option, and has no host or port yet.
func DefaultAddress() Address {
	return Address{OpenWire: openwire.DefaultOptions(), Timeout: greetingTimeout,
		Tunnel: TunnelOptions{PollTimeout: 90 * time.Second, ProxyPort: 8080}}
}

// ParseAddress reads a URL such as tcp://HOST:PORT. It passes over any options.
func ParseAddress(text string) (Address, error) {
	errForm := errors.New("write a broker's address as tcp://HOST:PORT or ssl://HOST:PORT")
	u, err := url.Parse(strings.TrimSpace(text))
	if err == nil && u.Scheme == "fanout" {
		return Address{}, errors.New("through fanout: only the first broker is heard, in ActiveMQ too, and the others get copies or nothing; " +
			"write static:(URL,URL) for a bridge to each")
	} else if err != nil || u.User != nil || u.Hostname() == "" {
		return Address{}, errForm
	}
	a := DefaultAddress()
	a.Host, a.Port, a.Secure = u.Hostname(), u.Port(), strings.HasSuffix(u.Scheme, "ssl")
	switch u.Scheme {
	case "tcp", "nio", "auto", "auto+nio", "ssl", "nio+ssl", "auto+ssl", "auto+nio+ssl":
		if len(u.Path) > 1 {
			return Address{}, errForm
		}
		a.Detects = strings.HasPrefix(u.Scheme, "auto")
	case "http":
		a.Tunnelled, a.Path, a.Port = true, u.Path, cmp.Or(a.Port, "80")
	case "https":
		a.Tunnelled, a.Path, a.Port, a.Secure = true, u.Path, cmp.Or(a.Port, "443"), true
	case "udp":
		return Address{}, errors.New("no bridge or proxy works over udp://, in ActiveMQ either; use tcp:// or ssl://")
	default:
		return Address{}, fmt.Errorf("a bridge cannot use %s://; use tcp://, ssl://, http:// or https://", u.Scheme)
	}
	if port, err := strconv.ParseUint(a.Port, 10, 16); err != nil || port == 0 {
		return Address{}, fmt.Errorf("%s needs a port from 1 to 65535", a.Host)
	}
	return a, nil
}

// withOptionsOf returns the other address, with this one's URL.
func (a Address) withOptionsOf(other Address) Address {
	other.Host, other.Port, other.Secure, other.Tunnelled, other.Path = a.Host, a.Port, a.Secure, a.Tunnelled, a.Path
	return other
}

func (a Address) scheme() string {
	switch {
	case a.Tunnelled && a.Secure:
		return "https"
	case a.Tunnelled:
		return "http"
	case a.Secure:
		return "ssl"
	}
	return "tcp"
}

// String gives the URL.
func (a Address) String() string {
	return a.scheme() + "://" + net.JoinHostPort(a.Host, a.Port) + a.Path
}
