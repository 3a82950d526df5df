package replicated

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"

	"google.golang.org/protobuf/proto"
)

// bootstrapTicks give the members of an existing group, which this node may not know of, the time to call it.
const bootstrapTicks = 10

// initialMembers returns the first members of a new group, this node among them, or else what they are waiting for.
func (c *core) initialMembers() (members []nodeInfo, waiting string) {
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
		members = append(members, p)
	}
	return members, "the group to be bootstrapped"
}

// considerBootstrap starts a new group once all its members answer. Only one of them does so: the one whose directory
// has a plain journal, or else the one with the lowest address.
func (c *core) considerBootstrap() {
	for _, p := range c.network.peerInfos() {
		if c.log.IsSeed() && (p.Directory == joined || p.Directory == seed) {
			c.fail(fmt.Errorf("%s holds a journal that is not replicated, and %s has messages too; a group starts from one journal: "+
				"move this one away, with any data of ActiveMQ's that it came from, or else stop the other brokers and empty their directories",
				c.options.Journal.Directory, p.Address))
			return
		}
	}
	members, _ := c.initialMembers()
	if len(members) == 0 || c.ticks < bootstrapTicks {
		return
	}
	chosen := max(0, slices.IndexFunc(members, func(p nodeInfo) bool { return p.Directory == seed }))
	if members[chosen].ID == c.identity.ID {
		c.bootstrap(members)
	}
}

func (c *core) bootstrap(members []nodeInfo) {
	initial := membership{Group: 1 + rand.Uint64N(1<<62)}
	initial.Format = c.options.format
	for _, p := range members {
		// A plain journal may hold anything that this release can write.
		if !c.log.IsSeed() {
			initial.Format = min(initial.Format, p.format())
		}
		initial.Members = append(initial.Members, member{ID: p.ID, Address: p.Address, Voter: true})
	}
	c.logger.Info("bootstrapping a group of replicas", "members", len(members), "seeded", c.log.IsSeed())
	encoded, err := proto.Marshal(initial.change())
	if err == nil {
		err = c.log.Bootstrap(c.identity, encoded)
	}
	if err != nil {
		c.fail(err)
		return
	}
	c.startRaft()
	if c.failure == nil {
		c.campaignIn(1)
	}
}

// replaceDamaged empties a damaged replica once another node leads, which shows that a majority has the data.
func (c *core) replaceDamaged() {
	c.ticks++
	// For a while, a leader may still count this node toward its majority, by answers from before the restart.
	if c.ticks < 2*electionTicks || !slices.ContainsFunc(c.network.peerInfos(), func(p nodeInfo) bool { return p.Leading }) {
		return
	}
	c.logger.Warn("deleting this damaged replica, to take a copy from the leader", "directory", c.options.Journal.Directory)
	c.fail(c.log.Discard(c.identity))
	if c.failure == nil {
		c.startRaft()
	}
}
