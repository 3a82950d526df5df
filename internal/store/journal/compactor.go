package journal

import (
	"errors"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"github.com/godwit-mq/godwit/internal/store"
)

// effort says how hard a pass of the compactor tries to free space.
type effort int

const (
	// routine rewrites only segments that are half dead and that consumers have left alone since the last pass.
	routine effort = iota
	// thorough is for a journal at rest. It rewrites all that are half dead, the one in use too, and keeps no spares.
	thorough
	// urgent is for a journal that has run short of space. It is thorough with all that are a quarter dead.
	urgent
	// checkpointOnly is for a journal that is closing. It rewrites nothing.
	checkpointOnly
)

// deadShare is the part of a segment, one in so many, that has to be dead for it to be rewritten.
func (e effort) deadShare() int64 {
	if e == urgent {
		return 4
	}
	return 2
}

// scarceDeadShare replaces deadShare while the dead space is needed. So at a limit, about 95% of the log is live.
const scarceDeadShare = 20

// minGainBytes is more than a rewritten segment's own overhead, so none is rewritten for ever.
const minGainBytes = 256

// passRequest gives the compactor the state to make a checkpoint of.
type passRequest struct {
	captured
	effort       effort
	removedEarly uint64
}

// compactor writes checkpoints and indexes and frees space, on a goroutine of its own.
//
// It counts no references. A message that is dead in a snapshot is dead for ever, and once that snapshot is the
// checkpoint, the segments before it are needed for nothing but their live messages.
type compactor struct {
	disk     *disk
	segments *segmentSet
	inbox    *inbox
	failure  *failure
	logger   *slog.Logger
	// onDamage may be nil.
	onDamage func(sequences []store.Key)
	headroom func(usageBytes int64) int64
	scrubbed scrubCursor

	checkpointer    checkpointer
	checkpointed    position
	checkpointBytes atomic.Int64
	// removedEarly is the writer's count as of the checkpoint.
	removedEarly uint64

	// called has room for one call, and is closed to stop the compactor.
	called chan struct{}
	mutex  sync.Mutex // guards newest
	newest *passRequest
}

// post asks for a pass. With no snapshot, it only saves indexes.
func (c *compactor) post(taken *passRequest) {
	c.mutex.Lock()
	if taken != nil {
		if c.newest != nil {
			taken.effort = max(taken.effort, c.newest.effort)
		}
		c.newest = taken
	}
	c.mutex.Unlock()
	select {
	case c.called <- struct{}{}:
	default:
	}
}

func (c *compactor) run() {
	nextScrub := time.NewTimer(scrubDelay)
	defer nextScrub.Stop()
	for {
		select {
		case _, running := <-c.called:
			if !running {
				return
			}
			c.serveRequest()
		case <-nextScrub.C:
			if c.failure.get() == nil {
				nextScrub.Reset(c.scrub())
			}
		}
	}
}

// serveRequest does what post has asked for.
func (c *compactor) serveRequest() {
	c.mutex.Lock()
	taken := c.newest
	c.newest = nil
	c.mutex.Unlock()
	if taken != nil && c.failure.get() == nil {
		c.report(c.pass(taken))
	}
	if c.failure.get() == nil {
		c.report(c.segments.saveIndexes())
	}
}

func (c *compactor) superseded() bool {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	return c.newest != nil
}

// report fails the journal, unless the error leaves it able to keep its promises.
func (c *compactor) report(err error) {
	switch {
	case isDamage(err):
		c.segments.logDamage(err)
	case exhausted(err):
		c.logger.Warn("the journal has put off its housekeeping", "error", err)
	default:
		c.failure.set(err)
	}
}

func (c *compactor) pass(asked *passRequest) error {
	taken := asked.checkpoint()
	live := newLiveSet(taken.contents)
	var kept, emptied []*segment
	var current *segment
	var after uint64
	for _, g := range c.segments.list() {
		if g.number >= taken.position.segment {
			current = g
			break
		}
		last := c.segments.view(g).lastSequence
		if keys := live.count(after, last); keys == 0 {
			emptied = append(emptied, g)
		} else {
			c.measure(g, live, keys)
			kept = append(kept, g)
			taken.segments = append(taken.segments, summary{g.number, last, g.liveKeys, g.liveBytes})
		}
		after = last
	}
	// At an unchanged position the checkpoint on disk has the same contents, unless keys were removed early.
	if taken.position != c.checkpointed || asked.removedEarly != c.removedEarly {
		if err := c.disk.betweenRewrites(func() error { return c.writeCheckpoint(taken) }); err != nil {
			return err
		}
		c.checkpointed, c.removedEarly = taken.position, asked.removedEarly
	}
	for _, g := range emptied {
		if err := c.segments.retire(g); err != nil {
			return err
		}
	}
	if asked.effort == checkpointOnly {
		return nil
	}
	if err := c.mend(kept, current, live); err != nil {
		return err
	}
	return c.reclaim(kept, current, live, asked.effort)
}

