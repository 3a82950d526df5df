package server

import (
	"bytes"
	"context"
	"errors"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/godwit-mq/godwit/internal/core/migrate"
	"github.com/godwit-mq/godwit/internal/core/policy"
	"github.com/godwit-mq/godwit/internal/destination"
	"github.com/godwit-mq/godwit/internal/info"
	"github.com/godwit-mq/godwit/internal/message"
	"github.com/godwit-mq/godwit/internal/protocol/mqtt/mqtttest"
	"github.com/godwit-mq/godwit/internal/protocol/openwire/client"
	"github.com/godwit-mq/godwit/internal/protocol/openwire/wire"
	"github.com/godwit-mq/godwit/internal/security"
	"github.com/godwit-mq/godwit/internal/store"
	"github.com/godwit-mq/godwit/internal/store/journal"
	"github.com/godwit-mq/godwit/internal/store/kahadb/kahadbtest"
)

// beside returns the options of a server beside a sample of ActiveMQ's data.
func beside(t *testing.T, sample string) Options {
	options := testOptions(t)
	options.Store.Foreign = kahadbtest.Unpack(t, sample, t.TempDir())
	options.Connectors[0] = DefaultConnector()
	options.Connectors[0].Scheme, options.Connectors[0].Listen.Address = "auto", "127.0.0.1:0"
	ranked := policy.Entry{Pattern: destination.Parse("ranked", destination.Queue), Policy: policy.Default()}
	ranked.Policy.Prioritized = true
	options.Broker.Policies = []policy.Entry{ranked}
	return options
}

// mover is the client of the samples, after the move.
type mover struct {
	*testing.T
	*client.Conn
	ctx     context.Context
	address string
}

func moveTo(t *testing.T, options Options) mover {
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	t.Cleanup(cancel)
	s, err := Start(ctx, options, slog.New(slog.DiscardHandler))
	must(t, err)
	t.Cleanup(func() { must(t, s.Close()) })
	m := mover{T: t, ctx: ctx, address: strings.TrimPrefix(s.URLs()[0], "auto://")}
	m.Conn = m.dial(client.Options{ClientID: "app", User: "ann", Password: "please"})
	return m
}

func (m mover) dial(options client.Options) *client.Conn {
	options.URL = "tcp://" + m.address
	conn, err := client.Dial(m.ctx, options)
	must(m.T, err)
	m.Cleanup(conn.Abort)
	return conn
}

func (m mover) send(to, text string, id message.ID) {
	must(m.T, m.Send(message.Content{
		Header:     message.Header{ID: id, Destination: destination.Parse(to, destination.Queue), Persistent: true},
		Properties: message.Map{{Name: "n", Value: int32(9)}}, Body: message.Body{Kind: message.TextBody, Bytes: []byte(text)},
	}))
}

// expect checks all that a consumer gets.
func (m mover) expect(from string, described info.Consumer, want ...string) (got []*client.Delivery) {
	m.Helper()
	described.Destination = destination.Parse(from, destination.Queue)
	consumer, err := m.Subscribe(described)
	must(m.T, err)
	var texts []string
	for {
		d, err := consumer.Pull(m.ctx, -1)
		if must(m.T, err); d == nil {
			break
		}
		body, err := d.Message.Body()
		must(m.T, err)
		got, texts = append(got, d), append(texts, string(body.Bytes))
	}
	if diff := cmp.Diff(want, texts); diff != "" {
		m.Errorf("%s %s (-want +got):\n%s", from, described.Subscription, diff)
	}
	return got
}

func TestImportedDataIsServed(t *testing.T) {
	for _, sample := range kahadbtest.Samples(t) {
		t.Run(sample, func(t *testing.T) {
			m, plain, isOld := moveTo(t, beside(t, sample)), info.Consumer{}, strings.HasPrefix(sample, "5.8")
			first := m.expect("orders", plain, "order 3", "order 4", "order 5", "order 6", "order 7", "order 8")[0].Message
			if first.Property("n").Integer != 3 || first.CorrelationID != "about 3" || !strings.HasPrefix(first.MessageID(), "ID:") {
				t.Errorf("got the header %+v and the properties %v", first.Header, first.Properties())
			}
			failedOver := m
			failedOver.Conn = m.dial(client.Options{ConnectionID: first.ID.Producer.Connection})
			failedOver.send("empty", "sent again", first.ID)
			m.expect("empty", plain)
			m.expect("ranked", plain, "priority 9", "priority 8", "priority 4", "priority 1")
			if got := m.expect("retried", plain, "retried")[0].Message.Redeliveries; got != 1 && !isOld {
				t.Errorf("got %d redeliveries", got)
			}

			m.send("topic://prices.eu", "new", message.ID{})
			m.expect("topic://prices.eu", info.Consumer{Subscription: "all"}, "eu 2", "eu 3", "eu 4", "new")
			m.expect("topic://prices.eu", info.Consumer{Subscription: "large", Selector: "n > 2"}, "eu 3", "eu 4", "new")
			m.expect("topic://prices.>", info.Consumer{Subscription: "wild"}, "eu 1", "eu 2", "eu 3", "eu 4", "us 1", "new")
			other := m
			other.Conn = m.dial(client.Options{})
			other.send("topic://quiet", "kept", message.ID{})
			m.expect("topic://quiet", info.Consumer{Subscription: "idle", NoLocal: true}, "kept") // An old one has not stored noLocal.

			m.expect("xa.in", plain, "left")
			m.expect("xa.out", plain)
			branch := info.Transaction{XA: true, Format: 7, Global: "global", Branch: "branch"}
			must(t, m.Request(&wire.TransactionInfo{Connection: m.ID(), Transaction: branch, Operation: wire.CommitTwoPhase}))
			m.expect("xa.out", plain, "prepared")
			m.expect("Consumer.a.VirtualTopic.t", plain, "fanned out")
			m.expect("topic://VirtualTopic.t", info.Consumer{Subscription: "virtual"}, "fanned out")
		})
	}
}

