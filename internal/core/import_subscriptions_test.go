package core

import (
	"testing"

	"github.com/godwit-mq/godwit/internal/core/migrate"
	"github.com/godwit-mq/godwit/internal/core/session"
	"github.com/godwit-mq/godwit/internal/info"
	"github.com/godwit-mq/godwit/internal/queue"
)

func TestAnImportedSubscriptionKeepsItsSelectorItsSessionAndItsPreparedSends(t *testing.T) {
	scenario(t, nil, func(t *testing.T, r *rig) {
		name, topic := migrate.SubscriptionName{ClientID: "ann", Name: "s"}, named("topic://t")
		id := info.Transaction{XA: true, Format: 1, Global: "g"}
		r.importing(func(im *migrate.Importer) {
			held := &migrate.Holding{ClientID: "ann", Note: []byte("note")}
			must(t, im.Subscription(migrate.Subscription{SubscriptionName: name, Topics: topic, Selector: "wanted"}, held))
			wantError(t, im.Subscription(migrate.Subscription{SubscriptionName: migrate.SubscriptionName{ClientID: "ann", Name: "bad"}, Topics: topic, Selector: "(("}, nil), migrate.ErrUnimportable)
			for _, wanted := range []bool{true, false} {
				must(t, im.Message(r.message("topic://t", with("wanted", wanted)), topic, []migrate.Unconsumed{{To: name}}))
			}
			im.Branch(id)
			im.PreparedSend(id, r.message("topic://t", with("wanted", true)), topic)
		})
		must(t, r.Transactions.ResolveBranch(id, true))
		c := r.connect("ann")
		s, was := c.openSession(false, session.Terms{Linger: queue.Forever})
		same(t, "the session is present", was.Present, true)
		var notes []string
		must(t, s.Notes(&c.turn, func(_ *session.Note, data []byte) { notes = append(notes, string(data)) }))
		sameList(t, "notes", notes, "note")
		described := durableOn("t", "s")
		described.Selector = "wanted"
		sameList(t, "messages", c.subscribe(described).drain(), 1, 3)
		r.stop()
		filling := migrate.NewTarget(r.openStore())
		fingerprints, unfinished := filling.Imported()
		sameList(t, "fingerprints", fingerprints, "print")
		sameList(t, "unfinished, empty", []bool{unfinished, filling.IsEmpty()}, false, false)
		must(t, filling.Close())
	})
}
