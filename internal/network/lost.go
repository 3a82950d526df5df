package network

import (
	"errors"
	"io"
	"slices"
	"time"
)

// At most keptLost bridges are remembered, each for lostTime.
const (
	keptLost = 32
	lostTime = 24 * time.Hour
)

var errPeerHungUp = errors.New("the peer closed the connection, or its process ended")

// lose ends an accepted bridge's route. Only the peer can bring it back. It needs n.mu.
func (n *Network) lose(r *route, reason error) {
	status := r.summary()
	status.State = Lost
	if errors.Is(reason, io.EOF) {
		reason = errPeerHungUp
	}
	if reason != nil {
		status.LastError, status.LastErrorAt = reason.Error(), status.Since
	}
	n.forget(r)
	n.lost = append(slices.DeleteFunc(n.lost, r.replaces), status)
	n.lost = n.lost[max(len(n.lost)-keptLost, 0):]
}

// replaces goes by names, as a broker that restarts has a new id and comes from a new port.
func (r *route) replaces(s Status) bool {
	return !r.dialled() && r.peer.Name == s.Peer.Name && r.terms.Name == s.Connector
}

// Lost describes the bridges that other brokers had made to this one, and that have lately ended and not come back.
func (n *Network) Lost() []Status {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.lost = slices.DeleteFunc(n.lost, func(s Status) bool {
		return time.Since(s.Since) > lostTime || slices.ContainsFunc(n.routes, func(r *route) bool { return r.replaces(s) })
	})
	return slices.Clone(n.lost)
}
