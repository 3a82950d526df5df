package core

import (
	"fmt"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/godwit-mq/godwit/internal/core/broker"
	"github.com/godwit-mq/godwit/internal/core/policy"
	"github.com/godwit-mq/godwit/internal/info"
	"github.com/godwit-mq/godwit/internal/message"
	"github.com/godwit-mq/godwit/internal/queue"
	"github.com/godwit-mq/godwit/internal/schedule"
	"github.com/godwit-mq/godwit/internal/store"
	"github.com/godwit-mq/godwit/internal/store/journal"
)

// bench sends non-persistent messages on one goroutine, and acknowledges each delivery.
type bench struct {
	*client
	messages  []*message.Message
	delivered []delivered
	sent      int
}

type delivered struct {
	consumer *broker.Consumer
	mark     queue.Tag
}

type benchSink struct {
	receiver
	bench *bench
}

func (s *benchSink) Deliver(_ *queue.Turn, d queue.Dispatch) {
	s.bench.delivered = append(s.bench.delivered, delivered{s.Consumer, tagOf(d)})
}

func (x *bench) add(from, selector string, prefetch int32) {
	sink := &benchSink{bench: x}
	var err error
	sink.Consumer, err = x.Subscribe(&x.turn, info.Consumer{Destination: named(from), Selector: selector, Prefetch: prefetch}, sink)
	must(x.rig.tb, err)
	x.turn.Finish()
}

func (x *bench) prepare(to string, traits ...trait) {
	x.messages = append(x.messages, x.rig.message(to, append(traits, transient, sized(256))...))
}

func (x *bench) sendNext() {
	x.Send(&x.turn, x.messages[x.sent%len(x.messages)], broker.SendOptions{}, func(*queue.Turn, error) {})
	x.sent++
}

func (x *bench) cycle() {
	if x.sendNext(); len(x.delivered) != 1 {
		x.rig.tb.Fatalf("one send led to %d deliveries", len(x.delivered))
	}
	d := x.delivered[0]
	x.delivered = x.delivered[:0]
	if err := d.consumer.Acknowledge(&x.turn, queue.One(d.mark), noTransaction); err != nil {
		x.rig.tb.Fatal(err)
	}
	x.turn.Finish()
}

// atEachScale measures the cost of a message after grow has been called 10 times, and 10,000 times.
func atEachScale(b *testing.B, grow func(x *bench, i int)) {
	for _, scale := range []int{10, 10_000} {
		b.Run(fmt.Sprint(scale), func(b *testing.B) {
			r := newRig(b)
			r.setPolicy("ranked", func(p *policy.Policy) { p.Prioritized = true })
			r.start()
			x := &bench{client: r.connect("bench")}
			for i := range scale {
				grow(x, i)
			}
			for range scale {
				x.cycle()
			}
			b.ReportAllocs()
			for b.Loop() {
				x.cycle()
			}
		})
	}
}

func BenchmarkGroups(b *testing.B) {
	atEachScale(b, func(x *bench, i int) {
		if x.prepare("q", inGroup(fmt.Sprint(i))); i < 10 {
			x.add("q", "", 100)
		}
	})
}

func BenchmarkGroupsWithAnOwnerEach(b *testing.B) {
	atEachScale(b, func(x *bench, i int) {
		x.prepare("q", inGroup(fmt.Sprint(i)))
		x.add("q", "", 100)
	})
}

func BenchmarkPrioritizedBacklog(b *testing.B) {
	atEachScale(b, func(x *bench, i int) {
		if i == 0 {
			x.add("ranked", "", 1)
		}
		x.prepare("ranked", ofPriority(uint8(i%10)))
		x.sendNext()
	})
}

func BenchmarkSelectiveQueueConsumers(b *testing.B) {
	atEachScale(b, func(x *bench, i int) {
		x.prepare("q", with("customer", int32(i)))
		x.add("q", fmt.Sprint("customer = ", i), 100)
	})
}

func BenchmarkWildcardQueueConsumers(b *testing.B) {
	atEachScale(b, func(x *bench, i int) {
		x.prepare(fmt.Sprintf("orders.%d.new", i))
		x.add(fmt.Sprintf("orders.%d.*", i), "", 100)
	})
}

func BenchmarkWildcardSubscribers(b *testing.B) {
	atEachScale(b, func(x *bench, i int) {
		x.prepare(fmt.Sprintf("topic://prices.%d.bid", i))
		x.add(fmt.Sprintf("topic://prices.%d.>", i), "", 100)
	})
}

func BenchmarkQueuesBehindOneWildcardConsumer(b *testing.B) {
	atEachScale(b, func(x *bench, i int) {
		if x.prepare(fmt.Sprint("orders.", i)); i == 0 {
			x.add("orders.>", "", 100)
		}
	})
}

// latenessSink notes how long after its "due" property each message came.
type latenessSink struct {
	receiver
	awaited sync.WaitGroup
	millis  []float64
}

func (s *latenessSink) Deliver(_ *queue.Turn, d queue.Dispatch) {
	s.millis = append(s.millis, float64(time.Now().UnixMicro())/1000-float64(d.Message.Property("due").Integer))
	s.awaited.Done()
}

// BenchmarkSchedulerLateness fires 5,000 jobs a second from a journal that syncs, while a million others wait.
func BenchmarkSchedulerLateness(b *testing.B) {
	const waiting, fired, spreadMillis = 1_000_000, 10_000, 2000
	r, directory := newRig(b), b.TempDir()
	r.openStore = func() store.Store {
		opened, err := journal.Open(journal.Options{Directory: directory, Logger: silent})
		must(b, err)
		return opened
	}
	r.start()
	c, sink := r.connect("bench"), new(latenessSink)
	_, err := c.Subscribe(&c.turn, info.Consumer{Destination: named("q"), Prefetch: 1 << 30}, sink)
	must(b, err)
	delay := func(millis int64) {
		c.post(r.message("q", with(schedule.DelayProperty, millis), with("due", c.turn.Now()+millis)), noTransaction)
	}
	for i := range int64(waiting) {
		delay(time.Hour.Milliseconds() + i)
	}
	for b.Loop() {
		sink.awaited.Add(fired)
		for i := range int64(fired) {
			delay(1000 + i*spreadMillis/fired)
		}
		sink.awaited.Wait()
	}
	slices.Sort(sink.millis)
	for name, percent := range map[string]int{"median": 50, "p99": 99, "worst": 100} {
		b.ReportMetric(sink.millis[(len(sink.millis)-1)*percent/100], name+"-ms-late")
	}
}
