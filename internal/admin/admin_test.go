package admin

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"math"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/godwit-mq/godwit/internal/core/policy"
	"github.com/godwit-mq/godwit/internal/destination"
	"github.com/godwit-mq/godwit/internal/info"
	"github.com/godwit-mq/godwit/internal/message"
	"github.com/godwit-mq/godwit/internal/store"
)

func nameOfDestination(d Destination) string { return d.Name }

func TestFiguresFollowTheTrafficAndTotalsOutliveADestination(t *testing.T) {
	scenario(t, nil, func(t *testing.T, r *rig, c *client) {
		arrived := func(m *message.Content) { m.InTime = time.Now().UnixMilli() }
		c.send(1, "q", sized(100), arrived)
		time.Sleep(time.Second)
		c.send(2, "q", sized(400), arrived)
		time.Sleep(time.Second)
		consumer := c.consume("q", 2)
		must(t, c.AddProducer(&c.turn, info.Producer{ID: message.ClientID{Connection: c.id}, Destination: named("q")}))
		f := value(r.Destination(named("q"))).Figures
		least := f.MinMessageBytes
		same(t, "figures", f, Figures{Size: 3, InFlight: 2, Enqueued: 3, Dispatched: 2, Consumers: 1, Producers: 1, EnqueuedBytes: 3*least + 600,
			MinMessageBytes: least, MaxMessageBytes: least + 300, AverageMessageBytes: least + 200, MinWaitMillis: 1000, MaxWaitMillis: 2000, AverageWaitMillis: 1500})
		same(t, "totals", r.Overview().Totals, f)
		wantError(t, r.DeleteDestination(named("q")), ErrConflict)
		consumer.acknowledge(info.Transaction{})
		c.disconnect()
		r.connect("other")
		must(t, r.DeleteDestination(named("q")))
		wantError(t, r.DeleteDestination(named("q")), ErrNotFound)
		o := r.Overview()
		sameList(t, "overview", []int64{o.Totals.Size, o.Totals.Enqueued, o.Totals.Dequeued, o.Connections, o.TotalConnections, o.UptimeSeconds,
			o.Discards["with_destination"]}, 0, 3, 2, 1, 2, 2, 1)
	})
}

func TestListingsAreFilteredSortedAndPaged(t *testing.T) {
	scenario(t, nil, func(t *testing.T, r *rig, c *client) {
		must(t, r.CreateDestination(named("topic://b")))
		wantError(t, r.CreateDestination(named("temp-queue://t")), ErrInvalid)
		c.send(2, "Shop.c")
		c.send(1, "shop.a")
		c.send(2, "d")
		for q, want := range map[Query]string{
			{}:                               "[Shop.c b d shop.a] 4",
			{Descending: true, Limit: 1}:     "[shop.a] 4",
			{Filter: "SHOP"}:                 "[Shop.c shop.a] 2",
			{Kind: destination.Topic}:        "[b] 1",
			{Sort: "size", Descending: true}: "[Shop.c d shop.a b] 4",
			{Offset: 1, Limit: math.MaxInt}:  "[b d shop.a] 4",
			{Offset: 9}:                      "[] 4",
		} {
			page := value(r.Destinations(q))
			same(t, fmt.Sprintf("%+v", q), fmt.Sprint(mapped(page.Items, nameOfDestination), page.Total), want)
		}
		wantError(t, errorOf(r.Destinations(Query{Sort: "colour"})), ErrInvalid)
		wantError(t, errorOf(r.Destinations(Query{Offset: -1})), ErrInvalid)

		time.Sleep(time.Second)
		other := r.connect("ab")
		other.consume("shop.>", 5)
		c.subscribe("topic://b", info.Consumer{Subscription: "s", Prefetch: 1})
		must(t, c.AddProducer(&c.turn, info.Producer{Destination: named("d,e")}))
		c.send(3, "topic://b")
		sameList(t, "connections", mapped(value(r.Connections(Query{Sort: "since"})).Items, func(c Connection) string { return c.ID + c.Protocol }), "ID:apptest", "ID:abtest")
		consumers := func(q Query) []string {
			return mapped(value(r.Consumers(q)).Items, func(c Consumer) string { return fmt.Sprint(c.Destination, " ", c.InFlight, c.Pending) })
		}
		sameList(t, "of a queue", consumers(Query{Destination: named("shop.a")}), "queue://shop.> 1 0")
		sameList(t, "of a connection", consumers(Query{Connection: c.id}), "topic://b 1 2")
		same(t, "producers", value(r.Producers(Query{Destination: named("e")})).Total, 1)
		s := value(r.Subscriptions(Query{Destination: named("topic://b")})).Items[0]
		same(t, "subscription", [3]any{s.Name, s.Active, s.Size}, [3]any{"s", true, r.size("topic://b")})
		must(t, r.CloseConnection(other.id))
		<-other.ended
		wantError(t, r.CloseConnection("ID:none"), ErrNotFound)
	})
}

