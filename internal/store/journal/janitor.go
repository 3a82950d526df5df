package journal

import (
	"errors"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"github.com/godwit-mq/godwit/internal/store"
)

// effort says how hard a pass of the janitor tries to free space.
type effort int

const (
	// routine rewrites only segments that are half dead and that consumers have left alone since the last pass.
	routine effort = iota
	// thorough is for a journal at rest. It rewrites all that are half dead, the one in use too, and keeps no spares.
	thorough
	// pressed is for a journal that has run short of space. It is thorough with all that are a quarter dead.
	pressed
	// checkpointOnly is for a journal that is closing. It rewrites nothing.
	checkpointOnly
)

// deadShare is the part of a segment, one in so many, that has to be dead for it to be rewritten.
func (e effort) deadShare() int64 {
	if e == pressed {
		return 4
	}
	return 2
}

// scarceDeadShare takes its place while the dead space is needed. So at a limit, all but about 5% of the log is live.
const scarceDeadShare = 20

// minGainBytes is more than a rewritten segment's own overhead, so none is rewritten for ever.
const minGainBytes = 256

type snapshot struct {
	captured
	effort       effort
	removedEarly uint64
}

// janitor writes checkpoints and indexes and frees space, on a goroutine of its own.
//
// It counts no references. A message that is dead in a snapshot is dead for ever, and once that snapshot is the
// checkpoint, the segments before it are needed for nothing but their live messages.
type janitor struct {
	disk    *disk
	shelf   *shelf
	inbox   *inbox
	failure *failure
	logger  *slog.Logger
	// onDamage may be nil.
	onDamage func(sequences []store.Key)
	headroom func(usageBytes int64) int64
	scrubbed scrubCursor

	checkpointer    checkpointer
	checkpointed    position
	checkpointBytes atomic.Int64
	// removedEarly is the writer's count as of the checkpoint.
	removedEarly uint64

	// called has room for one call, and is closed to stop the janitor.
	called chan struct{}
	mutex  sync.Mutex // guards newest
	newest *snapshot
}

// post asks for a pass. With no snapshot, it only saves indexes.
func (j *janitor) post(taken *snapshot) {
	j.mutex.Lock()
	if taken != nil {
		if j.newest != nil {
			taken.effort = max(taken.effort, j.newest.effort)
		}
		j.newest = taken
	}
	j.mutex.Unlock()
	select {
	case j.called <- struct{}{}:
	default:
	}
}

func (j *janitor) run() {
	nextScrub := time.NewTimer(scrubDelay)
	defer nextScrub.Stop()
	for {
		select {
		case _, running := <-j.called:
			if !running {
				return
			}
			j.answer()
		case <-nextScrub.C:
			if j.failure.get() == nil {
				nextScrub.Reset(j.scrub())
			}
		}
	}
}

// answer does what post has asked for.
func (j *janitor) answer() {
	j.mutex.Lock()
	taken := j.newest
	j.newest = nil
	j.mutex.Unlock()
	if taken != nil && j.failure.get() == nil {
		j.report(j.pass(taken))
	}
	if j.failure.get() == nil {
		j.report(j.shelf.saveIndexes())
	}
}

func (j *janitor) superseded() bool {
	j.mutex.Lock()
	defer j.mutex.Unlock()
	return j.newest != nil
}

// report fails the journal, unless the error leaves it able to keep its promises.
func (j *janitor) report(err error) {
	switch {
	case isDamage(err):
		j.shelf.logDamage(err)
	case exhausted(err):
		j.logger.Warn("the journal has put off its housekeeping", "error", err)
	default:
		j.failure.set(err)
	}
}

func (j *janitor) pass(asked *snapshot) error {
	taken := asked.checkpoint()
	live := newLiveSet(taken.contents)
	var kept, emptied []*segment
	var current *segment
	var after uint64
	for _, g := range j.shelf.list() {
		if g.number >= taken.position.segment {
			current = g
			break
		}
		last := j.shelf.view(g).lastSequence
		if keys := live.count(after, last); keys == 0 {
			emptied = append(emptied, g)
		} else {
			j.measure(g, live, keys)
			kept = append(kept, g)
			taken.segments = append(taken.segments, summary{g.number, last, g.liveKeys, g.liveBytes})
		}
		after = last
	}
	// At an unchanged position the checkpoint on disk has the same contents, unless keys were removed early.
	if taken.position != j.checkpointed || asked.removedEarly != j.removedEarly {
		size, err := j.checkpointer.write(taken)
		if err != nil {
			return err
		}
		j.checkpointed, j.removedEarly = taken.position, asked.removedEarly
		j.checkpointBytes.Store(size)
	}
	for _, g := range emptied {
		if err := j.shelf.retire(g); err != nil {
			return err
		}
	}
	if asked.effort == checkpointOnly {
		return nil
	}
	if err := j.mend(kept, current, live); err != nil {
		return err
	}
	return j.reclaim(kept, current, live, asked.effort)
}

