package admin

import (
	"cmp"
	"context"
	"slices"

	"github.com/godwit-mq/godwit/internal/core"
	"github.com/godwit-mq/godwit/internal/core/manage"
	"github.com/godwit-mq/godwit/internal/destination"
	"github.com/godwit-mq/godwit/internal/queue"
)

// Selection chooses among the messages that wait in a backlog when an operation starts. Those in flight are left alone.
// A message has to meet every condition that is set. With none set, All has to be.
type Selection struct {
	// IDs are message ids or keys. It is ErrNotFound if none of them is there.
	IDs      []string `json:"ids,omitempty"`
	Selector string   `json:"selector,omitempty"`
	// Text is sought, in any case, in the id, the correlation id, the group, the type, the properties' values and the body.
	Text string `json:"text,omitempty"`
	// Cause and Origin are those of a DeadLetterGroup.
	Cause  string `json:"cause,omitempty"`
	Origin string `json:"origin,omitempty"`
	// Damaged chooses the messages that are known to be unreadable.
	Damaged bool `json:"damaged,omitempty"`
	All     bool `json:"all,omitempty"`
	// Limit, unless it is 0, ends the operation after so many.
	Limit int64 `json:"limit,omitempty"`
}

// Progress is how far an operation on many messages has come. An operation reports it after each step, on the caller's
// goroutine, to a function that may be nil. It returns the last, even with an error: what is Done stays done.
type Progress struct {
	// Total is the size of the backlog at the start, and Scanned how much of it has been examined.
	Total   int64 `json:"total"`
	Scanned int64 `json:"scanned"`
	Done    int64 `json:"done"`
	// Skipped counts the selected messages that stay where they are, and Reason says why the first does.
	Skipped int64  `json:"skipped"`
	Reason  string `json:"reason,omitempty"`
	// InFlight counts the selected messages that stay because consumers have them, and Missed those that were
	// dispatched, expired or deleted between being found and their step.
	InFlight int64 `json:"inFlight,omitempty"`
	Missed   int64 `json:"missed,omitempty"`
}

// A step of an operation is one change to the store, of at most so many messages and bytes. It ends anyway after
// maxScanned messages, so that progress is reported.
const stepMessages, stepBytes = 1024, 4 << 20

// Move takes messages to another destination, with their ids. Whenever the broker is killed, each is in just one of the two.
func (a *Admin) Move(ctx context.Context, from Backlog, which Selection, to destination.Name, report func(Progress)) (Progress, error) {
	return a.run(ctx, from, which, report, operation{name: "move", need: both(over(Consume, from), sending(to)), details: []any{"to", to.String()},
		step: a.sendingStep(ctx, func(bl manage.Backlog, listed []queue.Listed) (int, error) { return bl.Forward(listed, to, true) })})
}

// Copy sends copies of messages to a destination, with their ids.
func (a *Admin) Copy(ctx context.Context, from Backlog, which Selection, to destination.Name, report func(Progress)) (Progress, error) {
	return a.run(ctx, from, which, report, operation{name: "copy", need: both(over(Browse, from), sending(to)), details: []any{"to", to.String()},
		step: a.sendingStep(ctx, func(bl manage.Backlog, listed []queue.Listed) (int, error) { return bl.Forward(listed, to, false) })})
}

// Delete drops messages.
func (a *Admin) Delete(ctx context.Context, from Backlog, which Selection, report func(Progress)) (Progress, error) {
	return a.run(ctx, from, which, report, operation{name: "delete", need: over(Consume, from), step: manage.Backlog.Delete, blind: true})
}

// Purge drops all the messages that wait.
func (a *Admin) Purge(ctx context.Context, from Backlog, report func(Progress)) (Progress, error) {
	return a.run(ctx, from, Selection{All: true}, report,
		operation{name: "purge", need: over(Consume, from), step: manage.Backlog.Delete, blind: true})
}

// Retry moves each dead letter back to the queue or durable subscription that is recorded on it, and to no other.
// One that has nowhere to go is skipped, as is one that the caller could not send there.
func (a *Admin) Retry(ctx context.Context, from Backlog, which Selection, report func(Progress)) (Progress, error) {
	return a.run(ctx, from, which, report, operation{name: "retry", need: over(Consume, from), step: a.sendingStep(ctx, manage.Backlog.Retry),
		check: func(bl manage.Backlog, l queue.Listed) error {
			origin := l.Message.Origin()
			return cmp.Or(sending(origin.Destination)(a), bl.CheckRetry(origin))
		}})
}

