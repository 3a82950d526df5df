package admin

import (
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"

	"go.uber.org/goleak"

	"github.com/godwit-mq/godwit/internal/audit"
	"github.com/godwit-mq/godwit/internal/core"
	"github.com/godwit-mq/godwit/internal/core/broker"
	"github.com/godwit-mq/godwit/internal/core/commit"
	"github.com/godwit-mq/godwit/internal/core/policy"
	"github.com/godwit-mq/godwit/internal/destination"
	"github.com/godwit-mq/godwit/internal/info"
	"github.com/godwit-mq/godwit/internal/message"
	amqp "github.com/godwit-mq/godwit/internal/protocol/amqp/wire"
	"github.com/godwit-mq/godwit/internal/protocol/openwire/wire"
	"github.com/godwit-mq/godwit/internal/queue"
	"github.com/godwit-mq/godwit/internal/store"
	"github.com/godwit-mq/godwit/internal/store/journal"
	"github.com/godwit-mq/godwit/internal/store/memory"
	"github.com/godwit-mq/godwit/internal/testkit"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

const operator = "olga"

var (
	noLog      = slog.New(slog.DiscardHandler)
	everything = Selection{All: true}
	dlq        = queueNamed("ActiveMQ.DLQ")
)

func named(text string) destination.Name { return destination.Parse(text, destination.Queue) }
func queueNamed(text string) Backlog     { return Backlog{Queue: named(text)} }

var must, wantError = testkit.NoError, testkit.ErrorIs

// value is for results whose error would be a surprise.
func value[T any](result T, err error) T {
	if err != nil {
		panic(err)
	}
	return result
}

func errorOf[T any](_ T, err error) error { return err }

func same[T comparable](tb testing.TB, what string, got, want T) {
	tb.Helper()
	if got != want {
		tb.Fatalf("%s: got %+v, want %+v", what, got, want)
	}
}

func sameList[T comparable](tb testing.TB, what string, got []T, want ...T) {
	tb.Helper()
	if !slices.Equal(got, want) {
		tb.Fatalf("%s: got %+v, want %+v", what, got, want)
	}
}

func mapped[T, U any](items []T, of func(T) U) (results []U) {
	for _, item := range items {
		results = append(results, of(item))
	}
	return results
}

func between(first, last int64) (numbers []int64) {
	for n := first; n <= last; n++ {
		numbers = append(numbers, n)
	}
	return numbers
}

// rig is a broker on a journal, with its Admin and its clients.
type rig struct {
	*Admin
	service      *Service
	tb           testing.TB
	settings     policy.Settings
	directory    string
	segmentBytes int64
	format       message.Format
	disk         *watchedStore
	running      atomic.Pointer[core.Core]
	logged       strings.Builder
	// numbers gives each message its own, which is the sequence in its id.
	numbers int64
	clients []*client
	// rest waits until the broker has done all that it can.
	rest func()
}

func newRig(tb testing.TB) *rig {
	r := &rig{tb: tb, settings: policy.DefaultSettings(), directory: tb.TempDir(), segmentBytes: 1 << 20, format: wire.Format, rest: func() {}}
	r.service = New(Options{Broker: r.running.Load, Name: "spare", Version: "1.2", Audit: audit.New(slog.New(slog.NewTextHandler(&r.logged, nil)))})
	r.Admin = r.service.As(Caller{Name: operator, Address: "here:1", Role: Administrator})
	tb.Cleanup(r.service.Close)
	tb.Cleanup(r.stop)
	return r
}

// scenario runs a test in a bubble, on a broker that has been started after prepare, unless that is nil.
func scenario(t *testing.T, prepare func(*policy.Settings), test func(*testing.T, *rig, *client)) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t)
		if r.rest = synctest.Wait; prepare != nil {
			prepare(&r.settings)
		}
		r.start()
		test(t, r, r.connect("app"))
	})
}

func (r *rig) start() {
	before := r.disk
	r.disk = &watchedStore{Store: value(journal.Open(journal.Options{Directory: r.directory, SegmentBytes: r.segmentBytes, NoSync: true, Logger: noLog}))}
	if before != nil {
		r.disk.damaged.Store(before.damaged.Load())
		r.disk.missing.Store(before.missing.Load())
	}
	r.running.Store(value(core.New(broker.Options{Settings: r.settings, Store: r.disk, Formats: []message.Format{wire.Format, amqp.Format},
		OpenSpool: func() (store.Store, error) { return memory.New(memory.Options{}), nil }, Logger: noLog, ConnectorURLs: []string{"tcp://here:1"}})))
}

