//go:build unix

package sql_test

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/godwit-mq/godwit/internal/store"
	"github.com/godwit-mq/godwit/internal/store/sql"
	"github.com/godwit-mq/godwit/internal/store/sql/sqltest"
	"github.com/godwit-mq/godwit/internal/testkit"
)

func TestADatabaseThatDoesNotSyncIsRefusedUnlessTheRiskIsAccepted(t *testing.T) {
	sqltest.Each(t, func(t *testing.T, server *sqltest.Server) {
		database := server.NewDatabase(t)
		setting, safe, risky := "innodb_flush_log_at_trx_commit", "1", "2"
		set := func(value string) { database.Exec(t, "SET GLOBAL "+setting+" = "+value) }
		if server.Product == sql.PostgreSQL {
			setting, safe, risky = "fsync", "on", "off"
			set = func(value string) {
				database.Exec(t, "ALTER SYSTEM SET fsync = "+value)
				database.Exec(t, "SELECT pg_reload_conf()")
				testkit.Await(t, "the server has reloaded", func() bool {
					return database.Number(t, "SELECT COUNT(*) FROM pg_settings WHERE name = 'fsync' AND setting = '"+value+"'") == 1
				})
			}
		}
		running := newBroker(t, database.Database, func(o *sql.Options) { o.Locker.Timeout = time.Second })
		acquired := running.acquire()
		set(risky)
		defer set(safe)
		if err := <-running.stopped; !errors.Is(err, store.ErrDeposed) || !errors.Is(acquired.Close(), err) {
			t.Errorf("a master whose database ceased to sync stopped with %v", err)
		}
		newBroker(t, database.Database).expectRefusal(setting)
		d := newBroker(t, database.Database, func(o *sql.Options) { o.AllowUnsynced = true }).lead()
		d.Define(1)
		d.Send("accepted", 1)
	})
}

func TestAPowerCutThatEmptiesAnUnsyncedBinaryLogLosesNothing(t *testing.T) {
	options := []string{"--log-bin=binary", "--sync-binlog=0"}
	server := sqltest.Only(t, sql.MySQL)
	database := server.NewDatabase(t)
	restoreAfter(t, server)
	server.Shutdown()
	server.Start(t, options...)
	log := server.DataFile("binary.000001")
	d := newBroker(t, database.Database).lead()
	d.Define(1)
	synced := testkit.Must(os.Stat(log)).Size()
	d.Send("confirmed", 1)
	server.Crash()
	must(t, os.Truncate(log, synced))
	server.Start(t, options...)
	key := d.Send("next", 1)
	if got := d.Payloads(key-1, key); !slices.Equal(got, []string{"confirmed", "next"}) {
		t.Errorf("read %q", got)
	}
}

func TestRecordsAreCutToFitASmallPacket(t *testing.T) {
	database := sqltest.Only(t, sql.MySQL).NewDatabase(t)
	set := func(bytes int64) { database.Exec(t, fmt.Sprint("SET GLOBAL max_allowed_packet = ", bytes)) }
	defer set(database.Number(t, "SELECT @@max_allowed_packet"))
	through, relay := relayed(t, database.Database)
	b := newBroker(t, through)
	d := b.lead()
	d.Define(1)
	// Each of these bytes is escaped.
	want := []string{strings.Repeat("\x00", 600_000), "shrunk" + strings.Repeat("'", 600_000)}
	d.Send(want[0], 1)

	// The limit falls while a send is under way, as it may in a failover.
	set(32 << 10)
	relay.cutAt("shrunk", false)
	d.Send(want[1], 1)
	var many store.Batch
	for range 2000 {
		many.Adds, want = append(many.Adds, d.Message("\\", 1)), append(want, "\\")
	}
	d.Do(&many)
	d.Stop()
	d = b.lead()
	expectPayloads(t, d, want...)
	d.Stop()

	set(16 << 10)
	newBroker(t, database.Database).expectRefusal("max_allowed_packet")
}
