package cli

import (
	"testing"
	"time"

	"github.com/godwit-mq/godwit/internal/server"
)

func TestABadDeployIsTracedAndUndone(t *testing.T) {
	s := managed(t, func(o *server.Options) { o.Broker.DefaultPolicy.History.Period = time.Hour })
	s.Send("orders", "one", "two")
	id := firstID(t, "browse orders")
	expectOutput(t, "trace "+id, 0, `one \d{4}-\S+ \S+ sent queue://orders, client .* at tcp://127.* now waiting queue://orders$`)
	expectOutput(t, "replay orders --since 1h --yes", 0, `leaving out 2 messages not yet consumed.* Replayed 0 messages`)
	expectOutput(t, "purge orders --yes", 0, "Purged 2")
	expectOutput(t, "trace "+id, 0, `deleted queue://orders, operator admin$`)
	expectOutput(t, "replay orders", 1, "say which messages")
	expectOutput(t, "replay orders --since yesterday", 1, "neither a time ago")
	expectOutput(t, "replay orders --since 1h", 1, `Replay 2 messages from queue://orders to queue://orders\? .* give --yes`)
	expectOutput(t, "replay orders --since 2001-01-01 --yes", 0, `Replaying 2 messages .* Replayed 2 messages`)
	expectOutput(t, "browse orders", 0, "one .* two")
	expectOutput(t, "trace "+id, 0, "a replay of "+id+" one .* replayed queue://orders, operator admin now waiting")
	expectOutput(t, "purge orders --yes", 0, "Purged 2")
	expectOutput(t, "erase orders --all --yes", 0, "Erased 4 messages")
	expectOutput(t, "trace "+id, 1, "no such message")
}
