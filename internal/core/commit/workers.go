package commit

import (
	"runtime"
	"sync"
	"sync/atomic"
	"time"

	"github.com/godwit-mq/godwit/internal/queue"
)

// workers is a pool that grows as needed, so that a long task holds up no other. Each task has claimed at least one
// pipeline, which bounds their number. A worker for each core waits a while for the next, as its stack has grown already.
type workers struct {
	tasks   chan func(*queue.Turn)
	idle    atomic.Int32
	maxIdle int32

	mu      sync.RWMutex // orders the start of tasks before close
	closed  bool
	running sync.WaitGroup
}

func newWorkers() *workers {
	return &workers{tasks: make(chan func(*queue.Turn)), maxIdle: int32(runtime.GOMAXPROCS(0))}
}

// run gives the task to a worker. Once the pool is closed, it runs at the end of the caller's turn.
func (w *workers) run(t *queue.Turn, task func(*queue.Turn)) {
	w.mu.RLock()
	defer w.mu.RUnlock()
	if w.closed {
		t.Defer(task)
		return
	}
	select {
	case w.tasks <- task:
	default:
		w.running.Go(func() { w.work(task) })
	}
}

func (w *workers) work(task func(*queue.Turn)) {
	var t queue.Turn
	patience := time.NewTimer(time.Second)
	defer patience.Stop()
	for task != nil {
		task(&t)
		t.Finish()
		task = nil
		if w.idle.Add(1) <= w.maxIdle {
			patience.Reset(time.Second)
			select {
			case task = <-w.tasks:
			case <-patience.C:
			}
		}
		w.idle.Add(-1)
	}
}

func (w *workers) close() {
	w.mu.Lock()
	w.closed = true
	close(w.tasks)
	w.mu.Unlock()
	w.running.Wait()
}
