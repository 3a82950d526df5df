package queue

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"runtime"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/godwit-mq/godwit/internal/message"
	"github.com/godwit-mq/godwit/internal/message/messagetest"
	"github.com/godwit-mq/godwit/internal/selector"
	"github.com/godwit-mq/godwit/internal/store"
	"github.com/godwit-mq/godwit/internal/usage"
)

// diskQueue is a queue and its host, which counts the messages that are read from the store or the spool.
type diskQueue struct {
	*Queue
	accounts  *Accounts
	memory    usage.Meter
	messageOf func(store.Key) *message.Message
	tiers     sync.Map // of the keys that were put
	reads     atomic.Int64
}

func newDiskQueue(stored *store.Keys, messageOf func(store.Key) *message.Message) *diskQueue {
	q := &diskQueue{accounts: &Accounts{Groups: new(usage.Meter), Leaving: new(usage.Shared)}, messageOf: messageOf}
	q.Queue = New(Options{Host: q, Loader: NewLoader(new(usage.Meter), q.accounts)}, Policy{})
	if stored != nil {
		q.Restore(stored, nil, false)
	}
	return q
}

// Read skips a message that is in another tier.
func (q *diskQueue) Read(tier Tier, keys []store.Key, visit func(store.Key, *message.Message) bool) error {
	for _, key := range keys {
		if q.tierOf(key) != tier {
			continue
		}
		q.reads.Add(1)
		if !visit(key, q.messageOf(key)) {
			break
		}
	}
	return nil
}

func (q *diskQueue) tierOf(key store.Key) Tier {
	if tier, found := q.tiers.Load(key); found {
		return tier.(Tier)
	}
	return InStore
}

func (*diskQueue) Remove(Tier, store.Key) {}

func (*diskQueue) Handle(t *Turn, event Event) {
	if event.Delivery != nil {
		event.Delivery.Discard(t)
	}
}

func (q *diskQueue) put(key store.Key, tier Tier) {
	q.tiers.Store(key, tier)
	e := &Entry{Message: q.messageOf(key), Tier: tier}
	if tier == InMemory {
		e.Meter = &q.memory
	}
	InTurn(func(t *Turn) { q.Put(t, key, e) })
}

// received is what a consumer learns of a delivery.
type received struct {
	sequence     uint64
	redeliveries int32
}

// puller is a consumer without a prefetch, so what it gets does not depend on timing.
type puller struct {
	*Consumer
	got    []received
	wanted int
	done   sync.WaitGroup
}

func (p *puller) Deliver(_ *Turn, d Dispatch) {
	p.got = append(p.got, received{d.Sequence, d.Redeliveries})
	if len(p.got) == p.wanted {
		p.done.Done()
	}
}

func (p *puller) Drained(*Turn) {
	if len(p.got) < p.wanted {
		p.done.Done()
	}
}

func (*puller) Congested() bool { return false }

func parse(tb testing.TB, text string) *selector.Selector {
	tb.Helper()
	s, err := selector.Parse(text)
	if err != nil {
		tb.Fatal(err)
	}
	return s
}

func (q *diskQueue) open(s *selector.Selector) *puller {
	p := new(puller)
	InTurn(func(t *Turn) {
		p.Consumer = NewConsumer(t, ConsumerOptions{Sink: p})
		q.Attach(t, p.Consumer, Filter{Selector: s})
	})
	return p
}

// pull returns up to count messages, as soon as it has them or the backlog has been searched.
func (p *puller) pull(count int) []received {
	p.got, p.wanted = nil, count
	p.done.Add(1)
	InTurn(func(t *Turn) { p.Grant(t, count, 0) })
	p.done.Wait()
	return p.got
}

func (p *puller) claim(r received) (claimed []*Delivery) {
	InTurn(func(t *Turn) { claimed, _ = p.Claim(t, One(Tag{Sequence: r.sequence}), nil) })
	return claimed
}

