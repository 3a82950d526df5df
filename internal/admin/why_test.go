package admin

import (
	"cmp"
	"strings"
	"testing"
	"time"

	"github.com/godwit-mq/godwit/internal/core/policy"
	"github.com/godwit-mq/godwit/internal/info"
	"github.com/godwit-mq/godwit/internal/message"
)

func TestWhyNamesWhatHoldsMessagesUp(t *testing.T) {
	tight := func(s *policy.Settings) { s.DefaultPolicy.MemoryBytes, s.DefaultPolicy.InMemory.Queue = 2048, true }
	fill := func(r *rig, c *client) {
		c.send(1, "q", sized(4096))
		c.post(r.message("q"), info.Transaction{})
		c.post(r.message("q"), info.Transaction{})
	}
	for _, c := range []struct {
		name, about string
		prepare     func(*policy.Settings)
		act         func(*rig, *client)
		// codes has a "!" after each that is blocking.
		codes, text string
	}{
		{name: "all is well", act: func(_ *rig, c *client) {
			c.send(3, "q")
			c.consume("q", 10)
		}, text: "queue://q has 3 messages, 3 of them in flight, and 1 consumer. Nothing is stuck."},
		{name: "no consumer", act: func(_ *rig, c *client) { c.send(3, "q") }, codes: "no-consumer!", text: "no consumer, and 3 messages waiting"},
		{name: "dead letters do not fit", act: func(r *rig, c *client) {
			c.send(2, "q")
			consumer := c.consume("q", 10)
			r.disk.full = true
			consumer.reject("refused")
		}, codes: "dead-letter!", text: "2 messages expired or got rejected, and cannot be dead-lettered yet: The message was not stored"},
		{name: "paused", act: func(r *rig, c *client) {
			c.consume("q", 10)
			must(r.tb, r.Pause(named("q")))
			c.send(1, "q")
		}, codes: "paused!", text: "1 message waiting"},
		{name: "selectors", act: func(_ *rig, c *client) {
			c.send(600, "q", numbered)
			c.subscribe("q", info.Consumer{Prefetch: 10, Selector: "n = 600"})
			c.subscribe("q", info.Consumer{Prefetch: 10, Selector: "colour = 'red'"})
			c.send(1, "q")
		}, codes: "selector!", text: `No consumer selects 600 of the 600 messages waiting. They select by "colour = 'red'", "n = 600".`},
		{name: "full prefetch", act: func(_ *rig, c *client) {
			c.consume("q", 2)
			c.consume("q", 2)
			c.send(9, "q")
		}, codes: "prefetch-full!", text: "prefetch of 2, with 2 messages unacknowledged. It has not finished a message yet. The same goes for 1 other consumer."},
		{name: "slow but moving", act: func(_ *rig, c *client) {
			c.send(9, "q")
			c.consume("q", 2).acknowledge(info.Transaction{})
			time.Sleep(3 * time.Second)
		}, codes: "prefetch-full", text: "It last acknowledged 3s ago."},
		{name: "busy group owner", act: func(_ *rig, c *client) {
			c.consume("q", 1)
			c.consume("q", 10)
			c.send(5, "q", inGroup("g"))
		}, codes: "group-owner! prefetch-full!", text: `"ID:app:0:1" of client "app" owns 1 message group, and no other may take the 4 messages`},
		{name: "exclusive", act: func(_ *rig, c *client) {
			c.consume("q", 10)
			c.subscribe("q", info.Consumer{Prefetch: 10, Exclusive: true, Selector: "wanted"})
			c.send(2, "q")
		}, codes: "exclusive!", text: `"ID:app:0:2" of client "app" is the only one served, and leaves 1 other idle, with 2 messages waiting`},
		{name: "held producers", prepare: tight, act: fill, codes: "no-consumer! limit!", text: "the limit is 2 KiB. Producers are held, with 2 sends waiting."},
		{name: "refused producers", prepare: func(s *policy.Settings) {
			tight(s)
			s.Limits.WhenFull.Fail = true
		}, act: fill, codes: "no-consumer! limit!", text: "Sends are being refused."},
		{name: "held by a virtual topic's queue", about: "topic://VirtualTopic.t", prepare: tight, act: func(r *rig, c *client) {
			c.consume("Consumer.A.VirtualTopic.t", 0)
			c.send(1, "topic://VirtualTopic.t", sized(4096))
			c.post(r.message("topic://VirtualTopic.t"), info.Transaction{})
		}, codes: "limit! routed", text: "queue://Consumer.A.VirtualTopic.t has met memoryLimit"},
		{name: "no room for objects", act: func(r *rig, c *client) {
			c.consume("q", 10)
			r.options.Broker().Quota.Objects.SetLimit(1024)
		}, codes: "account", text: "memoryUsage allows them 1 KiB. New ones are refused."},
		{name: "dispatch delay", prepare: func(s *policy.Settings) { s.DefaultPolicy.Dispatch.ConsumersBeforeDispatch = 3 }, act: func(_ *rig, c *client) {
			c.send(1, "q")
			c.consume("q", 10)
		}, codes: "dispatch-delay!", text: "starts 1s after the first consumer came, or once it has 3 consumers; it has 1."},
		{name: "congested", act: func(_ *rig, c *client) {
			c.consume("q", 10).congested.Store(true)
			c.send(1, "q")
		}, codes: "congested!", text: "is not taking what the broker writes"},
		{name: "pull consumer", act: func(_ *rig, c *client) {
			c.consume("q", 0)
			c.send(1, "q")
		}, codes: "not-pulling!", text: "is not asking for a message"},
		{name: "stopped consumer", act: func(_ *rig, c *client) {
			c.consume("q", 10)
			c.send(2, "q")
			time.Sleep(time.Minute)
		}, codes: "unacknowledged!", text: "holds 2 messages unacknowledged"},
		{name: "idle consumer that has just got a message", act: func(_ *rig, c *client) {
			c.consume("q", 10)
			time.Sleep(time.Minute)
			c.send(1, "q")
		}, text: "Nothing is stuck."},
		{name: "scheduled", act: func(_ *rig, c *client) {
			c.consume("q", 10)
			c.send(2, "q", with("AMQ_SCHEDULED_DELAY", int64(90_000)))
			c.send(1, "other", with("AMQ_SCHEDULED_DELAY", int64(10_000)))
		}, codes: "scheduled", text: "The scheduler has 2 messages for it. The next is due in 1m30s."},
		{name: "scheduled behind many others", act: func(_ *rig, c *client) {
			c.consume("q", 10)
			c.send(whyJobs, "other", with("AMQ_SCHEDULED_DELAY", int64(10_000)))
			c.send(1, "q", with("AMQ_SCHEDULED_DELAY", int64(90_000)))
		}, codes: "scheduled", text: "257 messages. None of the next 256 is for it"},
		{name: "open transaction that has consumed", act: func(_ *rig, c *client) {
			c.send(2, "q")
			c.consume("q", 10).acknowledge(c.begin("x"))
			time.Sleep(time.Minute)
		}, codes: "open-transaction!", text: "hold 2 messages"},
		{name: "open transaction that has sent", act: func(r *rig, c *client) {
			c.consume("q", 10)
			c.post(r.message("q"), c.begin("x"))
		}, codes: "open-transaction", text: "arrive only when they commit"},
		{name: "prepared transaction", act: func(r *rig, c *client) {
			c.send(2, "q")
			tx := c.begin("x")
			c.consume("q", 10).acknowledge(tx)
			c.post(r.message("q"), tx)
			c.prepare(tx)
			r.restart()
		}, codes: "prepared-transaction! prepared-transaction! no-consumer", text: "1 message will arrive only with the commit of 1 prepared XA transaction: 7:78:62."},
		{name: "expired", act: func(_ *rig, c *client) {
			c.consume("q", 10)
			c.send(1, "q", func(m *message.Content) { m.Expiration = 1 })
		}, codes: "expired", text: "1 message expired"},
		{name: "no subscriber", about: "topic://t", act: func(_ *rig, c *client) { c.send(2, "topic://t") }, codes: "no-subscriber", text: "It has had 2 messages"},
		{name: "subscribers", about: "topic://t", act: func(_ *rig, c *client) {
			c.subscribe("topic://*", info.Consumer{Subscription: "away"}).leave()
			c.consume("topic://t", 1)
			c.send(2, "topic://t")
			time.Sleep(time.Minute)
		}, codes: "offline-subscriber! prefetch-full!", text: `Subscription "away" of client "app": It has been offline for 1m0s, and has 2 messages waiting.`},
	} {
		t.Run(c.name, func(t *testing.T) {
			scenario(t, c.prepare, func(t *testing.T, r *rig, app *client) {
				c.act(r, app)
				r.rest()
				e := value(r.Why(t.Context(), named(cmp.Or(c.about, "q"))))
				text, codes := e.Summary, []string{}
				for _, f := range e.Findings {
					if text += " " + f.Text; f.Blocking {
						f.Code += "!"
					}
					codes = append(codes, f.Code)
					same(t, "has a remedy", f.Remedy != "", true)
				}
				if strings.Join(codes, " ") != c.codes || !strings.Contains(text, c.text) || e.Stuck != strings.Contains(c.codes, "!") {
					t.Fatalf("got %v: %s", codes, text)
				}
				same(t, "measured as stuck", r.measured(cmp.Or(c.about, "q")).Stuck, e.Stuck)
			})
		})
	}
}
