package broker

import (
	"sync"
	"testing"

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

func TestABridgesConsumerIsDescribedWholeWhileItIsRerouted(t *testing.T) {
	scenario(t, nil, func(t *testing.T, r *rig) {
		c, way := r.connectBridge(), &Way{Permits: func(destination.Name) bool { return true }}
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
			listed, described := r.Consumers(named("q"))[0], DescribeConsumer(consumer.queue)
			same(t, "the origin in the list", listed.Origin, listed.ID)
			same(t, "the origin in the description", described.Origin, described.ID)
		}
	})
}
