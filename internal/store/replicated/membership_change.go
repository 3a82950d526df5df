package replicated

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"go.etcd.io/raft/v3/tracker"
)

// inviteTimeout is how long AddMember tries to reach a node.
const inviteTimeout = 5 * time.Second

var errNotLeader = errors.New("only the leader can change the members")

// ParseAddress returns the host and port in tcp://host:port, ssl://host:port or host:port, and whether it asks for TLS.
func ParseAddress(text string) (address string, secure bool, _ error) {
	text = strings.TrimSpace(text)
	if !strings.Contains(text, "://") {
		text = "tcp://" + text
	}
	if parsed, err := url.Parse(text); err == nil && (parsed.Scheme == "tcp" || parsed.Scheme == "ssl") && parsed.Hostname() != "" &&
		parsed.User == nil && strings.TrimPrefix(parsed.Path, "/")+parsed.RawQuery+parsed.Fragment == "" {
		if port, err := strconv.ParseUint(parsed.Port(), 10, 16); err == nil {
			return net.JoinHostPort(strings.ToLower(parsed.Hostname()), strconv.FormatUint(port, 10)), parsed.Scheme == "ssl", nil
		}
	}
	return "", false, errors.New("a replica's address has the form tcp://host:61619 or ssl://host:61619")
}

// AddMember implements store.Group. The node must be running, with an empty directory or one of this group. It returns
// when the node has caught up and votes. If the context ends while the node is catching up, that goes on.
func (n *Node) AddMember(ctx context.Context, address string) error {
	address, _, err := ParseAddress(address)
	if err != nil {
		return err
	}
	n.do(func(c *core) { c.invited[address]++ })
	defer n.do(func(c *core) {
		c.invited[address]--
		if c.invited[address] == 0 {
			delete(c.invited, address)
		}
	})
	deadline := time.Now().Add(inviteTimeout)
	return n.await(ctx, func(c *core) (bool, error) {
		m, listed := c.membership.at(address)
		switch {
		case c.leading == nil:
			return false, errNotLeader
		case listed && c.answers(m):
			deadline = time.Now().Add(inviteTimeout)
			return m.Voter, nil
		case listed && time.Now().After(deadline):
			return false, fmt.Errorf("%s is a member already, but does not answer; start that broker, or remove it", address)
		case listed:
			return false, nil
		case len(c.membership.Members) >= MaxMembers:
			return false, fmt.Errorf("a group has at most %d members", MaxMembers)
		}
		p, err := c.network.peerInfoAt(address)
		if err == nil {
			return false, c.objection(p)
		} else if time.Now().After(deadline) {
			return false, fmt.Errorf("start the broker at %s first: %w", address, err)
		}
		return false, nil
	})
}

// RemoveMember implements store.Group. It refuses to leave a group whose majority does not answer.
func (n *Node) RemoveMember(ctx context.Context, address string) error {
	address, _, err := ParseAddress(address)
	if err != nil {
		return err
	}
	seen := false
	return n.await(ctx, func(c *core) (bool, error) {
		m, listed := c.membership.at(address)
		switch next := c.membership.replacing(m.ID); {
		case !listed && seen:
			return true, nil
		case c.leading == nil:
			return false, errNotLeader
		case !listed:
			return false, fmt.Errorf("%s is not a member", address)
		case !c.mayChange():
		case !next.quorum(c.isActive):
			return false, fmt.Errorf("without %s, no majority of the members would be left answering", address)
		default:
			c.proposeMembership(next)
		}
		seen = true
		return false, nil
	})
}

// await runs a step on the core's goroutine, once a tick, until it is done or fails.
func (n *Node) await(ctx context.Context, step func(*core) (done bool, err error)) (err error) {
	for done := false; ctx.Err() == nil; pause(ctx, tickPeriod) {
		if !n.do(func(c *core) { done, err = step(c) }) {
			return n.ended()
		}
		if done || err != nil {
			return err
		}
	}
	return ctx.Err()
}

// objection returns why a node cannot be taken into the group, if it cannot.
func (c *core) objection(p nodeInfo) error {
	switch {
	case p.Directory == seed:
		return fmt.Errorf("%s has a journal of its own; empty its directory first", p.Address)
	case p.Directory == damaged:
		return fmt.Errorf("%s is damaged, and is about to be emptied; try again", p.Address)
	case p.Group != 0 && p.Group != c.membership.Group:
		return fmt.Errorf("%s belongs to another group; empty its directory first", p.Address)
	}
	return nil
}

// mayChange reports whether the leader has applied every membership in its log.
func (c *core) mayChange() bool {
	applied, _ := c.log.Applied()
	return !c.leading.changing && applied.Term == c.leading.term
}

func (c *core) proposeMembership(next membership) {
	c.leading.changing = c.raft.ProposeConfChange(next.change()) == nil
}

// reconcile proposes the next change that brings the membership in line with the nodes that are there.
func (c *core) reconcile() {
	applied, _ := c.log.Applied()
	caughtUp := c.leading.caughtUp
	c.leading.caughtUp = applied.Index
	if !c.mayChange() || !c.membership.quorum(c.isActive) {
		return
	}
	present := slices.DeleteFunc(c.network.peerInfos(), func(p nodeInfo) bool { return c.objection(p) != nil || c.network.linkTo(p.ID) == nil })
	present = append(present, c.nodeInfo())
	for _, p := range present {
		m, listed := c.membership.withID(p.ID)
		if !listed {
			continue
		}
		next := member{m.ID, p.Address, m.Voter}
		if !m.Voter && c.isActive(m) {
			progress := c.raft.Status().Progress[m.ID]
			next.Voter = progress.State == tracker.StateReplicate && progress.Match >= caughtUp
		}
		if next != m {
			c.proposeMembership(c.membership.replacing(m.ID, next))
			return
		}
	}
	for _, p := range present {
		if _, listed := c.membership.withID(p.ID); listed {
			continue
		}
		if replaced, admitted := c.placeFor(p); admitted {
			c.proposeMembership(c.membership.replacing(replaced.ID, member{ID: p.ID, Address: p.Address}))
			return
		}
	}
	c.raiseFormat()
}

// placeFor reports whether a node that is not a member is to become one, and which member it replaces, if any.
func (c *core) placeFor(p nodeInfo) (replaced member, admitted bool) {
	if former, listed := c.membership.at(p.Address); listed {
		return former, true
	}
	if c.invited[p.Address] > 0 {
		return member{}, len(c.membership.Members) < MaxMembers
	}
	registered := c.network.peers()
	if c.options.ZooKeeper == nil || !slices.Contains(registered, p.Address) {
		return member{}, false
	}
	if len(c.membership.Members) < c.options.ZooKeeper.Replicas {
		return member{}, true
	}
	return c.membership.find(func(m member) bool { return !c.isActive(m) && !slices.Contains(registered, m.Address) })
}
