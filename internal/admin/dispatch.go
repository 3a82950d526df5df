package admin

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/godwit-mq/godwit/internal/core/broker"
	"github.com/godwit-mq/godwit/internal/core/inspect"
	"github.com/godwit-mq/godwit/internal/queue"
	"github.com/godwit-mq/godwit/internal/selector"
)

// patience is how long a consumer may go without acknowledging before it counts as stuck.
const patience = 10 * time.Second

// loopRedeliveries is after how many failed deliveries a message counts as going round, however new its consumer is.
const loopRedeliveries = 3

// explainBacklog adds the findings about one backlog's dispatch.
func (e *Explanation) explainBacklog(d inspect.BacklogDiagnosis) {
	first, waiting := len(e.Findings), count(d.Waiting, "message")
	switch s := d.Subscription; {
	case d.Suspended:
		e.add("paused", d.Waiting > 0, "Resume the queue.", "An operator has paused the queue, which has %s waiting.", waiting)
	case len(d.Attached) > 0:
	case s == nil:
		e.add("no-consumer", d.Waiting > 0, "Start a consumer, and check that it names this queue exactly.", "The queue has no consumer, and %s waiting.", waiting)
	case d.Waiting > 0:
		e.add("offline-subscriber", true, "Start the subscriber with that client id and name, or delete the subscription if it is not wanted.",
			"It has been offline for %s, and has %s waiting.", durationText(time.Since(timeOf(s.OfflineSince))), waiting)
	}
	if d.Gated {
		const usualWait = time.Second
		wanted := ""
		if n := d.Policy.ConsumersBeforeDispatch; n > 0 {
			wanted = fmt.Sprintf(", or once it has %s; it has %d", count(n, "consumer"), len(d.Attached))
		}
		e.add("dispatch-delay", d.Waiting > 0, "Wait, start more consumers, or lower consumersBeforeDispatchStarts and timeBeforeDispatchStarts.",
			"Dispatch starts %s after the first consumer came%s.", cmp.Or(d.Policy.TimeBeforeDispatch, usualWait), wanted)
	}
	if len(d.Attached) > 0 {
		e.explainSelectors(d)
		e.explainConsumers(d)
	}
	e.explainTransactions(d)
	if d.SetAside > 0 {
		e.add("dead-letter", true, "Consume or purge the dead-letter queue, make room in the store, or purge or move these messages.",
			"%s expired or got rejected, and cannot be dead-lettered yet: %v.", count(d.SetAside, "message"), d.Obstacle)
	}
	if d.Damaged > 0 {
		e.add("damaged", true, "See the broker's log, and check the disk or database. To give them up, run godwit delete with --damaged.",
			"The store cannot read %s. Dispatch goes on with the others.", count(d.Damaged, "message"))
	}
	if s := d.Subscription; s != nil {
		subject := "A subscription that is not durable: "
		if s.Durable {
			subject = fmt.Sprintf("Subscription %q of client %q: ", s.Name, s.ClientID)
		}
		for i := first; i < len(e.Findings); i++ {
			e.Findings[i].Text = subject + e.Findings[i].Text
		}
	}
}

func (e *Explanation) explainSelectors(d inspect.BacklogDiagnosis) {
	const shownBytes = 200
	if d.Unwanted == 0 {
		return
	}
	var filters []string
	for _, t := range d.Attached {
		switch c := broker.ConsumerOf(t.Consumer).Info(); {
		case c.Selector != "" && d.Subscription == nil:
			filters = append(filters, fmt.Sprintf("%q", cut(strings.TrimPrefix(c.Selector, selector.ConvertPrefix), shownBytes)))
		case isBridge(t): // explainBridges says why it declines.
		case c.NoLocal:
			filters = append(filters, "noLocal")
		default:
			filters = append(filters, "the rights of its user")
		}
	}
	if len(filters) == 0 {
		return
	}
	e.add("selector", true, "Compare the selectors with the messages' properties and their types, start a consumer that takes them, or move them.",
		"No consumer selects %d of the %s waiting. They select by %s.", d.Unwanted, count(d.Waiting, "message"), some(filters))
}

