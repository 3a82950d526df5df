//go:build unix

package sql_test

import (
	"context"
	"errors"
	"fmt"
	"net"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/godwit-mq/godwit/internal/store"
	"github.com/godwit-mq/godwit/internal/store/sql"
	"github.com/godwit-mq/godwit/internal/store/sql/sqltest"
	"github.com/godwit-mq/godwit/internal/store/storetest"
	"github.com/godwit-mq/godwit/internal/testkit"
)

func on(addresses ...string) func(*sql.Options) {
	return func(o *sql.Options) { o.Database.Addresses = addresses }
}

// beginSend returns a channel that gets the outcome.
func beginSend(d *storetest.Driver, payload string) chan error {
	outcome := make(chan error, 1)
	batch := &store.Batch{Adds: []store.Add{d.Message(payload, 1)}}
	batch.Owner = func() { outcome <- batch.Err }
	d.Append(batch)
	return outcome
}

// restoreAfter gives the tests that follow a server with the usual options.
func restoreAfter(t *testing.T, server *sqltest.Server) {
	t.Cleanup(func() {
		server.Shutdown()
		server.Start(t)
	})
}

func TestNoSendIsConfirmedThatTheSynchronousStandbyLacks(t *testing.T) {
	const awaitingStandby, waiting = "--synchronous_standby_names=absent", " FROM pg_stat_activity WHERE wait_event = 'SyncRep'"
	primary := sqltest.Only(t, sql.PostgreSQL)
	database := primary.NewDatabase(t)
	through, relay := relayed(t, database.Database)
	b := newBroker(t, through)
	d := b.lead()
	d.Define(1)
	d.Send("replicated", 1)
	primary.Shutdown()
	standby := primary.Copy(t)
	restoreAfter(t, primary)
	primary.Start(t, awaitingStandby)

	outcome, waiter := beginSend(d, "in doubt"), int64(0)
	expectWaiting := func(after string) {
		t.Helper()
		former := waiter
		testkit.Await(t, "a commit waits for the standby", func() bool {
			waiter = database.Number(t, fmt.Sprint("SELECT COALESCE(MAX(pid), 0)", waiting, " AND pid <> ", former))
			return waiter != 0 || len(outcome) > 0
		})
		if len(outcome) > 0 {
			t.Fatalf("after %s the send ended with %v", after, <-outcome)
		}
	}
	expectWaiting("the standby's loss")
	for _, interruption := range []string{"pg_cancel_backend", "pg_terminate_backend", "pg_cancel_backend"} {
		database.Exec(t, "SELECT "+interruption+"(pid)"+waiting)
		expectWaiting(interruption)
	}
	primary.Shutdown()
	primary.Start(t, awaitingStandby)
	expectWaiting("a restart")

	standby.Start(t)
	relay.target.Store(&standby.Address)
	primary.Shutdown()
	must(t, <-outcome)
	d.Stop()
	d = b.lead()
	expectPayloads(t, d, "replicated", "in doubt")
	d.Stop()
}

