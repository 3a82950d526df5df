// Package audit records who did what, from where, and with what outcome.
//
// Each event is one structured line, in the broker's log or in a file of its own. A change always gets its line. Logins
// and refusals, which a stranger can cause at will, are counted once they repeat or flood: see summary.go.
package audit

import (
	"context"
	"errors"
	"log/slog"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/godwit-mq/godwit/internal/security"
)

// Login is the action of a client that presents credentials.
const Login = "login"

// The outcomes.
const (
	done    = "done"
	refused = "refused"
	failed  = "failed"
)

// maxText bounds each text that a client can choose.
const maxText = 512

// Event is something that somebody did or tried to do.
type Event struct {
	// Action is a constant, such as "login" or "purge".
	Action string
	User   string
	// From is an address such as "tcp://10.0.0.1:4000". It is empty for what the broker does itself.
	From string
	// Target is what was acted on, if anything.
	Target string
	// Err is nil for a success, and wraps security.ErrDenied for a refusal. Its text must hold no secret.
	Err error
	// Routine marks what clients do all day. Its successes are recorded only with Options.Routine.
	Routine bool
}

// Options say what is recorded, and where.
type Options struct {
	// Routine records the events that are marked so.
	Routine bool
	// File, unless it is empty, takes the lines as JSON, in place of the broker's log.
	File string
}

// Log is safe for concurrent use. A nil one records nothing.
type Log struct {
	main    *slog.Logger
	options atomic.Pointer[Options]

	refusedLogins, refusedRights atomic.Int64

	mu sync.Mutex // guards period
	// period is nil while nothing is being counted.
	period *period
}

// New returns a log that writes to main, and leaves out routine events.
func New(main *slog.Logger) *Log {
	l := &Log{main: main}
	l.Configure(Options{})
	return l
}

// Configure applies options, which have passed Check.
func (l *Log) Configure(options Options) { l.options.Store(&options) }

// RecordsRoutine reports whether a Routine event that has succeeded gets a line.
func (l *Log) RecordsRoutine() bool { return l != nil && l.options.Load().Routine }

// Record writes the event's line before it returns, or counts it towards a summary. The details are pairs, as for slog.
func (l *Log) Record(e Event, details ...any) {
	if l == nil || e.Routine && e.Err == nil && !l.RecordsRoutine() {
		return
	}
	entry := entryOf(e)
	if entry.outcome == refused && entry.action == Login {
		l.refusedLogins.Add(1)
	} else if entry.outcome == refused {
		l.refusedRights.Add(1)
	}
	canFlood := entry.action == Login || entry.outcome == refused
	if !canFlood || !l.count(entry) {
		l.write(entry, details...)
	}
}

// Refusals count the refused events, whether or not each has had its line.
type Refusals struct {
	Logins int64
	// Rights are all the others.
	Rights int64
}

// Refusals returns the counts so far.
func (l *Log) Refusals() Refusals {
	if l == nil {
		return Refusals{}
	}
	return Refusals{Logins: l.refusedLogins.Load(), Rights: l.refusedRights.Load()}
}

// entry is an event as it is written.
type entry struct{ action, user, from, target, outcome, reason string }

func entryOf(e Event) entry {
	result := entry{action: e.Action, user: clip(e.User), from: clip(e.From), target: clip(e.Target), outcome: done}
	if e.Err != nil {
		result.outcome, result.reason = failed, clip(e.Err.Error())
	}
	if errors.Is(e.Err, security.ErrDenied) {
		result.outcome = refused
	}
	return result
}

// clip returns a copy, as the text may be part of a large frame, and a summary keeps it.
func clip(text string) string { return strings.Clone(text[:min(len(text), maxText)]) }

func (l *Log) write(e entry, details ...any) {
	level := slog.LevelWarn
	if e.outcome == done {
		level = slog.LevelInfo
	}
	line := slog.NewRecord(time.Now(), level, "audit", 0)
	for _, field := range [][2]string{
		{"action", e.action}, {"user", e.user}, {"from", e.from}, {"target", e.target}, {"outcome", e.outcome}, {"reason", e.reason},
	} {
		if field[1] != "" {
			line.AddAttrs(slog.String(field[0], security.WithoutTokens(field[1])))
		}
	}
	line.Add(details...)

	ctx := context.Background()
	if path := l.options.Load().File; path != "" {
		err := slog.NewJSONHandler(file(path), nil).Handle(ctx, line)
		if err == nil {
			return
		}
		line.Level = slog.LevelError
		line.Add("fileError", err)
	}
	if l.main.Enabled(ctx, line.Level) {
		_ = l.main.Handler().Handle(ctx, line) // There is nowhere else to say it.
	}
}
