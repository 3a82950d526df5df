package admin

import (
	"cmp"
	"context"
	"encoding/json"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"
	"unicode/utf8"

	"github.com/godwit-mq/godwit/internal/core/policy"
	"github.com/godwit-mq/godwit/internal/info"
	"github.com/godwit-mq/godwit/internal/message"
)

func TestAllOfALargeDeadLetterQueueCanBeListed(t *testing.T) {
	scenario(t, nil, func(t *testing.T, r *rig, c *client) {
		c.send(5000, "work")
		c.consume("work", 5000).reject("boom")
		r.restart()
		sameList(t, "dead letters", r.numbersIn(dlq), between(1, 5000)...)
	})
}

func TestAPageReadsAsMuchWhereverItIsAndASelectorBoundsIt(t *testing.T) {
	scenario(t, nil, func(t *testing.T, r *rig, c *client) {
		c.send(maxScanned+500, "q", numbered)
		q := PageQuery{Selector: "n > 10400"}
		page := value(r.Browse(t.Context(), queueNamed("q"), q))
		same(t, "the first page", [3]int{len(page.Items), page.Scanned, int(page.Total)}, [3]int{0, maxScanned, maxScanned + 500})
		sameList(t, "selected", mapped(r.all(queueNamed("q"), q), numberOf), between(10401, 10500)...)
		reads := func(cursor string) int64 {
			before := r.disk.reads.Load()
			same(t, "items", len(value(r.Browse(t.Context(), queueNamed("q"), PageQuery{Cursor: cursor})).Items), DefaultPageSize)
			return r.disk.reads.Load() - before
		}
		same(t, "reads for a late page", reads(page.Next), reads(""))
	})
}

func TestBrowsingShowsEveryHomeAndWhatIsInFlightInDispatchOrder(t *testing.T) {
	prepare := func(s *policy.Settings) { s.DefaultPolicy.Prioritized, s.DefaultPolicy.MemoryBytes = true, 64<<10 }
	scenario(t, prepare, func(t *testing.T, r *rig, c *client) {
		random, priorities := rand.New(rand.NewPCG(1, 2)), map[int64]uint8{}
		for range 7 { // A message goes to the spool only once earlier ones have arrived and filled the memory.
			c.send(500, "q", numbered, func(m *message.Content) {
				m.Priority, m.Persistent = uint8(random.IntN(4)*3), random.IntN(2) == 0
				priorities[m.ID.Sequence] = m.Priority
			})
		}
		c.subscribe("q", info.Consumer{Prefetch: 2400, Selector: "n % 5 <> 0"})
		want := between(1, 3500)
		slices.SortStableFunc(want, func(a, b int64) int { return cmp.Compare(priorities[b], priorities[a]) })
		listed := r.all(queueNamed("q"), PageQuery{Limit: 333})
		sameList(t, "order", mapped(listed, numberOf), want...)
		inFlight := slices.DeleteFunc(listed, func(m Message) bool { return !m.InFlight })
		same(t, "in flight", len(inFlight), 2400)
		same(t, "their consumer", inFlight[0].Consumer, "ID:app:0:1")
		same(t, "spooled", r.Overview().Temp.Bytes > 0, true)
	})
}

func TestSizeAgreesWithBrowsingAfterResendsAndExpiries(t *testing.T) {
	scenario(t, nil, func(t *testing.T, r *rig, c *client) {
		agree := func(want int64) {
			t.Helper()
			same(t, "size", r.size("q"), want)
			same(t, "browsed", int64(len(r.numbersIn(queueNamed("q")))), want)
		}
		soon := func(m *message.Content) { m.Expiration = time.Now().UnixMilli() + 1000 }
		for range 2 { // as a failover client does
			r.numbers = 0
			c.send(50, "q")
			c.send(30, "q", soon)
		}
		agree(80)
		c.consume("q", 10)
		agree(80)
		c.disconnect()
		time.Sleep(time.Minute)
		agree(50)
		r.restart()
		agree(50)
		r.connect("app").consume("q", 7).drain()
		agree(0)
		same(t, "dead letters", r.size("ActiveMQ.DLQ"), 30)
	})
}

func TestAMessageIsFoundByKeyOrID(t *testing.T) {
	scenario(t, nil, func(t *testing.T, r *rig, c *client) {
		c.send(3, "q", withBody(message.Body{Kind: message.TextBody, Bytes: []byte(strings.Repeat("é", 1000))}))
		c.consume("q", 1)
		for _, listed := range r.all(queueNamed("q"), PageQuery{}) {
			same(t, "preview", listed.Body.Text, strings.Repeat("é", PreviewBytes/2))
			for _, id := range []string{listed.ID, listed.Key} {
				found := value(r.Message(t.Context(), queueNamed("q"), id, 0))
				same(t, "found", [3]any{found.Key, found.InFlight, len(found.Body.Text)}, [3]any{listed.Key, listed.InFlight, 2000})
			}
		}
		for _, id := range []string{"", "12", "ID:none"} {
			wantError(t, errorOf(r.Message(t.Context(), queueNamed("q"), id, 0)), ErrNotFound)
		}
	})
}

