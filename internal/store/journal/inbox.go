package journal

import (
	"sync"
	"time"

	"github.com/godwit-mq/godwit/internal/store"
)

// removeDelay is how long a removal, like an unhurried batch, waits for a group that is written anyway.
const removeDelay = store.UnhurriedDelay

// work is all that has gathered for the writer.
type work struct {
	batches []*store.Batch
	removes []store.Ref
	// removesBefore says, for each batch, how many of the removes came before it.
	removesBefore []int
	// accepted says, for each batch, whether admission has accepted it.
	accepted []bool
	// payloadBytes is the size of the payloads in batches.
	payloadBytes int
	tick         bool
	// seal is the number of a segment that the compactor wants sealed, and sealEffort what it is wanted for.
	seal       uint64
	sealEffort effort
	closing    bool
}

// inbox gathers work while the writer is busy.
type inbox struct {
	mutex    sync.Mutex // guards the fields below
	arrived  sync.Cond
	gathered work
	ready    bool
	// admission is nil unless batches are decided as they are appended.
	admission *admission
	// timer is set once for all the work that can wait in its period. Stopping it would cost more than it saves.
	timer    *time.Timer
	timerSet bool
	// late holds the batches that came after Close, until the writer has completed the others and set completer.
	late      []*store.Batch
	completer *store.Completer
	// refusal is what they end with.
	refusal error
	// notify, if set, is called under the mutex in place of waking a waiter.
	notify func()
}

func newInbox() *inbox {
	in := &inbox{refusal: store.ErrClosed}
	in.arrived.L = &in.mutex
	return in
}

func (in *inbox) append(batch *store.Batch) { in.offer(batch, false) }

// offer appends a batch. If admit is set, it also tells the batch whether it is Admitted.
func (in *inbox) offer(batch *store.Batch, admit bool) {
	in.mutex.Lock()
	defer in.mutex.Unlock()
	if in.gathered.closing {
		batch.Err = in.refusal
		in.late = append(in.late, batch)
		in.completeLate()
		return
	}
	var accepted, allNew bool
	if in.admission != nil {
		accepted, allNew = in.admission.decide(batch)
	}
	if admit {
		batch.Admitted = allNew
	}
	in.gathered.batches = append(in.gathered.batches, batch)
	in.gathered.accepted = append(in.gathered.accepted, accepted)
	for i := range batch.Adds {
		in.gathered.payloadBytes += len(batch.Adds[i].Payload)
	}
	in.gathered.removesBefore = append(in.gathered.removesBefore, len(in.gathered.removes))
	if admit && allNew && batch.Unhurried && !in.admission.isRunningOut() {
		in.wakeLater()
	} else {
		in.wake()
	}
}

// hurry ends the wait of the unhurried batches.
func (in *inbox) hurry() {
	in.mutex.Lock()
	defer in.mutex.Unlock()
	if len(in.gathered.batches) > 0 {
		in.wake()
	}
}

// copyUnwritten returns a message that admission has accepted, unless it has been written.
func (in *inbox) copyUnwritten(sequence uint64) (format byte, payload []byte, found bool) {
	in.mutex.Lock()
	defer in.mutex.Unlock()
	return in.admission.copyOf(sequence)
}

func (in *inbox) remove(ref store.Ref) {
	in.mutex.Lock()
	defer in.mutex.Unlock()
	if in.gathered.closing {
		return
	}
	in.gathered.removes = append(in.gathered.removes, ref)
	in.wakeLater()
}

// wakeLater has the writer woken within removeDelay.
func (in *inbox) wakeLater() {
	switch {
	case in.timerSet:
	case in.timer == nil:
		in.timer = time.AfterFunc(removeDelay, in.delayIsOver)
	default:
		in.timer.Reset(removeDelay)
	}
	in.timerSet = true
}

func (in *inbox) delayIsOver() {
	in.mutex.Lock()
	defer in.mutex.Unlock()
	in.timerSet = false
	if len(in.gathered.removes)+len(in.gathered.batches) > 0 {
		in.wake()
	}
}

// signal changes the gathered work and wakes the writer.
func (in *inbox) signal(change func(*work)) {
	in.mutex.Lock()
	defer in.mutex.Unlock()
	change(&in.gathered)
	in.wake()
}

func (in *inbox) wake() {
	if in.ready {
		return
	}
	in.ready = true
	if in.notify != nil {
		in.notify()
	} else {
		in.arrived.Signal()
	}
}

// hasWork reports whether exchange would return at once.
func (in *inbox) hasWork() bool {
	_, ready := in.peek()
	return ready
}

// peek is hasWork, with the size of the payloads that have gathered.
func (in *inbox) peek() (payloadBytes int, ready bool) {
	in.mutex.Lock()
	defer in.mutex.Unlock()
	return in.gathered.payloadBytes, in.ready
}

// exchange waits for work, and gathers the next in the memory of done.
func (in *inbox) exchange(done work) work {
	const maxKeptRemoves = 1 << 16
	if cap(done.removes) > maxKeptRemoves {
		done.removes = nil
	}
	clear(done.batches)
	in.mutex.Lock()
	defer in.mutex.Unlock()
	for !in.ready {
		in.arrived.Wait()
	}
	taken := in.gathered
	in.gathered = work{
		batches: done.batches[:0], accepted: done.accepted[:0], removes: done.removes[:0], removesBefore: done.removesBefore[:0],
		closing: taken.closing,
	}
	in.ready = false
	return taken
}

// finish is called when the writer has stopped.
func (in *inbox) finish(completer *store.Completer) {
	in.mutex.Lock()
	defer in.mutex.Unlock()
	if in.timer != nil {
		in.timer.Stop()
	}
	in.completer = completer
	in.completeLate()
}

func (in *inbox) completeLate() {
	if in.completer != nil {
		in.completer.Complete(in.late...)
		in.late = nil
	}
}
