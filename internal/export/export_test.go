package export

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/godwit-mq/godwit/internal/core/catalog"
	"github.com/godwit-mq/godwit/internal/core/policy"
	"github.com/godwit-mq/godwit/internal/core/session"
	"github.com/godwit-mq/godwit/internal/destination"
	"github.com/godwit-mq/godwit/internal/info"
	"github.com/godwit-mq/godwit/internal/message"
	amqpwire "github.com/godwit-mq/godwit/internal/protocol/amqp/wire"
	mqttwire "github.com/godwit-mq/godwit/internal/protocol/mqtt/wire"
	"github.com/godwit-mq/godwit/internal/protocol/openwire/wire"
	"github.com/godwit-mq/godwit/internal/route"
	"github.com/godwit-mq/godwit/internal/schedule"
	"github.com/godwit-mq/godwit/internal/store"
	"github.com/godwit-mq/godwit/internal/store/kahadb"
	"github.com/godwit-mq/godwit/internal/testkit"
)

var must = testkit.NoError

// fixture is a store.Reader that a test fills, and a kahadb.Visitor that lists what the export has.
type fixture struct {
	*testing.T
	Options
	contents store.Contents
	stored   map[uint64]*message.Message
	closing  error

	lists    map[string][]string
	exported []*message.Message
}

func newFixture(t *testing.T) *fixture {
	return &fixture{
		T: t, contents: store.Contents{Backlogs: map[store.BacklogID]store.Backlog{}}, stored: map[uint64]*message.Message{}, lists: map[string][]string{},
		Options: Options{
			Folder: filepath.Join(t.TempDir(), "out"), Layout: Layout{Data: "data", KahaDB: "data/kahadb", Scheduler: "data/b/scheduler"},
			Settings: policy.Settings{Routes: route.DefaultSettings(), Scheduler: true}, Formats: []message.Format{wire.Format, amqpwire.Format},
			Logger: slog.New(slog.DiscardHandler), Progress: func(string, uint64, uint64) {},
		},
	}
}

func (f *fixture) Contents() store.Contents { return f.contents }
func (f *fixture) Close() error             { return f.closing }

func (f *fixture) Read(keys []store.Key, visit func(store.Key, byte, []byte) bool) error {
	for _, key := range keys {
		if m := f.stored[store.SequenceOf(key)]; m != nil && !visit(key, m.Format.Code(), m.Wire) {
			break
		}
	}
	return nil
}

func (f *fixture) define(d catalog.Definition) store.BacklogID {
	f.contents.LastBacklog++
	f.contents.Backlogs[f.contents.LastBacklog] = store.Backlog{Definition: catalog.Encode(0, d).Data, Keys: new(store.Keys)}
	return f.contents.LastBacklog
}

func (f *fixture) queue(name string) store.BacklogID {
	return f.define(&catalog.Queue{Name: []byte(name)})
}

func subscription(clientID, name, topics string) *catalog.Subscription {
	return &catalog.Subscription{ClientID: []byte(clientID), Name: []byte(name), Topics: []byte(topics)}
}

func (f *fixture) content(to, text string) message.Content {
	id := message.ID{Producer: message.ClientID{Connection: "ID:test", Session: 1, Value: 1}, Sequence: int64(f.contents.LastSequence + 1)}
	return message.Content{
		Header: message.Header{ID: id, Destination: destination.Parse(to, destination.Queue), Persistent: true, Priority: 4},
		Body:   message.Body{Kind: message.TextBody, Bytes: []byte(text)},
	}
}

func (f *fixture) put(m *message.Message, rank uint8, into ...store.BacklogID) store.Key {
	f.contents.LastSequence++
	f.stored[f.contents.LastSequence] = m
	key := store.KeyOf(rank, f.contents.LastSequence)
	for _, id := range into {
		f.contents.Backlogs[id].Keys.Add(key)
	}
	return key
}

func (f *fixture) add(content message.Content, into ...store.BacklogID) store.Key {
	return f.put(testkit.Must(wire.Format.Compose(content)), 0, into...)
}

func (f *fixture) send(to, text string, into ...store.BacklogID) store.Key {
	return f.add(f.content(to, text), into...)
}

func (f *fixture) list(name string, frame []byte, suffix string) error {
	m, err := wire.DecodeStored(frame)
	if err != nil {
		return err
	}
	body, err := m.Body()
	f.lists[name], f.exported = append(f.lists[name], string(body.Bytes)+suffix), append(f.exported, m)
	return err
}

