// Package chaos tests the replicated store from outside, in the manner of Jepsen.
//
// Its tests run real brokers, each in a network namespace of its own, and strike them with a seeded schedule of faults.
// Meanwhile producers send to one queue, and a consumer moves what it gets to a second queue, in transactions. In the end
// the first queue is emptied and the second is read. The clients record a [History], which is then checked.
package chaos

import (
	"cmp"
	"fmt"
	"slices"
	"sort"
	"time"
)

// Label names a message. Each producer numbers its messages in the order in which it sends them.
type Label struct {
	Producer string
	Number   int64
}

// Kind is what an operation asks for.
type Kind string

// The kinds of operation.
const (
	// Send puts a message in the first queue.
	Send Kind = "send"
	// Move commits the move of messages, which the consumer has been given, to the second queue. In two phases, it is the
	// prepare that is recorded, since a commit always follows one that was confirmed.
	Move Kind = "move"
)

// Operation is one attempt. One that is not confirmed may or may not have taken effect.
type Operation struct {
	Kind     Kind
	Messages []Label
	// Broker was asked, and Term is the latest in which it had been elected. Relayed says that it was asked through another.
	Broker  string
	Term    uint64
	Relayed bool
	// Began and Ended are by the one clock of all clients.
	Began, Ended time.Duration
	Confirmed    bool
}

// History is what the clients saw.
type History struct {
	Operations []Operation
	// Final is the second queue at the end.
	Final []Label
}

// Verdict is a kind of broken guarantee.
type Verdict string

// The verdicts.
const (
	// Lost is a message that was confirmed or delivered, and is not there in the end.
	Lost Verdict = "lost"
	// Duplicated is a message that is there twice, or was consumed in two confirmed transactions.
	Duplicated Verdict = "duplicated"
	// Reordered is a confirmed message that follows a later one of its producer.
	Reordered Verdict = "reordered"
	// Invented is a message that nobody sent, which includes one whose body has changed.
	Invented Verdict = "invented"
	// TwoLeaders is a confirmation by a second broker in one term, or of what began after a later term's confirmation.
	// It is also one by a broker that has no term.
	TwoLeaders Verdict = "two leaders"
)

// Findings has a description of each case, by verdict.
type Findings map[Verdict][]string

func (f Findings) add(verdict Verdict, format string, values ...any) {
	f[verdict] = append(f[verdict], fmt.Sprintf(format, values...))
}

// Check returns all that is wrong with a history.
func (h History) Check() Findings {
	found := Findings{}
	h.checkMessages(found)
	h.checkLeaders(found)
	return found
}

// fate is what happened to one message.
type fate struct {
	sent, confirmed, delivered bool
	moves, copies              int
}

// fates also returns the labels, in the order in which they first occur.
func (h History) fates() (fates map[Label]*fate, labels []Label) {
	fates = map[Label]*fate{}
	of := func(label Label) *fate {
		if fates[label] == nil {
			fates[label], labels = new(fate), append(labels, label)
		}
		return fates[label]
	}
	for _, o := range h.Operations {
		for _, label := range o.Messages {
			if f := of(label); o.Kind == Send {
				f.sent, f.confirmed = true, f.confirmed || o.Confirmed
			} else if f.delivered = true; o.Confirmed {
				f.moves++
			}
		}
	}
	for _, label := range h.Final {
		of(label).copies++
	}
	return fates, labels
}

func (h History) checkMessages(found Findings) {
	fates, labels := h.fates()
	for _, label := range labels {
		switch f := fates[label]; {
		case !f.sent:
			found.add(Invented, "%v was never sent", label)
		case f.copies == 0 && (f.confirmed || f.delivered):
			found.add(Lost, "%v is gone: %+v", label, *f)
		case f.copies > 1 || f.moves > 1:
			found.add(Duplicated, "%v was consumed %d times, and is there %d times", label, f.moves, f.copies)
		}
	}
	// A send that its producer gave up may still be on its way when the next arrives, so it has no place in the order.
	highest := map[string]int64{}
	for _, label := range h.Final {
		if f := fates[label]; f.confirmed && f.copies == 1 {
			if label.Number < highest[label.Producer] {
				found.add(Reordered, "%v follows number %d", label, highest[label.Producer])
			}
			highest[label.Producer] = max(highest[label.Producer], label.Number)
		}
	}
}

func (h History) checkLeaders(found Findings) {
	confirmed := slices.DeleteFunc(slices.Clone(h.Operations), func(o Operation) bool { return !o.Confirmed })
	slices.SortStableFunc(confirmed, func(a, b Operation) int { return cmp.Compare(a.Ended, b.Ended) })
	leaders := map[uint64]string{}
	// firsts has each confirmation whose term was later than all before it.
	var firsts []Operation
	for _, o := range confirmed {
		if o.Term == 0 {
			found.add(TwoLeaders, "a broker that was never elected has confirmed %+v", o)
		}
		if leaders[o.Term] = cmp.Or(leaders[o.Term], o.Broker); leaders[o.Term] != o.Broker {
			found.add(TwoLeaders, "%s has confirmed in this term too: %+v", leaders[o.Term], o)
		}
		if later := sort.Search(len(firsts), func(i int) bool { return firsts[i].Term > o.Term }); later < len(firsts) && firsts[later].Ended < o.Began {
			found.add(TwoLeaders, "%+v began after %+v", o, firsts[later])
		}
		if len(firsts) == 0 || o.Term > firsts[len(firsts)-1].Term {
			firsts = append(firsts, o)
		}
	}
}
