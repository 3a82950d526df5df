// Package replicated is a store that several brokers keep on their own disks, with Raft.
//
// Each node's journal is its Raft log. The leader proposes all the batches that have gathered as one entry, syncs it
// while the followers do, and completes the batches when it and a majority have it. It does not wait for that before it
// proposes the next (pipeline.go). Followers apply each committed entry, so a new leader has nothing to load.
//
// One goroutine owns Raft and the log; the others reach it through channels.
//
// The invariants:
//
//   - A node's id is chosen at random when its directory is made, and again whenever it loses any part of its log. Raft
//     needs a member to remember its votes and acknowledgements, so one that may have forgotten them comes back as another
//     member. The leader puts it in the old one's place, as a learner until it has caught up.
//   - A group is bootstrapped only when all its first members answer, and no node that answers belongs to a group already.
//   - A replica's data is replaced only by what a leader has committed. A plain journal is never replaced.
//   - The broker gets the store once its node leads and has applied all of its log. It loses the store when the node
//     stops leading, or stops hearing from a majority. That span is a leadership.
package replicated

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"log/slog"
	"net"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/godwit-mq/godwit/internal/store"
	"github.com/godwit-mq/godwit/internal/store/journal"
)

// MaxMembers is the size of the largest group.
const MaxMembers = 7

// Options configure a Node.
type Options struct {
	// Journal is this node's own. Its NoSync and OnFailure do not apply.
	Journal journal.Options
	// Listener is where the others connect. The node closes it, even if Open fails.
	Listener net.Listener
	// Address is the host and port by which they know this node.
	Address string
	// Peers are the addresses with which a group is bootstrapped, Address among them. From then on the group has its own list.
	Peers []string
	// ZooKeeper, unless it is nil, stands in for Peers.
	ZooKeeper *ZooKeeper
	// Key comes from KeyOf. Only with ZooKeeper can it be nil, and the nodes then trust all that are registered there.
	Key []byte
	// PreviousKey, unless it is nil, proves a node too. It lets the nodes change their Key one at a time.
	PreviousKey []byte
	// ServerTLS and ClientTLS, if set, have the nodes check each other's certificates as well as the Key.
	ServerTLS *tls.Config
	ClientTLS func(host string) *tls.Config
	// Dial defaults to TCP.
	Dial func(ctx context.Context, address string) (net.Conn, error)
	// Version names this release to the others.
	Version string
	// ServeRelayed, unless it is nil, takes over each connection that a member has opened with Route.Dial. The context ends,
	// and the connection is closed, when that member is out of reach.
	ServeRelayed func(context.Context, net.Conn)

	// format replaces store.NewestFormat.
	format int
	// cacheBytes replaces maxCacheBytes.
	cacheBytes int
	// maxInFlight replaces maxProposalsInFlight.
	maxInFlight int
}

// Node is one replica. It implements store.Source and store.Group.
type Node struct {
	options Options
	logger  *slog.Logger
	log     *journal.Log
	network *network

	// These lead to the goroutine that runs core. done is closed when that has ended.
	inbound chan envelope
	calls   chan func(*core)
	woken   chan struct{}
	done    chan struct{}
	err     error
	// reported says that the broker has been told of err.
	reported atomic.Bool

	// serving is the leadership under way, until it is told to stop.
	serving atomic.Pointer[leadership]
	status  atomic.Pointer[datedStatus]
	routes  routes
	close   func() error
}

// Open recovers a replica, or starts an empty one, which takes part in its group from now on.
func Open(options Options) (*Node, error) {
	options.Peers = slices.Sorted(slices.Values(options.Peers))
	options.format = cmp.Or(options.format, store.NewestFormat)
	options.cacheBytes = cmp.Or(options.cacheBytes, maxCacheBytes)
	options.maxInFlight = cmp.Or(options.maxInFlight, maxProposalsInFlight)
	n := &Node{
		options: options, logger: cmp.Or(options.Journal.Logger, slog.Default()),
		inbound: make(chan envelope, maxQueuedMessages), calls: make(chan func(*core)),
		woken: make(chan struct{}, 1), done: make(chan struct{}),
	}
	var err error
	n.network, err = newNetwork(n)
	if err == nil {
		options.Journal.OnFailure = nil
		n.log, err = journal.OpenLog(options.Journal)
	}
	if err != nil {
		return nil, errors.Join(err, options.Listener.Close())
	}
	c := &core{Node: n, invited: map[string]int{}}
	if err := c.start(); err != nil {
		return nil, errors.Join(err, options.Listener.Close(), n.log.Close())
	}
	n.network.start()
	go func() {
		defer close(n.done)
		n.err = c.run()
	}()
	n.close = sync.OnceValue(func() error {
		n.do((*core).leave)
		<-n.done
		n.network.stop()
		if err := n.log.Close(); n.err == nil || !n.reported.Load() {
			return cmp.Or(err, n.err)
		}
		return nil
	})
	return n, nil
}

// do runs a call on the core's goroutine and waits for it, unless that has ended.
func (n *Node) do(call func(*core)) (ran bool) {
	finished := make(chan struct{})
	select {
	case n.calls <- func(c *core) { call(c); close(finished) }:
		<-finished
		return true
	case <-n.done:
		return false
	}
}

func (n *Node) wake() {
	select {
	case n.woken <- struct{}{}:
	default:
	}
}

// ended returns why the core's goroutine has ended.
func (n *Node) ended() error { return cmp.Or(n.err, store.ErrClosed) }

// Acquire implements store.Source.
func (n *Node) Acquire(ctx context.Context, stopped func(error)) (store.Store, error) {
	l := &leadership{node: n, stopped: stopped, begun: make(chan struct{}), ended: make(chan struct{})}
	n.do(func(c *core) { c.requested = l })
	select {
	case <-l.begun:
		return l, nil
	case <-n.done:
		n.reported.Store(true)
		return nil, n.ended()
	case <-ctx.Done():
	}
	n.do(func(c *core) { c.requested = nil })
	select {
	case <-l.begun:
		return l, nil
	default:
		return nil, ctx.Err()
	}
}

// Status implements store.Source.
func (n *Node) Status() store.Status {
	status := n.status.Load().current()
	status.Master = n.serving.Load() != nil
	return status
}

// Resign starts to pass the lead to the follower that has the most of the log, if there is one. A broker that still has
// the store is then deposed.
func (n *Node) Resign() { n.do((*core).resign) }

// Close implements store.Source. A leader first hands over to the follower that has the most of its log.
func (n *Node) Close() error { return n.close() }

// pause waits for a time, and reports whether the context has lasted.
func pause(ctx context.Context, duration time.Duration) bool {
	select {
	case <-time.After(duration):
		return true
	case <-ctx.Done():
		return false
	}
}