func (r *rig) makeQueues(count int) {
	c := r.connect("maker")
	for i := range count {
		c.post(r.message(fmt.Sprint("many.", i)), info.Transaction{})
	}
	c.send(0, "")
}

func TestThousandsOfDestinationsAreListedWhileTrafficFlows(t *testing.T) {
	const queues = 3000
	scenario(t, nil, func(t *testing.T, r *rig, c *client) {
		r.makeQueues(queues)
		if n := testing.AllocsPerRun(1, func() { value(r.Destinations(Query{})) }); n > 2*queues {
			t.Fatalf("a listing makes %v allocations", n)
		}
		consumer := c.consume("busy", 200)
		var scraping sync.WaitGroup
		scraping.Go(func() {
			for range 5 {
				if total := value(r.Destinations(Query{Filter: "many."})).Total; total != queues || r.Overview().Totals.Size < queues {
					t.Errorf("listed %d queues", total)
				}
			}
		})
		for i := range 200 {
			c.post(r.message(fmt.Sprint("busy,new.", i)), info.Transaction{})
		}
		scraping.Wait()
		sameList(t, "delivered", consumer.drain(), between(queues+1, queues+200)...)
		same(t, "messages read for the listings", r.disk.reads.Load(), 0)
	})
}

func TestAPausedQueueDispatchesNothingUntilItIsResumed(t *testing.T) {
	scenario(t, func(s *policy.Settings) { s.CollectPeriod, s.DefaultPolicy.Collect = time.Second, true }, func(t *testing.T, r *rig, c *client) {
		must(t, r.CreateDestination(named("q")))
		must(t, r.Pause(named("q")))
		time.Sleep(2 * time.Minute) // long enough for an inactive queue to be collected
		consumer := c.consume("q", 10)
		c.send(2, "q")
		sameList(t, "while paused", consumer.drain())
		r.restart()
		consumer = r.connect("app").consume("q", 10)
		sameList(t, "after a restart", consumer.drain())
		same(t, "shown", value(r.Destination(named("q"))).Paused, true)
		must(t, r.Resume(named("q")))
		sameList(t, "once resumed", consumer.drain(), 1, 2)
		r.restart()
		same(t, "shown after another restart", value(r.Destination(named("q"))).Paused, false)
		wantError(t, r.Pause(named("topic://t")), ErrInvalid)
	})
}

