package amqp

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/godwit-mq/godwit/internal/info"
	"github.com/godwit-mq/godwit/internal/protocol/amqp/wire"
	"github.com/godwit-mq/godwit/internal/queue"
)

// delivery is a message that the client has not settled.
type delivery struct {
	link         *outbound
	tag          queue.Tag
	id           uint32
	redeliveries int32
}

// find appends the unsettled deliveries from first to last. The work is bounded by their number, however wide the range.
func (s *session) find(into []delivery, first, last uint32, remove bool) []delivery {
	s.mu.Lock()
	defer s.mu.Unlock()
	if width := last - first; uint64(width) < uint64(len(s.unsettled)) {
		for i := range width + 1 {
			if d, ok := s.unsettled[first+i]; ok {
				into = append(into, d)
			}
		}
	} else {
		for id, d := range s.unsettled {
			if id-first <= width {
				into = append(into, d)
			}
		}
		slices.SortFunc(into, func(a, b delivery) int { return cmp.Compare(a.id-first, b.id-first) })
	}
	for i := 0; remove && i < len(into); i++ {
		delete(s.unsettled, into[i].id)
	}
	return into
}

// dispose carries out the client's verdict on a range of deliveries.
func (s *session) dispose(verdict *wire.Disposition) {
	state := &verdict.State
	if !verdict.Receiver || state.Outcome == 0 && !verdict.Settled {
		return // The broker settles what it receives on its own, and needs no news of progress.
	}
	// What has an outcome in a transaction stays unsettled until the commit, unless the client settles it first.
	provisional := state.Transaction != nil && state.Outcome != 0 && state.Outcome != wire.Declared
	var few [8]delivery
	deliveries := s.find(few[:0], verdict.First, verdict.Last, verdict.Settled || !provisional)
	for _, d := range deliveries {
		switch {
		case provisional:
			s.enlist(state, d, verdict.Settled)
		case state.Outcome == 0:
			d.conclude(&d.link.defaultOutcome)
		default:
			d.conclude(state)
		}
	}
	if verdict.Settled || provisional {
		return
	}
	answer := &wire.Disposition{First: verdict.First, Last: verdict.Last, Settled: true, State: *state}
	answer.State.Transaction, answer.State.Error = nil, nil
	if answer.State.Outcome == wire.Declared {
		answer.State.Outcome = 0
	}
	s.core.Load().Sync(&s.turn, func(t *queue.Turn, err error) {
		if err != nil {
			s.Close(err)
		} else {
			s.reply(t, output{session: s, body: answer})
		}
	})
}

// conclude applies an outcome. Without one the message stays with its consumer until that closes.
func (d delivery) conclude(state *wire.State) {
	o := d.link
	switch cause := d.deadLetterCause(state); {
	case state.Outcome == wire.Accepted:
		d.accept(&o.turn, info.Transaction{})
	case cause != "":
		o.consumer.Reject(&o.turn, queue.One(d.tag), cause)
	case state.Outcome == wire.Modified, state.Outcome == wire.Released:
		o.consumer.Release(&o.turn, queue.One(d.tag), failed(state))
	}
}

func failed(state *wire.State) bool { return state.Outcome == wire.Modified && state.Failed }

// deadLetterCause returns why an outcome has the message dead-lettered, and is empty if it does not.
func (d delivery) deadLetterCause(state *wire.State) string {
	const class = "java.lang.Throwable: "
	switch {
	case state.Outcome == wire.Rejected && state.Error != nil:
		return class + fmt.Sprintf("Rejected by its receiver: %.1000s", state.Error)
	case state.Outcome == wire.Rejected:
		return class + "Rejected by its receiver"
	case state.Outcome == wire.Modified && state.Undeliverable:
		return class + "Undeliverable to its receiver"
	case failed(state) && d.exhausted():
		return class + fmt.Sprintf("Delivery failed %d times, and transport.maxRedeliveries is %d", d.redeliveries+1, d.link.options.MaxRedeliveries)
	default:
		return ""
	}
}

func (d delivery) accept(t *queue.Turn, transaction info.Transaction) {
	if err := d.link.consumer.Acknowledge(t, queue.One(d.tag), transaction); err != nil {
		d.link.fail(t, err)
	}
}

// exhausted reports whether the message has been sent again as often as the connector allows.
func (d delivery) exhausted() bool {
	limit := d.link.options.MaxRedeliveries
	return limit >= 0 && d.redeliveries >= limit
}

// retry deals with a delivery that has failed.
func (d delivery) retry() { d.conclude(&wire.State{Outcome: wire.Modified, Failed: true}) }

// stopDeliveries prepares the session for the end of its connection. If the client was lost, a message may be what killed
// it, so one that has used up its redeliveries is not sent again.
func (s *session) stopDeliveries(lost bool) {
	for _, e := range s.handles {
		if o, ok := e.(*outbound); ok {
			o.consumer.Grant(&s.turn, 0, queue.Forever)
			o.stop()
		}
	}
	for _, d := range s.find(nil, 0, ^uint32(0), true) {
		if lost && d.exhausted() {
			d.retry()
		}
	}
}
