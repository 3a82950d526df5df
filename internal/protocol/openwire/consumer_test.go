package openwire_test

import (
	"testing"

	"github.com/godwit-mq/godwit/internal/protocol/openwire/client"
	"github.com/godwit-mq/godwit/internal/protocol/openwire/wire"
)

func TestAnExpiredAckWithoutAFirstMessageSparesOlderOnes(t *testing.T) {
	f := start(t)
	conn := f.logIn("user")
	consumer := f.subscribe(conn, "orders")
	var last *client.Delivery
	for _, body := range []string{"unacknowledged", "expired", "also expired"} {
		f.must(conn.Send(text("orders", body)))
		last = f.expect(consumer, body)
	}
	f.must(conn.Request(&wire.MessageAck{Destination: last.Destination, Consumer: last.Consumer, Kind: wire.AckExpired,
		Last: wire.MessageID{ID: last.Message.ID, BrokerSequence: last.BrokerSequence}, Count: 2}))
	f.must(consumer.Close())
	f.expectOrders("unacknowledged")
}
