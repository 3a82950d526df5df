package journal

import (
	"sync"

	"github.com/godwit-mq/godwit/internal/store"
)

const (
	// outlineBytes is how much of an outline gathers before the applier is woken for it.
	outlineBytes = 64 << 10
	// maxWaitingOutlines is how far the applier may fall behind. Then the writer waits for it.
	maxWaitingOutlines = 64
)

// applier keeps the state of a Journal, on a goroutine of its own.
//
// Only snapshots need that state, so no confirmation has to wait while a message enters 10,000 backlogs, or while the
// duplicate index is encoded for a checkpoint. The applier follows the log as recovery would, from an outline of it:
// the same records, without payloads or checksums.
type applier struct {
	state   *store.State
	failure *failure
	jobs    chan applierJob
	// batch is what the record in hand decodes to.
	batch store.Batch
}

// applierJob is the next part of the outline, and optionally something to do with the state just after it.
type applierJob struct {
	outline *[]byte
	then    func(*store.State)
}

var outlines = sync.Pool{New: func() any { return new([]byte) }}

func (a *applier) run() {
	for job := range a.jobs {
		a.failure.set(a.apply(*job.outline))
		if job.then != nil {
			job.then(a.state)
		}
		if cap(*job.outline) <= 4*outlineBytes {
			*job.outline = (*job.outline)[:0]
			outlines.Put(job.outline)
		}
	}
}

func (a *applier) apply(outline []byte) error {
	for len(outline) > 0 {
		size := recordHeaderBytes + int(little.Uint32(outline[4:]))
		reset(&a.batch)
		if err := decodeChange(record{kind: recordKind(outline[8]), body: outline[recordHeaderBytes:size]}, &a.batch); err != nil {
			return err
		}
		a.state.Apply(&a.batch)
		outline = outline[size:]
	}
	a.batch = store.Batch{}
	return nil
}

// makeApplier gives the state to an applier. The writer keeps what screening needs.
func (w *writer) makeApplier() {
	w.applier = &applier{state: w.state, failure: w.failure, jobs: make(chan applierJob, maxWaitingOutlines)}
	w.state = store.NewState(w.state.Last(), w.state.Duplicates().Clone())
	w.group.outline = new([]byte)
}

// handOverOutline gives the applier all that has been encoded. then may be nil.
func (w *writer) handOverOutline(then func(*store.State)) {
	w.applier.jobs <- applierJob{w.group.outline, then}
	w.group.outline = outlines.Get().(*[]byte)
}

// fromState has take called with the state as it is after all that has been encoded. The function that it returns waits
// for the result, and is called at most once.
func fromState[T any](w *writer, take func(*store.State) T) func() T {
	result := make(chan T, 1)
	if w.applier == nil {
		result <- take(w.state)
	} else {
		w.handOverOutline(func(state *store.State) { result <- take(state) })
	}
	return func() T { return <-result }
}
