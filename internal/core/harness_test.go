package core

import (
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"go.uber.org/goleak"

	"github.com/godwit-mq/godwit/internal/core/broker"
	"github.com/godwit-mq/godwit/internal/core/commit"
	"github.com/godwit-mq/godwit/internal/core/policy"
	"github.com/godwit-mq/godwit/internal/core/session"
	"github.com/godwit-mq/godwit/internal/destination"
	"github.com/godwit-mq/godwit/internal/info"
	"github.com/godwit-mq/godwit/internal/message"
	"github.com/godwit-mq/godwit/internal/protocol/openwire/wire"
	"github.com/godwit-mq/godwit/internal/queue"
	"github.com/godwit-mq/godwit/internal/store"
	"github.com/godwit-mq/godwit/internal/store/journal"
	"github.com/godwit-mq/godwit/internal/store/memory"
	"github.com/godwit-mq/godwit/internal/testkit"
	"github.com/godwit-mq/godwit/internal/usage"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

var (
	silent        = slog.New(slog.DiscardHandler)
	noTransaction info.Transaction
	errUnanswered = errors.New("no answer yet")
)

const (
	deadLetterQueue  = "ActiveMQ.DLQ"
	schedulerService = "ActiveMQ.Scheduler.Management"
	// These are as the manual gives them.
	deadLetterRetry, rejectedAgainDelay, tidyPeriod = time.Second, time.Minute, 5 * time.Second
	parkedBytes, unwrittenBytes, slotBytes          = 16 << 20, 16 << 20, 100
)

func named(text string) destination.Name { return destination.Parse(text, destination.Queue) }

var must, wantError = testkit.NoError, testkit.ErrorIs

func same[T comparable](tb testing.TB, what string, got, want T) {
	tb.Helper()
	if got != want {
		tb.Fatalf("%s: got %v, want %v", what, got, want)
	}
}

func sameList[T comparable](tb testing.TB, what string, got []T, want ...T) {
	tb.Helper()
	if !slices.Equal(got, want) {
		tb.Fatalf("%s: got %v, want %v", what, got, want)
	}
}

// upTo returns the numbers from 1 to last.
func upTo(last int) (numbers []int64) {
	for n := range int64(last) {
		numbers = append(numbers, n+1)
	}
	return numbers
}

// rig is a broker with its clients. Most tests run it in a synctest bubble, where time passes only when all is at rest.
type rig struct {
	*Core
	tb        testing.TB
	settings  policy.Settings
	disk      *disk
	openStore func() store.Store
	openSpool func() (store.Store, error)
	// numbers gives each message of a test its own number, which is the sequence in its id.
	numbers atomic.Int64
	clients []*client
}

func newRig(tb testing.TB) *rig {
	r := &rig{tb: tb, settings: policy.DefaultSettings(), disk: new(disk)}
	r.openStore = func() store.Store { return r.disk }
	r.openSpool = func() (store.Store, error) { return memory.New(memory.Options{}), nil }
	return r
}

// scenario runs a test in a bubble, on a broker that has been started after prepare, unless that is nil.
func scenario(t *testing.T, prepare func(*rig), test func(*testing.T, *rig)) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t)
		if prepare != nil {
			prepare(r)
		}
		r.start()
		test(t, r)
	})
}

func (r *rig) useJournal() {
	directory := r.tb.TempDir()
	r.openStore = func() store.Store {
		opened, err := journal.Open(journal.Options{Directory: directory, SegmentBytes: 4 << 20, NoSync: true, Logger: silent})
		must(r.tb, err)
		return opened
	}
}

func (r *rig) start() {
	var err error
	r.Core, err = New(broker.Options{Settings: r.settings, Store: r.openStore(), OpenSpool: r.openSpool,
		Formats: []message.Format{wire.Format}, Logger: silent})
	must(r.tb, err)
	r.tb.Cleanup(r.stop)
}

func (r *rig) stop() {
	if r.Core == nil {
		return
	}
	for _, c := range r.clients {
		c.disconnect()
	}
	err := r.Close()
	r.Core, r.clients = nil, nil
	must(r.tb, err)
}

func (r *rig) restart() {
	r.stop()
	r.start()
}

func (r *rig) reload() { must(r.tb, r.Reload(r.settings)) }

// setPolicy gives the destinations that a pattern matches an edited default policy.
func (r *rig) setPolicy(pattern string, edit func(*policy.Policy)) {
	entry := policy.Entry{Pattern: named(pattern), Policy: policy.Default()}
	edit(&entry.Policy)
	r.settings.Policies = append(slices.DeleteFunc(slices.Clone(r.settings.Policies),
		func(old policy.Entry) bool { return old.Pattern == entry.Pattern }), entry)
}

