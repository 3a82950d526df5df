package replicated

import (
	"context"
	"errors"
	"net"
	"sync"

	"go.etcd.io/raft/v3"
)

// A relayed connection is a channel of its own. After the greetings, the follower sends its id and its term as number
// frames. All that follows belongs to whoever dialled, and to the leader's Options.ServeRelayed.

// maxRelayDials keeps the followers together within a leader's maxHandshakes, with room for their links.
const maxRelayDials = maxHandshakes / (MaxMembers + 1)

var errNotRelayed = errors.New("a connection was relayed by no member, or for another term")

// Route is the way from a follower to a leader that takes relayed connections. It lasts while that one leads.
type Route struct {
	// Leader is its address, and Term that of its election.
	Leader string
	Term   uint64

	network *network
	ctx     context.Context
	end     context.CancelFunc
	// dialling has an element for each handshake under way.
	dialling chan struct{}
}

// Context ends with the route.
func (r *Route) Context() context.Context { return r.ctx }

// End gives the route up, and closes its connections. The node makes another if it still follows that leader.
func (r *Route) End() { r.end() }

// Dial opens an encrypted connection to the leader, on which both have proved that they have the secret.
// It is closed when the route ends.
func (r *Route) Dial() (net.Conn, error) {
	select {
	case r.dialling <- struct{}{}:
		defer func() { <-r.dialling }()
	case <-r.ctx.Done():
		return nil, r.ctx.Err()
	}
	c, err := r.network.connect(r.ctx, r.Leader, forRelaying)
	if err != nil {
		return nil, err
	}
	out := newFrameWriter(c.session, 64)
	if err := errors.Join(out.number(r.network.self.Load().ID), out.number(r.Term), out.Flush()); err != nil {
		c.close()
		return nil, err
	}
	return c.stream(), nil
}

// serveRelayed hands a channel on, and has it closed when the link to the member that relays it is lost. That member has
// by then ended its side, so the leader must not keep messages and client ids for its clients.
func (n *network) serveRelayed(c *channel) error {
	id, err := readNumber(c.session)
	if err != nil {
		return err
	}
	term, err := readNumber(c.session)
	if err != nil {
		return err
	}
	_, listed := n.membership.Load().withID(id)
	l := n.linkTo(id)
	if n.options.ServeRelayed == nil || !listed || l == nil || term != n.self.Load().Term {
		return errNotRelayed
	}
	linked := l.state.Load().open
	if linked == nil {
		return errNotRelayed
	}
	closeSocket := c.close
	stop := context.AfterFunc(linked, closeSocket)
	c.close = func() {
		stop()
		closeSocket()
	}
	n.options.ServeRelayed(linked, c.stream())
	return nil
}

// routes holds a node's present route.
type routes struct {
	mutex sync.Mutex // guards what follows
	// present is nil if there is none. changed, unless it is nil, is closed when that changes.
	present *Route
	changed chan struct{}
}

func (r *routes) set(next *Route) {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	if r.present != nil {
		r.present.end()
	}
	if r.changed != nil {
		close(r.changed)
	}
	r.present, r.changed = next, nil
}

// Route returns the present route, or nil, and a channel that is closed when there is another.
func (n *Node) Route() (*Route, <-chan struct{}) {
	r := &n.routes
	r.mutex.Lock()
	defer r.mutex.Unlock()
	if r.changed == nil {
		r.changed = make(chan struct{})
	}
	return r.present, r.changed
}

// updateRoute follows the leader that this node knows of.
func (c *core) updateRoute() {
	follows := c.raft != nil && c.leading == nil && c.leader != raft.None
	present, _ := c.Route()
	if present != nil {
		if follows && present.Term == c.identity.Term && present.ctx.Err() == nil {
			return
		}
		c.routes.set(nil)
	}
	leader, linked := c.network.peerInfoOf(c.leader)
	if follows && linked && leader.TakesRelayed {
		next := &Route{Leader: leader.Address, Term: c.identity.Term, network: c.network, dialling: make(chan struct{}, maxRelayDials)}
		next.ctx, next.end = context.WithCancel(c.network.ctx)
		c.routes.set(next)
	}
}