func TestAnImportedMQTTSubscriptionIsASession(t *testing.T) {
	m := moveTo(t, beside(t, "6.3.3"))
	must(t, m.Close())
	c := mqtttest.Connect(t, m.address, "app", mqtttest.Lingering(60))
	if p := c.Receive("21"); p.Topic != "sensors/a/heat" || p.QoS != 1 || !c.Accepted.SessionPresent {
		t.Errorf("got %v after %v", p, c.Accepted)
	}
}

func TestAnImportedMQTTQueueIsASession(t *testing.T) {
	const queue = "Consumer.dev:EXACTLY_ONCE.VirtualTopic.home.>"
	options := beside(t, "6.3.3")
	options.Store.Foreign, options.Connectors[0].MQTT.VirtualTopics = []string{t.TempDir()}, true
	kahadbtest.WriteQueue(t, options.Store.Foreign[0], queue, 1, func(n int) []byte {
		return frameOf(t, n, queue, topicNamed("VirtualTopic.home.door"), []byte("open"))
	})
	c := mqtttest.Connect(t, moveTo(t, options).address, "dev", mqtttest.Lingering(60))
	if p := c.Receive("open"); p.Topic != "home/door" || p.QoS != 2 {
		t.Errorf("got %v", p)
	}
}

func frameOf(tb testing.TB, n int, queue string, original destination.Name, body []byte) []byte {
	m, err := wire.Format.Compose(message.Content{
		Header: message.Header{
			ID:          message.ID{Producer: message.ClientID{Connection: "ID:old"}, Sequence: int64(n)},
			Destination: destination.Parse(queue, destination.Queue), OriginalDestination: original, Persistent: true,
		},
		Body: message.Body{Kind: message.BytesBody, Bytes: body},
	})
	if err != nil {
		tb.Fatal(err)
	}
	return kahadbtest.Frame(m.Wire)
}

func TestAnImportedWildcardSubscriptionCollectsUnderAuthorization(t *testing.T) {
	options, rights := beside(t, "6.3.3"), new(security.Rights)
	ann := security.Holders{Users: []string{"ann"}}
	rights.Add(topicNamed(">"), security.Grant{security.Write: ann, security.Admin: ann})
	rights.Add(topicNamed("prices.>"), security.Grant{security.Read: ann})
	options.Broker.Security.Authenticator, options.Broker.Security.Authorizer = doorman{}, rights
	m := moveTo(t, options)
	m.send("topic://prices.asia", "new", message.ID{})
	m.expect("topic://prices.>", info.Consumer{Subscription: "wild"}, "eu 1", "eu 2", "eu 3", "eu 4", "us 1", "new")
}

func wantRefusal(t *testing.T, err error, words string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), words) {
		t.Fatalf("got %v, want an error that says %q", err, words)
	}
}

func TestLaterStartsCheckActiveMQsData(t *testing.T) {
	options := beside(t, "6.3.3")
	must(t, cycle(options))
	options.Store.Foreign = kahadbtest.Unpack(t, "6.3.3", t.TempDir())
	if report, err := Import(t.Context(), options, ImportOptions{}, slog.New(slog.DiscardHandler)); err != nil || !report.Before {
		t.Fatalf("beside a copy: got %+v and %v", report, err)
	}
	must(t, os.RemoveAll(options.Store.Foreign[0]))
	must(t, cycle(options))

	options.Store.Foreign = kahadbtest.Unpack(t, "6.3.3-killed", t.TempDir())
	wantRefusal(t, cycle(options), "has changed since it was imported")
	must(t, os.RemoveAll(options.Store.Journal))
	must(t, cycle(options))
}

