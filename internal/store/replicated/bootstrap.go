package replicated

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"

	"google.golang.org/protobuf/proto"
)

// bootstrapTicks give the members of an existing group, which this node may not know of, the time to call it.
const bootstrapTicks = 10

// initialMembers returns the first members of a new group, this node among them, or else what they are waiting for.
func (c *core) initialMembers() (initialMembers []nodeInfo, waiting string) {
	for _, p := range c.network.peerInfos() {
		if p.Directory == joined || p.Directory == damaged {
			return nil, "the leader of the group at " + p.Address + " to admit this replica and send it a copy"
		}
	}
	peers := c.network.peers()
	if z := c.options.ZooKeeper; z != nil && (len(peers) != z.Replicas || !slices.Contains(peers, c.options.Address)) {
		return nil, fmt.Sprintf("exactly %d brokers to register in ZooKeeper, to bootstrap the group; there are %d", z.Replicas, len(peers))
	}
	for _, address := range peers {
		p, err := c.nodeInfo(), error(nil)
		if address != c.options.Address {
			p, err = c.network.peerInfoAt(address)
		}
		if err != nil {
			return nil, fmt.Sprintf("all peers to answer, to bootstrap the group; %s does not: %v", address, err)
		}
		if !slices.Equal(p.Peers, peers) {
			return nil, fmt.Sprintf("all peers to have the same list, to bootstrap the group; %s has %s", address, strings.Join(p.Peers, ","))
		}
		if p.Directory != blank && p.Directory != seed {
			return nil, "the group to be bootstrapped"
		}
		initialMembers = append(initialMembers, p)
	}
	return initialMembers, "the group to be bootstrapped"
}

// considerBootstrap bootstraps a group if this node is the one to: the one with a plain journal, or else the first.
func (c *core) considerBootstrap() {
	for _, p := range c.network.peerInfos() {
		if c.log.IsSeed() && (p.Directory == joined || p.Directory == seed) {
			c.fail(fmt.Errorf("%s holds a journal that is not replicated, and %s has messages too; a group starts from one journal: "+
				"move this one away, with any data of ActiveMQ's that it came from, or else stop the other brokers and empty their directories",
				c.options.Journal.Directory, p.Address))
			return
		}
	}
	initialMembers, _ := c.initialMembers()
	if len(initialMembers) == 0 || c.ticks < bootstrapTicks {
		return
	}
	if first := max(0, slices.IndexFunc(initialMembers, func(p nodeInfo) bool { return p.Directory == seed })); initialMembers[first].ID != c.identity.ID {
		return
	}
	initial := membership{Group: 1 + rand.Uint64N(1<<62)}
	for _, p := range initialMembers {
		initial.Members = append(initial.Members, member{p.ID, p.Address, true})
	}
	c.logger.Info("bootstrapping a group of replicas", "members", len(initialMembers), "seeded", c.log.IsSeed())
	encoded, err := proto.Marshal(initial.change())
	if c.fail(cmp.Or(err, c.log.Bootstrap(c.identity, encoded))); c.failure == nil {
		if c.startRaft(); c.failure == nil {
			c.campaignIn(1)
		}
	}
}

// replaceDamaged empties a damaged replica when a leader shows that a majority is there without it.
func (c *core) replaceDamaged() {
	// At first a leader may still be counting this node's last answers.
	if c.ticks++; c.ticks < 2*electionTicks || !slices.ContainsFunc(c.network.peerInfos(), func(p nodeInfo) bool { return p.Leading }) {
		return
	}
	c.logger.Warn("deleting this damaged replica, to take a copy from the leader", "directory", c.options.Journal.Directory)
	if c.fail(c.log.Discard(c.identity)); c.failure == nil {
		c.startRaft()
	}
}
