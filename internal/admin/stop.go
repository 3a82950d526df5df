package admin

import (
	"cmp"
	"context"
	"regexp"
	"runtime/debug"
	"slices"
	"time"

	"github.com/godwit-mq/godwit/internal/core"
	"github.com/godwit-mq/godwit/internal/core/inspect"
	"github.com/godwit-mq/godwit/internal/destination"
)

var errEmbedded = fail(ErrConflict, "this broker can be stopped only by the program that runs it")

// Stop has the master stop as it does at SIGTERM. It does not wait for that.
func (a *Admin) Stop() error {
	return a.change("stop", a.Name(), role(Administrator), func(*core.Core) error {
		if a.controls.Stop == nil {
			return errEmbedded
		}
		a.controls.Stop()
		return nil
	})
}

// Restart has the master stop, and start in the same process with its configuration as that is now. It does not wait for
// that. With a configuration that is refused, the broker goes on.
func (a *Admin) Restart(ctx context.Context) error {
	return a.change("restart", a.Name(), role(Administrator), func(*core.Core) error {
		if a.controls.Restart == nil {
			return fail(ErrConflict, "this broker has restartAllowed off, or is part of another program")
		}
		return a.controls.Restart(ctx)
	})
}

// Draining says what has to be empty before the broker stops.
type Draining struct {
	Connectors    string `json:"connectors" doc:"A regular expression for the whole names of the connectors to stop first."`
	Queues        string `json:"queues" doc:"A regular expression for the whole names of the queues to wait for."`
	TimeoutMillis int64  `json:"timeoutMillis"`
	PollMillis    int64  `json:"pollMillis,omitempty" doc:"How often the queues are looked at. The default is 30000."`
}

// StopGracefully stops some connectors, and then the broker once some queues are empty. If they are not in time, the
// broker goes on with those connectors stopped, and it returns false. The waiting outlasts the context.
func (a *Admin) StopGracefully(ctx context.Context, d Draining) (stopping bool, err error) {
	const usualPollMillis, yearMillis = 30_000, 365 * 24 * 3_600_000
	outcome := make(chan bool, 1)
	err = a.change("stop gracefully", a.Name(), role(Administrator), func(b *core.Core) error {
		connectors, badConnectors := wholeMatch("connectors", d.Connectors)
		queues, badQueues := wholeMatch("queues", d.Queues)
		if err := cmp.Or(badConnectors, badQueues, atLeast("the timeout", &d.TimeoutMillis, 1)); err != nil {
			return err
		}
		stop := a.controls.Stop
		if stop == nil {
			return errEmbedded
		}
		for _, port := range a.ports() {
			if connectors.MatchString(port.Name) {
				port.Suspend(true)
			}
		}
		timeout := time.Duration(min(d.TimeoutMillis, yearMillis)) * time.Millisecond
		poll := time.Duration(min(cmp.Or(max(d.PollMillis, 0), usualPollMillis), yearMillis)) * time.Millisecond
		b.Tasks.Go(func() {
			drained := awaitEmpty(b, queues, time.Now().Add(timeout), poll)
			outcome <- drained
			if drained {
				stop()
			}
		})
		return nil
	}, "connectors", d.Connectors, "queues", d.Queues)
	if err != nil {
		return false, err
	}
	select {
	case stopping = <-outcome:
	case <-ctx.Done():
		if len(outcome) == 0 {
			return false, ctx.Err()
		}
		stopping = <-outcome // It is the stop that has ended the context.
	}
	return stopping, nil
}

// wholeMatch refuses an empty expression: one that was forgotten would stop the broker with its queues full.
func wholeMatch(what, expression string) (*regexp.Regexp, error) {
	if expression == "" {
		return nil, fail(ErrInvalid, "name the %s with a regular expression, such as .* for all", what)
	}
	if _, err := regexp.Compile(expression); err != nil {
		return nil, fail(ErrInvalid, "%.300s", err)
	}
	return regexp.Compile("^(?:" + expression + ")$")
}

func awaitEmpty(b *core.Core, queues *regexp.Regexp, deadline time.Time, poll time.Duration) bool {
	holdsUp := func(d inspect.DestinationState) bool {
		return d.Name.Kind == destination.Queue && d.Size > 0 && queues.MatchString(d.Name.Path)
	}
	for slices.ContainsFunc(b.Inspect.Destinations(), holdsUp) {
		left := time.Until(deadline)
		if left <= 0 {
			b.Logger.Warn("the broker does not stop, as its queues have not emptied in time")
			return false
		}
		b.Tasks.Sleep(min(poll, left))
		if b.Tasks.IsStopping() {
			return false
		}
	}
	return true
}

// Tidy gives the memory that the broker holds in vain back to the system. The store frees its space as it goes.
func (a *Admin) Tidy() error {
	return a.change("tidy", a.Name(), role(Administrator), func(b *core.Core) error {
		b.TidyQueues()
		debug.FreeOSMemory()
		return nil
	})
}
