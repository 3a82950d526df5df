package replicated

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"

	"google.golang.org/protobuf/proto"
)

// foundingTicks give the members of an existing group, which this node may not know of, the time to call it.
const foundingTicks = 10

// founders returns the first members of a new group, this node among them, or else what they are waiting for.
func (c *core) founders() (founders []profile, waiting string) {
	for _, p := range c.network.profiles() {
		if p.Standing == joined || p.Standing == damaged {
			return nil, "the leader of the group at " + p.Address + " to admit this replica and send it a copy"
		}
	}
	peers := c.network.peers()
	if z := c.options.ZooKeeper; z != nil && (len(peers) != z.Replicas || !slices.Contains(peers, c.options.Address)) {
		return nil, fmt.Sprintf("exactly %d brokers to register in ZooKeeper, to found the group; there are %d", z.Replicas, len(peers))
	}
	for _, address := range peers {
		p, err := c.profile(), error(nil)
		if address != c.options.Address {
			p, err = c.network.profileAt(address)
		}
		if err != nil {
			return nil, fmt.Sprintf("all peers to answer, to found the group; %s does not: %v", address, err)
		}
		if !slices.Equal(p.Peers, peers) {
			return nil, fmt.Sprintf("all peers to have the same list, to found the group; %s has %s", address, strings.Join(p.Peers, ","))
		}
		if p.Standing != blank && p.Standing != seed {
			return nil, "the group to be founded"
		}
		founders = append(founders, p)
	}
	return founders, "the group to be founded"
}

// considerFounding founds a group if this node is the one to: the one with a plain journal, or else the first.
func (c *core) considerFounding() {
	for _, p := range c.network.profiles() {
		if c.log.IsSeed() && (p.Standing == joined || p.Standing == seed) {
			c.fail(fmt.Errorf("%s holds a journal that is not replicated, and %s has messages too; a group starts from one journal: "+
				"move this one away, with any data of ActiveMQ's that it came from, or else stop the other brokers and empty their directories",
				c.options.Journal.Directory, p.Address))
			return
		}
	}
	founders, _ := c.founders()
	if len(founders) == 0 || c.ticks < foundingTicks {
		return
	}
	if first := max(0, slices.IndexFunc(founders, func(p profile) bool { return p.Standing == seed })); founders[first].ID != c.identity.ID {
		return
	}
	founded := roster{Group: 1 + rand.Uint64N(1<<62)}
	for _, p := range founders {
		founded.Members = append(founded.Members, member{p.ID, p.Address, true})
	}
	c.logger.Info("founding a group of replicas", "members", len(founders), "seeded", c.log.IsSeed())
	note, err := proto.Marshal(founded.change())
	if c.fail(cmp.Or(err, c.log.Found(c.identity, note))); c.failure == nil {
		if c.startRaft(); c.failure == nil {
			c.standIn(1)
		}
	}
}

// replaceDamaged empties a damaged replica when a leader shows that a majority is there without it.
func (c *core) replaceDamaged() {
	// At first a leader may still be counting this node's last answers.
	if c.ticks++; c.ticks < 2*electionTicks || !slices.ContainsFunc(c.network.profiles(), func(p profile) bool { return p.Leading }) {
		return
	}
	c.logger.Warn("deleting this damaged replica, to take a copy from the leader", "directory", c.options.Journal.Directory)
	if c.fail(c.log.Discard(c.identity)); c.failure == nil {
		c.startRaft()
	}
}