// measure brings a segment's liveBytes up to date.
func (j *janitor) measure(g *segment, live *liveSet, keys uint64) {
	g.settled = g.liveKeys > 0 && keys >= g.liveKeys-g.liveKeys/10
	if keys == g.liveKeys {
		return
	}
	entries, err := j.shelf.allEntries(g)
	if err != nil {
		// Until it can be measured, nothing in the segment counts as dead.
		g.liveKeys, g.liveBytes = 0, uint64(j.shelf.view(g).size)
		if isDamage(err) {
			j.shelf.noteDamage(g, err)
		} else {
			j.report(err)
		}
		return
	}
	g.liveKeys, g.liveBytes = keys, live.bytesIn(entries)
}

func (j *janitor) reclaim(kept []*segment, current *segment, live *liveSet, wanted effort) error {
	if wanted != routine {
		if _, err := j.disk.discardSpares(); err != nil {
			return err
		}
	}
	share := wanted.deadShare()
	if j.deadSpaceIsNeeded(kept) {
		share = scarceDeadShare
	}
	for _, g := range kept {
		view := j.shelf.view(g)
		if view.damaged || wanted == routine && !g.settled || !worthRewriting(view.size, g.liveBytes, share) {
			continue
		}
		if err := j.disk.betweenRewrites(func() error { return j.compact(g, live) }); err != nil {
			return err
		}
		// Checkpoints must not wait behind a long run of these. The next pass takes up the rest.
		if j.superseded() {
			break
		}
	}
	if view := j.shelf.view(current); wanted != routine && !view.sealed && !j.superseded() {
		liveBytes := live.bytesIn(view.entries)
		large := wanted == pressed || view.size >= j.disk.segmentBytes/16
		if large && worthRewriting(view.size, liveBytes, wanted.deadShare()) {
			j.inbox.signal(func(next *work) { next.seal, next.sealEffort = current.number, wanted })
		}
	}
	largestRewrite := min(j.shelf.usage.Load(), j.disk.segmentBytes) * 3 / 4
	return j.disk.setReserve(largestRewrite + 2*j.checkpointBytes.Load())
}

// deadSpaceIsNeeded reports whether more is dead than is left below the limit. Only then is it worth copying many live
// bytes for each that is freed. It looks at all segments together, so that a consumer which works its way through the
// first does not have that one rewritten again and again.
func (j *janitor) deadSpaceIsNeeded(kept []*segment) bool {
	var dead int64
	for _, g := range kept {
		dead += j.shelf.view(g).size - int64(g.liveBytes)
	}
	usage := j.shelf.usage.Load()
	return dead >= usage/scarceDeadShare && dead >= j.headroom(usage)
}

// worthRewriting reports whether at least one in share of a segment's bytes is dead.
func worthRewriting(size int64, liveBytes uint64, share int64) bool {
	dead := size - int64(liveBytes)
	return dead >= minGainBytes && dead >= size/share
}

// compact rewrites a segment with only its live messages, if there is room for that.
func (j *janitor) compact(g *segment, live *liveSet) error {
	if room, err := j.disk.roomForMaintenance(); err != nil || room < int64(g.liveBytes) {
		return err
	}
	if err := j.disk.archive.keep(g.number); err != nil {
		return err
	}
	contents, err := rewriteSegment(j.disk, g.number, func(add func(body []byte) error) error {
		var addErr error
		err := j.shelf.read(j.shelf.liveIn(g, live), func(_ store.Key, body []byte, _ *store.Add) bool {
			addErr = add(body)
			return addErr == nil
		})
		return errors.Join(err, addErr)
	})
	if isDamage(err) {
		j.shelf.examineAgain(g)
		return nil
	} else if err != nil {
		return err
	}
	return j.shelf.swap(g, contents)
}