func TestJobsArePagedInTheOrderOfFiringAndRemovedForGood(t *testing.T) {
	scenario(t, nil, func(t *testing.T, r *rig, c *client) {
		const jobs = 601 // a prime, so that the delays are a shuffle
		c.send(jobs, "q", func(m *message.Content) { with("AMQ_SCHEDULED_DELAY", 60_000+m.ID.Sequence*77%jobs)(m) }, numbered)
		all := func(q PageQuery) (found []Job) {
			for {
				page := value(r.Jobs(t.Context(), q))
				if found, q.Cursor = append(found, page.Items...), page.Next; page.Next == "" {
					return found
				}
			}
		}
		start := time.Now().UnixMilli() + 60_000
		sameList(t, "times", mapped(all(PageQuery{Limit: 7}), func(j Job) int64 { return j.Due.UnixMilli() - start }), between(0, jobs-1)...)
		chosen := all(PageQuery{Selector: "n = 5"})
		same(t, "selected", len(chosen), 1)
		same(t, "its properties, without the job's state", len(chosen[0].Message.Properties), 2)
		must(t, r.RemoveJob(chosen[0].ID))
		wantError(t, r.RemoveJob(chosen[0].ID), ErrNotFound)
		value(r.Send(named("later"), Draft{DelayMillis: time.Hour.Milliseconds()}))
		r.restart()
		time.Sleep(2 * time.Minute)
		same(t, "fired", r.size("q"), jobs-1)
		same(t, "left", r.Overview().Jobs, 1)
	})
}

func TestPreparedBranchesAreListedAndResolved(t *testing.T) {
	scenario(t, nil, func(t *testing.T, r *rig, c *client) {
		c.send(2, "in")
		consumer := c.consume("in", 1)
		for _, global := range []string{"x", "y"} {
			tx := c.begin(global)
			if global == "x" {
				consumer.acknowledge(tx)
			}
			c.post(r.message("out"), tx)
			c.prepare(tx)
		}
		r.restart()
		same(t, "listed", fmt.Sprint(value(r.Transactions(Query{})).Items), "[{7:78:62 1 1 [queue://in queue://out] 0} {7:79:62 1 0 [queue://out] 0}]")
		same(t, "in flight", value(r.Destination(named("in"))).InFlight, 1)
		must(t, r.CommitTransaction("7:78:62"))
		must(t, r.RollBackTransaction("7:79:62"))
		wantError(t, r.CommitTransaction("7:79:62"), ErrNotFound)
		r.restart()
		sameList(t, "not consumed", r.numbersIn(queueNamed("in")), 2)
		sameList(t, "sent", r.numbersIn(queueNamed("out")), 3)
	})
}

func TestTheDiskFallsToTheLiveDataAndItsHoldersAreNamed(t *testing.T) {
	scenario(t, nil, func(t *testing.T, r *rig, c *client) {
		const flowed = 24 << 20
		c.subscribe("topic://t", info.Consumer{Subscription: "away"}).leave()
		c.send(1, "later", with("AMQ_SCHEDULED_DELAY", int64(1<<30)))
		consumer := c.consume("busy", 100)
		for range 24 {
			c.send(1, "ActiveMQ.DLQ", sized(50_000))
			c.send(30, "topic://t", sized(1000))
			c.send(16, "busy", sized(flowed/24/16))
			consumer.drain()
		}
		time.Sleep(5 * time.Minute)
		if used := r.Overview().Store.Bytes; used > flowed/3 {
			t.Fatalf("the store still takes %d bytes", used)
		}
		r.restart()
		holders := value(r.Disk()).Holders
		sameList(t, "holders", mapped(holders, func(h Holder) string {
			return fmt.Sprintln(h.Kind, h.Destination, h.Subscription, h.Messages, h.Bytes/h.Messages/1000)
		}), "queue queue://ActiveMQ.DLQ  24 50\n", "subscription topic://t away 720 1\n", "scheduler   1 0\n")
	})
}