func TestAFormerPrimaryThatComesBackIsLeftAlone(t *testing.T) {
	sqltest.Each(t, func(t *testing.T, old *sqltest.Server) {
		listed, proxied := old.NewDatabase(t), old.NewDatabase(t)
		firstRoute, first := relayed(t, listed.Database)
		secondRoute, second := relayed(t, listed.Database)
		nowhere := closedAddress(t)
		second.target.Store(&nowhere)
		hosts := on(firstRoute.Addresses[0], secondRoute.Addresses[0])
		oneAddress, proxy := relayed(t, proxied.Database)
		drivers := []*storetest.Driver{newBroker(t, listed.Database, hosts).lead(), newBroker(t, oneAddress).lead()}
		for _, d := range drivers {
			d.Define(1)
			d.Send("before", 1)
		}

		old.Shutdown()
		promoted := old.Copy(t)
		promoted.Start(t)
		second.target.Store(&promoted.Address)
		proxy.target.Store(&promoted.Address)
		want := []string{"before", "after", strings.Repeat("large", 100_000)}
		for _, d := range drivers {
			d.Send(want[1], 1)
			d.Send(want[2], 1)
		}
		old.Start(t)
		proxy.target.Store(&old.Address)

		// New connections read and delete where the master writes.
		for i, database := range []sqltest.Database{listed, proxied} {
			d := drivers[i]
			d.Store.(*sql.Store).ForgetIdle()
			if got := d.Payloads(1, 2, 3); !slices.Equal(got, want) {
				t.Errorf("read %.10q", got)
			}
			d.Do(&store.Batch{Removes: []store.Ref{{Backlog: 1, Key: 1}}})
			settle(t, d.Store)
			const rows = "SELECT COUNT(*) FROM GODWIT_RECORDS WHERE kind = 3 AND number = 1"
			if database.Number(t, rows) != 1 || database.On(t, promoted).Number(t, rows) != 0 {
				t.Error("a consumed message was deleted on the wrong server")
			}
		}
		drivers[1].Stop()

		// The master waits for its host, while the former primary is the only one that answers.
		d := drivers[0]
		second.target.Store(&nowhere)
		second.cutAt("interrupted", false)
		asked := first.connections.Load()
		outcome := beginSend(d, "interrupted")
		testkit.Await(t, "the master has looked twice", func() bool { return first.connections.Load() > asked+1 || len(outcome) > 0 })
		second.target.Store(&promoted.Address)
		must(t, <-outcome)

		// A broker that knows nothing of the failover finds the master, and then its messages.
		newBroker(t, listed.Database, hosts, impatient).expectRefusal("tester holds the lock")
		d.Stop()
		d = newBroker(t, listed.Database, hosts).lead()
		expectPayloads(t, d, want[1], want[2], "interrupted")
		d.Stop()
	})
}

func TestAHeldMessageWhoseRowIsMissingIsDamagedAndNotSkipped(t *testing.T) {
	sqltest.Each(t, func(t *testing.T, server *sqltest.Server) {
		database := server.NewDatabase(t)
		d := newBroker(t, database.Database).lead()
		d.Define(1)
		keys := []store.Key{d.Send("first", 1), d.Send("missing", 1), d.Send("last", 1)}
		database.Exec(t, fmt.Sprint("DELETE FROM GODWIT_RECORDS WHERE kind = 3 AND number = ", keys[1]))
		var visited []store.Key
		err := d.Read(keys, func(key store.Key, _ byte, _ []byte) bool {
			visited = append(visited, key)
			return true
		})
		if !errors.Is(err, store.ErrDamaged) || !slices.Equal(visited, keys[:1]) {
			t.Errorf("the read visited %v and ended with %v", visited, err)
		}
	})
}

func TestADeletionThatTheDatabaseHasLostIsDoneAgain(t *testing.T) {
	sqltest.Each(t, func(t *testing.T, server *sqltest.Server) {
		database := server.NewDatabase(t)
		b := newBroker(t, database.Database, func(o *sql.Options) { o.Locker.KeepAlive = 20 * time.Millisecond })
		d := b.lead()
		d.Define(1)
		key := d.Send("consumed", 1)
		database.Exec(t, "CREATE TABLE kept AS SELECT * FROM GODWIT_RECORDS WHERE kind = 3")
		d.Remove(store.Ref{Backlog: 1, Key: key})
		settle(t, d.Store)
		database.Exec(t, "INSERT INTO GODWIT_RECORDS SELECT * FROM kept; UPDATE GODWIT_STORE SET swept = 0")
		if err := <-b.stopped; !errors.Is(err, store.ErrDeposed) || !errors.Is(d.Close(), err) {
			t.Fatalf("stopped with %v", err)
		}
		d = b.lead()
		settle(t, d.Store)
		if rows := database.Number(t, "SELECT COUNT(*) FROM GODWIT_RECORDS WHERE kind = 3"); rows != 0 || d.Usage() != 0 {
			t.Errorf("%d rows and %d bytes are left", rows, d.Usage())
		}
	})
}