func (r *rig) size(name string) int64 { return r.Inspect.Figures(named(name)).Size }

// heldBytes returns the meters that are not at zero, but for those of what topics retain.
func (r *rig) heldBytes() map[string]int64 {
	held := map[string]int64{}
	for name, meter := range map[string]*usage.Meter{
		"memory": r.Quota.Memory, "uncommitted": r.Quota.Uncommitted, "unwritten": r.Quota.Unwritten, "parked": r.Quota.Blocked, "cached": r.Quota.Cached,
		"accepted": &r.Quota.Transit.Accepted, "in flight": &r.Quota.Queues.InFlight.Meter,
	} {
		if meter.Used() != 0 {
			held[name] = meter.Used()
		}
	}
	if r.Log.SpoolUsage() != 0 {
		held["spool"] = r.Log.SpoolUsage()
	}
	return held
}

func (r *rig) wantNothingHeld() {
	r.tb.Helper()
	if held := r.heldBytes(); len(held) > 0 {
		r.tb.Fatalf("bytes are still held: %v", held)
	}
}

// trait edits a message that is being made.
type trait func(*message.Content)

func transient(c *message.Content) { c.Persistent = false }

func with(name string, value any) trait {
	return func(c *message.Content) { c.Properties = c.Properties.With(name, value) }
}

func sized(bytes int) trait {
	return func(c *message.Content) { c.Body = message.Body{Kind: message.BytesBody, Bytes: make([]byte, bytes)} }
}

func inGroup(id string) trait         { return func(c *message.Content) { c.GroupID = id } }
func ofPriority(priority uint8) trait { return func(c *message.Content) { c.Priority = priority } }
func expiringAt(millis int64) trait   { return func(c *message.Content) { c.Expiration = millis } }

// message makes the next message, which is persistent unless a trait says otherwise.
func (r *rig) message(to string, traits ...trait) *message.Message {
	content := message.Content{Header: message.Header{
		ID:          message.ID{Producer: message.ClientID{Connection: "ID:producer"}, Sequence: r.numbers.Add(1)},
		Destination: named(to), Priority: message.DefaultPriority, Persistent: true,
	}}
	for _, edit := range traits {
		edit(&content)
	}
	m, err := wire.Format.Compose(content)
	must(r.tb, err)
	return m
}

// browse lists the numbers of a queue's messages.
func (r *rig) browse(name string) []int64 {
	c := r.connect("browser")
	defer c.disconnect()
	browser := c.subscribe(info.Consumer{Destination: named(name), Browser: true, Prefetch: 1 << 30})
	same(r.tb, "ends of browsing", browser.drains.Load(), 1)
	return numbersOf(browser.take())
}

// client is a connection and its peer.
type client struct {
	*Connection
	rig             *rig
	session         *session.Session
	turn            queue.Turn
	ended           chan struct{}
	end             sync.Once
	reason          error
	closedConsumers atomic.Int64
}

type peerOf struct{ *client }

func (p peerOf) Close(reason error) {
	p.end.Do(func() {
		p.reason = reason
		close(p.ended)
	})
}

func (p peerOf) Done() <-chan struct{}                     { return p.ended }
func (p peerOf) ConsumerClosed(*queue.Turn, info.Consumer) { p.closedConsumers.Add(1) }

func (r *rig) login(login broker.Login) (c *client, err error) {
	c = &client{rig: r, ended: make(chan struct{})}
	c.Connection, err = r.Connect(&c.turn, login, peerOf{c})
	c.turn.Finish()
	return c, err
}

func loginOf(id, clientID string) broker.Login {
	login := broker.Login{Connection: info.Connection{ID: id, ClientID: clientID}}
	login.Credentials.User = clientID
	return login
}

func (r *rig) connect(name string) *client {
	c, err := r.login(loginOf("ID:"+name, name))
	must(r.tb, err)
	r.clients = append(r.clients, c)
	return c
}

func (c *client) disconnect() {
	if (peerOf{c}).Close(nil); c.Connection != nil {
		c.Close(&c.turn, queue.Delivered{All: true})
		c.turn.Finish()
		c.Connection = nil
	}
}

// rest finishes the client's turn, and waits until the broker has done all that it can.
func (c *client) rest() {
	c.turn.Finish()
	synctest.Wait()
}

// answer is the outcome of a request.
type answer struct{ outcome atomic.Pointer[error] }

func (a *answer) done(_ *queue.Turn, err error) {
	if a.outcome.Swap(&err) != nil {
		panic("a request was answered twice")
	}
}

func (a *answer) err() error {
	if outcome := a.outcome.Load(); outcome != nil {
		return *outcome
	}
	return errUnanswered
}

