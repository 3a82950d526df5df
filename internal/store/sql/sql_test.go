//go:build unix

package sql_test

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/godwit-mq/godwit/internal/store"
	"github.com/godwit-mq/godwit/internal/store/sql"
	"github.com/godwit-mq/godwit/internal/store/sql/sqltest"
	"github.com/godwit-mq/godwit/internal/store/storetest"
	"github.com/godwit-mq/godwit/internal/testkit"
)

func TestMain(m *testing.M) {
	status := m.Run()
	sqltest.Stop()
	os.Exit(status)
}

// broker is one of those that share a database.
type broker struct {
	*sql.Source
	t       testing.TB
	stopped chan error
}

func newBroker(t testing.TB, database sql.Database, adjust ...func(*sql.Options)) *broker {
	options := sql.Options{Database: database, Locker: sql.Locker{Holder: "tester", Timeout: time.Minute, Poll: 20 * time.Millisecond}}
	for _, change := range adjust {
		change(&options)
	}
	b := &broker{sql.New(options), t, make(chan error, 1)}
	t.Cleanup(func() { must(t, b.Close()) })
	return b
}

func leased(o *sql.Options) { o.Locker.Lease = true }

func impatient(o *sql.Options) { o.Locker.FailIfLocked = true }

var must = testkit.NoError

func (b *broker) try() (store.Store, error) {
	ctx, cancel := context.WithTimeout(b.t.Context(), time.Minute)
	defer cancel()
	return b.Acquire(ctx, func(reason error) { b.stopped <- reason })
}

func (b *broker) acquire() store.Store {
	b.t.Helper()
	s, err := b.try()
	must(b.t, err)
	b.t.Cleanup(func() { _ = s.Close() }) // A test that cares has closed it.
	return s
}

func (b *broker) lead() *storetest.Driver {
	b.t.Helper()
	return storetest.Drive(b.t, b.acquire())
}

func (b *broker) expectRefusal(want string) {
	b.t.Helper()
	if _, err := b.try(); err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), sqltest.Password) {
		b.t.Fatalf("got %v, want an error with %q", err, want)
	}
}

func settle(t *testing.T, s store.Store) {
	done := make(chan struct{})
	s.Append(&store.Batch{Owner: func() { close(done) }})
	<-done
	testkit.Await(t, "the sweeper is done", s.(*sql.Store).Tidied)
}

func expectPayloads(t *testing.T, d *storetest.Driver, want ...string) {
	t.Helper()
	if got := d.Payloads(d.Contents.Backlogs[1].Keys.ToArray()...); !slices.Equal(got, want) {
		t.Errorf("got %.40q, want %.40q", got, want)
	}
}

func TestContract(t *testing.T) {
	sqltest.Each(t, func(t *testing.T, server *sqltest.Server) {
		storetest.Run(t, storetest.Subject{Durable: true, Settle: settle, Place: func(t *testing.T, limitBytes int64) func() store.Store {
			return newBroker(t, server.NewDatabase(t).Database, func(o *sql.Options) { o.LimitBytes = limitBytes }).acquire
		}})
	})
}

func TestABodyIsStoredOnceAndNothingOutlastsItsUse(t *testing.T) {
	sqltest.Each(t, func(t *testing.T, server *sqltest.Server) {
		database := server.NewDatabase(t)
		b := newBroker(t, database.Database)
		d := b.lead()
		d.Define(1, 2, 3, 4, 5)
		// Producers with long names make enough changes for checkpoints.
		origin := func(i int) string { return fmt.Sprint(strings.Repeat("p", 400), i%3) }
		for round := range 12 {
			var batch store.Batch
			for i := range 300 {
				batch.Adds = append(batch.Adds, d.Message("body", 1, 2, 3, 4, 5))
				batch.Adds[i].Origin = storetest.Origin(origin(i), int64(round*300+i))
			}
			d.Do(&batch)
		}
		d.Do(&store.Batch{Drops: []store.BacklogID{2, 3}})
		settle(t, d.Store)
		usage := d.Usage()
		d.Stop()
		count := func(condition string) int64 {
			return database.Number(t, "SELECT COUNT(*) FROM GODWIT_RECORDS WHERE "+condition)
		}
		if messages, changes := count("kind = 3"), count("kind = 2 AND part = 0"); messages != 3600 || changes > 8 || count("kind = 1") != 1 {
			t.Errorf("there are %d messages, %d changes and %d checkpoints", messages, changes, count("kind = 1"))
		}

		d = b.lead()
		if d.Do(&store.Batch{Drops: []store.BacklogID{4, 5}}); d.Usage() != usage || !d.IsDuplicate(storetest.Origin(origin(1), 3598)) {
			t.Errorf("the usage went from %d to %d, or the duplicates is lost", usage, d.Usage())
		}
		settle(t, d.Store)
		expectPayloads(t, d, slices.Repeat([]string{"body"}, 3600)...)
		for key := store.Key(1); key <= 3600; key += 2 {
			d.Remove(store.Ref{Backlog: 1, Key: key})
		}
		d.Stop()
		d = b.lead()
		if settle(t, d.Store); count("kind = 3") != 1800 || d.Usage() != usage/2 {
			t.Errorf("half of the messages leave %d rows and %d of %d bytes", count("kind = 3"), d.Usage(), usage)
		}
	})
}