func TestBadRequestsForPagesAreRefused(t *testing.T) {
	scenario(t, nil, func(t *testing.T, r *rig, c *client) {
		c.send(1, "q")
		for _, q := range []PageQuery{{Selector: "a =="}, {Cursor: "x"}, {Limit: -1}, {BodyBytes: -1}} {
			wantError(t, errorOf(r.Browse(t.Context(), queueNamed("q"), q)), ErrInvalid)
			wantError(t, errorOf(r.Jobs(t.Context(), q)), ErrInvalid)
		}
		for from, want := range map[Backlog]error{
			{}: ErrInvalid, queueNamed("topic://t"): ErrInvalid, queueNamed("none"): ErrNotFound, {Subscription: "none"}: ErrNotFound,
		} {
			wantError(t, errorOf(r.Browse(t.Context(), from, PageQuery{})), want)
		}
		ctx, cancel := context.WithCancel(t.Context())
		cancel()
		wantError(t, errorOf(r.Browse(ctx, queueNamed("q"), PageQuery{})), context.Canceled)
	})
}

func TestBodiesOfEveryKindAreShownWithinTheLimit(t *testing.T) {
	nested := message.Map{{Name: "b", Value: []any{int8(1), nil, math.NaN(), message.Char('x')}}, {Name: "a<", Value: []byte{1}}}
	for _, c := range []struct {
		body      message.Body
		limit     int
		text      string
		data      int
		truncated bool
	}{
		{message.Body{}, 9, "", 0, false},
		{message.Body{Kind: message.TextBody, Bytes: []byte("a€b")}, 3, "a", 0, true},
		{message.Body{Kind: message.TextBody, Bytes: []byte("a\xffb")}, 3, "a\uFFFDb", 0, false},
		{message.Body{Kind: message.BytesBody, Bytes: []byte("a€b")}, 3, "a", 3, true},
		{message.Body{Kind: message.BytesBody, Bytes: []byte{0xff, 1}}, 3, "", 2, false},
		{message.Body{Kind: message.ObjectBody, Bytes: []byte("java")}, 9, "", 4, false},
		{message.Body{Kind: message.MapBody, Map: nested}, 99, `{"b": [1, null, "NaN", "x"], "a<": "AQ=="}`, 0, false},
		{message.Body{Kind: message.MapBody, Map: nested}, 9, `{"b": [1,`, 0, true},
		{message.Body{Kind: message.StreamBody, Stream: []any{true, 1.5}}, 11, `[true, 1.5]`, 0, false},
	} {
		shown := bodyOf(c.body, c.limit)
		same(t, shown.Kind, [3]any{shown.Text, len(shown.Data), shown.Truncated}, [3]any{c.text, c.data, c.truncated})
	}
}

func FuzzClientsTextIsShownValidAndBounded(f *testing.F) {
	f.Add("a\xff\"€", "x: ID:a-1:2 {b}\n", uint8(12))
	f.Fuzz(func(t *testing.T, name, text string, limit uint8) {
		shown := bodyOf(message.Body{Kind: message.MapBody, Map: message.Map{{Name: name, Value: []any{text, []byte(text)}}}}, int(limit))
		if len(shown.Text) > int(limit) || !utf8.ValidString(shown.Text) || !shown.Truncated && !json.Valid([]byte(shown.Text)) {
			t.Fatalf("the map is shown as %+v", shown)
		}
		if cause := generalize(text); !utf8.ValidString(cause) || len(cause) > 300 {
			t.Fatalf("the cause is shown as %q", cause)
		}
	})
}

func TestASentMessageHasWhatItsDraftSays(t *testing.T) {
	scenario(t, nil, func(t *testing.T, r *rig, _ *client) {
		properties := []Property{{"a", "string", "x"}, {"b", "boolean", "true"}, {"c", "byte", "-1"}, {"d", "short", "300"}, {"e", "int", "70000"},
			{"f", "long", "9007199254740993"}, {"g", "float", "0.1"}, {"h", "double", "0.1"}, {"i", "char", "é"}, {"j", "bytes", "AQI="}}
		id := value(r.Send(named("q"), Draft{Text: "secret", Properties: properties, Priority: new(0), TimeToLiveMillis: math.MaxInt32,
			CorrelationID: "c", ReplyTo: "topic://back", Type: "t", GroupID: "g"}))
		r.restart()
		m := value(r.Message(t.Context(), queueNamed("q"), id, 0))
		sameList(t, "properties", m.Properties, properties...)
		sameList[any](t, "headers", []any{m.Body.Text, m.Priority, m.Expiration.Sub(m.Timestamp), m.CorrelationID, m.ReplyTo, m.Type, m.GroupID},
			"secret", 0, math.MaxInt32*time.Millisecond, "c", "topic://back", "t", "g")
		for _, bad := range []Draft{
			{Priority: new(10)}, {DelayMillis: -1}, {TimeToLiveMillis: math.MaxInt64}, {Text: "a", Data: []byte{}}, {ReplyTo: "a?b"},
			{Properties: []Property{{"a", "byte", "secret"}}}, {Properties: []Property{{"a", "date", "1"}}}, {Properties: []Property{{}}},
			{Properties: []Property{{Name: "a"}, {Name: "a"}}}, {Properties: []Property{{Name: "AMQ_SCHEDULED_CRON", Value: "never"}}},
		} {
			wantError(t, errorOf(r.Send(named("q"), bad)), ErrInvalid)
		}
		for _, to := range []string{"", "a.>", "a?b", "topic://ActiveMQ.Advisory.Queue", "ActiveMQ.Scheduler.Management"} {
			wantError(t, errorOf(r.Send(named(to), Draft{})), ErrInvalid)
		}
		same(t, "size", r.size("q"), 1)
		if log := r.logged.String(); !strings.Contains(log, "action=send user=olga from=here:1 target=queue://q") || strings.Contains(log, "secret") {
			t.Fatalf("the log is %s", log)
		}
	})
}
