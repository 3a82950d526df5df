package queue

import (
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"go.uber.org/goleak"

	"github.com/godwit-mq/godwit/internal/message"
	"github.com/godwit-mq/godwit/internal/message/messagetest"
	"github.com/godwit-mq/godwit/internal/selector"
	"github.com/godwit-mq/godwit/internal/store"
	"github.com/godwit-mq/godwit/internal/usage"
)

// The model test in package core drives most of this package. These tests are for policies that it leaves out.

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// fixture is a queue whose messages are all in memory, and its host.
type fixture struct {
	*Queue
	Host
	meter *usage.Meter
	last  store.Key
}

func newFixture(limit *Limit, policy Policy) *fixture {
	f := &fixture{meter: usage.NewMeter(0, nil)}
	f.Queue = New(Options{Host: f, Loader: NewLoader(usage.NewMeter(0, nil), &Accounts{Groups: usage.NewMeter(0, nil), Leaving: new(usage.Shared)}), Limit: limit}, policy)
	return f
}

func (f *fixture) Handle(t *Turn, event Event) {
	if event.Delivery != nil {
		event.Delivery.Discard(t)
	}
}

func (f *fixture) put(count int, content message.Content) {
	m := messagetest.New(content)
	for range count {
		f.last++
		InTurn(func(t *Turn) { f.Put(t, f.last, &Entry{Message: m, Meter: f.meter}) })
	}
}

// recorder is a consumer and its sink.
type recorder struct {
	*Consumer
	got    []uint64
	drains int
}

func (r *recorder) Deliver(_ *Turn, d Dispatch) { r.got = append(r.got, d.Sequence) }
func (r *recorder) Drained(*Turn)               { r.drains++ }
func (r *recorder) Congested() bool             { return false }

func (f *fixture) attach(options ConsumerOptions) *recorder { return f.attachWith(options, Filter{}) }

func (f *fixture) attachWith(options ConsumerOptions, filter Filter) *recorder {
	r := new(recorder)
	options.Sink = r
	InTurn(func(t *Turn) {
		r.Consumer = NewConsumer(t, options)
		f.Attach(t, r.Consumer, filter)
	})
	return r
}

func (r *recorder) want(t *testing.T, sequences ...uint64) {
	t.Helper()
	r.mu.Lock()
	defer r.mu.Unlock()
	if !slices.Equal(r.got, sequences) {
		t.Fatalf("got %v, want %v", r.got, sequences)
	}
}

func TestStrictOrderFillsOneConsumerBeforeTheNext(t *testing.T) {
	f := newFixture(nil, Policy{StrictOrder: true})
	first, second := f.attach(ConsumerOptions{Prefetch: 2}), f.attach(ConsumerOptions{Prefetch: 2})
	f.put(3, message.Content{})
	first.want(t, 1, 2)
	second.want(t, 3)
}

func TestDispatchStartsWithEnoughConsumersOrAfterItsDelay(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		policy := Policy{ConsumersBeforeDispatch: 2, TimeBeforeDispatch: time.Minute}
		joined, lonely := newFixture(nil, policy), newFixture(nil, policy)
		joined.put(2, message.Content{})
		lonely.put(2, message.Content{})
		first, only := joined.attach(ConsumerOptions{Prefetch: 5}), lonely.attach(ConsumerOptions{Prefetch: 5})
		time.Sleep(59 * time.Second)
		joined.attach(ConsumerOptions{Prefetch: 5}).want(t, 2)
		first.want(t, 1)
		only.want(t)
		time.Sleep(2 * time.Second)
		only.want(t, 1, 2)
	})
}

func TestTheConsumerThatStartsDispatchGetsItsShareWithASelectorToo(t *testing.T) {
	all, err := selector.Parse("missing IS NULL")
	if err != nil {
		t.Fatal(err)
	}
	f := newFixture(nil, Policy{ConsumersBeforeDispatch: 2, TimeBeforeDispatch: time.Hour})
	f.put(4, message.Content{})
	first := f.attachWith(ConsumerOptions{Prefetch: 5}, Filter{Selector: all})
	f.attachWith(ConsumerOptions{Prefetch: 5}, Filter{Selector: all}).want(t, 2, 4)
	first.want(t, 1, 3)
}

// deferrer is a sink that leaves its work to the end of the turn.
type deferrer struct{ recorder }

func (s *deferrer) Deliver(t *Turn, d Dispatch) {
	t.Defer(func(t *Turn) { s.recorder.Deliver(t, d) })
}

func TestAnEarlyMessagePutsOffNothingButTheWrite(t *testing.T) {
	f, sink := newFixture(nil, Policy{}), new(deferrer)
	InTurn(func(t *Turn) {
		sink.Consumer = NewConsumer(t, ConsumerOptions{Prefetch: 5, Sink: sink})
		f.Attach(t, sink.Consumer, Filter{})
	})
	f.put(1, message.Content{})
	InTurn(func(t *Turn) { f.PutEarly(t, new(Turn), 2, &Entry{Message: messagetest.New(message.Content{})}) })
	sink.want(t, 1, 2)
}

func TestAStrictPrefetchIsNotWidenedBySeeing(t *testing.T) {
	f := newFixture(nil, Policy{})
	r := f.attach(ConsumerOptions{Prefetch: 1, StrictPrefetch: true})
	f.put(2, message.Content{})
	InTurn(func(t *Turn) { r.MarkDelivered(t, Tag{Sequence: 1}) })
	r.want(t, 1)
}

func TestEachEvictionStrategyChoosesItsVictim(t *testing.T) {
	for eviction, want := range map[Eviction][]uint64{EvictOldest: {2, 3, 4}, EvictLowestPriority: {1, 3, 4}, EvictSuperseded: {1, 2, 4}} {
		f := newFixture(&Limit{Messages: 3, Eviction: eviction, Property: "stock"}, Policy{})
		for i, stock := range []string{"a", "b", "c", "c"} {
			f.put(1, message.Content{Header: message.Header{Priority: []uint8{4, 1, 4, 4}[i]}, Properties: message.Map{{Name: "stock", Value: stock}}})
		}
		r := f.attach(ConsumerOptions{Prefetch: 5})
		r.want(t, want...)
		InTurn(func(t *Turn) { r.Close(t, Delivered{}) })
		f.Close()
		if f.meter.Used() != 0 {
			t.Fatalf("%d bytes are still held", f.meter.Used())
		}
	}
}

func TestAPullFindsAWaitingMessageWhileAnotherGoroutineResumes(t *testing.T) {
	const pulls = 50_000
	f := newFixture(nil, Policy{})
	r := f.attach(ConsumerOptions{})
	f.put(pulls, message.Content{})
	var finished atomic.Bool
	var resumer sync.WaitGroup
	resumer.Go(func() {
		for !finished.Load() {
			InTurn(r.Resume)
		}
	})
	for range pulls {
		InTurn(func(t *Turn) { r.Grant(t, 1, 0) })
	}
	finished.Store(true)
	resumer.Wait()
	if r.drains > 0 || len(r.got) != pulls {
		t.Fatalf("%d pulls found nothing, and %d a message", r.drains, len(r.got))
	}
}
