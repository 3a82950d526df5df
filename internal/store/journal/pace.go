package journal

import (
	"time"

	"github.com/godwit-mq/godwit/internal/store"
)

const (
	// tickPeriod is the beat of the writer's housekeeping. It stops when there is none left to do.
	tickPeriod = 200 * time.Millisecond
	// ticksPerPass is how often the janitor passes when no seal calls it, for each MiB that a checkpoint takes.
	ticksPerPass = 15
	// logBytesPerCheckpointByte keeps the checkpoints at seals a small share of what is written.
	logBytesPerCheckpointByte = 8
)

// pace is what the writer remembers to decide when housekeeping is due.
type pace struct {
	timer *time.Timer
	wound bool
	// quietTicks have passed since the last change.
	quietTicks int64

	// These describe the last snapshot and the time since.
	effort      effort
	ticks       int64
	loggedBytes int64
	// starved says that space ran short.
	starved bool
}

func (p *pace) noteChange(bytes int64) {
	p.loggedBytes += bytes
	p.quietTicks = 0
}

func (p *pace) worthACheckpoint(checkpointBytes int64) bool {
	return p.loggedBytes >= checkpointBytes*logBytesPerCheckpointByte
}

// wind makes sure that a tick will come.
func (w *writer) wind() {
	switch {
	case w.pace.wound:
	case w.pace.timer == nil:
		w.pace.timer = time.AfterFunc(tickPeriod, w.requestTick)
	default:
		w.pace.timer.Reset(tickPeriod)
	}
	w.pace.wound = true
}

func (w *writer) tick() error {
	p := &w.pace
	p.wound = false
	p.ticks++
	w.allowance.isCurrent = false
	if p.quietTicks++; p.quietTicks > 1 {
		if err := w.settle(); err != nil {
			return err
		}
	}
	p.starved = w.disk.ranOut.Swap(false) || p.starved
	scale := 1 + w.janitor.checkpointBytes.Load()>>20
	changed, quiet := p.loggedBytes > 0, p.quietTicks > ticksPerPass
	var err error
	switch {
	case w.shelf.passWanted.Swap(false):
		err = w.snapshot(routine)
	case p.starved && (changed || p.effort != pressed) && p.ticks >= scale:
		err = w.snapshot(pressed)
	case quiet && (!changed || p.ticks >= scale*ticksPerPass):
		w.group.data = nil
		w.group.beginGroup()
		if changed || p.effort == routine {
			return w.snapshot(thorough)
		}
		return nil
	case changed && p.ticks >= scale*ticksPerPass:
		err = w.snapshot(routine)
	}
	w.wind()
	return err
}

// settle makes the removals durable, and then writes an empty group as proof of the last sync.
func (w *writer) settle() error {
	if err := w.sync(); err != nil || !w.unproven {
		return err
	}
	return w.writeGroup(group{}, false)
}

// snapshot gives the janitor the state as it is. A checkpoint vouches for all of the log before it, so that is synced.
func (w *writer) snapshot(wanted effort) error {
	if err := w.sync(); err != nil {
		return err
	}
	if w.pace.starved && wanted != checkpointOnly {
		wanted = pressed
	}
	w.janitor.post(&snapshot{captured: w.capture(), effort: wanted, removedEarly: w.removedEarly})
	w.pace.effort, w.pace.ticks, w.pace.loggedBytes, w.pace.starved = wanted, 0, 0, false
	return nil
}

// captured is a checkpoint whose contents have yet to be copied. That takes time for each backlog, so the writer leaves
// it to another goroutine.
type captured struct {
	partial checkpoint
	state   func() capturedState
}

type capturedState struct {
	contents store.Snapshot
	audit    []byte
}

// checkpoint copies the contents. It is called at most once.
func (c captured) checkpoint() *checkpoint {
	state := c.state()
	c.partial.contents, c.partial.audit = state.contents(), state.audit
	return &c.partial
}

// capture returns the state, with the position in the synced log at which it holds.
func (w *writer) capture() captured {
	c := checkpoint{position: position{w.segment.number, w.synced}, applied: w.applied, membership: w.membership}
	if len(w.tail) > 0 {
		c.position.offset = w.tail[0].offset
	}
	return captured{c, fromState(w, func(state *store.State) capturedState {
		return capturedState{state.Snapshot(), encodeAudit(state.Duplicates())}
	})}
}