func TestALoneRemovalIsWrittenWithoutABatch(t *testing.T) {
	sqltest.Each(t, func(t *testing.T, server *sqltest.Server) {
		d := newBroker(t, server.NewDatabase(t).Database).lead()
		d.Define(1)
		d.Remove(store.Ref{Backlog: 1, Key: d.Send("gone", 1)})
		testkit.Await(t, "the message is deleted", func() bool { return d.Usage() == 0 })
	})
}

func TestAMessageMayExceedTheServersPacket(t *testing.T) {
	sqltest.Each(t, func(t *testing.T, server *sqltest.Server) {
		d := newBroker(t, server.NewDatabase(t).Database).lead()
		d.Define(1)
		large := strings.Repeat("\x00'\\?\xff", 17<<20/5)
		if got := d.Payloads(d.Send(large, 1)); len(got) != 1 || got[0] != large {
			t.Error("the message has changed")
		}
	})
}

func TestOneBrokerLeadsAtATimeWhicheverLockersTheyUse(t *testing.T) {
	sqltest.Each(t, func(t *testing.T, server *sqltest.Server) {
		database := server.NewDatabase(t).Database
		var want []string
		master := newBroker(t, database)
		d := master.lead()
		d.Define(1)
		for i, lease := range []bool{false, true, true, false} {
			locker := func(o *sql.Options) { o.Locker.Lease = lease }
			newBroker(t, database, locker, impatient).expectRefusal("tester holds the lock")
			standby, acquired := newBroker(t, database, locker), make(chan store.Store)
			go func() { acquired <- testkit.Must(standby.try()) }()
			testkit.Await(t, "the standby knows the master", func() bool { return standby.Status().Leader == "tester" })
			want = append(want, fmt.Sprint("term ", i))
			if d.Send(want[i], 1); !master.Status().Master || standby.Status().Master {
				t.Errorf("the master is %+v and the standby %+v", master.Status(), standby.Status())
			}
			d.Stop()
			master, d = standby, storetest.Drive(t, <-acquired)
			expectPayloads(t, d, want...)
		}
		d.Stop()
	})
}

func TestAMasterThatHasNotNoticedItsSuccessorCannotWrite(t *testing.T) {
	sqltest.Each(t, func(t *testing.T, server *sqltest.Server) {
		database := server.NewDatabase(t)
		old := newBroker(t, database.Database, leased)
		d := old.lead()
		d.Define(1)
		d.Send("confirmed", 1)
		// The writer is held in a completion, as if the process were paused, with a send behind it.
		paused, resume, ended := make(chan struct{}), make(chan struct{}), make(chan struct{})
		d.Append(&store.Batch{Owner: func() {
			close(paused)
			<-resume
		}})
		<-paused
		late := &store.Batch{Adds: []store.Add{{Sequence: 1000, Targets: []store.Target{{Backlog: 1}}}}, Owner: func() { close(ended) }}
		d.Append(late)
		database.Exec(t, "UPDATE GODWIT_STORE SET expires = 1")

		// A checkpoint deletes changes, but not the fence.
		next := newBroker(t, database.Database, leased).lead()
		next.Do(&store.Batch{Defines: []store.Definition{{Backlog: 2, Data: make([]byte, 2<<20)}}})
		next.Send("successor", 1)
		settle(t, next.Store)
		close(resume)
		<-ended
		for _, err := range []error{late.Err, <-old.stopped, d.Close()} {
			if !errors.Is(err, store.ErrDeposed) {
				t.Errorf("the old master got %v", err)
			}
		}
		if n := database.Number(t, "SELECT COUNT(*) FROM GODWIT_RECORDS WHERE kind = 3"); n != 2 || old.Status().Master {
			t.Errorf("there are %d messages, and the old master is %+v", n, old.Status())
		}
		next.Send("still", 1)
		next.Stop()
		expectPayloads(t, old.lead(), "confirmed", "successor", "still")
	})
}