func (f *fixture) Queue(name string) error {
	f.lists[name] = nil
	return nil
}

func (f *fixture) Subscription(string, []byte) error { return nil }
func (f *fixture) Branch(kahadb.XID) error           { return nil }
func (f *fixture) Damage(err error) error            { return err }
func (f *fixture) Remark(string)                     {}

func (f *fixture) Message(frame []byte, in kahadb.Destination, debts []kahadb.Debt) (err error) {
	for _, debt := range debts {
		suffix := ""
		if debt.AckedBy != nil {
			suffix = " by " + debt.AckedBy.Global
		}
		err = errors.Join(err, f.list(strings.TrimSpace(in.Name+" "+debt.Subscription), frame, suffix))
	}
	return err
}

func (f *fixture) PreparedSend(frame []byte, to kahadb.Destination, id kahadb.XID) error {
	return f.list(id.Global, frame, " to "+to.Name)
}

func (f *fixture) Job(frame []byte, job kahadb.Job) error {
	return f.list("jobs", frame, fmt.Sprintf(" at %d x%d", job.Due, job.Repeats))
}

// expect exports, and checks what ActiveMQ would find and the words of each remark.
func (f *fixture) expect(want map[string][]string, remarks ...string) Report {
	f.Helper()
	report, err := Write(f.Context(), f, f.Options)
	must(f.T, err)
	var paths []string
	for _, folder := range report.Folders {
		paths = append(paths, filepath.Join(f.Folder, folder.Path))
	}
	must(f.T, kahadb.Read(f.Context(), testkit.Must(kahadb.Find(paths)), f))
	if diff := cmp.Diff(want, f.lists); diff != "" {
		f.Errorf("the export differs (-want +got):\n%s", diff)
	}
	if !slices.EqualFunc(report.Remarks, remarks, strings.Contains) {
		f.Errorf("got the remarks %q, want %q", report.Remarks, remarks)
	}
	return report
}

func (f *fixture) expectFailure(ctx context.Context, words string) {
	f.Helper()
	if _, err := Write(ctx, f, f.Options); err == nil || !strings.Contains(err.Error(), words) {
		f.Errorf("got %v, want an error with %q", err, words)
	}
	if left := testkit.Must(os.ReadDir(filepath.Dir(f.Folder))); len(left) > 0 {
		f.Errorf("a failed export has left %v", left)
	}
}

func TestAQueueKeepsItsOrderAndItsRedeliveryCounts(t *testing.T) {
	f := newFixture(t)
	none := testkit.Must(new(store.Keys).MarshalBinary())
	counted := new(store.Keys)
	counted.Add(store.KeyOf(5, 1))
	twice := testkit.Must(counted.MarshalBinary())
	q := f.define(&catalog.Queue{Name: []byte("q"), Paused: true, Consumed: catalog.Consumed{Redeliveries: [][]byte{none, twice}}})
	f.queue("empty")
	f.put(testkit.Must(wire.Format.Compose(f.content("q", "usual"))), 5, q)
	f.put(testkit.Must(wire.Format.Compose(f.content("topic://elsewhere", "urgent"))), 0, q)
	f.expect(map[string][]string{"q": {"urgent", "usual"}, "empty": nil}, "is paused")
	urgent, usual := f.exported[0], f.exported[1]
	if urgent.Destination.Path != "q" || urgent.OriginalDestination.Path != "elsewhere" || urgent.Redeliveries != 0 || usual.Redeliveries != 2 {
		t.Errorf("got %+v and %+v", urgent.Header, usual.Header)
	}
}

func TestAnAMQPMessageIsConverted(t *testing.T) {
	f := newFixture(t)
	content := f.content("q", "text")
	content.CorrelationID, content.Properties = "about", message.Map{{Name: "n", Value: int32(7)}}
	m := testkit.Must(amqpwire.Format.Compose(content))
	f.put(m, 0, f.queue("q"))
	f.expect(map[string][]string{"q": {"text"}})
	if got := f.exported[0]; got.CorrelationID != "about" || got.Property("n").Integer != 7 || got.ID != m.ID {
		t.Errorf("got %+v with %v", got.Header, got.Properties())
	}
}

