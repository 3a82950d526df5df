package core

import (
	"regexp"
	"testing"
	"time"

	"github.com/godwit-mq/godwit/internal/core/policy"
	"github.com/godwit-mq/godwit/internal/message"
)

func TestPluginsRewriteTheNameModeAndExpiryOfAMessage(t *testing.T) {
	scenario(t, nil, func(t *testing.T, r *rig) {
		persistent := true
		r.settings.Plugins = policy.Plugins{PathSeparator: "/", ForcePersistent: &persistent, Timestamps: &policy.Timestamps{MaxTimeToLive: time.Minute}}
		r.reload()
		now := time.Now()
		r.connect("ann").send(1, "a/b,c//d", transient, func(c *message.Content) { c.Timestamp, c.Expiration = 1, time.Hour.Milliseconds() })
		r.restart()
		for _, name := range []string{"a.b", "c.d"} {
			same(t, "expiry in "+name, r.connect(name).consume(name, 1).take()[0].Message.Expiration, now.Add(time.Minute).UnixMilli())
		}
	})
}

func TestDeadLettersAreDiscardedOnlyWhereAPatternMatchesTheWholeName(t *testing.T) {
	scenario(t, nil, func(t *testing.T, r *rig) {
		r.settings.Plugins.DiscardDead = &policy.DiscardDead{Only: []*regexp.Regexp{regexp.MustCompile("a|ab")}, ReportEvery: 1}
		r.reload()
		c := r.connect("ann")
		for _, name := range []string{"ab", "abc"} {
			c.send(1, name)
			consumer := c.consume(name, 1)
			consumer.Reject(&c.turn, rangeOf(consumer.take()...), "poison")
			c.rest()
		}
		sameList(t, "dead letters", r.browse(deadLetterQueue), 2)
	})
}

func TestTheBrokerRedeliversWithBackOffAndThenDeadLetters(t *testing.T) {
	scenario(t, nil, func(t *testing.T, r *rig) {
		r.settings.Plugins.Redelivery = &policy.Redelivery{DeadLetterExhausted: true, Policies: []policy.RedeliveryEntry{{Pattern: named("q"),
			Policy: policy.RedeliveryPolicy{MaxRedeliveries: 3, InitialDelay: time.Second, Delay: time.Second, BackOff: true, Multiplier: 2, MaxDelay: 3 * time.Second}}}}
		r.reload()
		c := r.connect("ann")
		consumer := c.consume("q", 1)
		c.send(1, "q")
		for _, delay := range []time.Duration{time.Second, 2 * time.Second, 3 * time.Second} {
			consumer.Reject(&c.turn, rangeOf(consumer.take()...), "poison")
			c.rest()
			pass(delay - 10*time.Millisecond)
			same(t, "too early", r.size("q"), 0)
			pass(20 * time.Millisecond)
			same(t, "on time", r.size("q"), 1)
		}
		consumer.Reject(&c.turn, rangeOf(consumer.take()...), "poison")
		c.rest()
		same(t, "dead letters", r.size(deadLetterQueue), 1)
	})
}