func (p *puller) close() { InTurn(func(t *Turn) { p.Close(t, Delivered{All: true}) }) }

func (q *diskQueue) browse(s *selector.Selector) []received {
	const all = 1 << 30
	p := &puller{wanted: all}
	p.done.Add(1)
	snapshot := q.Snapshot(s)
	InTurn(func(t *Turn) {
		p.Consumer = NewConsumer(t, ConsumerOptions{Sink: p, Prefetch: all, Snapshots: 1})
		snapshot.Attach(t, p.Consumer, Filter{Selector: s})
	})
	p.done.Wait()
	p.close()
	snapshot.Close()
	return p.got
}

// receive opens a consumer for one message, as a requester does, and returns the message's sequence number or 0.
func (q *diskQueue) receive(s *selector.Selector) uint64 {
	p := q.open(s)
	defer p.close()
	for _, r := range p.pull(1) {
		InTurn(p.claim(r)[0].Discard)
		return r.sequence
	}
	return 0
}

// replies returns a queue of stored messages whose keys are a step apart. Each has its key as its correlation id, and the
// key's last two digits as its property n.
func replies(count, step uint64) *diskQueue {
	var templates [100]*message.Message
	for n := range templates {
		templates[n] = messagetest.New(message.Content{Properties: message.Map{{Name: "n", Value: int32(n)}}})
	}
	stored := new(store.Keys)
	for i := range count {
		stored.Add((i + 1) * step)
	}
	return newDiskQueue(stored, func(key store.Key) *message.Message {
		m := templates[key%100]
		return &message.Message{Header: message.Header{CorrelationID: fmt.Sprint(key)}, Format: m.Format, Wire: m.Wire, Marks: m.Marks}
	})
}

func replyTo(tb testing.TB, key store.Key) *selector.Selector {
	tb.Helper()
	return parse(tb, fmt.Sprintf("JMSCorrelationID = '%d'", key))
}

// readsOf counts what some work reads, from empty caches.
func (q *diskQueue) readsOf(work func()) int64 {
	q.options.Loader.Tidy()
	q.options.Loader.Tidy()
	before := q.reads.Load()
	work()
	return q.reads.Load() - before
}

func (q *diskQueue) wantReply(t *testing.T, key store.Key, wantReads int64) {
	t.Helper()
	var got uint64
	reads := q.readsOf(func() { got = q.receive(replyTo(t, key)) })
	if got != key || reads != wantReads {
		t.Fatalf("got message %d after %d reads, want %d after %d", got, reads, key, wantReads)
	}
}

func TestOnlyTheFirstCorrelationSelectorScansTheBacklog(t *testing.T) {
	q := replies(10_000, 1)
	q.wantReply(t, 10_000, 10_000)
	q.wantReply(t, 9_000, 1)
	q.put(10_001, InSpool)
	q.wantReply(t, 10_001, 1)
	if reads := q.readsOf(func() { q.receive(replyTo(t, 77_777)) }); reads != 0 {
		t.Fatalf("%d messages were read to find that there is no reply", reads)
	}
}

func TestBrowsersBuildAndUseTheIndex(t *testing.T) {
	q := replies(10_000, 1)
	for _, wantReads := range []int64{10_000, 1} {
		var got []received
		reads := q.readsOf(func() { got = q.browse(replyTo(t, 5_000)) })
		if !slices.Equal(got, []received{{sequence: 5_000}}) || reads != wantReads {
			t.Fatalf("got %v after %d reads, want message 5000 after %d", got, reads, wantReads)
		}
	}
}

func TestABrowserSeesTheRedeliveryCountOfAnIndexedMessageInAnyTier(t *testing.T) {
	q := replies(deepBacklog, 1)
	q.receive(replyTo(t, 0))
	for key := store.Key(2_000); key < 2_006; key++ {
		q.put(key, Tier(key%3))
		p := q.open(replyTo(t, key))
		p.pull(1)
		p.close()
		if got, want := q.browse(replyTo(t, key)), []received{{key, 1}}; !slices.Equal(got, want) {
			t.Fatalf("got %v, want %v", got, want)
		}
	}
}

