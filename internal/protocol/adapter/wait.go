package adapter

import (
	"sync/atomic"

	"github.com/godwit-mq/godwit/internal/core/commit"
	"github.com/godwit-mq/godwit/internal/queue"
)

// Await starts a request, finishes the turn and returns the core's answer.
func Await(t *queue.Turn, start func(commit.Done)) error {
	answer := make(chan error, 1)
	start(func(_ *queue.Turn, err error) { answer <- err })
	t.Finish()
	return <-answer
}

// Outstanding counts the requests of a connection that the core has yet to answer, so that a client which says goodbye
// can be told when all that it has sent is safe. Unlike Connection.Sync, it waits for blocked sends too.
// The zero value is ready.
type Outstanding struct {
	// count is one less than the requests once Wait has been called, so it reaches -1 only then, and only once.
	count atomic.Int64
	none  chan struct{}
}

// Add counts a request. It is for the reader.
func (o *Outstanding) Add() { o.count.Add(1) }

// Done says that a request has been answered. Any goroutine may call it.
func (o *Outstanding) Done() {
	if o.count.Add(-1) < 0 {
		close(o.none)
	}
}

// Wait finishes the turn, and reports whether all requests were answered before the connection ended. The reader calls
// it once, after its last Add.
func (o *Outstanding) Wait(t *queue.Turn, ended <-chan struct{}) bool {
	o.none = make(chan struct{})
	o.Done()
	t.Finish()
	select {
	case <-o.none:
		return true
	case <-ended:
		return false
	}
}
