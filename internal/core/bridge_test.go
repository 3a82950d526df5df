package core

import (
	"sync"
	"testing"

	"github.com/godwit-mq/godwit/internal/core/broker"
	"github.com/godwit-mq/godwit/internal/core/failure"
	"github.com/godwit-mq/godwit/internal/destination"
	"github.com/godwit-mq/godwit/internal/info"
	"github.com/godwit-mq/godwit/internal/message"
)

func (r *rig) connectBridge() *client {
	login := loginOf("ID:bridge", "bridge")
	login.Bridge = "peer"
	c, err := r.login(login)
	must(r.tb, err)
	r.clients = append(r.clients, c)
	return c
}

func TestABridgesMessagesDoNotPassOneThatTheStoreHasRefused(t *testing.T) {
	scenario(t, nil, func(t *testing.T, r *rig) {
		c := r.connectBridge()
		first, second, third := r.message("q"), r.message("q"), r.message("q")
		refuse := func(m *message.Message) {
			t.Helper()
			r.disk.set(func(d *disk) { d.full = true })
			wantError(t, c.try(m), failure.ErrLimit)
			r.disk.set(func(d *disk) { d.full = false })
		}
		refuse(first)
		wantError(t, c.try(second), failure.ErrLimit)
		wantError(t, c.try(third), failure.ErrLimit)
		c.send(1, "other")
		must(t, c.try(first))
		refuse(second)
		wantError(t, c.try(third), failure.ErrLimit)
		must(t, c.try(second))
		must(t, c.try(third))

		// The bridge never sends this one again, as its own broker has found a consumer for it.
		refuse(r.message("q"))
		last := r.message("q")
		wantError(t, c.try(last), failure.ErrLimit)
		must(t, c.try(last))
		sameList(t, "the queue", r.browse("q"), 1, 2, 3, 6)
	})
}

func TestNoClientHasIDsThatTheAuditKeepsForBridges(t *testing.T) {
	scenario(t, nil, func(t *testing.T, r *rig) {
		_, err := r.login(loginOf("bridge\x00ID:producer", "stranger"))
		wantError(t, err, failure.ErrClientID)
	})
}

func TestABridgesConsumerIsDescribedWholeWhileItIsRerouted(t *testing.T) {
	scenario(t, nil, func(t *testing.T, r *rig) {
		c, way := r.connectBridge(), &broker.Forwarding{Permits: func(destination.Name) bool { return true }}
		consumer, err := c.Forward(&c.turn, info.Consumer{Destination: named("q")}, way, new(receiver))
		must(t, err)
		var rerouting sync.WaitGroup
		defer rerouting.Wait()
		rerouting.Go(func() {
			for n := range int64(1000) {
				id := message.ClientID{Connection: "ID:bridge", Value: n}
				consumer.Reroute(&c.turn, id, id, "peer")
			}
		})
		for range 1000 {
			listed, described := r.Inspect.Consumers(named("q"))[0], broker.ConsumerOf(consumer.Queue).Info()
			same(t, "the origin in the list", listed.Origin, listed.ID)
			same(t, "the origin in the description", described.Origin, described.ID)
		}
	})
}
