// Package network joins brokers with bridges, as ActiveMQ's network connectors do, and with the same commands.
//
// A bridge moves messages one way. It subscribes to its peer's advisories, opens a local consumer for the demand that
// they tell of, sends on what that gets, and acknowledges each message once the peer has confirmed it. Its consumers
// are announced in turn, with the path that leads to the real one, which is how demand spreads. To the peer it is a
// client that may send other people's messages. With Duplex the peer runs a bridge of its own on the same socket.
//
// Neither messages nor demand return to a broker on their path, so rings do not loop. A message that is sent again is
// recognised by the broker that receives it.
//
// Lock order: Network, the broker's locks, transfers.
package network

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"sync"
	"time"

	"github.com/godwit-mq/godwit/internal/core"
	"github.com/godwit-mq/godwit/internal/protocol/openwire"
	"github.com/godwit-mq/godwit/internal/protocol/openwire/tunnel"
	"github.com/godwit-mq/godwit/internal/protocol/openwire/wire"
	"github.com/godwit-mq/godwit/internal/security/keystore"
	"github.com/godwit-mq/godwit/internal/transport"
)

// greetingTimeout is how long a peer may take to introduce itself, unless its Address says otherwise.
const greetingTimeout = 30 * time.Second

// maxDiscovered bounds the peers that one connector takes from its Discovery.
const maxDiscovered = 1024

var (
	errUnreadableTerms = errors.New("the peer's networkProperties cannot be read")
	errSelf            = errors.New("the peer has this broker's own id")
)

// Options are what a network needs beside its broker.
type Options struct {
	Connectors []Connector
	// Keys returns those in force for a Connector.SSLContext. They may be nil.
	Keys   func(sslContext string) *keystore.Keys
	Logger *slog.Logger
}

// Network has the bridges of a broker: those that it dials, and those that it accepts.
type Network struct {
	broker  *core.Core
	options Options
	// life ends with Close.
	life context.Context
	stop context.CancelFunc
	// operating is held while a connector is added, started, stopped or removed.
	operating sync.Mutex

	mu       sync.Mutex // guards what follows, the routes, and the demand of all bridges
	diallers []*dialler
	// routes are in the order of their making.
	routes   []*route
	rivals   map[rivalry][]*demand
	doubts   map[string]*doubt // by the client id of the bridge that left them
	watchers []func()
	lost     []Status // the oldest first
}

// Start dials the connectors' peers, and goes on doing so until Close.
func Start(b *core.Core, options Options) *Network {
	ctx, stop := context.WithCancel(context.Background())
	n := &Network{broker: b, options: options, life: ctx, stop: stop, rivals: map[rivalry][]*demand{}, doubts: map[string]*doubt{}}
	for _, c := range options.Connectors {
		n.add(c)
	}
	return n
}

// Close ends the bridges that were dialled. Those that were accepted must have ended with their listeners.
func (n *Network) Close() {
	n.stop()
	for _, d := range n.allDiallers() {
		d.tasks.Wait()
	}
	n.mu.Lock()
	defer n.mu.Unlock()
	for _, d := range n.doubts {
		d.timer.Stop()
	}
	clear(n.doubts)
}

// Accept is openwire.Options.Accept.
func (n *Network) Accept(link openwire.Link, peer *wire.BrokerInfo) (openwire.Bridge, error) {
	terms, err := decodeTerms(peer.NetworkProperties)
	terms.Duplex = peer.Duplex
	if err == nil && !peer.Network {
		err = errors.New("the client says that it is a broker, but not that it is a bridge")
	}
	b := n.newBridge(link, &route{terms: &terms, lists: terms.lists(), address: link.Address()}, greetingTimeout)
	if err = cmp.Or(err, b.meet(peer)); err != nil {
		b.stopTimeout()
		return nil, err
	}
	return b, nil
}

func (n *Network) discover(ctx context.Context, c *dialler) {
	for {
		found := map[string]context.CancelFunc{}
		err := c.Discovery.Watch(ctx, func(url string, present bool) {
			if forget := found[url]; forget != nil && !present {
				forget()
				delete(found, url)
			} else if address, err := ParseAddress(url); forget == nil && present && err == nil && len(found) < maxDiscovered {
				var whilePresent context.Context
				whilePresent, found[url] = context.WithCancel(ctx)
				n.maintain(whilePresent, c, []Address{address.withOptionsOf(c.Discovered)}, nil)
			}
		})
		for _, forget := range found {
			forget()
		}
		if ctx.Err() == nil {
			n.options.Logger.Warn("cannot discover brokers", "networkConnector", c.Name, "error", err)
		}
		if !pause(ctx, c.Backoff.Max) {
			return
		}
	}
}