// post sends without waiting.
func (c *client) post(m *message.Message, id info.Transaction) *answer {
	a := new(answer)
	c.Send(&c.turn, m, broker.SendOptions{Transaction: id}, a.done)
	c.turn.Finish()
	return a
}

func (c *client) try(m *message.Message) error {
	a := c.post(m, noTransaction)
	c.rest()
	return a.err()
}

// send sends so many messages, which have to be confirmed.
func (c *client) send(count int, to string, traits ...trait) {
	c.rig.tb.Helper()
	answers := make([]*answer, count)
	for i := range answers {
		answers[i] = c.post(c.rig.message(to, traits...), noTransaction)
	}
	c.rest()
	for _, a := range answers {
		must(c.rig.tb, a.err())
	}
}

func (c *client) begin(xa bool) info.Transaction {
	id := info.Transaction{Connection: c.Info.ID, Local: transactionNumbers.Add(1)}
	if xa {
		id = info.Transaction{XA: true, Global: fmt.Sprint(id.Local)}
	}
	must(c.rig.tb, c.Begin(&c.turn, id))
	return id
}

var transactionNumbers atomic.Int64

// step is what Commit, CommitPrepared and Rollback have in common.
type step func(*Connection, *queue.Turn, info.Transaction, commit.Done)

var (
	commitNow      step = (*Connection).Commit
	commitPrepared step = (*Connection).CommitPrepared
	rollback       step = (*Connection).Rollback
)

func prepare(c *Connection, t *queue.Turn, id info.Transaction, done commit.Done) {
	c.Prepare(t, id, func(t *queue.Turn, _ bool, err error) { done(t, err) })
}

// inDoubt lists the prepared branches.
func (c *client) inDoubt() []info.Transaction {
	c.rig.tb.Helper()
	ids, err := c.Recover(&c.turn)
	must(c.rig.tb, err)
	return ids
}

func (c *client) do(request step, id info.Transaction) error {
	var a answer
	request(c.Connection, &c.turn, id, a.done)
	c.rest()
	return a.err()
}

// receiver is a consumer and its sink.
type receiver struct {
	*broker.Consumer
	client    *client
	congested atomic.Bool
	drains    atomic.Int64
	flushes   atomic.Int64

	mu  sync.Mutex // guards got
	got []queue.Dispatch
}

func (r *receiver) Deliver(t *queue.Turn, d queue.Dispatch) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.got = append(r.got, d)
	t.Flush(r)
}

func (r *receiver) Flush() { r.flushes.Add(1) }

func (r *receiver) Drained(*queue.Turn) { r.drains.Add(1) }
func (r *receiver) Congested() bool     { return r.congested.Load() }

func (c *client) open(described info.Consumer) *receiver {
	r := &receiver{client: c}
	var err error
	r.Consumer, err = c.Subscribe(&c.turn, described, r)
	must(c.rig.tb, err)
	c.turn.Finish()
	return r
}

func (c *client) subscribe(described info.Consumer) *receiver {
	defer c.rest()
	return c.open(described)
}

func (c *client) consume(from string, prefetch int32) *receiver {
	return c.subscribe(info.Consumer{Destination: named(from), Prefetch: prefetch})
}

// take returns what has come since the last call.
func (r *receiver) take() (got []queue.Dispatch) {
	r.mu.Lock()
	defer r.mu.Unlock()
	got, r.got = r.got, nil
	return got
}

// drain acknowledges messages for as long as they come, and returns their numbers.
func (r *receiver) drain() (numbers []int64) {
	for got := r.take(); len(got) > 0; got = r.take() {
		numbers = append(numbers, numbersOf(got)...)
		r.acknowledge(noTransaction, got...)
	}
	return numbers
}

func (r *receiver) acknowledge(id info.Transaction, got ...queue.Dispatch) {
	must(r.client.rig.tb, r.Acknowledge(&r.client.turn, rangeOf(got...), id))
	r.client.rest()
}

func (r *receiver) leave() {
	r.Close(&r.client.turn, queue.Delivered{})
	r.client.rest()
}

func tagOf(d queue.Dispatch) queue.Tag {
	return queue.Tag{Sequence: d.Sequence, Check: d.Message.ID.Sequence, Destination: d.Destination}
}

func rangeOf(got ...queue.Dispatch) queue.Range {
	return queue.Range{First: tagOf(got[0]), Last: tagOf(got[len(got)-1]), Count: len(got)}
}

func numbersOf(got []queue.Dispatch) (numbers []int64) {
	for _, d := range got {
		numbers = append(numbers, d.Message.ID.Sequence)
	}
	return numbers
}
