package hook

import (
	"context"
	"sync"
	"time"

	"github.com/godwit-mq/godwit/internal/panics"
	"github.com/godwit-mq/godwit/internal/security"
)

// Limits on the calls of one hook that are overdue: past their time, and still running. Go cannot end them, so at a
// limit further calls fail at once, until some return. One client reaches its own limit long before that of all.
const (
	// callBytes is what a call is charged beside its message.
	callBytes = 64 << 10

	maxOverdueBytesOfClient = 8 * callBytes
	maxOverdueBytes         = 4096 * callBytes
)

// failure says that a hook gave no answer. Its text is fit for the client.
type failure string

func (f failure) Error() string { return string(f) }
func (failure) Unwrap() error   { return security.ErrUnavailable }

// runner calls one hook.
type runner struct {
	name    string
	timeout time.Duration

	mu              sync.Mutex // guards what follows
	overdueBytes    int64
	overdueByClient map[string]int64
}

func newRunner(name string, timeout time.Duration) *runner {
	return &runner{name: name, timeout: timeout, overdueByClient: map[string]int64{}}
}

// run calls work, which holds so many bytes, on a goroutine of its own. It returns what that does, or a failure.
func run[T any](r *runner, client string, bytes int64, work func(context.Context) (T, error)) (none T, _ error) {
	if r.isAtLimit(client) {
		return none, r.fail("has too many calls that have not returned")
	}
	ctx, cancel := context.WithTimeout(context.Background(), r.timeout)
	defer cancel()
	var (
		result   T
		err      error
		returned bool
	)
	ended, end := context.WithCancel(context.Background())
	go func() {
		defer end()
		defer panics.Recover("run the "+r.name+" hook", nil)
		result, err = work(ctx)
		returned = true
	}()
	select {
	case <-ended.Done():
	case <-ctx.Done():
		r.charge(client, callBytes+bytes)
		context.AfterFunc(ended, func() { r.charge(client, -callBytes-bytes) })
	}
	switch {
	case ctx.Err() != nil:
		return none, r.fail("did not answer within " + r.timeout.String())
	case !returned:
		return none, r.fail("has failed")
	}
	return result, err
}

func (r *runner) fail(how string) error { return failure("The broker's " + r.name + " hook " + how) }

func (r *runner) isAtLimit(client string) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.overdueBytes >= maxOverdueBytes || r.overdueByClient[client] >= maxOverdueBytesOfClient
}

func (r *runner) charge(client string, bytes int64) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.overdueBytes += bytes
	r.overdueByClient[client] += bytes
	if r.overdueByClient[client] == 0 {
		delete(r.overdueByClient, client)
	}
}
