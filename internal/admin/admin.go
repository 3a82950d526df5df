// Package admin has every management operation, once. The console, the JSON API, the commands, Jolokia and the metrics
// are views of it.
//
// Its methods are safe for concurrent use. Those that need the broker fail with ErrStandby while there is none.
// Each that changes something takes who is acting, logs that, and returns once the change is durable. It checks no
// rights: the caller has. In results, a destination is written with its prefix, as in "queue://orders".
package admin

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"time"

	"github.com/godwit-mq/godwit/internal/core"
	"github.com/godwit-mq/godwit/internal/core/failure"
	"github.com/godwit-mq/godwit/internal/destination"
	"github.com/godwit-mq/godwit/internal/network"
	"github.com/godwit-mq/godwit/internal/schedule"
	"github.com/godwit-mq/godwit/internal/selector"
	"github.com/godwit-mq/godwit/internal/store"
)

// The kinds of failure, for errors.Is. Any other error is the context's, or a fault of the broker or its store.
var (
	ErrNotFound = errors.New("not found")
	ErrInvalid  = errors.New("invalid request")
	ErrStandby  = errors.New("this broker is not the master")
	// ErrConflict refuses what the present state does not allow: something is in use, or a limit is reached.
	ErrConflict = errors.New("conflict")
)

// Options are what an Admin manages.
type Options struct {
	// Broker returns the running broker, or nil on a standby.
	Broker func() *core.Core
	// Network returns its bridges, or nil on a standby. It may itself be nil.
	Network func() *network.Network
	// Source may be nil, for a broker that shares its store with no other.
	Source store.Source
	// CheckMember refuses what is not the address of a replica. It may be nil.
	CheckMember func(address string) error
	// Backup writes a consistent copy of the store. It may be nil.
	Backup func(context.Context, io.Writer) error
	// Name is the broker's, for when it stands by.
	Name, Version string
	// Logger may be nil.
	Logger *slog.Logger
}

// Admin manages one broker, through all its changes of role.
type Admin struct {
	options Options
	log     *slog.Logger
	since   time.Time
	history history
	traffic traffic
}

// New returns an Admin, which samples the broker's history until it is closed.
func New(options Options) *Admin {
	a := &Admin{options: options, log: options.Logger, since: time.Now()}
	if a.log == nil {
		a.log = slog.New(slog.DiscardHandler)
	}
	a.history.start(options.Broker, func() { a.traffic.sample(a.network()) })
	return a
}

// Close stops the sampling.
func (a *Admin) Close() { a.history.stop() }

func (a *Admin) broker() (*core.Core, error) {
	if b := a.options.Broker(); b != nil {
		return b, nil
	}
	if leader := a.status().Leader; leader != "" {
		return nil, fmt.Errorf("%w: use the HTTP port of the broker known as %s", ErrStandby, leader)
	}
	return nil, ErrStandby
}

func (a *Admin) status() store.Status {
	if a.options.Source == nil {
		return store.Status{}
	}
	return a.options.Source.Status()
}

// change carries out an operation and logs it. The details must hold no message's content. One that is an *int64 is
// logged as the operation leaves it.
func (a *Admin) change(who, operation string, do func(*core.Core) error, details ...any) error {
	b, err := a.broker()
	if err == nil {
		err = classify(do(b))
	}
	details = append([]any{"user", who, "operation", operation}, details...)
	for i, detail := range details {
		if count, ok := detail.(*int64); ok {
			details[i] = *count
		}
	}
	if err != nil {
		a.log.Warn("an operator's request failed", append(details, "error", err)...)
	} else {
		a.log.Info("an operator made a change", details...)
	}
	return err
}

// refusal is an error of one of this package's kinds, whose text stands alone.
type refusal struct{ kind, cause error }

func fail(kind error, format string, arguments ...any) error {
	return &refusal{kind, fmt.Errorf(format, arguments...)}
}

func (f *refusal) Error() string   { return f.cause.Error() }
func (f *refusal) Unwrap() []error { return []error{f.kind, f.cause} }

// classify gives an error of the core its kind.
func classify(err error) error {
	is := func(causes ...error) bool {
		for _, cause := range causes {
			if errors.Is(err, cause) {
				return true
			}
		}
		return false
	}
	switch {
	case is(failure.ErrNoDestination, failure.ErrNoSubscription, failure.ErrUnknownTransaction, failure.ErrNotFound):
		return &refusal{ErrNotFound, err}
	case is(destination.ErrInvalid, selector.ErrInvalid, schedule.ErrInvalid, failure.ErrMalformed):
		return &refusal{ErrInvalid, err}
	case is(failure.ErrInUse, failure.ErrLimit, failure.ErrTransactionState, failure.ErrUnwanted):
		return &refusal{ErrConflict, err}
	case is(failure.ErrStopped, store.ErrClosed, store.ErrDeposed):
		return &refusal{ErrStandby, err}
	}
	return err
}

// timeOf converts milliseconds since 1970, of which 0 is none. JSON cannot hold every year that a client can name.
func timeOf(millis int64) time.Time {
	const lastMillis = 253402300799999 // the end of 9999
	if millis <= 0 {
		return time.Time{}
	}
	return time.UnixMilli(min(millis, lastMillis)).UTC()
}
