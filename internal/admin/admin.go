// Package admin has every management operation, once. The console, the JSON API, the commands, Jolokia and the metrics
// are views of it.
//
// The operations are the methods of an Admin, which stands for one caller. Each states what it needs, as it cannot reach
// the broker otherwise, and leaves out of its result what the caller may not see. So a view checks no rights, and writes
// nothing to the audit log: refusals, changes and the reading of messages are recorded here.
//
// The methods are safe for concurrent use. Those that need the broker fail with ErrStandby while there is none, and those
// that change something return once that is durable. In results, a destination has its prefix, as in "queue://orders".
package admin

import (
	"context"
	"crypto/x509"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/godwit-mq/godwit/internal/audit"
	"github.com/godwit-mq/godwit/internal/core"
	"github.com/godwit-mq/godwit/internal/core/failure"
	"github.com/godwit-mq/godwit/internal/destination"
	"github.com/godwit-mq/godwit/internal/network"
	"github.com/godwit-mq/godwit/internal/schedule"
	"github.com/godwit-mq/godwit/internal/security"
	"github.com/godwit-mq/godwit/internal/selector"
	"github.com/godwit-mq/godwit/internal/store"
	"github.com/godwit-mq/godwit/internal/store/mirror"
)

// The kinds of failure, for errors.Is. Any other error is the context's, or a fault of the broker or its store.
var (
	ErrNotFound = errors.New("not found")
	ErrInvalid  = errors.New("invalid request")
	ErrStandby  = errors.New("this broker is not the master")
	// ErrConflict refuses what the present state does not allow: something is in use, or a limit is reached.
	ErrConflict = errors.New("conflict")
	// ErrDenied refuses what the caller may not do. While that cannot be told, the error is security.ErrUnavailable.
	ErrDenied = security.ErrDenied
)

// Options are what a Service manages.
type Options struct {
	// Broker returns the running broker, or nil on a standby.
	Broker func() *core.Core
	// Network returns its bridges, or nil on a standby. It may itself be nil.
	Network func() *network.Network
	// Source may be nil, for a broker that shares its store with no other.
	Source store.Source
	// Mirror is nil unless there is a second site.
	Mirror *mirror.Site
	// CheckMember refuses what is not the address of a replica. It may be nil.
	CheckMember func(address string) error
	// Backup writes a consistent copy of the store. It may be nil.
	Backup func(context.Context, io.Writer) error
	// Certificates returns those that the broker shows. It may be nil.
	Certificates func() []*x509.Certificate
	// Name is the broker's, for when it stands by.
	Name, Version string
	// Audit may be nil.
	Audit *audit.Log
}

// Service manages one broker, through all its changes of role.
type Service struct{ state }

// state is what all callers share.
type state struct {
	options  Options
	since    time.Time
	history  history
	traffic  traffic
	controls Controls
}

// New returns a Service, which samples the broker's history until it is closed.
func New(options Options) *Service {
	s := &Service{state{options: options, since: time.Now()}}
	s.history.start(options.Broker, func() { s.traffic.sample(s.network()) })
	return s
}

// Close stops the sampling.
func (s *Service) Close() { s.history.stop() }

// Admin has the operations, as one caller may use them. It is cheap enough to make for each request.
type Admin struct {
	*state
	caller Caller
}

// As returns the operations for a caller.
func (s *Service) As(caller Caller) *Admin { return &Admin{&s.state, caller} }

// broker returns the broker for an operation that only reads.
func (a *Admin) broker(action string, needed need) (*core.Core, error) {
	b, err := a.admit(needed)
	if errors.Is(err, ErrDenied) {
		a.record(action, "", err)
	}
	return b, err
}

func (a *Admin) standby() error {
	if leader := a.status().Leader; leader != "" {
		return fmt.Errorf("%w: use the HTTP port of the broker known as %s", ErrStandby, leader)
	}
	return ErrStandby
}

func (a *Admin) status() store.Status {
	if a.options.Source == nil {
		return store.Status{}
	}
	status := a.options.Source.Status()
	if site := a.options.Mirror; site != nil {
		if waiting := site.Status().Waiting; waiting != "" {
			status.Master, status.Leader, status.Waiting = false, "", waiting
		}
	}
	return status
}

// change carries out an operation and records it. The details must hold no message's content. One that is an *int64 is
// recorded as the operation leaves it.
func (a *Admin) change(action, target string, needed need, do func(*core.Core) error, details ...any) error {
	b, err := a.admit(both(intended, needed))
	if err == nil {
		err = classify(do(b))
	}
	for i, detail := range details {
		if count, ok := detail.(*int64); ok {
			details[i] = *count
		}
	}
	a.record(action, target, err, details...)
	return err
}

// recordReading notes that the caller has been shown what so many messages hold.
func (a *Admin) recordReading(action, target string, messages int) {
	if messages > 0 {
		a.record(action, target, nil, "messages", messages)
	}
}

func (a *Admin) record(action, target string, err error, details ...any) {
	if denied, ok := errors.AsType[*denial](err); ok && target == "" {
		target = denied.subject
	}
	a.options.Audit.Record(audit.Event{Action: action, User: a.caller.Name, From: a.caller.Address, Target: target, Err: err}, details...)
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
