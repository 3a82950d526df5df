package replicated

import (
	"fmt"
	"math"
	"slices"
	"time"

	"go.etcd.io/raft/v3"
	pb "go.etcd.io/raft/v3/raftpb"

	"github.com/godwit-mq/godwit/internal/store"
	"github.com/godwit-mq/godwit/internal/store/journal"
)

// A full disk stops no replica:
//
//   - Each tells the others how much room it has, and the leader proposes only what a majority has room for.
//   - One that still cannot store some entries is stalled. It goes on voting, and is sent snapshots in place of entries,
//     since those leave out what has been consumed meanwhile.
//   - A leader whose entry has stalled the majority takes it back, and gives up the lead.
//   - A leader that is full hands over, if a majority has room without it.

const (
	// fullTicks let a leader's compactor try to free space before it hands over.
	fullTicks = electionTicks
	// stuckTicks let stalled followers learn that they are needed, and draw on their reserves, before the leader gives up.
	stuckTicks = 2 * electionTicks
	// stallWarningPeriod keeps a disk that stays full from flooding the log.
	stallWarningPeriod = time.Minute
	// unlimitedBytes leaves room for arithmetic.
	unlimitedBytes = math.MaxInt64 / 2
)

var errNoRoom = fmt.Errorf("%w: no majority of the replicas has space for its last write", store.ErrDeposed)

// stall is the size of the entries that a replica had no room for. It lasts for one term at most, since the next leader
// may send other entries.
type stall struct {
	term  uint64
	bytes int64
}

// space is the part of a nodeInfo that describes the disk.
type space struct {
	// Full says that it has no space for more sends.
	Full bool `json:"full"`
	// Room is the space that it had left when its log ended at the index Stored. It is nil if the replica does not tell.
	Room   *store.Room `json:"room,omitempty"`
	Stored uint64      `json:"stored"`
	// Stalled says that it has no space for the next entries.
	Stalled bool `json:"stalled"`
}

// roomAfter returns what is left once so many more bytes are stored.
func (s space) roomAfter(bytes int64) (room store.Room) {
	for purpose := range room {
		switch {
		case s.Stalled, s.Full && (s.Room == nil || store.Purpose(purpose) == store.Sending):
		case s.Room == nil:
			room[purpose] = unlimitedBytes
		default:
			room[purpose] = s.Room[purpose] - bytes
		}
	}
	return room
}

func (c *core) measureSpace() {
	full := c.log.IsFull()
	c.space = space{Full: full, Room: new(c.log.Room()), Stored: c.log.Last().Index, Stalled: c.stall != nil}
}

// spaceOf returns what another member last said of its disk.
func (c *core) spaceOf(m member) space {
	p, _ := c.network.peerInfoAt(m.Address)
	return p.space
}

// watchSpace runs at every tick, even while elections wait for a large entry.
func (c *core) watchSpace() {
	if c.stall != nil && (c.stall.term != c.identity.Term || c.hasRoom(c.stall.bytes)) {
		c.stall = nil
	}
	c.measureSpace()
	if c.leading == nil {
		return
	}
	c.log.Limit(c.majorityRoom())
	c.handOverIfFull()
	c.withdrawIfStuck()
}

// isNeeded reports whether the other voters cannot commit so many bytes without this one.
func (c *core) isNeeded(bytes int64) bool {
	return !c.membership.quorum(func(m member) bool {
		return m.ID != c.identity.ID && c.network.linkTo(m.ID) != nil && c.spaceOf(m).roomAfter(0)[store.Sending] >= bytes
	})
}

// hasRoom reports whether a follower is to store so many bytes. It needs its reserve to free space later, so it draws on
// that only if the group cannot commit without it.
func (c *core) hasRoom(bytes int64) bool {
	return c.log.HasRoom(store.Sending, bytes) || c.isNeeded(bytes) && c.log.HasRoom(store.Accepted, bytes)
}

func (c *core) stallFor(bytes int64) {
	c.stall = &stall{c.identity.Term, bytes}
	if time.Since(c.stallWarned) >= stallWarningPeriod {
		c.stallWarned = time.Now()
		c.logger.Warn("this replica's disk is full; it catches up once consumers or an operator have made room",
			"directory", c.options.Journal.Directory, "bytes", bytes)
	}
}

