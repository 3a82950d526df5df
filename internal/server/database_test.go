//go:build unix

package server

import (
	"errors"
	"log/slog"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/godwit-mq/godwit/internal/core/policy"
	"github.com/godwit-mq/godwit/internal/export"
	"github.com/godwit-mq/godwit/internal/store"
	"github.com/godwit-mq/godwit/internal/store/sql"
	"github.com/godwit-mq/godwit/internal/store/sql/sqltest"
	"github.com/godwit-mq/godwit/internal/testkit"
)

func TestCommandsWithADatabase(t *testing.T) {
	t.Cleanup(sqltest.Stop)
	log := slog.New(slog.DiscardHandler)
	prepare := func(t *testing.T) (sqltest.Database, SQL, Options) {
		database, folder := sqltest.Only(t, sql.MySQL).NewDatabase(t), t.TempDir()
		tables := SQL{Database: database.Database}
		tables.Locker.Timeout = time.Minute
		return database, tables, Options{Broker: policy.DefaultSettings(), DataDirectory: folder, Store: Store{Journal: filepath.Join(folder, "journal")}}
	}

	t.Run("an export creates no database", func(t *testing.T) {
		_, tables, options := prepare(t)
		tables.Database.Name, tables.Database.Create = "missing", true
		options.Store.Backend = tables
		if _, err := Export(t.Context(), options, export.Options{Logger: log}); err == nil || !strings.Contains(err.Error(), "Unknown database") {
			t.Errorf("got %v", err)
		}
	})

	t.Run("a restore stops writing when it loses its lease", func(t *testing.T) {
		database, tables, options := prepare(t)
		options.Store.Backend = Disk{Locker: Locker{Database: &tables, KeepAlive: time.Millisecond}}
		s := testkit.Must(newServer(options, log))
		s.demand = &demand{restoring: true}
		acquired := testkit.Must(s.source.Acquire(t.Context(), s.stop))
		defer func() { _, _ = acquired.Close(), s.source.Close() }()
		database.Exec(t, "UPDATE ACTIVEMQ_LOCK SET BROKER_NAME = 'godwit:other'")
		testkit.Await(t, "it stops", func() bool { return len(s.stopped) > 0 })
		if reason := <-s.stopped; !errors.Is(reason, store.ErrDeposed) {
			t.Errorf("it stopped as %v", reason)
		}
	})
}