// measure brings a segment's liveBytes up to date.
func (c *compactor) measure(g *segment, live *liveSet, keys uint64) {
	g.stable = g.liveKeys > 0 && keys >= g.liveKeys-g.liveKeys/10
	if keys == g.liveKeys {
		return
	}
	entries, err := c.segments.allEntries(g)
	if err != nil {
		// Until it can be measured, nothing in the segment counts as dead.
		g.liveKeys, g.liveBytes = 0, uint64(c.segments.view(g).size)
		if isDamage(err) {
			c.segments.noteDamage(g, err)
		} else {
			c.report(err)
		}
		return
	}
	g.liveKeys, g.liveBytes = keys, live.bytesIn(entries)
}

func (c *compactor) reclaim(kept []*segment, current *segment, live *liveSet, wanted effort) error {
	if wanted != routine {
		if _, err := c.disk.discardSpares(); err != nil {
			return err
		}
	}
	share := wanted.deadShare()
	if c.deadSpaceIsNeeded(kept) {
		share = scarceDeadShare
	}
	for _, g := range kept {
		view := c.segments.view(g)
		if view.damaged || wanted == routine && !g.stable || !worthRewriting(view.size, g.liveBytes, share) {
			continue
		}
		if err := c.disk.betweenRewrites(func() error { return c.compact(g, live) }); err != nil {
			return err
		}
		// Checkpoints must not wait behind a long run of these. The next pass takes up the rest.
		if c.superseded() {
			break
		}
	}
	if view := c.segments.view(current); wanted != routine && !view.sealed && !c.superseded() {
		liveBytes := live.bytesIn(view.entries)
		large := wanted == urgent || view.size >= c.disk.segmentBytes/16
		if large && worthRewriting(view.size, liveBytes, wanted.deadShare()) {
			c.inbox.signal(func(next *work) { next.seal, next.sealEffort = current.number, wanted })
		}
	}
	largestRewrite := min(c.segments.usage.Load(), c.disk.segmentBytes) * 3 / 4
	return c.disk.setReserve(largestRewrite + 2*c.checkpointBytes.Load())
}

func (c *compactor) writeCheckpoint(taken *checkpoint) error {
	size, err := c.checkpointer.write(taken)
	if err == nil {
		c.checkpointBytes.Store(size)
	}
	return err
}

// deadSpaceIsNeeded reports whether the dead space exceeds the free space below the limit. Only then is it worth copying
// many live bytes to free one. It adds up all segments: judged alone, the segment that a consumer is working through
// would be rewritten again and again.
func (c *compactor) deadSpaceIsNeeded(kept []*segment) bool {
	var dead int64
	for _, g := range kept {
		dead += c.segments.view(g).size - int64(g.liveBytes)
	}
	usage := c.segments.usage.Load()
	return dead >= usage/scarceDeadShare && dead >= c.headroom(usage)
}

// worthRewriting reports whether at least one in share of a segment's bytes is dead.
func worthRewriting(size int64, liveBytes uint64, share int64) bool {
	dead := size - int64(liveBytes)
	return dead >= minGainBytes && dead >= size/share
}

// compact rewrites a segment with only its live messages, if there is room for that.
func (c *compactor) compact(g *segment, live *liveSet) error {
	if room, err := c.disk.roomForMaintenance(); err != nil || room < int64(g.liveBytes) {
		return err
	}
	if err := c.disk.archive.keep(g.number); err != nil {
		return err
	}
	contents, err := rewriteSegment(c.disk, g.number, func(add func(body []byte) error) error {
		var addErr error
		err := c.segments.read(c.segments.liveIn(g, live), func(_ store.Key, body []byte, _ *store.Add) bool {
			addErr = add(body)
			return addErr == nil
		})
		return errors.Join(err, addErr)
	})
	if isDamage(err) {
		c.segments.examineAgain(g)
		return nil
	} else if err != nil {
		return err
	}
	return c.segments.swap(g, contents)
}
