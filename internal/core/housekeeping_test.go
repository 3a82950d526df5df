package core

import (
	"slices"
	"testing"
	"time"

	"github.com/godwit-mq/godwit/internal/core/failure"
	"github.com/godwit-mq/godwit/internal/core/policy"
	"github.com/godwit-mq/godwit/internal/info"
)

func TestOnlyDestinationsThatAreEmptyAndUnusedAreCollected(t *testing.T) {
	scenario(t, nil, func(t *testing.T, r *rig) {
		r.settings.CollectPeriod = time.Second
		r.setPolicy(">,topic://>", func(p *policy.Policy) { p.Collect, p.CollectAfter = true, time.Minute })
		r.reload()
		c := r.connect("ann")
		must(t, r.Manage.CreateDestination(named("idle,topic://idle")))
		c.send(1, "filled")
		c.consume("read", 1)
		pass(30 * time.Second)
		same(t, "destinations at first", len(r.Inspect.Destinations()), 4)
		pass(time.Minute)
		var left []string
		for _, d := range r.Inspect.Destinations() {
			left = append(left, d.Name.Path)
		}
		slices.Sort(left)
		sameList(t, "left", left, "filled", "read")
	})
}

func TestASubscriptionThatIsOfflineForTooLongIsDeleted(t *testing.T) {
	scenario(t, nil, func(t *testing.T, r *rig) {
		r.settings.OfflineTimeout, r.settings.OfflineCheckPeriod = time.Minute, time.Second
		r.reload()
		c := r.connect("ann")
		c.subscribe(durableOn("t", "online"))
		c.subscribe(durableOn("t", "offline")).leave()
		pass(2 * time.Minute)
		_, err := c.Subscription("offline", info.Sharing{})
		wantError(t, err, failure.ErrNoSubscription)
		online, err := c.Subscription("online", info.Sharing{})
		must(t, err)
		same(t, "its topic", online.Destination, named("topic://t"))
	})
}

func TestASlowConsumerOrItsConnectionIsClosed(t *testing.T) {
	for _, each := range []struct{ byAcks, connection bool }{{false, false}, {true, false}, {false, true}} {
		scenario(t, nil, func(t *testing.T, r *rig) {
			abort := policy.DefaultAbortSlow()
			abort.ByAcks, abort.Connection = each.byAcks, each.connection
			r.setPolicy("q", func(p *policy.Policy) { p.AbortSlow = &abort })
			r.reload()
			c := r.connect("ann")
			c.consume("q", 1)
			c.consume("unpoliced", 1)
			c.send(3, "q,unpoliced")
			pass(5 * time.Minute)
			same(t, "the connection is closed", c.reason != nil, each.connection)
			same(t, "one consumer is closed", c.closedConsumers.Load() == 1, !each.connection)
		})
	}
}
