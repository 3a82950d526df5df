package admin

import (
	"cmp"
	"context"
	"strings"
	"time"

	"github.com/godwit-mq/godwit/internal/core"
	"github.com/godwit-mq/godwit/internal/core/broker"
	kept "github.com/godwit-mq/godwit/internal/core/history"
	"github.com/godwit-mq/godwit/internal/destination"
	"github.com/godwit-mq/godwit/internal/selector"
)

// PastSelection chooses among the messages in a destination's history. A message has to meet every condition that is
// set. With none set, All has to be.
type PastSelection struct {
	Since    string   `json:"since,omitempty" doc:"The earliest arrival: a time ago, such as 1h, or a moment, such as 2027-01-02T15:04:05Z."`
	Until    string   `json:"until,omitempty" doc:"The latest arrival, written as since is."`
	IDs      []string `json:"ids,omitempty" doc:"Message ids."`
	Selector string   `json:"selector,omitempty"`
	All      bool     `json:"all,omitempty"`
}

// ParseTime reads a time before now, such as 90m, or a moment. One without a zone is in now's.
func ParseTime(text string, now time.Time) (time.Time, error) {
	if ago, err := time.ParseDuration(text); err == nil && ago >= 0 {
		return now.Add(-ago), nil
	}
	for _, layout := range []string{time.RFC3339, "2006-01-02T15:04:05", "2006-01-02T15:04", time.DateOnly} {
		if moment, err := time.ParseInLocation(layout, strings.Replace(text, " ", "T", 1), now.Location()); err == nil && moment.Year() >= 1970 {
			return moment, nil
		}
	}
	return time.Time{}, fail(ErrInvalid, "%.60q is neither a time ago, such as 90m or 48h, nor a moment, such as 2027-01-02T15:04:05Z", text)
}

func (p PastSelection) of(b *core.Core, from destination.Name) (which kept.Selection, err error) {
	which = kept.Selection{From: b.Rules().Canonical(from), IDs: p.IDs}
	now := time.Now().UTC()
	if p.Since != "" {
		if which.Since, err = ParseTime(p.Since, now); err != nil {
			return which, err
		}
	}
	if p.Until != "" {
		if which.Until, err = ParseTime(p.Until, now); err != nil {
			return which, err
		}
	}
	switch which.Selector, err = selector.Parse(p.Selector); {
	case err != nil:
		return which, err
	case !p.All && p.Since+p.Until == "" && len(p.IDs) == 0 && which.Selector == nil:
		return which, fail(ErrInvalid, "choose messages by time, by id, by selector or all")
	case !which.Until.IsZero() && which.Until.Before(which.Since):
		return which, fail(ErrInvalid, "until is before since")
	case from.IsZero() || from.IsComposite() || from.IsWildcard() && b.Lookup(which.From) == nil:
		return which, fail(ErrInvalid, "name one queue or topic")
	case !b.History.Has(which.From):
		return which, fail(ErrNotFound, "%s has no history; set historyPeriod on its policyEntry", which.From)
	}
	return which, nil
}

// Replay asks for messages in a destination's history to be sent again.
type Replay struct {
	From  destination.Name
	Which PastSelection
	// To, or else a durable subscription, gets them. With neither, the queue that they are from does.
	To                     destination.Name
	ClientID, Subscription string
}

// ReplayCount tells what a Replay would do.
type ReplayCount struct {
	Messages int64 `json:"messages"`
	// Waiting counts those that are left out, as they have yet to be consumed.
	Waiting int64 `json:"waiting"`
	// Since and Until are the moments that were counted between. A replay with them sends none that has arrived since.
	Since string `json:"since,omitempty"`
	Until string `json:"until"`
}

func (r Replay) need() need {
	to := cmp.Or(r.To, r.From)
	needed := both(on(Browse, r.From), sending(to))
	if to == r.From {
		return needed
	}
	return both(needed, bypassing)
}

func (r Replay) in(b *core.Core) (asked kept.Replay, err error) {
	if asked.Selection, err = r.Which.of(b, r.From); err != nil {
		return asked, err
	}
	switch {
	case r.Subscription != "" && !r.To.IsZero() || r.Subscription == "" && r.ClientID != "":
		err = fail(ErrInvalid, "replay either to a destination, or to a durable subscription by its name and client id")
	case r.Subscription != "":
		asked.Subscription = broker.SubscriptionKey{ClientID: r.ClientID, Name: r.Subscription}
	default:
		asked.To, err = b.Manage.Addressable(cmp.Or(r.To, r.From))
	}
	return asked, err
}

// CountReplay says how many messages a replay would send, and sends none.
func (a *Admin) CountReplay(ctx context.Context, r Replay) (ReplayCount, error) {
	b, err := a.broker("count replay", r.need())
	if err != nil {
		return ReplayCount{}, err
	}
	asked, err := r.in(b)
	if err != nil {
		return ReplayCount{}, classify(err)
	}
	asked.CountOnly, asked.Until = true, cmp.Or(asked.Until, time.Now().UTC())
	p, err := b.History.Replay(ctx, asked, func(kept.Progress) {})
	count := ReplayCount{Messages: p.Done, Waiting: p.Waiting, Until: asked.Until.Format(time.RFC3339Nano)}
	if !asked.Since.IsZero() {
		count.Since = asked.Since.Format(time.RFC3339Nano)
	}
	return count, classify(err)
}

// Replay sends copies of past messages, in the order of their arrival. Each has an id of its own, and names its original's.
func (a *Admin) Replay(ctx context.Context, r Replay, report func(Progress)) (Progress, error) {
	var p kept.Progress
	err := a.change("replay", r.From.String(), r.need(), func(b *core.Core) error {
		asked, err := r.in(b)
		if err == nil {
			asked.Operator = a.caller.Name
			// As with a copy, a user puts nothing into another destination in somebody else's name.
			if user := a.asClient(); user != nil && b.Rules().Security.PopulateUserID && !asked.To.IsZero() && asked.To != asked.From {
				asked.UserID = user.Name
			}
			p, err = b.History.Replay(ctx, asked, reporter(report))
		}
		return err
	}, "to", r.To.String(), "subscription", r.Subscription, "done", &p.Done, "skipped", &p.Skipped)
	return progressOf(p), err
}

// Erase removes messages from a destination's history. As that hides what has happened, reading it is not enough.
func (a *Admin) Erase(ctx context.Context, from destination.Name, which PastSelection, report func(Progress)) (Progress, error) {
	needed := on(Manage, from)
	if which.Selector != "" {
		needed = both(needed, on(Browse, from))
	}
	var p kept.Progress
	err := a.change("erase history", from.String(), needed, func(b *core.Core) error {
		chosen, err := which.of(b, from)
		if err == nil {
			p, err = b.History.Erase(ctx, chosen, reporter(report))
		}
		if err == nil && len(which.IDs) > 0 && p.Done == 0 {
			return fail(ErrNotFound, "the history of %s has no such message", from)
		}
		return err
	}, "all", which.All, "done", &p.Done)
	return progressOf(p), err
}

func progressOf(p kept.Progress) Progress {
	return Progress{Total: p.Total, Scanned: p.Scanned, Done: p.Done, Skipped: p.Skipped, Reason: p.Reason}
}

func reporter(report func(Progress)) func(kept.Progress) {
	return func(p kept.Progress) {
		if report != nil {
			report(progressOf(p))
		}
	}
}