func TestMessagesWithOneIDAllArriveAndNoOtherIDChanges(t *testing.T) {
	const others = 3000 // Enough for the filter to suspect some wrongly.
	f := newFixture(t)
	q, twice, want := f.queue("q"), f.content("q", "twice"), []string{"twice"}
	f.add(twice, q)
	for n := range others {
		f.send("q", fmt.Sprint(n), q)
		want = append(want, fmt.Sprint(n))
	}
	f.add(twice, q)
	f.expect(map[string][]string{"q": append(want, "twice")})
	for i, m := range f.exported[:others+1] {
		if m.ID != f.stored[uint64(i+1)].ID {
			t.Fatalf("message %d has the id %s", i+1, m.ID)
		}
	}
	if shown := wire.EnvelopeOf(f.exported[others+1]).TextID; shown != twice.ID.String() {
		t.Errorf("the repeat shows the id %q", shown)
	}
}

func TestSubscriptionsAreStoredUnderEachOfTheirTopics(t *testing.T) {
	f := newFixture(t)
	eu, wild := f.define(subscription("app", "eu", "prices.eu")), f.define(subscription("app", "wild", "prices.>"))
	shared := f.define(subscription("", "shared", "prices.us,other"))
	first, second := f.define(subscription("a:b", "c", "t")), f.define(subscription("a", "b:c", "t"))
	f.define(subscription("app", "advisories", "ActiveMQ.Advisory.Queue"))
	f.define(&catalog.Subscription{Name: []byte("ended"), Topics: []byte("t"), Consumed: catalog.Consumed{Held: true}})
	f.send("topic://prices.eu", "1", wild)
	f.send("topic://prices.us", "2", wild, shared)
	f.send("topic://prices.eu", "3", wild, eu)
	f.send("topic://prices.us", "forwarded", wild, eu)
	f.send("topic://t", "4", first, second)
	f.send("topic://t", "retained", f.define(new(catalog.Retained)))
	f.expect(map[string][]string{
		"prices.eu app:wild": {"1", "3"}, "prices.eu app:eu": {"3", "forwarded"}, "prices.us app:wild": {"2", "forwarded"},
		"prices.us godwit.shared:shared": {"2"}, "t a:b:c": {"4"}, "t a:b:c_": {"4"},
	}, `of client "godwit.shared"`, `as "b:c_"`, "advisories", "retained messages (1)", `"wild" of client "app", which has consumed out of order`, "5.15.9")
}

func TestAPreparedBranchIsRoutedAndHoldsWhatItConsumed(t *testing.T) {
	f := newFixture(t)
	in, durable := f.queue("in"), f.define(subscription("app", "d", "t"))
	f.queue("Consumer.a.VirtualTopic.v")
	prepared := catalog.NewBranch(info.Transaction{XA: true, Global: "xid"}, "")
	prepared.Acks = [][2]uint64{{uint64(in), f.send("in", "taken", in)}, {uint64(durable), f.send("topic://t", "read", durable)}}
	b := f.define(prepared)
	f.send("topic://VirtualTopic.v,queue://new", "sent", b)
	f.define(catalog.NewBranch(info.Transaction{XA: true, Global: "idle"}, ""))
	f.expect(map[string][]string{
		"in": {"taken by xid"}, "t app:d": {"read by xid"}, "new": nil, "Consumer.a.VirtualTopic.v": nil,
		"xid": {"sent to Consumer.a.VirtualTopic.v", "sent to VirtualTopic.v", "sent to new"},
	}, "has no stored work")
}

func TestJobsKeepTheirTimesAndRedeliveriesTheirBacklogs(t *testing.T) {
	f := newFixture(t)
	q, durable, jobs := f.queue("q"), f.define(subscription("app", "d", "t")), f.define(new(catalog.Scheduler))
	for _, job := range []schedule.Job{
		{ID: "repeated", Due: 1, Period: 5, Repeats: 2, Recurring: true},
		{ID: "to a queue", Due: 2, Backlog: uint64(q)}, {ID: "to a subscription", Backlog: uint64(durable)}, {ID: "to nothing", Backlog: 99},
	} {
		content := f.content("topic://t", job.ID)
		content.Properties = job.Attach(nil)
		f.add(content, jobs)
	}
	f.expect(map[string][]string{"q": nil, "t app:d": {"to a subscription"}, "jobs": {"repeated at 1 x2", "to a queue at 2 x0"}},
		"without the delay", "schedulerSupport")
	if direct, repeated, returning := f.exported[0], f.exported[1], f.exported[2]; len(direct.Properties()) > 0 ||
		repeated.Property(schedule.RepeatProperty).Integer == 0 || returning.Destination.Path != "q" {
		t.Errorf("got %v, %v and %v", direct.Properties(), repeated.Properties(), returning.Destination)
	}
}