func (r *rig) stop() {
	for _, c := range r.clients {
		c.disconnect()
	}
	if b := r.running.Swap(nil); b != nil {
		must(r.tb, b.Close())
	}
}

func (r *rig) restart() {
	r.stop()
	r.start()
	r.rest()
}

func (r *rig) size(name string) int64 { return value(r.Destination(named(name))).Size }

// all pages through a backlog.
func (r *rig) all(from Backlog, q PageQuery) (messages []Message) {
	for {
		page := value(r.Browse(r.tb.Context(), from, q))
		if messages, q.Cursor = append(messages, page.Items...), page.Next; page.Next == "" {
			return messages
		}
	}
}

func (r *rig) numbersIn(from Backlog) []int64 {
	return mapped(r.all(from, PageQuery{Limit: 700}), numberOf)
}

func numberOf(m Message) (number int64) {
	_, _ = fmt.Sscanf(m.ID, "ID:producer:0:0:%d", &number) // Another id gives 0.
	return number
}

// watchedStore lets a test see and spoil what the broker asks of its store.
type watchedStore struct {
	store.Store
	reads     atomic.Int64
	removes   atomic.Int64
	appending atomic.Pointer[func(*store.Batch)]
	// damaged and missing are keys.
	damaged, missing atomic.Uint64
	// full is set while the broker is at rest.
	full bool
}

// watch shows each batch to a function, or to none.
func (s *watchedStore) watch(appending func(*store.Batch)) { s.appending.Store(&appending) }

func (s *watchedStore) Start(completed func([]*store.Batch)) store.Contents {
	return s.Store.Start(func(batches []*store.Batch) {
		for _, batch := range batches {
			if s.full {
				batch.Err = store.ErrFull
			}
		}
		completed(batches)
	})
}

func (s *watchedStore) Append(batch *store.Batch) {
	if s.full {
		batch.Adds, batch.Removes = nil, nil
	}
	if see := s.appending.Load(); see != nil && *see != nil {
		(*see)(batch)
	}
	s.Store.Append(batch)
}

func (s *watchedStore) Remove(ref store.Ref) {
	s.removes.Add(1)
	s.Store.Remove(ref)
}

func (s *watchedStore) Read(keys []store.Key, visit func(store.Key, byte, []byte) bool) (damage error) {
	err := s.Store.Read(keys, func(key store.Key, format byte, payload []byte) bool {
		if s.reads.Add(1); key == s.damaged.Load() {
			damage = store.ErrDamaged
		}
		return damage == nil && (key == s.missing.Load() || visit(key, format, payload))
	})
	return errors.Join(err, damage)
}

// trait edits a message that is being made.
type trait func(*message.Content)

func transient(c *message.Content) { c.Persistent = false }

func with(name string, value any) trait {
	return func(c *message.Content) { c.Properties = c.Properties.With(name, value) }
}

func withBody(body message.Body) trait { return func(c *message.Content) { c.Body = body } }
func inGroup(id string) trait          { return func(c *message.Content) { c.GroupID = id } }
func sized(bytes int) trait {
	return withBody(message.Body{Kind: message.BytesBody, Bytes: make([]byte, bytes)})
}

// numbered gives a message its number as the property n.
func numbered(c *message.Content) { with("n", c.ID.Sequence)(c) }

func (r *rig) message(to string, traits ...trait) *message.Message {
	r.numbers++
	content := message.Content{Header: message.Header{
		ID:          message.ID{Producer: message.ClientID{Connection: "ID:producer"}, Sequence: r.numbers},
		Destination: named(to), Priority: message.DefaultPriority, Persistent: true,
	}}
	for _, edit := range traits {
		edit(&content)
	}
	return value(r.format.Compose(content))
}

// client is a connection and its peer.
type client struct {
	*core.Connection
	rig   *rig
	id    string
	turn  queue.Turn
	ended chan struct{}
	end   sync.Once
	made  int64
}

type peerOf struct{ *client }

