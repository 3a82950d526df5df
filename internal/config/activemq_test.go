package config

import (
	"testing"

	"github.com/godwit-mq/godwit/internal/export"
)

func TestAnExportKnowsWhereActiveMQLooks(t *testing.T) {
	const scheduler = "/data/b/scheduler"
	for inside, want := range map[string]export.Layout{
		`>`: {KahaDB: "/data/b/KahaDB", Scheduler: scheduler},
		`schedulerDirectory="/jobs" storeOpenWireVersion="9"><persistenceAdapter><kahaDB directory="/k"/></persistenceAdapter>`: {
			KahaDB: "/k", Scheduler: "/jobs", WireVersion: 9,
		},
		`><persistenceAdapter><levelDB/></persistenceAdapter>`: {Scheduler: scheduler},
		`><persistenceAdapter><mKahaDB directory="/m"><filteredPersistenceAdapters><filteredKahaDB perDestination="true">
			<persistenceAdapter><kahaDB directory="/each"/></persistenceAdapter>
		</filteredKahaDB></filteredPersistenceAdapters></mKahaDB></persistenceAdapter>`: {
			KahaDB: "/m", Scheduler: scheduler, Filters: []export.Filter{{PerDestination: true, Directory: "/each"}},
		},
	} {
		want.Data = "/data"
		expectEqual(t, accepted(t, loadXML(t, `<broker brokerName="b" dataDirectory="/data" `+inside+"</broker>")).ActiveMQ, want)
	}
}