func (e *Explanation) explainConsumers(d inspect.BacklogDiagnosis) {
	served := d.Attached
	if i := slices.IndexFunc(served, func(t queue.ConsumerState) bool { return t.ActiveExclusive }); i >= 0 {
		if served = served[i : i+1]; len(d.Attached) > 1 {
			exclusive := served[0]
			e.add("exclusive", d.Waiting > d.Unwanted && (!moving(exclusive) || exclusive.Candidates == 0), "Close the exclusive consumer so that another takes over, or make it faster.",
				"The exclusive consumer %s is the only one served, and leaves %s idle, with %s waiting.",
				nameOf(exclusive), count(len(d.Attached)-1, "other"), count(d.Waiting, "message"))
		}
	}
	// report adds one finding for all the consumers to which it applies. It is about the one that has been silent longest.
	report := func(code, remedy string, applies func(queue.ConsumerState) bool, text func(queue.ConsumerState) string) {
		affected := slices.DeleteFunc(slices.Clone(served), func(t queue.ConsumerState) bool { return !applies(t) })
		if len(affected) == 0 {
			return
		}
		t, others := slices.MaxFunc(affected, func(a, b queue.ConsumerState) int { return cmp.Compare(activeAt(b.Health), activeAt(a.Health)) }), ""
		if len(affected) > 1 {
			others = fmt.Sprintf(" The same goes for %s.", count(len(affected)-1, "other consumer"))
		}
		e.add(code, !moving(t), remedy, "Consumer %s %s. %s%s", nameOf(t), text(t), lastAck(t), others)
	}
	wanted := func(t queue.ConsumerState) bool { return t.Candidates+t.Grouped > 0 }
	full := func(t queue.ConsumerState) bool { return wanted(t) && t.Room == 0 && t.Prefetch > 0 }
	report("group-owner", "Make that consumer faster, close it so that its groups move, or spread the messages over more groups.",
		func(t queue.ConsumerState) bool { return t.Grouped > 0 },
		func(t queue.ConsumerState) string {
			return fmt.Sprintf("owns %s, and no other may take the %s waiting for it", count(t.Groups, "message group"), count(t.Grouped, "message"))
		})
	report("prefetch-full", "Check that it has started its connection, is not hung, and acknowledges or commits. If it is only slow, add consumers.",
		full, func(t queue.ConsumerState) string {
			return fmt.Sprintf("has filled its prefetch of %d, with %s unacknowledged", t.Prefetch, count(t.InFlight, "message"))
		})
	report("not-pulling", "Check that the application calls receive, or gives the link credit.",
		func(t queue.ConsumerState) bool { return wanted(t) && t.Room == 0 && t.Prefetch == 0 },
		func(queue.ConsumerState) string { return "has no prefetch, and is not asking for a message" })
	report("congested", "Check the client's process and the network to it, or close the connection.",
		func(t queue.ConsumerState) bool { return wanted(t) && t.Room > 0 && t.Congested },
		func(queue.ConsumerState) string { return "is not taking what the broker writes to its connection" })
	report("redelivery-loop", "Look in the client's log for why it leaves or releases the message without acknowledging. Move or delete a message that it cannot process.",
		func(t queue.ConsumerState) bool { return t.Redeliveries >= loopRedeliveries && !moving(t) },
		func(t queue.ConsumerState) string {
			return fmt.Sprintf("holds a message that has been redelivered %s", count(int(t.Redeliveries), "time"))
		})
	report("unacknowledged", "Check that it has started its connection, is not hung, and acknowledges. Closing it gives the messages to others.",
		func(t queue.ConsumerState) bool { return t.Held > t.Claimed && !full(t) && silent(t.Health) },
		func(t queue.ConsumerState) string {
			return fmt.Sprintf("holds %s unacknowledged", count(t.Held-t.Claimed, "message"))
		})
}

func (e *Explanation) explainTransactions(d inspect.BacklogDiagnosis) {
	claimed, stuck := d.Detached-d.Prepared, false
	for _, t := range d.Attached {
		claimed, stuck = claimed+t.Claimed, stuck || t.Claimed > 0 && silent(t.Health)
	}
	if d.Prepared > 0 {
		e.add("prepared-transaction", true, resolveRemedy, "Prepared XA transactions have consumed %s, and await their outcome.", count(d.Prepared, "message"))
	}
	if claimed > 0 {
		e.add("open-transaction", stuck, "Check that transacted consumers commit. Closing a connection rolls its transactions back.",
			"Open transactions, or moves that are under way, hold %s.", count(claimed, "message"))
	}
}

// activeAt is the time since which a consumer could have acknowledged something and has not.
func activeAt(t queue.Health) int64 { return max(t.LastAck, t.HoldingSince) }

func silent(t queue.Health) bool { return time.Since(timeOf(activeAt(t))) >= patience }

func moving(t queue.ConsumerState) bool {
	return t.Dequeued > 0 && time.Since(timeOf(t.LastAck)) < patience
}

func lastAck(t queue.ConsumerState) string {
	if t.Dequeued == 0 {
		return "It has not finished a message yet."
	}
	return fmt.Sprintf("It last acknowledged %s ago.", durationText(time.Since(timeOf(t.LastAck))))
}

func nameOf(t queue.ConsumerState) string {
	c := broker.ConsumerOf(t.Consumer).Info()
	return fmt.Sprintf("%q of client %q", c.ID.String(), c.ClientID)
}