func TestAPropertyIsIndexedOnceASecondSelectorNamesIt(t *testing.T) {
	q := replies(10_000, 1)
	for n, wantReads := range []int64{10_000, 10_000, 100} {
		var got []received
		reads := q.readsOf(func() { got = q.browse(parse(t, fmt.Sprint("n = ", n))) })
		if len(got) != 100 || reads != wantReads {
			t.Fatalf("selector %d got %d messages after %d reads, want 100 after %d", n, len(got), reads, wantReads)
		}
	}
}

func TestAValueThatMostMessagesHaveIsScannedFor(t *testing.T) {
	const count = maxMatches + 2*segmentLength
	q := replies(count, 100)
	q.receive(parse(t, "n = 0"))
	q.receive(parse(t, "n = 1")) // This matches nothing, so it indexes the whole backlog.
	if got := len(q.browse(parse(t, "n = 0"))); got != count-1 {
		t.Fatalf("got %d messages, want %d", got, count-1)
	}
}

func TestOtherSelectorsAndShallowQueuesGetNoIndex(t *testing.T) {
	deep, shallow := replies(2*deepBacklog, 1), replies(deepBacklog-1, 1)
	for range 3 {
		deep.receive(nil)
		deep.receive(parse(t, "n > 100"))
		deep.receive(parse(t, "JMSXDeliveryCount = 2"))
		shallow.receive(replyTo(t, 0))
	}
	if deep.indexes != nil || shallow.indexes != nil {
		t.Fatalf("the deep queue has %v, and the shallow one %v", deep.indexes, shallow.indexes)
	}
}

func TestAQueueIndexesFewPropertiesButAlwaysTheCorrelationID(t *testing.T) {
	q := replies(2_000, 1)
	for i := range 4 * maxIndexes {
		q.receive(parse(t, fmt.Sprintf("p%d = 1", i/2)))
	}
	if got := len(q.indexes.byField); got != maxIndexes {
		t.Fatalf("%d properties are indexed, want %d", got, maxIndexes)
	}
	q.wantReply(t, 2_000, 2_000)
	q.wantReply(t, 1_999, 1)
}

func TestWhatTheFullAccountLeavesOutIsScanned(t *testing.T) {
	const limit = 2 * segmentLength * postingBytes
	q := replies(10_000, 1)
	q.accounts.Indexes.SetLimit(limit)
	q.wantReply(t, 10_000, 10_000)
	q.wantReply(t, 9_999, 9_999-2*segmentLength)
	if used := q.accounts.Indexes.Used(); used > limit+2*fieldIndexBytes {
		t.Fatalf("%d bytes are used of %d", used, limit)
	}
	q.accounts.Indexes.SetLimit(2 * limit)
	q.wantReply(t, 9_998, 9_998-2*segmentLength)
	q.wantReply(t, 9_997, 1)
}

func TestAnIndexShrinksWithItsBacklogAndGoesWhenUnused(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		q := replies(10_000, 1)
		q.wantReply(t, 10_000, 10_000)
		q.open(nil).pull(8_000)
		q.wantReply(t, 9_000, 1)
		if used := q.accounts.Indexes.Used(); used/postingBytes/segmentLength != 1 {
			t.Fatalf("%d bytes are used for 2,000 messages", used)
		}
		time.Sleep(indexLifetime + time.Second)
		q.options.Loader.Tidy()
		if used := q.accounts.Indexes.Used(); used != 0 {
			t.Fatalf("%d bytes are still used", used)
		}
	})
}

// withoutEqualities returns a selector of the same meaning that no index can serve.
func withoutEqualities(text string) string {
	expression, converts := strings.CutPrefix(text, selector.ConvertPrefix)
	if converts {
		return selector.ConvertPrefix + "NOT (NOT (" + expression + "))"
	}
	return "NOT (NOT (" + expression + "))"
}