func TestHistoryHasRatesAndIsBounded(t *testing.T) {
	scenario(t, nil, func(t *testing.T, r *rig, c *client) {
		history := func(name destination.Name, after time.Time) []Sample { return value(r.History(name, after)).Samples }
		c.send(10, "q")
		same(t, "before it is watched", len(history(named("q"), time.Time{})), 0)
		c.send(4, "q")
		time.Sleep(samplePeriod + 1)
		whole, one := history(destination.Name{}, time.Time{})[0], history(named("q"), time.Time{})[0]
		sameList(t, "rates and sizes", []float64{whole.EnqueueRate, one.EnqueueRate, float64(whole.Size), float64(one.Size)}, 7, 2, 14, 14)
		same(t, "after the last", len(history(named("q"), one.Time)), 0)
		time.Sleep(watchTime + time.Minute)
		same(t, "kept", len(history(destination.Name{}, time.Time{})), keptSamples)
		same(t, "once nobody looked", len(history(named("q"), time.Time{})), 0)
		r.makeQueues(2 * maxWatched)
		for i := range 2 * maxWatched {
			history(named(fmt.Sprint("many.", i)), time.Time{})
		}
		same(t, "watched", len(r.history.watched), maxWatched)
		wantError(t, errorOf(r.History(named("none"), time.Time{})), ErrNotFound)
	})
}

// group is a replicated store's source.
type group struct {
	store.Source
	status store.Status
}

func (g *group) Status() store.Status { return g.status }

func (g *group) AddMember(_ context.Context, address string) error {
	g.status.Members = append(g.status.Members, store.Member{Address: address})
	return nil
}

func (g *group) RemoveMember(context.Context, string) error { return store.ErrDeposed }

// resigning is a group whose master learns that it has removed itself after a while, if it still listens.
type resigning struct {
	group
	endRole func()
	after   time.Duration
}

func (g *resigning) RemoveMember(ctx context.Context, _ string) error {
	g.endRole()
	time.Sleep(g.after)
	return ctx.Err()
}

func TestAMasterThatRemovesItselfSaysSo(t *testing.T) {
	scenario(t, nil, func(t *testing.T, r *rig, _ *client) {
		for after, want := range map[time.Duration]error{100 * time.Millisecond: nil, time.Second: context.Canceled} {
			ctx, cancel := context.WithCancel(t.Context())
			r.options.Source = &resigning{endRole: cancel, after: after}
			same(t, "the outcome", r.RemoveMember(ctx, "tcp://a:1"), want)
		}
	})
}

func TestAStandbyTellsItsRoleAndRefusesTheRest(t *testing.T) {
	scenario(t, func(s *policy.Settings) { s.Limits.StoreBytes = 1 }, func(t *testing.T, r *rig, _ *client) {
		wantError(t, r.AddMember(t.Context(), "tcp://b:1"), ErrConflict)
		wantError(t, r.Backup(t.Context(), io.Discard), ErrConflict)
		r.options.Source = &group{status: store.Status{Leader: "tcp://a:1", Lag: 3}}
		must(t, r.AddMember(t.Context(), "tcp://b:1"))
		wantError(t, r.RemoveMember(t.Context(), "tcp://b:1"), ErrStandby)
		must(t, r.CreateDestination(named("q")))
		same(t, "health at a limit", fmt.Sprint(r.Health()), "{true master [storeUsage has reached its limit of 1 bytes. "+
			"The replica tcp://b:1 is unreachable, so fewer further failures can be survived.]}")
		r.stop()
		o := r.Overview()
		same(t, "overview", fmt.Sprintln(o.Name, o.Version, o.Role, string(value(json.Marshal(o.Cluster)))), `spare 1.2 standby {"leader":"tcp://a:1","lag":3,`+
			`"members":[{"address":"tcp://b:1","self":false,"voting":false,"reachable":false,"lag":0}],"changeable":true}`+"\n")
		same(t, "nulls in JSON", strings.Contains(string(value(json.Marshal(o))), "null"), false)
		same(t, "ready", r.Health().Ready, false)
		for _, err := range []error{
			errorOf(r.Destinations(Query{})), errorOf(r.Browse(t.Context(), dlq, PageQuery{})), errorOf(r.Purge(t.Context(), dlq, nil)),
			errorOf(r.Why(t.Context(), dlq.Queue)), r.Pause(dlq.Queue),
		} {
			wantError(t, err, ErrStandby)
		}
	})
}
