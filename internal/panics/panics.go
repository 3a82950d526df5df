// Package panics keeps a fault in the handling of one message from ending the process.
//
// Selectors, conversions and encoders run on goroutines that many clients share, such as the journal's, and would meet a
// stored message again at each start. So each is called through a function that turns a panic into an error. Whatever
// such a function calls must release its locks by defer.
package panics

import (
	"errors"
	"fmt"
	"log/slog"
	"runtime/debug"
	"sync/atomic"
	"time"
)

// ErrPanic is the cause of an error that was a panic.
var ErrPanic = errors.New("internal error")

var count, loggedAtSeconds atomic.Int64

// Count returns how many panics the process has recovered from.
func Count() int64 { return count.Load() }

// Recover must be deferred directly. It stops a panic and sets err, unless that is nil. The default logger gets the
// stack, at most once a second, as every message of a backlog may cause the same.
func Recover(action string, err *error) {
	cause := recover()
	if cause == nil {
		return
	}
	if err != nil {
		*err = fmt.Errorf("%w: cannot %s: %v", ErrPanic, action, cause)
	}
	total, now := count.Add(1), time.Now().Unix()
	if loggedAtSeconds.Swap(now) != now {
		slog.Error("recovered from a panic", "action", action, "panic", cause, "count", total, "stack", string(debug.Stack()))
	}
}

// Catch returns what work does, or its panic as an error.
func Catch[T any](action string, work func() (T, error)) (_ T, err error) {
	defer Recover(action, &err)
	return work()
}