// twins are two queues that get the same random calls. Only the first is given selectors that an index can serve.
type twins struct {
	*testing.T
	random    *rand.Rand
	queues    [2]*diskQueue
	consumers [][2]*puller
	templates []*message.Message
	messages  sync.Map
	sequence  uint64
	delivered int
}

const twinValues = 20

func newTwins(t *testing.T, seed uint64) *twins {
	t.Helper()
	w := &twins{T: t, random: rand.New(rand.NewPCG(seed, 0))}
	for n := range twinValues {
		for _, value := range []any{int32(n), float64(n), float64(n) + 0.5, fmt.Sprint(n), fmt.Sprint(n, ".0"), n%2 == 0, nil} {
			w.templates = append(w.templates, messagetest.New(message.Content{Properties: message.Map{{Name: "n", Value: value}}}))
		}
	}
	stored := new(store.Keys)
	for range segmentLength + deepBacklog {
		stored.Add(w.newMessage())
	}
	for i := range w.queues {
		w.queues[i] = newDiskQueue(stored.Clone(), func(key store.Key) *message.Message {
			m, _ := w.messages.Load(key)
			return m.(*message.Message)
		})
	}
	return w
}

func (w *twins) newMessage() store.Key {
	template := w.templates[w.random.IntN(len(w.templates))]
	m := &message.Message{Format: template.Format, Wire: template.Wire, Marks: template.Marks}
	m.Priority = uint8(w.random.IntN(3))
	if w.random.IntN(10) > 0 {
		m.CorrelationID = fmt.Sprint(w.random.IntN(10 * twinValues))
	}
	if w.random.IntN(5) == 0 {
		m.Expiration = time.Now().UnixMilli() + w.random.Int64N(time.Hour.Milliseconds())
	}
	if w.random.IntN(10) == 0 {
		m.GroupID = fmt.Sprint(w.random.IntN(5))
	}
	w.sequence += 1 + w.random.Uint64N(3)
	key := store.KeyOf(store.MaxRank-m.Priority, w.sequence)
	w.messages.Store(key, m)
	return key
}

func (w *twins) newSelectors() [2]*selector.Selector {
	forms := []string{
		"JMSCorrelationID = '#'", "'#' = JMSCorrelationID", "JMSCorrelationID IN ('#', '1#')", "JMSCorrelationID = '#' OR JMSCorrelationID = '1#'",
		"n = #", "n = #.5", "n = '#'", "n = TRUE AND JMSCorrelationID = '#'", "JMSPriority = 1 AND n = #", "n = # OR JMSCorrelationID = '#'",
		"JMSRedelivered = TRUE", "JMSXDeliveryCount = 2", "JMSCorrelationID = '#' AND JMSXDeliveryCount = 1",
		selector.ConvertPrefix + "n = #", selector.ConvertPrefix + "n = '#'", selector.ConvertPrefix + "JMSCorrelationID = #",
	}
	text := strings.ReplaceAll(forms[w.random.IntN(len(forms))], "#", fmt.Sprint(w.random.IntN(twinValues)))
	return [2]*selector.Selector{parse(w, text), parse(w, withoutEqualities(text))}
}

// both does the same to each twin, and fails unless they deliver the same.
func (w *twins) both(do func(twin int) []received) []received {
	var got [2][]received
	for twin := range got {
		got[twin] = do(twin)
		synctest.Wait()
	}
	if !slices.Equal(got[0], got[1]) {
		w.Fatalf("the index gave %v\nand a scan %v", got[0], got[1])
	}
	w.delivered += len(got[0])
	return got[0]
}

// pull takes some messages, and acknowledges, returns or keeps each.
func (w *twins) pull(consumers [2]*puller, count int) {
	for _, r := range w.both(func(twin int) []received { return consumers[twin].pull(count) }) {
		choice := w.random.IntN(4)
		for _, p := range consumers {
			switch choice {
			case 0, 1:
				InTurn(p.claim(r)[0].Discard)
			case 2:
				InTurn(func(t *Turn) { Return(t, p.claim(r), true) })
			}
		}
	}
	synctest.Wait()
}

