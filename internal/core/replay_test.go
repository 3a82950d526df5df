package core

import (
	"fmt"
	"testing"
	"time"

	"github.com/godwit-mq/godwit/internal/core/broker"
	"github.com/godwit-mq/godwit/internal/core/failure"
	"github.com/godwit-mq/godwit/internal/core/history"
	"github.com/godwit-mq/godwit/internal/destination"
	"github.com/godwit-mq/godwit/internal/selector"
	"github.com/godwit-mq/godwit/internal/testkit"
)

func (r *rig) replay(asked history.Replay) (history.Progress, error) {
	return r.History.Replay(r.tb.Context(), asked, func(history.Progress) {})
}

// wantReplayed takes what a consumer has got, which must be copies of the messages with those numbers.
func (r *receiver) wantReplayed(numbers ...int64) {
	r.client.rest()
	var got, want []string
	for _, d := range r.take() {
		got = append(got, fmt.Sprint(d.Message.Properties().Get(history.OriginalIDProperty)))
	}
	for _, n := range numbers {
		want = append(want, fmt.Sprint("ID:producer:0:0:", n))
	}
	sameList(r.client.rig.tb, "originals", got, want...)
}

func TestAReplaySendsWhatWasChosenAndConsumed(t *testing.T) {
	scenario(t, keepHistory, func(t *testing.T, r *rig) {
		c, from := r.connect("ann"), named("q")
		c.send(2, "q", with("colour", "red"))
		time.Sleep(time.Minute)
		later := time.Now()
		c.send(2, "q", with("colour", "blue"))
		consumer := c.consume("q", 10)
		sameList(t, "consumed", consumer.drain(), 1, 2, 3, 4)
		consumer.leave()
		c.send(1, "q")
		r.restart()

		counted := testkit.Must(r.replay(history.Replay{Selection: history.Selection{From: from}, To: from, CountOnly: true}))
		same(t, "count", counted, history.Progress{Total: 5, Scanned: 5, Done: 4, Waiting: 1})
		copies := r.connect("bob").consume("copies", 100)
		for _, each := range []struct {
			which history.Selection
			want  []int64
		}{
			{history.Selection{From: from}, upTo(4)},
			{history.Selection{From: from, Since: later}, []int64{3, 4}},
			{history.Selection{From: from, Until: later.Add(-time.Second)}, upTo(2)},
			{history.Selection{From: from, IDs: []string{"ID:producer:0:0:3"}}, []int64{3}},
			{history.Selection{From: from, Selector: testkit.Must(selector.Parse("colour = 'red'"))}, upTo(2)},
		} {
			testkit.Must(r.replay(history.Replay{Selection: each.which, To: named("copies")}))
			copies.wantReplayed(each.want...)
		}
	})
}

func TestATopicsHistoryIsReplayedToOneSubscriptionAndNotToAll(t *testing.T) {
	scenario(t, keepHistory, func(t *testing.T, r *rig) {
		c, news := r.connect("ann"), history.Selection{From: named("topic://news")}
		onlyRed := durableOn("news", "red")
		onlyRed.Selector = "colour = 'red'"
		red, all := c.subscribe(onlyRed), c.subscribe(durableOn("news", "all"))
		c.send(1, "topic://news", with("colour", "red"))
		c.send(1, "topic://news")
		sameList(t, "red", red.drain(), 1)
		sameList(t, "all", all.drain(), 1, 2)

		_, err := r.replay(history.Replay{Selection: news, To: news.From})
		wantError(t, err, destination.ErrInvalid)
		_, err = r.replay(history.Replay{Selection: news, Subscription: broker.SubscriptionKey{ClientID: "ann", Name: "none"}})
		wantError(t, err, failure.ErrNoSubscription)
		testkit.Must(r.replay(history.Replay{Selection: news, Subscription: red.Subscription.Key}))
		red.wantReplayed(1)
		all.wantReplayed()

		elsewhere := c.consume("topic://elsewhere", 10)
		testkit.Must(r.replay(history.Replay{Selection: news, To: named("topic://elsewhere")}))
		elsewhere.wantReplayed(1, 2)
	})
}

func TestErasedMessagesLeaveHistoryForGoodButNotTheirQueue(t *testing.T) {
	scenario(t, keepHistory, func(t *testing.T, r *rig) {
		c, from := r.connect("ann"), named("q")
		c.send(1, "q", with("colour", "red"))
		c.send(3, "q")
		for _, each := range []struct {
			which history.Selection
			left  int64
		}{
			{history.Selection{From: from, Selector: testkit.Must(selector.Parse("colour = 'red'"))}, 3},
			{history.Selection{From: from, IDs: []string{"ID:producer:0:0:2"}}, 2},
			{history.Selection{From: from}, 0},
		} {
			testkit.Must(r.History.Erase(t.Context(), each.which, func(history.Progress) {}))
			r.restart()
			kept := testkit.Must(r.replay(history.Replay{Selection: history.Selection{From: from}, To: from, CountOnly: true}))
			same(t, "kept", kept.Total, each.left)
		}
		sameList(t, "waiting", r.browse("q"), upTo(4)...)
	})
}