// operation is what is done with selected messages.
type operation struct {
	name    string
	need    need
	details []any
	// step returns how many of the messages it has dealt with. Given none, it checks its arguments.
	step func(manage.Backlog, []queue.Listed) (int, error)
	// check, unless it is nil, tells why a message has to be skipped.
	check func(manage.Backlog, queue.Listed) error
	// blind is set if step needs only keys.
	blind bool
}

func (a *Admin) run(ctx context.Context, from Backlog, which Selection, report func(Progress), op operation) (Progress, error) {
	r := run{operation: op, limit: which.Limit, report: report}
	// A selector is left out of the log, as it quotes what messages hold.
	details := slices.Concat(op.details, []any{"all", which.All, "done", &r.Done, "skipped", &r.Skipped})
	err := a.change(op.name, from.String(), op.need, func(b *core.Core) (err error) {
		if r.filter, err = newFilter(which); err != nil {
			return err
		}
		if !which.All && !which.Damaged && !r.byContent() && r.ids == nil || which.Limit < 0 {
			return fail(ErrInvalid, "choose messages by id, by selector or all, with a limit that is not negative")
		}
		if r.from, err = from.in(b); err != nil {
			return err
		}
		r.from = r.from.As(a.caller.Name)
		if which.Damaged {
			r.narrow(r.from.Damaged())
		}
		if err := r.all(ctx); err != nil {
			return err
		}
		if r.ids != nil && r.Done+r.Skipped == 0 {
			return fail(ErrNotFound, "no such message waits in %s; one that is in flight cannot be changed", from)
		}
		// The scan of a deleted backlog just ends. Another may have been made under its name since.
		now, err := from.in(b)
		if deleted := err != nil || now.As(a.caller.Name) != r.from; deleted && (r.Scanned < r.Total || r.Missed > 0) {
			return fail(ErrConflict, "%s was deleted meanwhile, with the messages that were still in it", from)
		}
		return nil
	}, details...)
	return r.Progress, err
}

// run is an operation under way.
type run struct {
	operation
	*filter
	Progress
	from   manage.Backlog
	limit  int64
	report func(Progress)
	// pending are the messages of the next step.
	pending []queue.Listed
	bytes   int64
}

func (r *run) all(ctx context.Context) (err error) {
	if _, err = r.step(r.from, nil); err != nil {
		return err
	}
	r.Total = r.from.Size()
	scanErr := each(ctx, r.from, queue.Scope{Only: r.keys, KeysOnly: r.blind && !r.needsMessages(), InFlight: true}, func(l queue.Listed) bool {
		if r.Scanned++; r.selects(l) {
			r.add(l)
		}
		if len(r.pending) == stepMessages || r.bytes >= stepBytes || r.Scanned%maxScanned == 0 || r.reaches(len(r.pending)) {
			err = r.flush()
		}
		return err == nil && !r.reaches(0) && !r.exhausted()
	})
	switch {
	case err != nil:
		return err
	case scanErr != nil:
		return scanErr
	}
	return r.flush()
}

// reaches reports whether so many more messages would reach the limit.
func (r *run) reaches(more int) bool { return r.limit > 0 && r.Done+int64(more) >= r.limit }

func (r *run) add(l queue.Listed) {
	if l.Consumer != nil {
		r.InFlight++
		return
	}
	var obstacle error
	if !r.blind {
		obstacle = l.Err
	}
	if obstacle == nil && r.check != nil {
		obstacle = r.check(r.from, l)
	}
	if obstacle == nil {
		r.pending, r.bytes = append(r.pending, l), r.bytes+sizeOf(l.Message)
	} else if r.Skipped++; r.Reason == "" {
		r.Reason = obstacle.Error()
	}
}

func (r *run) flush() error {
	done, err := r.step(r.from, r.pending)
	if err == nil {
		r.Missed += int64(len(r.pending) - done)
	}
	clear(r.pending)
	r.pending, r.bytes, r.Done = r.pending[:0], 0, r.Done+int64(done)
	if err == nil && r.report != nil {
		r.report(r.Progress)
	}
	return err
}