func (p peerOf) Close(error)                             { p.end.Do(func() { close(p.ended) }) }
func (p peerOf) Done() <-chan struct{}                   { return p.ended }
func (peerOf) ConsumerClosed(*queue.Turn, info.Consumer) {}
func (peerOf) Protocol() string                          { return "test" }

func (r *rig) connect(name string) *client {
	c := &client{rig: r, id: "ID:" + name, ended: make(chan struct{})}
	c.Connection = value(r.running.Load().Connect(&c.turn, broker.Login{Connection: info.Connection{ID: c.id, ClientID: name}}, peerOf{c}))
	c.rest()
	r.clients = append(r.clients, c)
	return c
}

func (c *client) disconnect() {
	if (peerOf{c}).Close(nil); c.Connection != nil {
		c.Close(&c.turn, queue.Delivered{All: true})
		c.Connection = nil
		c.rest()
	}
}

func (c *client) rest() {
	c.turn.Finish()
	c.rig.rest()
}

func ignore(*queue.Turn, error) {}

// await makes a request, and waits for its answer.
func (c *client) await(request func(commit.Done)) error {
	outcome := make(chan error, 1)
	request(func(_ *queue.Turn, err error) { outcome <- err })
	c.rest()
	return <-outcome
}

// post sends without waiting.
func (c *client) post(m *message.Message, tx info.Transaction) {
	c.Send(&c.turn, m, broker.SendOptions{Transaction: tx}, ignore)
	c.turn.Finish()
}

func (c *client) send(count int, to string, traits ...trait) {
	for range count {
		c.post(c.rig.message(to, traits...), info.Transaction{})
	}
	must(c.rig.tb, c.await(func(done commit.Done) { c.Sync(&c.turn, done) }))
}

func (c *client) begin(global string) info.Transaction {
	id := info.Transaction{XA: true, Format: 7, Global: global, Branch: "b"}
	must(c.rig.tb, c.Begin(&c.turn, id))
	return id
}

func (c *client) prepare(id info.Transaction) {
	must(c.rig.tb, c.await(func(done commit.Done) {
		c.Prepare(&c.turn, id, func(t *queue.Turn, _ bool, err error) { done(t, err) })
	}))
}

// receiver is a consumer and its sink.
type receiver struct {
	*broker.Consumer
	client    *client
	congested atomic.Bool

	mu  sync.Mutex // guards got
	got []queue.Dispatch
}

func (r *receiver) Deliver(_ *queue.Turn, d queue.Dispatch) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.got = append(r.got, d)
}

func (*receiver) Drained(*queue.Turn) {}
func (r *receiver) Congested() bool   { return r.congested.Load() }

func (c *client) subscribe(from string, described info.Consumer) *receiver {
	defer c.rest()
	c.made++
	described.ID, described.Destination = message.ClientID{Connection: c.id, Value: c.made}, named(from)
	r := &receiver{client: c}
	r.Consumer = value(c.Subscribe(&c.turn, described, r))
	return r
}

func (c *client) consume(from string, prefetch int32) *receiver {
	return c.subscribe(from, info.Consumer{Prefetch: prefetch})
}

func (r *receiver) leave() {
	r.Close(&r.client.turn, queue.Delivered{})
	r.client.rest()
}

// settle deals with the messages that have come, and returns their numbers.
func (r *receiver) settle(do func(*queue.Turn, queue.Range)) (numbers []int64) {
	r.client.rest()
	r.mu.Lock()
	got := r.got
	r.got = nil
	r.mu.Unlock()
	for _, d := range got {
		do(&r.client.turn, queue.One(queue.Tag{Sequence: d.Sequence}))
		numbers = append(numbers, d.Message.ID.Sequence)
	}
	r.client.rest()
	return numbers
}

func (r *receiver) acknowledge(tx info.Transaction) []int64 {
	return r.settle(func(t *queue.Turn, span queue.Range) { must(r.client.rig.tb, r.Acknowledge(t, span, tx)) })
}

func (r *receiver) reject(cause string) []int64 {
	return r.settle(func(t *queue.Turn, span queue.Range) { r.Reject(t, span, cause) })
}

// drain acknowledges messages for as long as they come.
func (r *receiver) drain() (numbers []int64) {
	for {
		got := r.acknowledge(info.Transaction{})
		if numbers = append(numbers, got...); len(got) == 0 {
			return numbers
		}
	}
}