func (w *twins) open(selectors [2]*selector.Selector) [2]*puller {
	return [2]*puller{w.queues[0].open(selectors[0]), w.queues[1].open(selectors[1])}
}

func (w *twins) close(consumers [2]*puller) {
	consumers[0].close()
	consumers[1].close()
	synctest.Wait()
}

func (w *twins) step() {
	switch w.random.IntN(10) {
	case 0, 1:
		for range w.random.IntN(300) {
			key, tier := w.newMessage(), Tier(w.random.IntN(3))
			w.queues[0].put(key, tier)
			w.queues[1].put(key, tier)
		}
	case 2, 3, 4:
		consumers := w.open(w.newSelectors())
		w.pull(consumers, 1+w.random.IntN(40))
		w.consumers = append(w.consumers, consumers)
		if len(w.consumers) > 3 {
			w.close(w.consumers[0])
			w.consumers = w.consumers[1:]
		}
	case 5:
		for _, consumers := range w.consumers {
			w.pull(consumers, 1+w.random.IntN(10))
		}
	case 6, 7:
		selectors := w.newSelectors()
		w.both(func(twin int) []received { return w.queues[twin].browse(selectors[twin]) })
	case 8:
		// The indexes are compacted while many messages are in flight, some of which then come back.
		consumers := w.open([2]*selector.Selector{})
		w.pull(consumers, 1+w.random.IntN(600))
		w.both(func(twin int) []received { return consumers[twin].pull(2_000) })
		w.queues[0].options.Loader.Tidy()
		w.close(consumers)
	case 9:
		time.Sleep(time.Duration(w.random.Int64N(int64(indexLifetime / 3))))
		w.queues[0].options.Loader.Tidy()
		w.queues[0].accounts.Indexes.SetLimit(w.random.Int64N(8) * segmentLength * postingBytes)
	}
}

var indexSeeds = flag.Uint64("index.seeds", 1, "how many random histories compare an index with a scan")

func TestAnIndexGivesExactlyWhatAScanGives(t *testing.T) {
	for seed := range *indexSeeds {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				w := newTwins(t, seed)
				for range 80 {
					w.step()
				}
				indexed, scanned := w.queues[0], w.queues[1]
				if scanned.indexes != nil || indexed.reads.Load() >= scanned.reads.Load() || w.delivered < 1_000 {
					t.Fatalf("nothing was compared: %d deliveries, after %d and %d reads", w.delivered, indexed.reads.Load(), scanned.reads.Load())
				}
				indexed.Close()
				if used := indexed.accounts.Indexes.Used(); used != 0 {
					t.Fatalf("%d bytes are still charged", used)
				}
			})
		})
	}
}

// BenchmarkReplyAmongTwoMillion opens a consumer, takes one reply and closes it. With keys 50 apart, the queue has had a
// fiftieth of its broker's messages.
func BenchmarkReplyAmongTwoMillion(b *testing.B) {
	const count = 2_000_000
	heapBytes := func() float64 {
		var stats runtime.MemStats
		runtime.GC()
		runtime.ReadMemStats(&stats)
		return float64(stats.HeapAlloc)
	}
	for _, step := range []uint64{1, 50} {
		b.Run(fmt.Sprint("keys ", step, " apart"), func(b *testing.B) {
			q := replies(count, step)
			before := heapBytes()
			q.receive(replyTo(b, 0))
			indexBytes := heapBytes() - before
			key := count * step
			b.ReportAllocs()
			for b.Loop() {
				key += step
				q.put(key, InStore)
				if got := q.receive(replyTo(b, key)); got != key {
					b.Fatalf("got message %d, want %d", got, key)
				}
			}
			b.ReportMetric(indexBytes/count, "B/message")
		})
	}
}
