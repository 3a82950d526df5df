package core

import (
	"testing"

	"github.com/godwit-mq/godwit/internal/destination"
	"github.com/godwit-mq/godwit/internal/message"
)

func replyingTo(name string) trait { return func(c *message.Content) { c.ReplyTo = named(name) } }

func TestTheStatisticsServiceAnswersForDestinationsTheBrokerAndSubscriptions(t *testing.T) {
	for request, want := range map[string]map[string]any{
		"Destination.q": {"size": int64(3), "inflightCount": int64(2), "consumerCount": int64(1), "destinationName": "queue://q"},
		"Broker":        {"enqueueCount": int64(3), "stomp": ""},
		"Subscription":  {"destinationName": "q", "prefetchSize": int32(2), "dispatchedQueueSize": int64(2)},
	} {
		scenario(t, func(r *rig) { r.settings.Plugins.Statistics = true }, func(t *testing.T, r *rig) {
			c := r.connect("ann")
			c.send(3, "q")
			c.consume("q", 2)
			wantError(t, c.try(r.message("ActiveMQ.Statistics."+request)), destination.ErrInvalid)
			wantError(t, c.try(r.message("ActiveMQ.Statistics.Other", replyingTo("replies"))), destination.ErrInvalid)
			c.send(1, "ActiveMQ.Statistics."+request, replyingTo("replies"),
				with("ActiveMQ.Statistics.Destination.Include.First.Message.Timestamp", true))
			replies := c.consume("replies", 10).take()
			same(t, "replies to "+request, len(replies), 1)
			body, err := replies[0].Message.Body()
			must(t, err)
			same(t, "the broker", body.Map.Get("brokerId"), any(r.ID()))
			for name, value := range want {
				same(t, request+" "+name, body.Map.Get(name), value)
			}
		})
	}
}
