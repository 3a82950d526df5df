package mirror

import (
	"sync/atomic"
	"testing"

	"github.com/godwit-mq/godwit/internal/store"
	"github.com/godwit-mq/godwit/internal/store/storetest"
	"github.com/godwit-mq/godwit/internal/testkit"
)

// halfUpgraded stands for a group with a member that cannot read a record, until upgraded is set.
type halfUpgraded struct {
	store.Source
	upgraded atomic.Bool
}

func (h *halfUpgraded) Status() store.Status {
	if h.upgraded.Load() {
		return store.Status{Format: store.NewestFormat}
	}
	return store.Status{Format: storeFormat - 1}
}

// stored returns what the store of a stopped site holds.
func (p *place) stored() store.Contents {
	d := storetest.Drive(p.t, testkit.Must(p.source.Acquire(p.t.Context(), nil)))
	testkit.NoError(p.t, d.Close())
	return d.Contents
}

func TestAHalfUpgradedSourceServesAndIsMirroredOnceAllCanReadItsRecord(t *testing.T) {
	source, mirror := newPair(t)
	group := &halfUpgraded{Source: source.source}
	source.source = group
	source.pastWorkloads()
	source.start().serve() // It does not wait for the other site.
	mirror.start().awaitWaiting("all of the other site's replicas")
	source.stop()
	if backlogs := source.stored().Backlogs; len(backlogs) > 0 {
		t.Fatalf("the source has stored %v", backlogs)
	}

	d := source.start().serve()
	next := d.Contents.LastBacklog + 1
	d.Define(next)
	key := d.Send("during the upgrade", next)
	group.upgraded.Store(true)
	mirror.awaitCaughtUp()
	source.stop()
	if stored := source.stored(); testkit.Must(recordOf(stored)).Role != Source || isRecord(stored.Backlogs[next].Definition) {
		t.Errorf("the source has\n%s", storetest.Describe(stored))
	}
	if !mirror.promote().Contents.Backlogs[next].Keys.Contains(key) {
		t.Error("the mirror lacks the message")
	}
}

func TestAHalfUpgradedMirrorStoresNothingUntilAllCanReadIt(t *testing.T) {
	source, mirror := newPair(t)
	group := &halfUpgraded{Source: mirror.source}
	mirror.source = group
	mirror.start()
	source.start().serve().Define(5)
	mirror.awaitWaiting("an upgrade of all of this site's brokers")
	mirror.stop()
	if stored := mirror.stored(); stored.LastBacklog > 0 {
		t.Fatalf("the mirror has stored\n%s", storetest.Describe(stored))
	}
	mirror.start()
	group.upgraded.Store(true)
	mirror.awaitCaughtUp()
}
