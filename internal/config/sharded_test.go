package config

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/godwit-mq/godwit/internal/destination"
	"github.com/godwit-mq/godwit/internal/server"
)

func TestFiltersAndLockersAreRead(t *testing.T) {
	store := accepted(t, loadAdapter(t, "", `<mKahaDB directory="/m" lockKeepAlivePeriod="500">
		<locker><shared-file-locker lockAcquireSleepInterval="2000" failIfLocked="true"/></locker>
		<filteredPersistenceAdapters>
			<filteredKahaDB queue="a.>"><usage><storeUsage percentLimit="10" total="1000"/></usage><persistenceAdapter>
				<kahaDB directory="/fast" journalMaxFileLength="1mb" enableJournalDiskSyncs="false" archiveDataLogs="true"/>
			</persistenceAdapter></filteredKahaDB>
			<filteredKahaDB perDestination="true"><persistenceAdapter>
				<kahaDB directory="/m" concurrentStoreAndDispatchQueues="false"/>
			</persistenceAdapter></filteredKahaDB>
		</filteredPersistenceAdapters></mKahaDB>`)).Store
	expectEqual[server.Backend](t, store.Backend, server.Disk{
		Locker: server.Locker{Required: true, FailIfLocked: true, Poll: 2 * time.Second, KeepAlive: time.Second / 2},
		Filters: []*server.Filter{{
			Pattern: destination.Parse("a.>", destination.Queue), Directory: "/fast", SegmentBytes: 1 << 20, LimitBytes: 100, NoSync: true,
			Archive: server.Archive{On: true},
		}, {PerDestination: true, StoreFirst: true}},
	})
	expectEqual(t, []string{store.Foreign[0], store.Foreign[len(store.Foreign)-1]}, []string{"/m", "/fast"})
}

func TestBadFiltersAndLockersAreRefused(t *testing.T) {
	const filters = `<mKahaDB><filteredPersistenceAdapters>%s</filteredPersistenceAdapters></mKahaDB>`
	for adapter, words := range map[string]string{
		fmt.Sprintf(filters, `<filteredKahaDB/><filteredKahaDB perDestination="true"/>`): "an earlier filter",
		fmt.Sprintf(filters, `<filteredKahaDB queue="a,b"/>`):                            "several names",
		`<kahaDB><locker><lease-database-locker/></locker></kahaDB>`:                     "it needs a dataSource",
	} {
		if refused := fmt.Sprint(loadAdapter(t, "", adapter).Refused); !strings.Contains(refused, words) {
			t.Errorf("%s: got %s", adapter, refused)
		}
	}
}
