// Package cutthrough is the short way of a non-persistent message. Where nothing has to be stored, waited for or told,
// a send needs no batch: it is numbered, and goes to its backlogs. A consumer that acknowledges nothing is passed a
// draft, from the sender's buffer to its own, and only for the others is the message encoded.
//
// Nobody can tell which way a message has taken. In any doubt it takes the long one.
package cutthrough

import (
	"slices"
	"sync"

	"github.com/godwit-mq/godwit/internal/core/binding"
	"github.com/godwit-mq/godwit/internal/core/broker"
	"github.com/godwit-mq/godwit/internal/core/policy"
	"github.com/godwit-mq/godwit/internal/message"
	"github.com/godwit-mq/godwit/internal/queue"
	"github.com/godwit-mq/godwit/internal/security"
	"github.com/godwit-mq/godwit/internal/selector"
	"github.com/godwit-mq/godwit/internal/store"
	"github.com/godwit-mq/godwit/internal/usage"
)

// steps are the events that a message would bring about on the long way.
var steps = []broker.EventKind{broker.Received, broker.Enqueued, broker.Dispatched, broker.Acknowledged, broker.Consumed}

// route has the backlogs that a message goes to.
type route struct {
	matcher  binding.Matcher[*broker.Backlog]
	backlogs []*broker.Backlog
}

var routes = sync.Pool{New: func() any { return new(route) }}

// Send is broker.Connection.Send without options. If it reports false, it has done nothing. It never blocks.
func Send(t *queue.Turn, c *broker.Connection, m *message.Message) (sent bool, err error) {
	if m.Persistent || !m.Plain || len(m.Wire) > usage.LargeBytes || !mayCutThrough(c, m) {
		return false, nil
	}
	b := c.Broker()
	d := b.Lookup(m.Destination)
	if d == nil {
		return false, nil
	}
	// The policy is read after the version, which a reload outdates before it sets another.
	bindings, version := d.Unrouted()
	if p := d.Policy(); version == nil || !isPlain(p) || !b.Quota.HasAmpleMemory(d.Memory, p) ||
		b.Features.Limiter.AdmitSends(c.Principal(), m, 1) != nil {
		return false, nil
	}

	r, _ := routes.Get().(*route)
	defer r.recycle()
	r.find(d, bindings, m)
	r.countArriving(1)
	defer r.countArriving(-1)
	sequence, isCurrent := b.Log.Number(version, func() {
		if d.Topic != nil {
			d.Counters().Arrive(m)
			d.Past.Remember(t, m)
		}
	})
	if !isCurrent {
		return false, nil
	}
	c.NoteSend(m)
	return true, r.deliver(t, m, sequence, d.Memory)
}

// mayCutThrough reports whether the message may be sent as it is, unobserved, and would overtake no earlier one.
func mayCutThrough(c *broker.Connection, m *message.Message) bool {
	b := c.Broker()
	rules := b.Rules()
	return !rules.Adjusts && rules.Interceptor == nil && !slices.ContainsFunc(steps, func(k broker.EventKind) bool { return b.IsObserved(k, nil) }) &&
		!m.Destination.IsAdvisory() && !b.IsService(m.Destination) && rules.Allows(c.Principal(), security.Write, m.Destination) &&
		!c.IsBridge() && c.Blocked.Count() == 0 && c.Pipeline.IsIdle()
}

func isPlain(p *policy.Policy) bool { return p.TopicOrder == policy.AnyOrder && p.Addressing == nil }

func (r *route) find(d *broker.Destination, bindings *selector.Index[*broker.Binding], m *message.Message) {
	if d.Backlog != nil {
		r.backlogs = append(r.backlogs, d.Backlog)
		return
	}
	r.matcher.Match(bindings, selector.Candidate{Message: m, Destination: d.Name})
	for _, each := range r.matcher.Matched {
		if each.Takes(m) {
			r.backlogs = append(r.backlogs, each.Backlog)
		}
	}
}

func (r *route) countArriving(sign int64) {
	for _, bl := range r.backlogs {
		bl.CountArriving(sign)
	}
}

// deliver passes a draft where it can. The other backlogs share one entry, which is charged to the meter.
func (r *route) deliver(t *queue.Turn, m *message.Message, sequence uint64, meter *usage.Meter) error {
	var entry *queue.Entry
	for _, bl := range r.backlogs {
		if m.IsDraft() && bl.Queue.Pass(t, m) {
			continue
		}
		if entry == nil {
			lasting, err := m.Lasting()
			if err != nil {
				return err
			}
			entry = &queue.Entry{Message: lasting, Meter: meter}
		}
		bl.Queue.Put(t, store.KeyOf(bl.Policy().Rank(m), sequence), entry)
	}
	return nil
}

func (r *route) recycle() {
	r.matcher.Clear()
	clear(r.backlogs)
	r.backlogs = r.backlogs[:0]
	routes.Put(r)
}