func TestASilentHostHoldsUpNoConnection(t *testing.T) {
	sqltest.Each(t, func(t *testing.T, server *sqltest.Server) {
		// The kernel completes the connections, and nothing answers on them.
		silent, err := net.Listen("tcp", "127.0.0.1:0")
		must(t, err)
		defer func() { must(t, silent.Close()) }()
		through, relay := relayed(t, server.NewDatabase(t).Database)
		d := newBroker(t, through, on(silent.Addr().String(), through.Addresses[0]), func(o *sql.Options) { o.Database.ConnectTimeout = time.Hour }).lead()
		d.Define(1)
		relay.cutAt("reconnected", false)
		if got := d.Payloads(d.Send("reconnected", 1)); !slices.Equal(got, []string{"reconnected"}) {
			t.Errorf("read %q", got)
		}
	})
}

func TestAReaderWithInnoDBReadOnlyIsNotTakenForTheWriter(t *testing.T) {
	writer := sqltest.Only(t, sql.MySQL)
	database := writer.NewDatabase(t)
	newBroker(t, database.Database).lead().Stop()
	writer.Shutdown()
	reader := writer.Copy(t)
	writer.Start(t)
	reader.Start(t, "--innodb-read-only")
	d := newBroker(t, database.Database, on(reader.Address, writer.Address)).lead()
	d.Define(1)
	d.Send("stored", 1)
	if rows := database.Number(t, "SELECT COUNT(*) FROM GODWIT_RECORDS WHERE kind = 3"); rows != 1 {
		t.Errorf("the writer has %d messages", rows)
	}
}

func TestAnOutageDuringATakeoverIsWaitedOut(t *testing.T) {
	sqltest.Each(t, func(t *testing.T, server *sqltest.Server) {
		adopting := func(o *sql.Options) { o.Locker.Timeout, o.Adopt = time.Second, fingerprint }
		// The first leaves the broker's own lease behind, which is no reason for failIfLocked to end it.
		for _, statement := range []string{"ORDER BY number", "FROM ACTIVEMQ_MSGS"} {
			through, relay := relayed(t, server.NewDatabase(t).Database)
			relay.cutAt(statement, false)
			newBroker(t, through, leased, impatient, adopting).acquire()
			if relay.cuts.Load() != 1 {
				t.Errorf("no connection was cut at %q", statement)
			}
		}
	})
}

func TestALockThatItsOwnLostSessionMayHoldDoesNotEndABroker(t *testing.T) {
	sqltest.Each(t, func(t *testing.T, server *sqltest.Server) {
		database := server.NewDatabase(t)
		database.Exec(t, "CREATE TABLE ACTIVEMQ_LOCK (TIME BIGINT, BROKER_NAME TEXT); INSERT INTO ACTIVEMQ_LOCK VALUES (0, NULL)")
		// This stands for a session that the server has not yet found to be cut off.
		lingering := testkit.Must(database.Pool.BeginTx(t.Context(), nil))
		testkit.Must(lingering.ExecContext(t.Context(), "UPDATE ACTIVEMQ_LOCK SET TIME = 1"))
		through, relay := relayed(t, database.Database)
		relay.cutAt("FOR UPDATE NOWAIT", false)
		attempts := 0
		newBroker(t, through, func(o *sql.Options) {
			o.Adopt = func(ctx context.Context, acquired store.Store, from *sql.ActiveMQ) (store.Store, error) {
				attempts++
				if attempts == 3 {
					must(t, lingering.Rollback())
				}
				return fingerprint(ctx, acquired, from)
			}
		}).acquire()
		if attempts != 3 {
			t.Errorf("it took %d attempts", attempts)
		}
	})
}

func fingerprint(ctx context.Context, acquired store.Store, from *sql.ActiveMQ) (store.Store, error) {
	if _, err := from.Fingerprint(ctx); err != nil {
		return nil, errors.Join(err, acquired.Close())
	}
	return acquired, nil
}
