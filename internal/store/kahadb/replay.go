package kahadb

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"slices"
)

// stretch is what is replayed of a log at one time.
//
// Compaction copies the removes and commits of an old log to the start of a new one, to which a later run may append.
// Replayed there, they could undo what came after them. So they take the place of their source, unless that is still there.
type stretch struct {
	log int32
	// place is the log's own number, or for the copies that of their source.
	place int32
}

func (r *reading) stretches() (all []stretch, _ error) {
	var c command
	for _, log := range r.folder.logs {
		if log < r.from.log {
			continue
		}
		all = append(all, stretch{log, log})
		first := location{log, batchHeadBytes}
		record, err := r.journal.uncheckedRecord(first)
		if err != nil && !errors.Is(err, ErrDamaged) {
			return nil, err
		}
		if c.parse(record, first) == nil && c.typ == typeCompacted {
			if source := int32(c.numbers[1]); source >= r.from.log && !r.journal.has(source) {
				all = append(all, stretch{log, source})
			}
		}
	}
	slices.SortStableFunc(all, func(a, b stretch) int { return cmp.Compare(a.place, b.place) })
	return all, nil
}

// replay applies the commands from r.from on, in the order in which they were first written.
func (r *reading) replay(apply func(*command, location)) error {
	if r.from == never {
		return nil
	}
	stretches, err := r.stretches()
	if err != nil {
		return err
	}
	var c command
	var flaws []flaw // those that no record has followed yet
	for _, s := range stretches {
		copied := false
		err := r.journal.scan(s.log, func(at location, record []byte) error {
			malformed := c.parse(record, at)
			copied = c.typ == typeCompacted || copied && (c.typ == typeRemove || c.typ == typeCommit)
			if s.place != s.log {
				at = location{log: s.place}
			}
			if copied != (s.place != s.log) || r.from.follows(at) {
				return nil
			}
			if err := r.reportFlaws(flaws); err != nil {
				return err
			}
			flaws, r.last = nil, at
			if malformed != nil {
				return r.damage(malformed)
			}
			apply(&c, at)
			return nil
		}, func(f flaw) {
			if (s.place == s.log || copied) && r.replays(f) {
				flaws = append(flaws, f)
			}
		})
		if err = cmp.Or(err, r.ctx.Err()); err != nil {
			return err
		}
	}
	if len(flaws) == 1 && !r.stoppedCleanly() {
		r.visitor.Remark(fmt.Sprintf("%s: %s is left out, as a write that ActiveMQ did not finish", r.folder.Path, flaws[0]))
		flaws = nil
	}
	if err := r.reportFlaws(flaws); err != nil {
		return err
	}
	return r.checkComplete()
}

// never is where the replay of a journal without commands starts.
var never = location{log: math.MaxInt32}

func (r *reading) replays(f flaw) bool {
	return f.log > r.from.log || f.log == r.from.log && f.end > int64(r.from.offset)
}

// remarkOnOldFlaws names those that the replay did not meet. A message that one of them has cost is damage of its own.
func (r *reading) remarkOnOldFlaws() {
	for _, log := range r.folder.logs {
		for _, f := range r.journal.flaws[log] {
			if !r.replays(f) {
				r.visitor.Remark(fmt.Sprintf("%s: %s cannot be read, and nothing waits in it unless that was named", r.folder.Path, f))
			}
		}
	}
}

func (r *reading) stoppedCleanly() bool { return r.pages != nil && r.pages.clean }

func (r *reading) reportFlaws(flaws []flaw) error {
	for _, f := range flaws {
		if err := r.damage(damaged("%s cannot be read, and may have held messages or acknowledgements", f)); err != nil {
			return err
		}
	}
	return nil
}

// checkComplete looks for logs that ActiveMQ would not have deleted: those from the index's last command on.
func (r *reading) checkComplete() error {
	if r.indexed == (location{}) {
		return nil
	}
	if r.stoppedCleanly() {
		if r.indexed.follows(r.last) {
			return r.damage(damaged("the logs end before %s, which the index refers to", r.indexed))
		}
		return nil
	}
	if r.folder.HoldsMessages() && r.version < keepsLaterLogs {
		return nil
	}
	first, found := slices.BinarySearch(r.folder.logs, r.indexed.log)
	if later := r.folder.logs[first:]; !found || int(later[len(later)-1]-later[0]) >= len(later) {
		return r.damage(damaged("%s or a later log is missing", logName(r.indexed.log)))
	}
	return nil
}

// decisions are mKahaDB's transactions that are to commit, and may not have done so in all of its stores.
// It is nil if there is no mKahaDB.
type decisions map[XID]bool

// localFormat is the format of the XID that mKahaDB gives to a local transaction.
const localFormat = 61616

func (r *reading) readDecisions(into *decisions) error {
	if *into == nil {
		*into = decisions{}
	}
	return r.replay(func(c *command, _ location) {
		switch c.typ {
		case typePrepare:
			(*into)[c.transaction.XID] = true
		case typeCommit:
			delete(*into, c.transaction.XID)
		}
	})
}
