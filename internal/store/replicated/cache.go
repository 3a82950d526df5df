package replicated

import (
	"errors"
	"slices"

	"go.etcd.io/raft/v3"
	pb "go.etcd.io/raft/v3/raftpb"

	"github.com/godwit-mq/godwit/internal/store/journal"
)

// maxCacheBytes bounds the applied entries that a leader keeps for a follower that is behind. A follower that needs
// older ones gets a snapshot. While nobody is behind, a node keeps a quarter as much.
const maxCacheBytes = 64 << 20

// cache is the end of the log, as Raft reads it.
type cache struct {
	*raft.MemoryStorage
	core *core
	// The first entry in the cache has the index start+1. sizes has the size of each applied one, and bytes their sum.
	start uint64
	sizes []int64
	bytes int64
}

func (c *cache) reset() (err error) {
	*c = cache{MemoryStorage: raft.NewMemoryStorage(), core: c.core}
	if applied, _ := c.core.log.Applied(); applied.Index > 0 {
		c.start, err = applied.Index, c.ApplySnapshot(snapshotOf(applied, c.core.membership))
	}
	var tail []*pb.Entry
	for _, held := range c.core.log.Tail() {
		tail = append(tail, newEntry(held))
	}
	return errors.Join(err, c.Append(tail))
}

func newEntry(e journal.Entry) *pb.Entry {
	kind := pb.EntryNormal
	if e.IsMembership {
		kind = pb.EntryConfChange
	}
	return &pb.Entry{Term: &e.Term, Index: &e.Index, Type: &kind, Data: e.Data}
}

func snapshotOf(applied journal.EntryID, r membership) *pb.Snapshot {
	state := new(pb.ConfState)
	for _, m := range r.Members {
		if m.Voter {
			state.Voters = append(state.Voters, m.ID)
		} else {
			state.Learners = append(state.Learners, m.ID)
		}
	}
	return &pb.Snapshot{Metadata: &pb.SnapshotMetadata{Term: &applied.Term, Index: &applied.Index, ConfState: state}}
}

// Snapshot only describes the applied state. The snapshot is taken when the message is sent.
func (c *cache) Snapshot() (*pb.Snapshot, error) {
	applied, _ := c.core.log.Applied()
	return snapshotOf(applied, c.core.membership), nil
}

// entryBytes is about what an entry takes, in memory or on disk.
func entryBytes(data []byte) int64 {
	const overheadBytes = 256
	return int64(len(data)) + overheadBytes
}

// bytesAfter returns the size of the entries that it has after an index.
func (c *cache) bytesAfter(index uint64) (bytes int64) {
	skipped := min(index-min(index, c.start), uint64(len(c.sizes)))
	for _, size := range c.sizes[skipped:] {
		bytes += size
	}
	for _, held := range c.core.log.Tail() {
		if held.Index > index {
			bytes += entryBytes(held.Data)
		}
	}
	return bytes
}

func (c *cache) noteApplied(e *pb.Entry) {
	size := entryBytes(e.GetData())
	c.sizes, c.bytes = append(c.sizes, size), c.bytes+size
}

func (c *cache) trim() {
	limit := int64(c.core.options.cacheBytes)
	kept := limit / 4
	// Raft sends a stalled follower a snapshot once the entries that it lacks are gone.
	if c.core.leading != nil && slices.ContainsFunc(c.core.membership.Members, c.core.isStalled) {
		kept = 0
	}
	if c.bytes <= kept {
		return
	}
	start, unneeded := c.start, c.start+uint64(len(c.sizes))
	if c.core.leading != nil {
		for id, progress := range c.core.raft.Status().Progress {
			m, _ := c.core.membership.withID(id)
			if c.core.isActive(m) && (progress.PendingSnapshot > 0 || !c.core.isStalled(m)) {
				unneeded = min(unneeded, max(progress.Match, progress.PendingSnapshot))
			}
		}
	}
	for c.bytes > limit || c.bytes > kept && c.start < unneeded {
		c.start, c.bytes, c.sizes = c.start+1, c.bytes-c.sizes[0], c.sizes[1:]
	}
	if c.start > start {
		c.core.fail(c.Compact(c.start))
	}
}
