package core

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/godwit-mq/godwit/internal/core/broker"
	"github.com/godwit-mq/godwit/internal/core/failure"
	"github.com/godwit-mq/godwit/internal/destination"
	"github.com/godwit-mq/godwit/internal/info"
	"github.com/godwit-mq/godwit/internal/route"
	"github.com/godwit-mq/godwit/internal/security"
)

func forwarding(from, to string) route.Composite {
	return route.Composite{Name: named(from), ForwardTo: []route.Forward{{To: named(to)}}, ForwardOnly: true}
}

// forbidding admits any user, and allows all but the names in it.
type forbidding map[destination.Name]bool

func (forbidding) Authenticate(credentials security.Credentials) (*security.Principal, error) {
	return &security.Principal{Name: credentials.User}, nil
}

func (f forbidding) Allows(_ *security.Principal, _ security.Right, name destination.Name) bool {
	return !f[name]
}

func TestAReloadChangesRoutesUnlessTheyLoop(t *testing.T) {
	scenario(t, nil, func(t *testing.T, r *rig) {
		c := r.connect("ann")
		c.send(1, "a")
		for _, to := range []string{"b", "c"} {
			r.settings.Routes.Composites = []route.Composite{forwarding("a", to)}
			r.reload()
			c.send(1, "a")
		}
		r.settings.Routes.Composites = []route.Composite{forwarding("a", "b"), forwarding("b", "a")}
		wantError(t, r.Reload(r.settings), route.ErrLoop)
		c.send(1, "a")
		sameList(t, "a", r.browse("a"), 1)
		sameList(t, "b", r.browse("b"), 2)
		sameList(t, "c", r.browse("c"), 3, 4)
	})
}

func TestAReloadThatLiftsALimitFreesParkedSends(t *testing.T) {
	scenario(t, smallQueue, func(t *testing.T, r *rig) {
		c := r.connect("ann")
		c.send(2, "small", transient)
		held := c.post(r.message("small"), noTransaction)
		r.settings.Policies = nil
		r.reload()
		time.Sleep(2 * time.Second)
		must(t, held.err())
	})
}

func TestSwitchingPrioritiesOnAndOffKeepsOrdinaryMessagesInOrder(t *testing.T) {
	scenario(t, nil, func(t *testing.T, r *rig) {
		c := r.connect("ann")
		for _, prioritized := range []bool{false, true, false, true} {
			r.settings.DefaultPolicy.Prioritized = prioritized
			r.reload()
			c.send(1, "q")
		}
		c.send(1, "q", ofPriority(9))
		sameList(t, "order", r.browse("q"), 5, 1, 2, 3, 4)
	})
}

func TestAReloadOfRightsAppliesToOpenConnections(t *testing.T) {
	scenario(t, nil, func(t *testing.T, r *rig) {
		c, other := r.connect("ann"), r.connect("bob")
		c.send(1, "q")
		c.consume("q", 5)
		subscriber := other.consume("topic://>", 50)
		r.settings.Advisories = false
		r.settings.Routes.Composites = []route.Composite{forwarding("topic://in", "topic://secret,topic://open")}
		r.settings.Security.Authorizer = forbidding{named("q"): true, named("topic://secret"): true}
		r.reload()
		same(t, "consumers closed", c.closedConsumers.Load(), 1)
		same(t, "in flight", r.Inspect.Figures(named("q")).InFlight, 0)
		wantError(t, c.try(r.message("other,q")), security.ErrDenied)
		subscriber.take()
		c.send(1, "topic://in")
		got := subscriber.take()
		same(t, "copies", len(got), 1)
		same(t, "the copy's topic", got[0].Destination, named("topic://open"))
	})
}

func TestALoopThroughAVirtualTopicRefusesTheWholeSend(t *testing.T) {
	scenario(t, func(r *rig) {
		r.settings.Routes.Composites = []route.Composite{forwarding("Consumer.A.VirtualTopic.T", "topic://VirtualTopic.T")}
		r.settings.Destinations = []destination.Name{named("Consumer.A.VirtualTopic.T")}
	}, func(t *testing.T, r *rig) {
		wantError(t, r.connect("ann").try(r.message("q,topic://VirtualTopic.T")), route.ErrLoop)
		same(t, "size", r.size("q"), 0)
	})
}

func TestAWildcardConsumerOfVirtualTopicsMakesNoLoopWithMirrors(t *testing.T) {
	scenario(t, func(r *rig) { r.settings.Routes.Mirror = &route.Mirror{Prefix: route.DefaultMirrorPrefix} }, func(t *testing.T, r *rig) {
		c := r.connect("ann")
		watcher := c.consume("Consumer.A.VirtualTopic.>", 5)
		c.send(1, "q")
		sameList(t, "mirrored", watcher.drain(), 1)
	})
}

func TestADurableSubscriptionToSeveralTopicsOutlivesTheRemovalOfOne(t *testing.T) {
	scenario(t, nil, func(t *testing.T, r *rig) {
		c, durable := r.connect("ann"), info.Consumer{Destination: named("topic://a,b"), Subscription: "s", Prefetch: 5}
		c.subscribe(durable).leave()
		must(t, c.ChangeDestination(&c.turn, info.Destination{Name: named("topic://a"), Removed: true}))
		c.send(1, "topic://a")
		sameList(t, "collected", c.subscribe(durable).drain(), 1)
	})
}

func TestAReconnectingClientTakesOverOnceItsOldConnectionHasClosed(t *testing.T) {
	scenario(t, nil, func(t *testing.T, r *rig) {
		old := r.connect("ann")
		old.send(2, "q")
		old.consume("q", 5)
		arrived := make(chan *client, 1)
		go func() { arrived <- r.connect("ann") }()
		synctest.Wait()
		wantError(t, old.reason, failure.ErrTakenOver)
		same(t, "admitted early", len(arrived), 0)
		old.disconnect()
		sameList(t, "returned", (<-arrived).consume("q", 5).drain(), 1, 2)
	})
}

func TestNeitherADuplicateClientIDNorAnotherUserDisplacesAConnection(t *testing.T) {
	scenario(t, func(r *rig) { r.settings.Security.Authenticator = forbidding{} }, func(t *testing.T, r *rig) {
		holder := r.connect("ann")
		thief := loginOf("ID:thief", "ann")
		thief.StealClientID, thief.Credentials.User = true, "bob"
		for _, login := range []broker.Login{loginOf("ID:second", "ann"), loginOf("ID:ann", "bob"), thief} {
			refused, err := r.login(login)
			wantError(t, err, failure.ErrClientID)
			same(t, "the refused connection", refused.Connection, nil)
		}
		must(t, holder.reason)
	})
}