func TestRestartsAndCrashesOfTheDatabaseLoseAndRepeatNothing(t *testing.T) {
	sqltest.Each(t, func(t *testing.T, server *sqltest.Server) {
		var drivers []*storetest.Driver
		var brokers []*broker
		var workloads []*storetest.Workload
		for _, lease := range []bool{false, true} {
			b := newBroker(t, server.NewDatabase(t).Database, func(o *sql.Options) { o.Locker.Lease = lease })
			brokers, drivers, workloads = append(brokers, b), append(drivers, b.lead()), append(workloads, storetest.NewWorkload(7))
		}
		for _, end := range []func(){server.Shutdown, server.Crash} {
			var load, warm sync.WaitGroup
			back := make(chan struct{})
			for i, d := range drivers {
				warm.Add(1)
				load.Go(func() {
					for round, last := 0, false; !last; round++ {
						select {
						case <-back:
							last = true
						default:
						}
						for range 5 {
							d.Play(workloads[i].Next(), func() {})
						}
						if err := d.Try(&store.Batch{}); round == 20 {
							warm.Done()
						} else if err != nil {
							t.Error(err)
							return
						}
					}
				})
			}
			warm.Wait()
			end()
			server.Start(t)
			close(back)
			load.Wait()
		}
		for i, d := range drivers {
			d.Stop()
			expectModel(t, brokers[i].lead(), workloads[i].Model)
		}
	})
}

func expectModel(t *testing.T, d *storetest.Driver, model *storetest.Model) {
	t.Helper()
	if got, want := storetest.Describe(d.Contents), storetest.Describe(model.Contents()); got != want {
		t.Fatalf("opened with\n%s\nwant\n%s", got, want)
	}
	must(t, model.CheckPayloads(d, d.Contents))
}

func TestACommitWhoseAnswerIsLostCountsOnce(t *testing.T) {
	sqltest.Each(t, func(t *testing.T, server *sqltest.Server) {
		database := server.NewDatabase(t)
		through, relay := relayed(t, database.Database)
		b := newBroker(t, through)
		d := b.lead()
		d.Define(1)
		want := []string{"warm", "unanswered", "unheard", "after"}
		d.Send(want[0], 1)
		relay.cutAt(want[1], true)
		d.Send(want[1], 1)
		relay.cutAt(want[2], false)
		d.Send(want[2], 1)
		d.Send(want[3], 1)
		if d.Stop(); relay.cuts.Load() != 2 {
			t.Errorf("%d connections were cut", relay.cuts.Load())
		}
		expectPayloads(t, b.lead(), want...)
	})
}

func TestAMasterStepsDownWhenTheDatabaseIsSilentOrHasLostCommits(t *testing.T) {
	sqltest.Each(t, func(t *testing.T, server *sqltest.Server) {
		database := server.NewDatabase(t)
		through, relay := relayed(t, database.Database)
		b := newBroker(t, through)
		d := b.lead()
		d.Define(1)
		d.Send("kept", 1)
		d.Send("lost", 1)
		database.Exec(t, "DELETE FROM GODWIT_RECORDS WHERE kind = 2 AND number = 4 OR kind = 3 AND number = 2")
		relay.cutAt("failover", false)
		if err := d.Try(&store.Batch{Adds: []store.Add{d.Message("failover", 1)}}); !errors.Is(err, store.ErrDeposed) || !errors.Is(d.Close(), err) {
			t.Fatalf("a send after a lost commit ended with %v", err)
		}
		d = newBroker(t, database.Database).lead()
		expectPayloads(t, d, "kept")
		d.Stop()

		// The server ends the silent session, and with it the lock.
		b = newBroker(t, through, func(o *sql.Options) { o.Locker.Timeout = time.Second })
		b.acquire()
		relay.silent.Store(true)
		if err := <-b.stopped; !errors.Is(err, store.ErrDeposed) {
			t.Errorf("stopped with %v", err)
		}
		expectPayloads(t, newBroker(t, database.Database).lead(), "kept")
	})
}