func TestAStoreInUseIsNeverOverwritten(t *testing.T) {
	options := testOptions(t)
	options.Broker.Destinations = []destination.Name{{Kind: destination.Queue, Path: "own"}}
	must(t, cycle(options))
	options.Store.Foreign = kahadbtest.Unpack(t, "6.3.3", t.TempDir())
	wantRefusal(t, cycle(options), "was never imported")
}

func TestDamageStopsAnImportUnlessItIsSkipped(t *testing.T) {
	options := beside(t, "6.3.3")
	path := filepath.Join(options.Store.Foreign[0], "db-1.log")
	log, err := os.ReadFile(path)
	must(t, err)
	touch(t, path, strings.Replace(string(log), "order 4", "ORDER 4", 1))
	wantRefusal(t, cycle(options), "in queue://orders is lost")
	without := options
	without.Store.Foreign = nil
	wantRefusal(t, cycle(without), "an import did not finish")

	if report, err := Import(t.Context(), options, ImportOptions{SkipDamaged: true}, slog.New(slog.DiscardHandler)); report.Skipped != 1 {
		t.Fatalf("got %+v and %v", report, err)
	}
	moveTo(t, options).expect("orders", info.Consumer{}, "order 3", "order 5", "order 6", "order 7", "order 8")
}

func TestANamedFolderHasToHoldSomething(t *testing.T) {
	options := beside(t, "6.3.3")
	named := ImportOptions{Folders: []string{options.Store.Foreign[0], filepath.Dir(options.Store.Foreign[1])}}
	_, err := Import(t.Context(), options, named, slog.New(slog.DiscardHandler))
	wantRefusal(t, err, "there is no data of ActiveMQ's in "+named.Folders[1])
}

func TestWipedMessagesAreNotImportedAgain(t *testing.T) {
	options := beside(t, "6.3.3")
	for _, options.Store.Wipe = range []bool{false, true, false} {
		must(t, cycle(options))
	}
	moveTo(t, options).expect("orders", info.Consumer{})
}

// besideTables is a Backend which, as a database does, finds ActiveMQ's data without the Foreign folders.
type besideTables struct {
	sole
	tables legacy
}

func (b besideTables) open(s *Server) (store.Source, error) {
	return besideTables{sole{s}, b.tables}, nil
}

func (b besideTables) Acquire(ctx context.Context, _ func(error)) (store.Store, error) {
	opened, err := journal.Open(b.journalOptions(b.options.Store, nil))
	if err != nil {
		return nil, err
	}
	return b.adopt(ctx, opened, "the tables", b.tables)
}

func TestABackupOfAnImportIsRestoredWithOrWithoutActiveMQsData(t *testing.T) {
	original, log := beside(t, "6.3.3"), slog.New(slog.DiscardHandler)
	stream, summary := backUp(t, original)
	for _, left := range []folders{nil, original.Store.Foreign} {
		options := original
		options.Store = testOptions(t).Store
		options.Store.Backend = besideTables{tables: left}
		must(t, Restore(t.Context(), options, bytes.NewReader(stream), summary, nil, log))
		m := moveTo(t, options)
		m.expect("ranked", info.Consumer{}, "priority 9", "priority 8", "priority 4", "priority 1")
		m.expect("xa.in", info.Consumer{}, "left")
	}
}

func TestOpenJournalImportsToo(t *testing.T) {
	options := beside(t, "6.3.3")
	s, err := newServer(options, slog.New(slog.DiscardHandler))
	must(t, err)
	opened, err := s.openJournal(t.Context())
	must(t, err)
	if imported, _ := migrate.NewTarget(opened).Imported(); len(imported) != 2 {
		t.Errorf("got the fingerprints %q", imported)
	}
	must(t, opened.Close())
}

// BenchmarkImport imports the KahaDB folder that GODWIT_KAHADB names, or else logs without an index.
func BenchmarkImport(b *testing.B) {
	folder := os.Getenv("GODWIT_KAHADB")
	if folder == "" {
		folder = b.TempDir()
		kahadbtest.WriteQueue(b, folder, "q", 300_000, func(n int) []byte {
			return frameOf(b, n, "q", destination.Name{}, make([]byte, 1024))
		})
	}
	var messages int64
	for b.Loop() {
		options := Options{Broker: policy.DefaultSettings(), Store: Store{Journal: b.TempDir(), Foreign: []string{folder}}}
		report, err := Import(b.Context(), options, ImportOptions{}, slog.New(slog.DiscardHandler))
		if err = errors.Join(err, os.RemoveAll(options.Store.Journal)); err != nil {
			b.Fatal(err)
		}
		for _, count := range report.Counts {
			messages += count.Messages
		}
	}
	b.ReportMetric(float64(messages)/b.Elapsed().Seconds(), "messages/s")
}
