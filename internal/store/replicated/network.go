package replicated

import (
	"context"
	"crypto/tls"
	"errors"
	"maps"
	"net"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	pb "go.etcd.io/raft/v3/raftpb"

	"github.com/godwit-mq/godwit/internal/store/proof"
)

// maxHandshakes bounds the callers that have yet to prove themselves. Any more are turned away.
const maxHandshakes = 64

// network keeps a link to each node that matters, and serves those that call.
type network struct {
	*Node
	dial        func(ctx context.Context, address string) (net.Conn, error)
	anonymous   *tls.Config
	fingerprint string
	// registry is nil without ZooKeeper.
	registry *registry

	ctx        context.Context
	cancel     context.CancelFunc
	goroutines sync.WaitGroup

	// The core publishes these. It never changes what they point to.
	self       atomic.Pointer[nodeInfo]
	membership atomic.Pointer[membership]
	links      atomic.Pointer[map[string]*link]

	mutex sync.Mutex // guards callers
	// callers counts the links that come from each address. This node keeps a link to each caller, so that it can
	// answer a leader that is not in its own list of members.
	callers map[string]int
}

func newNetwork(node *Node) (*network, error) {
	options := node.options
	if len(options.Key) == 0 && (options.Key != nil || options.ZooKeeper == nil || options.ServerTLS != nil) {
		return nil, errors.New("replicas need a secret")
	}
	anonymous, err := proof.NewConfig()
	if err != nil {
		return nil, err
	}
	anonymous.ClientAuth = tls.RequestClientCert
	fingerprint := fingerprintOf(anonymous.Certificates[0].Certificate[0])
	n := &network{Node: node, dial: options.Dial, fingerprint: fingerprint, callers: map[string]int{}, anonymous: anonymous}
	if n.dial == nil {
		n.dial = func(ctx context.Context, address string) (net.Conn, error) {
			return new(net.Dialer).DialContext(ctx, "tcp", address)
		}
	}
	if options.ZooKeeper != nil {
		n.registry = &registry{ZooKeeper: *options.ZooKeeper, logger: node.logger}
	}
	n.links.Store(new(map[string]*link))
	n.ctx, n.cancel = context.WithCancel(context.Background())
	return n, nil
}

func (n *network) start() {
	context.AfterFunc(n.ctx, func() { _ = n.options.Listener.Close() })
	n.goroutines.Go(n.accept)
	n.goroutines.Go(n.mend)
	if n.registry != nil {
		n.goroutines.Go(func() { n.registry.run(n.ctx, n.options.Address, n.fingerprint) })
	}
}

func (n *network) stop() {
	n.cancel()
	n.goroutines.Wait()
}

// peers returns, in order, the addresses that are configured or registered.
func (n *network) peers() []string {
	if n.registry != nil {
		return n.registry.addresses()
	}
	return n.options.Peers
}

// publish takes the core's view. Links are kept to the wanted addresses and to callers, and to no others.
func (n *network) publish(self nodeInfo, members membership, wanted []string) {
	n.self.Store(&self)
	n.membership.Store(&members)
	n.mutex.Lock()
	wanted = slices.AppendSeq(wanted, maps.Keys(n.callers))
	n.mutex.Unlock()
	before, links := *n.links.Load(), map[string]*link{}
	for _, address := range wanted {
		if address != self.Address && links[address] == nil {
			links[address] = before[address]
			if links[address] == nil {
				links[address] = n.startLink(address)
			}
		}
	}
	for address, l := range before {
		if links[address] == nil {
			l.cancel()
		}
	}
	n.links.Store(&links)
}

// linkTo returns the link that is open to the node with an id, or nil. If two nodes claim it, neither counts.
func (n *network) linkTo(id uint64) (found *link) {
	for _, l := range *n.links.Load() {
		if state := l.state.Load(); state.err == nil && state.peer.ID == id {
			if found != nil {
				return nil
			}
			found = l
		}
	}
	return found
}

// peerInfoAt returns what the node at an address last said of itself, or why there is no link to it.
func (n *network) peerInfoAt(address string) (nodeInfo, error) {
	l := (*n.links.Load())[address]
	if l == nil {
		return nodeInfo{}, errNotCalled
	}
	state := l.state.Load()
	return state.peer, state.err
}

// peerInfoOf returns what the node with an id last said of itself, if a link to it is open.
func (n *network) peerInfoOf(id uint64) (_ nodeInfo, linked bool) {
	if l := n.linkTo(id); l != nil {
		return l.state.Load().peer, true
	}
	return nodeInfo{}, false
}

// peerInfos returns the nodeInfo of each node to which a link is open, in order of address.
func (n *network) peerInfos() (peerInfos []nodeInfo) {
	for _, address := range slices.Sorted(maps.Keys(*n.links.Load())) {
		if p, err := n.peerInfoAt(address); err == nil {
			peerInfos = append(peerInfos, p)
		}
	}
	return peerInfos
}

func (n *network) accept() {
	handshakes := make(chan struct{}, maxHandshakes)
	for n.ctx.Err() == nil {
		conn, err := n.options.Listener.Accept()
		if err != nil {
			pause(n.ctx, 100*time.Millisecond)
			continue
		}
		c := newChannel(n.ctx, conn)
		select {
		case handshakes <- struct{}{}:
		default:
			c.close()
			continue
		}
		n.goroutines.Go(func() {
			err := n.answer(c)
			<-handshakes
			if err == nil {
				err = n.serveChannel(c)
			}
			if err == nil && c.purpose == forRelaying {
				return // It has been handed on.
			}
			c.close()
			n.logger.Debug("a connection to the replica has ended", "from", conn.RemoteAddr(), "reason", err)
		})
	}
}

func (n *network) serveChannel(c *channel) error {
	switch c.purpose {
	case forMessages:
		return n.listen(c)
	case forSnapshot:
		return n.receiveSnapshot(c)
	case forFetching:
		return n.serveFetches(c)
	case forRelaying:
		return n.serveRelayed(c)
	}
	return errMalformed
}

func (n *network) countCaller(address string, change int) {
	n.mutex.Lock()
	defer n.mutex.Unlock()
	n.callers[address] += change
	if n.callers[address] == 0 {
		delete(n.callers, address)
	}
}

// listen is the far end of a link: it passes messages to the core, and sends this node's nodeInfo back.
func (n *network) listen(c *channel) error {
	ctx, cancel := context.WithCancel(n.ctx)
	defer cancel()
	n.goroutines.Go(func() {
		c.keepWhile(ctx, func() bool { return c.out.nodeInfo(n.self.Load()) == nil && c.flush() == nil })
	})
	n.countCaller(c.peer.Address, 1)
	defer n.countCaller(c.peer.Address, -1)
	for {
		kind, body, err := readFrame(c.in, maxFrameBytes)
		if err != nil {
			return err
		}
		if kind == noneFrame {
			continue
		}
		arrived, err := decodeMessage(body)
		if err != nil || kind != messageFrame || arrived.GetType() == pb.MsgSnap {
			return errMalformed
		}
		select {
		case n.inbound <- arrived:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}
