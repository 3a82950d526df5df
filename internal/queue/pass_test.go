package queue

import (
	"testing"

	"github.com/godwit-mq/godwit/internal/message"
	"github.com/godwit-mq/godwit/internal/message/messagetest"
	"github.com/godwit-mq/godwit/internal/selector"
	"github.com/godwit-mq/godwit/internal/testkit"
)

// passer is a recorder that also notes the passed messages, by the sequence in their id.
type passer struct {
	recorder
	refuses, congested bool
}

func (p *passer) Congested() bool { return p.congested }

func (p *passer) Pass(_ *Turn, d Dispatch) bool {
	if !p.refuses {
		p.got = append(p.got, uint64(d.Message.ID.Sequence))
	}
	return !p.refuses
}

func (f *fixture) attachPasser(options ConsumerOptions, filter Filter) *passer {
	p := new(passer)
	options.Sink = p
	InTurn(func(t *Turn) {
		p.Consumer = NewConsumer(t, options)
		f.Attach(t, p.Consumer, filter)
	})
	return p
}

func (f *fixture) pass(header message.Header) (passed bool) {
	f.last++
	header.ID.Sequence = int64(f.last)
	InTurn(func(t *Turn) { passed = f.Pass(t, messagetest.New(message.Content{Header: header})) })
	return passed
}

func TestAPassedMessageCountsAsConsumedAndTakesNoPrefetch(t *testing.T) {
	f := newFixture(nil, Policy{})
	p := f.attachPasser(ConsumerOptions{Prefetch: 1}, Filter{})
	for range 3 {
		f.pass(message.Header{})
	}
	p.want(t, 1, 2, 3)
	c, health := &f.Counters, p.Health()
	got := [...]int64{c.Enqueued.Load(), c.Dispatched.Load(), c.Dequeued.Load(), health.Dispatched, health.Dequeued,
		c.Size.Load(), c.InFlight.Load(), int64(health.InFlight), f.meter.Used()}
	if want := [len(got)]int64{3, 3, 3, 3, 3}; got != want {
		t.Errorf("got %v, want %v", got, want)
	}
}

func TestPassingChoosesTheConsumerAsPutDoes(t *testing.T) {
	urgent := Filter{Selector: testkit.Must(selector.Parse("JMSPriority > 1"))}
	for name, test := range map[string]struct {
		policy        Policy
		options       ConsumerOptions
		filter        Filter
		first, second []uint64
	}{
		"in turn":      {first: []uint64{1, 3}, second: []uint64{2, 4}},
		"strict order": {policy: Policy{StrictOrder: true}, first: []uint64{1, 2, 3, 4}},
		"priority":     {options: ConsumerOptions{Priority: 1}, second: []uint64{1, 2, 3, 4}},
		"exclusive":    {options: ConsumerOptions{Exclusive: true}, second: []uint64{1, 2, 3, 4}},
		"selector":     {filter: urgent, first: []uint64{1, 2, 4}, second: []uint64{3}},
	} {
		t.Run(name, func(t *testing.T) {
			for _, passing := range []bool{false, true} {
				f := newFixture(nil, test.policy)
				test.options.Prefetch = 9
				first, second := f.attachPasser(ConsumerOptions{Prefetch: 9}, Filter{}), f.attachPasser(test.options, test.filter)
				for priority := range uint8(4) {
					if header := (message.Header{Priority: priority}); passing {
						f.pass(header)
					} else {
						f.put(1, message.Content{Header: header})
					}
				}
				first.want(t, test.first...)
				second.want(t, test.second...)
			}
		})
	}
}

func TestPassDoesNothingUnlessTheConsumerInLineTakesTheMessageAtOnce(t *testing.T) {
	for name, prepare := range map[string]func(*fixture, *passer, *message.Header){
		"paused":         func(f *fixture, _ *passer, _ *message.Header) { f.Pause() },
		"suspended":      func(f *fixture, _ *passer, _ *message.Header) { InTurn(func(t *Turn) { f.Suspend(t, true) }) },
		"closed":         func(f *fixture, _ *passer, _ *message.Header) { f.Close() },
		"another's turn": func(f *fixture, _ *passer, _ *message.Header) { f.attach(ConsumerOptions{Prefetch: 1, Priority: 1}) },
		"full":           func(f *fixture, _ *passer, _ *message.Header) { f.put(1, message.Content{}) },
		"congested":      func(_ *fixture, p *passer, _ *message.Header) { p.congested = true },
		"refused":        func(_ *fixture, p *passer, _ *message.Header) { p.refuses = true },
		"consumer gone":  func(_ *fixture, p *passer, _ *message.Header) { InTurn(func(t *Turn) { p.Close(t, Delivered{}) }) },
		"expired":        func(_ *fixture, _ *passer, h *message.Header) { h.Expiration = 1 },
		"in a group":     func(_ *fixture, _ *passer, h *message.Header) { h.GroupID = "g" },
		"an older one waits": func(f *fixture, p *passer, _ *message.Header) {
			p.congested = true
			f.put(1, message.Content{})
			p.congested = false
		},
	} {
		f := newFixture(nil, Policy{})
		p := f.attachPasser(ConsumerOptions{Prefetch: 1}, Filter{})
		var header message.Header
		prepare(f, p, &header)
		enqueued, got := f.Counters.Enqueued.Load(), len(p.got)
		if f.pass(header) || f.Counters.Enqueued.Load() != enqueued || len(p.got) != got {
			t.Errorf("%s: the message was passed or counted", name)
		}
	}
}
