package store

import "sync"

// Completer hands finished batches to a store's caller as Start promises: in order, and from one goroutine at a time,
// which exists only while there is something to hand over.
type Completer struct {
	completed func([]*Batch)

	mutex   sync.Mutex // guards the fields below
	stopped sync.Cond
	running bool
	waiting []*Batch
	spare   []*Batch
}

// NewCompleter returns a Completer that calls completed.
func NewCompleter(completed func([]*Batch)) *Completer {
	c := &Completer{completed: completed}
	c.stopped.L = &c.mutex
	return c
}

// Complete queues batches whose Err is set, and returns at once.
func (c *Completer) Complete(batches ...*Batch) {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	c.waiting = append(c.waiting, batches...)
	if !c.running && len(batches) > 0 {
		c.running = true
		go c.run()
	}
}

// Wait returns when all queued batches have been handed over.
func (c *Completer) Wait() {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	for c.running {
		c.stopped.Wait()
	}
}

func (c *Completer) run() {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	for len(c.waiting) > 0 {
		batches := c.waiting
		c.waiting = c.spare
		c.mutex.Unlock()
		c.completed(batches)
		clear(batches)
		c.mutex.Lock()
		c.spare = batches[:0]
	}
	c.running = false
	c.stopped.Broadcast()
}