func TestACheckpointDoesNotRunAheadOfADatabaseThatHasLostCommits(t *testing.T) {
	sqltest.Each(t, func(t *testing.T, server *sqltest.Server) {
		database := server.NewDatabase(t)
		d := newBroker(t, database.Database).lead()
		d.Define(1)
		d.Send("kept", 1)
		if err := d.Store.(*sql.Store).CheckpointAt(t.Context(), 4); !errors.Is(err, store.ErrDeposed) {
			t.Errorf("a checkpoint after the last change ended with %v", err)
		}
		d.Stop()
		expectPayloads(t, newBroker(t, database.Database).lead(), "kept")
	})
}

func TestWhatCannotBeUsedIsRefusedAndLeftAlone(t *testing.T) {
	sqltest.Each(t, func(t *testing.T, server *sqltest.Server) {
		database := server.NewDatabase(t)
		noCreate := func(o *sql.Options) { o.NoCreate = true }
		newBroker(t, database.Database, func(o *sql.Options) { o.Database.Password += "?" }).expectRefusal("godwit")
		newBroker(t, database.Database, func(o *sql.Options) { o.Database.Name = "absent" }).expectRefusal("absent")
		newBroker(t, database.Database, noCreate).expectRefusal("createTablesOnStartup")
		// The first address has no server.
		d := newBroker(t, database.Database, func(o *sql.Options) { o.Database.Addresses = []string{closedAddress(t), server.Address} }).lead()
		d.Define(1)
		d.Send("kept", 1)
		d.Stop()
		b := newBroker(t, database.Database, noCreate)
		for _, c := range []struct{ damage, want, repair string }{
			{"UPDATE GODWIT_STORE SET version = 2", "format version 2", "UPDATE GODWIT_STORE SET version = 1"},
			{"UPDATE GODWIT_RECORDS SET kind = 9 WHERE kind = 2 AND number = 2", "change 2 is missing", "UPDATE GODWIT_RECORDS SET kind = 2 WHERE kind = 9"},
			{"UPDATE GODWIT_RECORDS SET size = size + 1 WHERE kind = 2", "damaged", "UPDATE GODWIT_RECORDS SET size = size - 1 WHERE kind = 2 AND size > LENGTH(data)"},
		} {
			database.Exec(t, c.damage)
			b.expectRefusal(c.want)
			database.Exec(t, c.repair)
		}
		d = b.lead()
		expectPayloads(t, d, "kept")
		d.Stop()

		// Only a broker's first term starts with a wipe.
		b = newBroker(t, database.Database, func(o *sql.Options) { o.Wipe = true })
		if d = b.lead(); len(d.Contents.Backlogs) > 0 || d.Usage() > 0 {
			t.Errorf("a wipe left %s", storetest.Describe(d.Contents))
		}
		d.Define(1)
		d.Send("new", 1)
		d.Stop()
		expectPayloads(t, b.lead(), "new")
	})
}

// BenchmarkFillAndDrain stores messages of 1 KiB from senders that each await their confirmation, and reads and removes them.
func BenchmarkFillAndDrain(b *testing.B) {
	sqltest.EachInTurn(b, func(b *testing.B, server *sqltest.Server) {
		for _, senders := range []int{1, 16, 256} {
			b.Run(fmt.Sprint(senders, " senders"), func(b *testing.B) {
				d, payload := newBroker(b, server.NewDatabase(b).Database).lead(), strings.Repeat("payload ", 128)
				d.Define(1)
				b.ReportAllocs()
				b.ResetTimer()
				window, keys := make(chan struct{}, senders), make([]store.Key, b.N)
				for i := range keys {
					window <- struct{}{}
					batch := &store.Batch{Adds: []store.Add{d.Message(payload, 1)}, Owner: func() { <-window }}
					keys[i] = batch.Adds[0].Sequence
					d.Append(batch)
				}
				d.Do(&store.Batch{})
				filled := b.Elapsed()
				must(b, d.Read(keys, func(key store.Key, _ byte, _ []byte) bool {
					d.Remove(store.Ref{Backlog: 1, Key: key})
					return true
				}))
				d.Do(&store.Batch{})
				b.ReportMetric(float64(b.N)/filled.Seconds(), "fill-msg/s")
				b.ReportMetric(float64(b.N)/(b.Elapsed()-filled).Seconds(), "drain-msg/s")
			})
		}
	})
}
