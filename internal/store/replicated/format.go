package replicated

import (
	"cmp"
	"fmt"
)

// A group stores nothing that one of its members could not read:
//
//   - Each node tells the others the newest format that it can read, in its nodeInfo.
//   - The group's format is a part of its membership. The leader raises it when all members, at one moment, answer and
//     can read a newer one. So a member that is down holds it back, until it returns or is removed.
//   - From then on, the members hang up on a node that cannot read it, and such a node does not open a directory that has it.

// firstFormat is that of a node or a group that names none.
const firstFormat = 1

func (p nodeInfo) format() int    { return cmp.Or(p.Format, firstFormat) }
func (ms membership) format() int { return cmp.Or(ms.Format, firstFormat) }

// admitsFormatOf refuses a node whose release is too old for the group.
func (ms membership) admitsFormatOf(p nodeInfo) error {
	if p.format() < ms.format() {
		return fmt.Errorf("the group stores format %d, and the release at %s reads only up to %d; upgrade that broker", ms.format(), p.Address, p.format())
	}
	return nil
}

// commonFormat returns the newest that all members are known to read.
func (c *core) commonFormat() int {
	common := c.options.format
	for _, m := range c.membership.Members {
		if m.ID != c.identity.ID {
			p, _ := c.network.peerInfoOf(m.ID) // One that does not answer counts as the oldest.
			common = min(common, p.format())
		}
	}
	return common
}

// raiseFormat is the leader's, when it may change the membership.
func (c *core) raiseFormat() {
	next := c.membership
	next.Format = c.commonFormat()
	if next.Format > c.membership.format() {
		c.proposeMembership(next)
	}
}