// stallsAt reports whether a message brings entries from the leader whose last ones did not fit.
func (c *core) stallsAt(m *pb.Message) bool {
	return c.stall != nil && c.stall.term == m.GetTerm() && len(m.GetEntries()) > 0
}

// The methods below are the leader's.

// isStalled reports whether a member says that it has no room for the next entries. If it has acknowledged more entries
// since it said so, it has found room.
func (c *core) isStalled(m member) bool {
	s := c.spaceOf(m)
	return s.Stalled && c.isActive(m) && c.raft.Status().Progress[m.ID].Match <= s.Stored
}

// roomOf returns what a follower will have left once it has all of the log.
func (c *core) roomOf(m member) store.Room {
	// A new leader serves before all have answered it, so at first a follower counts if its link is open.
	awaited := c.ticks-c.leading.began < electionTicks && c.network.linkTo(m.ID) != nil
	if !c.isActive(m) && !awaited {
		return store.Room{}
	}
	s := c.spaceOf(m)
	return s.roomAfter(c.cache.bytesAfter(s.Stored))
}

// majorityRoom returns the most that enough followers can store to make a majority with the leader.
func (c *core) majorityRoom() (most store.Room) {
	rooms := map[uint64]store.Room{}
	for _, m := range c.membership.Members {
		if m.ID == c.identity.ID {
			rooms[m.ID] = space{}.roomAfter(0)
		} else {
			rooms[m.ID] = c.roomOf(m)
		}
	}
	for purpose := range most {
		for _, room := range rooms {
			if c.membership.quorum(func(m member) bool { return rooms[m.ID][purpose] >= room[purpose] }) {
				most[purpose] = max(most[purpose], room[purpose])
			}
		}
	}
	return most
}

func (c *core) handOverIfFull() {
	// Equal disks fill together, and the little that one of them has left is not worth moving the clients.
	roomy := func(m member) bool {
		return m.ID != c.identity.ID && c.isActive(m) && c.roomOf(m)[store.Sending] >= c.log.SegmentBytes()/4
	}
	if !c.space.Full || !c.membership.quorum(roomy) {
		c.leading.fullFor = 0
		return
	}
	c.leading.fullFor++
	successor, match := c.successor(roomy)
	if c.leading.fullFor >= fullTicks && successor != raft.None && match >= c.leading.caughtUp {
		c.logger.Warn("this replica's disk is full, so it hands the lead to one that has space", "directory", c.options.Journal.Directory)
		c.leading.fullFor = 0
		c.raft.TransferLeader(successor)
	}
}

// withdrawIfStuck gives up the lead when no majority has room for an entry. Nothing behind that entry can be committed
// either, not even the acknowledgements that would free space.
//
// The leader drops the uncommitted entries of its own term. Only it could have counted its copy of those toward a
// majority, so that is as safe as a crash before their sync. It cannot drop an entry of an earlier term, which may have
// been committed. So it asks a stalled follower to campaign: if that one wins, its shorter log replaces the entry.
func (c *core) withdrawIfStuck() {
	commit := c.raft.BasicStatus().GetCommit()
	successor, stored := raft.None, commit
	for _, m := range c.membership.Members {
		if s := c.spaceOf(m); m.Voter && c.isStalled(m) && s.Stored >= stored {
			successor, stored = m.ID, s.Stored
		}
	}
	stores := func(m member) bool { return c.isActive(m) && !c.isStalled(m) }
	if successor == raft.None || commit == c.log.Last().Index || c.membership.quorum(stores) {
		c.leading.stuckFor = 0
		return
	}
	c.leading.stuckFor++
	if c.leading.stuckFor < stuckTicks {
		return
	}
	c.endLeadership(errNoRoom)
	tail := c.log.Tail()
	if own := slices.IndexFunc(tail, func(e journal.Entry) bool { return e.Term == c.leading.term && e.Index > commit }); own >= 0 {
		c.fail(c.log.Truncate(tail[own].Index))
	}
	c.send(&pb.Message{Type: pb.MsgTimeoutNow.Enum(), From: new(c.identity.ID), To: &successor, Term: new(c.leading.term)})
	c.startRaft()
}
