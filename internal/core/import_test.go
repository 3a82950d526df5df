package core

import (
	"testing"
	"time"

	"github.com/godwit-mq/godwit/internal/core/migrate"
	"github.com/godwit-mq/godwit/internal/core/policy"
	"github.com/godwit-mq/godwit/internal/info"
	"github.com/godwit-mq/godwit/internal/protocol/openwire/wire"
	"github.com/godwit-mq/godwit/internal/schedule"
	"github.com/godwit-mq/godwit/internal/store"
)

// importing stops the broker, and starts it again on what fill has imported.
func (r *rig) importing(fill func(*migrate.Importer)) {
	r.stop()
	filling, open := migrate.NewTarget(r.openStore()), r.openStore
	im, err := migrate.NewImporter(filling, r.settings, wire.Format)
	must(r.tb, err)
	fill(im)
	_, err = im.Finish([]string{"print"})
	must(r.tb, err)
	r.openStore = func() store.Store { return filling }
	r.start()
	r.openStore = open
}

// The record is a stored format, and a broker that has run on it leaves it as it is.
func TestAnImportIsRecordedInABacklogOfItsOwn(t *testing.T) {
	scenario(t, nil, func(t *testing.T, r *rig) {
		r.importing(func(*migrate.Importer) {})
		r.stop()
		filling := migrate.NewTarget(r.openStore())
		var stored []string
		for _, held := range filling.Start(func([]*store.Batch) {}).Backlogs {
			stored = append(stored, string(held.Definition))
		}
		sameList(t, "definitions", stored, `{"version":1,"kind":"import","imported":["print"]}`)
		must(t, filling.Close())
		r.start()
	})
}

var fromQueue = []migrate.Unconsumed{{}}

func TestImportedQueuesKeepOrderAndRecogniseResends(t *testing.T) {
	scenario(t, nil, func(t *testing.T, r *rig) {
		r.setPolicy("ranked", func(p *policy.Policy) { p.Prioritized = true })
		low, high := r.message("plain", ofPriority(1)), r.message("plain", ofPriority(9))
		r.importing(func(im *migrate.Importer) {
			for _, name := range []string{"plain", "ranked"} {
				must(t, im.Queue(name, nil))
				must(t, im.Message(low, named(name), fromQueue))
				must(t, im.Message(high, named(name), fromQueue))
			}
		})
		must(t, r.connect("a").try(high))
		r.connect("b").send(1, "plain")
		r.restart()
		sameList(t, "plain", r.browse("plain"), 1, 2, 3)
		sameList(t, "ranked", r.browse("ranked"), 2, 1)
	})
}

func TestImportedBranchesAndJobsComplete(t *testing.T) {
	scenario(t, nil, func(t *testing.T, r *rig) {
		id := info.Transaction{XA: true, Format: 1, Global: "g", Branch: "b"}
		r.importing(func(im *migrate.Importer) {
			must(t, im.Queue("q", nil))
			must(t, im.Message(r.message("q"), named("q"), []migrate.Unconsumed{{AckedBy: id}}))
			must(t, im.Message(r.message("q"), named("q"), fromQueue))
			im.PreparedSend(id, r.message("q"), named("q"))
			must(t, im.Job(r.message("q"), schedule.Job{ID: "job", Due: time.Now().Add(time.Minute).UnixMilli()}))
		})
		c := r.connect("a")
		sameList(t, "prepared", c.inDoubt(), id)
		must(t, c.do((*Connection).CommitPrepared, id))
		sameList(t, "after the commit", r.browse("q"), 2, 3)
		time.Sleep(2 * time.Minute)
		sameList(t, "after the job", r.browse("q"), 2, 3, 4)
	})
}
