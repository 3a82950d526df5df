package journal

import (
	"time"

	"github.com/godwit-mq/godwit/internal/store"
)

const (
	// tickPeriod is how often the writer sees to its housekeeping. The ticks stop when there is none left to do.
	tickPeriod = 200 * time.Millisecond
	// ticksPerPass is the time between the compactor's passes while no segment is sealed, for each MiB of the checkpoint.
	ticksPerPass = 15
	// logBytesPerCheckpointByte keeps the checkpoints at seals a small share of what is written.
	logBytesPerCheckpointByte = 32
)

// pace is what the writer remembers to decide when housekeeping is due.
type pace struct {
	timer *time.Timer
	armed bool
	// quietTicks have passed since the last change.
	quietTicks int64

	// These describe the last snapshot and the time since.
	effort      effort
	ticks       int64
	loggedBytes int64
	// ranShort says that space ran short.
	ranShort bool
}

func (p *pace) noteChange(bytes int64) {
	p.loggedBytes += bytes
	p.quietTicks = 0
}

// worthACheckpoint is asked at a seal. Only a checkpoint frees space, so one is due early if as much again would meet a limit.
func (w *writer) worthACheckpoint() bool {
	usualBytes := w.compactor.checkpointBytes.Load() * logBytesPerCheckpointByte
	return w.pace.loggedBytes >= min(usualBytes, w.options.headroom(w.segments.usage.Load()))
}

// armTimer makes sure that a tick will come.
func (w *writer) armTimer() {
	switch {
	case w.pace.armed:
	case w.pace.timer == nil:
		w.pace.timer = time.AfterFunc(tickPeriod, w.requestTick)
	default:
		w.pace.timer.Reset(tickPeriod)
	}
	w.pace.armed = true
}

func (w *writer) tick() error {
	p := &w.pace
	p.armed = false
	p.ticks++
	w.allowance.isCurrent = false
	p.quietTicks++
	if p.quietTicks > 1 {
		if err := w.syncAndMark(); err != nil {
			return err
		}
	}
	p.ranShort = w.disk.ranOut.Swap(false) || p.ranShort
	scale := 1 + w.compactor.checkpointBytes.Load()>>20
	changed, quiet := p.loggedBytes > 0, p.quietTicks > ticksPerPass
	var err error
	switch {
	case w.segments.passWanted.Swap(false):
		err = w.snapshot(routine)
	case p.ranShort && (changed || p.effort != urgent) && p.ticks >= scale:
		err = w.snapshot(urgent)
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
	w.armTimer()
	return err
}

// syncAndMark makes all that is written durable. It then writes an empty group, which proves to recovery that it was synced.
func (w *writer) syncAndMark() error {
	if err := w.sync(); err != nil || !w.unproven {
		return err
	}
	if err := w.writeGroup(group{}, false); !outOfSpace(err) {
		return err
	}
	return nil // It is durable, whether or not there is space for the proof.
}

// snapshot gives the compactor the state as it is. A checkpoint vouches for all of the log before it, so that is synced.
func (w *writer) snapshot(wanted effort) error {
	if err := w.sync(); err != nil {
		return err
	}
	if w.pace.ranShort && wanted != checkpointOnly {
		wanted = urgent
	}
	w.compactor.post(&passRequest{captured: w.capture(), effort: wanted, removedEarly: w.removedEarly})
	w.pace.effort, w.pace.ticks, w.pace.loggedBytes, w.pace.ranShort = wanted, 0, 0, false
	return nil
}

// captured is a checkpoint whose contents have yet to be copied. That takes time for each backlog, so the writer leaves
// it to another goroutine.
type captured struct {
	partial checkpoint
	state   func() capturedState
}

type capturedState struct {
	contents   store.Snapshot
	duplicates []byte
}

// checkpoint copies the contents. It is called at most once.
func (c captured) checkpoint() *checkpoint {
	state := c.state()
	c.partial.contents, c.partial.duplicates = state.contents(), state.duplicates
	return &c.partial
}

// capture returns the state, with the position in the synced log at which it holds.
func (w *writer) capture() captured {
	c := checkpoint{position: position{w.segment.number, w.synced}, applied: w.applied, membership: w.membership}
	if len(w.tail) > 0 {
		c.position.offset = w.tail[0].offset
	}
	return captured{c, fromState(w, func(state *store.State) capturedState {
		return capturedState{state.Snapshot(), encodeDuplicates(state.Duplicates())}
	})}
}
