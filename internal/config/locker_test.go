package config

import (
	"fmt"
	"testing"
	"time"

	"github.com/godwit-mq/godwit/internal/server"
	"github.com/godwit-mq/godwit/internal/store/sql"
)

func withFolderLocker(store, locker, interval string) string {
	return withDataSource(poolAt("jdbc:mysql://db/mq"), fmt.Sprintf(`<persistenceAdapter><%s><locker>
		<%s dataSource="#db" leaseHolderId="a" lockAcquireSleepInterval=%q><statements><statements lockTableName="L"/></statements></%[2]s>
		</locker></%[1]s></persistenceAdapter>`, store, locker, interval))
}

func TestADatabasesLockOnAFolderIsALease(t *testing.T) {
	for xml, lease := range map[string]time.Duration{
		withFolderLocker("kahaDB", "lease-database-locker", "5000"): 5 * time.Second,
		withFolderLocker("mKahaDB", "lease-database-locker", "5"):   time.Second,
		withFolderLocker("kahaDB", "database-locker", "1000"):       10 * time.Second,
	} {
		expectEqual(t, accepted(t, loadXML(t, xml)).Store.Backend.(server.Disk).Locker, server.Locker{Required: true, Database: &server.SQL{
			Database: sql.Database{Product: sql.MySQL, Addresses: []string{"db:3306"}, Name: "mq"}, TLS: server.DatabaseTLS{Mode: server.TLSPreferred},
			Tables: sql.Tables{Lock: "L"}, Locker: sql.Locker{Holder: "a", Timeout: lease}, NoCreate: true,
		}})
	}
}