func TestUnacknowledgedMQTTMessagesComeFirstInTheirBacklogs(t *testing.T) {
	const queueName = "Consumer.dev:EXACTLY_ONCE.VirtualTopic.b.>"
	f := newFixture(t)
	notes := f.define(&catalog.Session{ClientID: []byte("dev")})
	held := catalog.Consumed{Held: true, Holders: []store.BacklogID{notes}}
	filter := subscription("dev", "EXACTLY_ONCE:a/+", "a.*")
	filter.Consumed = held
	f.send("topic://a.1", "waiting", f.define(filter))
	f.send("topic://VirtualTopic.b.1", "waiting", f.define(&catalog.Queue{Name: []byte(queueName), Consumed: held}))
	for _, packet := range []mqttwire.Appender{
		&mqttwire.Publish{Topic: "a/1", Payload: []byte("in flight"), QoS: 2, ID: 1},
		&mqttwire.Publish{Topic: "b/1", Payload: []byte("in flight"), QoS: 2, ID: 2},
		&mqttwire.Publish{Topic: "c/1", QoS: 2, ID: 3},
		&mqttwire.Ack{Type: mqttwire.TypePubRec, ID: 4},
	} {
		content := session.NoteContent(packet.Append([]byte{1}, mqttwire.V5))
		content.ID = f.content("", "").ID
		f.add(content, notes)
	}
	f.expect(map[string][]string{"a.1 dev:EXACTLY_ONCE:a/+": {"in flight", "waiting"}, queueName: {"in flight", "waiting"}},
		"MQTT sessions (1)", "messages (1) whose client has unsubscribed")
}

func TestFoldersAreWhereMKahaDBLooks(t *testing.T) {
	f := newFixture(t)
	f.Layout.Filters = []Filter{{Pattern: destination.Parse("far.>", destination.Queue), Directory: "elsewhere"}}
	f.send("far.a", "1", f.queue("far.a"))
	f.send("near", "2", f.queue("near"))
	f.expectFailure(t.Context(), `no filter of mKahaDB matches "queue://near"`)

	f.Layout.Filters = append(f.Layout.Filters, Filter{PerDestination: true})
	report := f.expect(map[string][]string{"far.a": {"1"}, "near": {"2"}})
	logs := testkit.Must(fs.Glob(os.DirFS(f.Folder), "*/*/db-1.log"))
	if want := []string{"kahadb/queue#3a#2f#2fnear/db-1.log", "kahadb-2/queue#3a#2f#2ffar.#3e/db-1.log"}; !slices.Equal(logs, want) ||
		report.Folders[2] != (Folder{Path: "kahadb-2", Home: "elsewhere"}) {
		t.Errorf("got %q in %v", logs, report.Folders)
	}
}

func TestDamageStopsAnExportUnlessItIsSkipped(t *testing.T) {
	f := newFixture(t)
	q := f.queue("q")
	f.send("q", "1", q)
	f.put(nil, 0, q)
	f.put(&message.Message{Format: wire.Format, Wire: []byte("no frame")}, 0, q)
	f.send("q", "4", q)
	f.expectFailure(t.Context(), "message 2: a stored message is damaged")
	f.SkipDamaged = true
	f.expect(map[string][]string{"q": {"1", "4"}}, "damaged messages (2)")
}

func TestOnlyAWholeExportGetsItsName(t *testing.T) {
	f := newFixture(t)
	q := f.queue("q")
	f.send("q", "1", q)
	f.send("q", "2", q)
	interrupted, interrupt := context.WithCancel(t.Context())
	f.Progress = func(doing string, _, _ uint64) {
		if _, err := os.Stat(f.Folder); err == nil {
			t.Error("the folder has its name already")
		}
		if doing == "Writing" {
			interrupt()
		}
	}
	f.expectFailure(interrupted, "canceled")
	f.closing = errors.New("a broker has started")
	f.expectFailure(t.Context(), "a broker has started")
	f.define(new(catalog.Import))
	f.expectFailure(t.Context(), "did not finish")

	for suffix, words := range map[string]string{"": "name a new one", unfinishedSuffix: "delete it"} {
		kept := filepath.Join(f.Folder+suffix, "kept")
		must(t, os.MkdirAll(kept, 0o750))
		if _, err := Write(t.Context(), f, f.Options); err == nil || !strings.Contains(err.Error(), words) {
			t.Errorf("got %v, want an error with %q", err, words)
		}
		must(t, errors.Join(os.Remove(kept), os.Remove(f.Folder+suffix)))
	}
}