// maintain keeps a bridge to one of the addresses, or of those in the list, until the context ends. The list may be nil.
func (n *Network) maintain(ctx context.Context, c *dialler, addresses []Address, list *AddressList) {
	ctx, stop := context.WithCancel(ctx)
	r := &route{connector: c, stop: stop, terms: &c.Terms, lists: c.lists(), since: time.Now()}
	if len(addresses) > 0 {
		r.address = addresses[0].String()
	}
	n.update(func() { n.routes = append(n.routes, r) })
	c.tasks.Go(func() {
		defer stop()
		defer n.update(func() { n.forget(r) })
		if !n.redial(ctx, r, addresses, list) {
			n.update(func() { r.state = Abandoned })
			<-ctx.Done()
		}
	})
}

// redial reports whether it was the context that ended the attempts.
func (n *Network) redial(ctx context.Context, r *route, fixed []Address, list *AddressList) bool {
	backoff := r.connector.Backoff
	for delay, failures := backoff.Initial, 0; ; {
		addresses, err := list.Before(ctx, fixed)
		if err != nil && ctx.Err() == nil {
			n.fail(r, local, err)
		}
		var others int
		for _, address := range addresses {
			lasted, err := n.dial(ctx, r, address)
			if ctx.Err() != nil {
				return true
			}
			n.fail(r, remote, fmt.Errorf("%s: %w", address, err))
			n.update(func() { r.connector.failures++ })
			if !errors.Is(err, errSelf) {
				others++
			}
			if lasted > 0 && lasted >= backoff.Stable {
				delay, failures = backoff.Initial, -1
			}
		}
		failures++
		if others == 0 && list == nil || backoff.MaxAttempts > 0 && failures > backoff.MaxAttempts {
			return false
		}
		if !pause(ctx, delay) {
			return true
		}
		delay = time.Duration(min(float64(delay)*backoff.Multiplier, float64(max(backoff.Max, backoff.Initial))))
	}
}

// dial runs one bridge, and returns for how long it was up and why it has ended.
func (n *Network) dial(ctx context.Context, r *route, address Address) (lasted time.Duration, err error) {
	socket, err := address.Dial(ctx, n.options.Keys(r.connector.SSLContext), n.options.Logger)
	if err != nil {
		return 0, err
	}
	defer tunnel.Release(socket)
	conn := transport.NewConn(socket)
	conn.Apply(&address.Conn)
	conn.ChargeTo(n.broker.Quota.Transit)
	defer conn.Settle()
	conn.InterruptOnStop()
	defer context.AfterFunc(ctx, conn.Stop)()
	n.update(func() { r.address = address.String() })
	var b *bridge
	err = openwire.Dial(conn, n.broker, address.OpenWire, n.options.Logger, func(link openwire.Link) openwire.Bridge {
		b = n.newBridge(link, r, address.Timeout)
		return b
	})
	if !b.since.IsZero() {
		lasted = time.Since(b.since)
	}
	return lasted, err
}

// fail records an error, and logs it unless it is the same as the last.
func (n *Network) fail(r *route, at side, err error) {
	n.update(func() { n.failLocked(r, at, err) })
}

func (n *Network) failLocked(r *route, at side, err error) {
	r.errors.count(at)
	if r.dialled() {
		r.connector.errors.count(at)
	}
	if text := err.Error(); text != r.lastError {
		r.lastError = text
		n.options.Logger.Warn("a bridge has a problem", "networkConnector", r.terms.Name, "peer", r.peer.Name, "error", err)
	}
	r.lastErrorAt = time.Now()
}

func (n *Network) forget(r *route) {
	n.routes = slices.DeleteFunc(n.routes, func(other *route) bool { return other == r })
}

func (n *Network) update(change func()) {
	n.mu.Lock()
	defer n.mu.Unlock()
	change()
}

// pause waits, and reports whether the context still lasts.
func pause(ctx context.Context, delay time.Duration) bool {
	select {
	case <-ctx.Done():
		return false
	case <-time.After(delay):
		return true
	}
}
