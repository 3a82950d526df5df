//go:build unix

package sql_test

import (
	"context"
	"errors"
	"log/slog"
	"strings"
	"testing"
	"time"

	"github.com/godwit-mq/godwit/internal/store/sql"
	"github.com/godwit-mq/godwit/internal/store/sql/sqltest"
	"github.com/godwit-mq/godwit/internal/testkit"
)

func newLockTable(t *testing.T, database sql.Database, adjust ...func(*sql.Options)) *sql.LockTable {
	options := sql.Options{
		Database: database, Logger: slog.New(slog.DiscardHandler),
		Locker: sql.Locker{Holder: "tester", Timeout: time.Minute, KeepAlive: 10 * time.Millisecond},
	}
	for _, change := range adjust {
		change(&options)
	}
	table := sql.NewLockTable(options)
	t.Cleanup(func() { must(t, table.Close()) })
	return table
}

func expectNoLease(t *testing.T, table *sql.LockTable, waits error, text string) {
	t.Helper()
	_, err := table.Take(t.Context())
	for _, reason := range []error{sql.ErrLeased, sql.ErrAway} {
		if err == nil || errors.Is(err, reason) != errors.Is(waits, reason) || !strings.Contains(err.Error(), text) {
			t.Fatalf("got %v, want %v with %q", err, waits, text)
		}
	}
}

func TestALeaseHasOneHolderAtATime(t *testing.T) {
	sqltest.Each(t, func(t *testing.T, server *sqltest.Server) {
		database := server.NewDatabase(t)
		first, second := newLockTable(t, database.Database), newLockTable(t, database.Database)
		lease := testkit.Must(first.Take(t.Context()))
		expectNoLease(t, second, sql.ErrLeased, "godwit:tester")
		end := database.Number(t, "SELECT TIME FROM ACTIVEMQ_LOCK")
		testkit.Await(t, "the lease is renewed", func() bool { return database.Number(t, "SELECT TIME FROM ACTIVEMQ_LOCK") > end })
		lease.Close()

		lease = testkit.Must(second.Take(t.Context()))
		database.Exec(t, "UPDATE ACTIVEMQ_LOCK SET BROKER_NAME = 'godwit:third'")
		<-lease.Context().Done()
		lease.Close()
		expectNoLease(t, first, sql.ErrLeased, "godwit:third")
		database.Exec(t, "UPDATE ACTIVEMQ_LOCK SET TIME = 1")
		testkit.Must(first.Take(t.Context())).Close()
	})
}

func TestALeaseIsNotTakenFromActiveMQ(t *testing.T) {
	sqltest.Each(t, func(t *testing.T, server *sqltest.Server) {
		database := server.NewDatabase(t)
		table := newLockTable(t, database.Database, func(o *sql.Options) { o.NoCreate, o.Tables.Lock = true, "L" })
		expectNoLease(t, table, nil, "createTablesOnStartup")
		database.Exec(t, "CREATE TABLE L (ID BIGINT PRIMARY KEY, TIME BIGINT, BROKER_NAME VARCHAR(250)); INSERT INTO L VALUES (1, 99999999999999, 'old')")
		expectNoLease(t, table, nil, `ActiveMQ's broker "old"`)

		database.Exec(t, "UPDATE L SET BROKER_NAME = NULL, TIME = NULL")
		tx := testkit.Must(database.Pool.BeginTx(t.Context(), nil))
		testkit.Must(tx.ExecContext(t.Context(), "UPDATE L SET TIME = 1"))
		expectNoLease(t, table, sql.ErrLeased, "")
		must(t, tx.Rollback())
		testkit.Must(table.Take(t.Context())).Close()

		database.Password = "wrong"
		expectNoLease(t, newLockTable(t, database.Database), nil, sqltest.User)
		database.Addresses = []string{closedAddress(t)}
		expectNoLease(t, newLockTable(t, database.Database), sql.ErrAway, "")
	})
}

func TestAHolderThatCannotRenewGivesUp(t *testing.T) {
	sqltest.Each(t, func(t *testing.T, server *sqltest.Server) {
		database := server.NewDatabase(t)
		testkit.Must(newLockTable(t, database.Database).Take(t.Context())).Close()
		lease := testkit.Must(newLockTable(t, database.Database, func(o *sql.Options) { o.Locker.Timeout = time.Second }).Take(t.Context()))
		defer lease.Close()
		// Each renewal then waits, as it would for a database that is silent.
		tx := testkit.Must(database.Pool.BeginTx(t.Context(), nil))
		testkit.Must(tx.ExecContext(t.Context(), "UPDATE ACTIVEMQ_LOCK SET ID = 1"))
		<-lease.Context().Done()
		must(t, tx.Rollback())
		if reason := context.Cause(lease.Context()); !errors.Is(reason, sql.ErrAway) {
			t.Errorf("it gave up as %v", reason)
		}
	})
}
