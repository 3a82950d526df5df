package core

import (
	"fmt"
	"testing"
	"time"

	"github.com/godwit-mq/godwit/internal/info"
	"github.com/godwit-mq/godwit/internal/message"
)

func TestRepliesAreFoundOnADeepQueueWhoseIndexIsChargedUntilItIsUnused(t *testing.T) {
	scenario(t, (*rig).useJournal, func(t *testing.T, r *rig) {
		sender := r.connect("sender")
		for n := range 2000 {
			sender.post(r.message("replies", func(c *message.Content) { c.CorrelationID = fmt.Sprint(n + 1) }), noTransaction)
		}
		sender.rest()
		r.restart()
		account := &r.Quota.Queues.Indexes
		same(t, "the account's limit", account.Limit(), r.Quota.Memory.Limit()/8)

		requester := r.connect("requester")
		for _, n := range []int64{2000, 7, 1500} {
			described := info.Consumer{Destination: named("replies"), Selector: fmt.Sprintf("JMSCorrelationID = '%d'", n), Prefetch: 10, Browser: true}
			sameList(t, "browsed", numbersOf(requester.subscribe(described).take()), n)
			same(t, "an index is charged", account.Used() > 0, true)
			described.Browser = false
			sameList(t, "received", requester.subscribe(described).drain(), n)
		}

		time.Sleep(time.Hour + time.Minute)
		same(t, "bytes charged an hour later", account.Used(), 0)
	})
}
