package mirror

import (
	"context"
	"errors"
	"log/slog"
	"net"
	"os"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/godwit-mq/godwit/internal/store"
	"github.com/godwit-mq/godwit/internal/store/journal"
	"github.com/godwit-mq/godwit/internal/store/storetest"
	"github.com/godwit-mq/godwit/internal/testkit"
)

// folder is the source of a journal.
type folder string

func (f folder) Acquire(context.Context, func(error)) (store.Store, error) {
	return journal.Open(journalIn(string(f)))
}
func (folder) Status() store.Status { return store.Status{} }
func (folder) Close() error         { return nil }

// place is a site through all its restarts.
type place struct {
	*Site
	t       *testing.T
	source  store.Source
	options Options
	log     testkit.Log
	// acquired gets the store when the site serves, and deposed the reason for which it has stopped.
	acquired chan store.Store
	deposed  chan error
	driver   *storetest.Driver
	stop     func()
}

// newPair puts each site on a loopback address of its own where the system has those, so that no other test takes its port.
func newPair(t *testing.T) (source, mirror *place) {
	var addresses []string
	for _, host := range []string{"127.0.77.1", "127.0.77.2"} {
		listener, err := net.Listen("tcp", host+":0")
		if err != nil {
			listener = testkit.Must(net.Listen("tcp", "127.0.0.1:0"))
		}
		defer func() { testkit.NoError(t, listener.Close()) }()
		addresses = append(addresses, listener.Addr().String())
	}
	newPlace := func(role Role, own, other string) *place {
		p := &place{t: t, source: folder(t.TempDir()), stop: func() {}}
		p.options = Options{
			Bind: own, OtherSite: []string{other}, Key: []byte("key"), FirstRole: role, Logger: p.log.Logger(slog.LevelInfo), period: 2 * time.Millisecond,
		}
		p.log.ShowOnFailure(t)
		t.Cleanup(func() { p.stop() })
		return p
	}
	return newPlace(Source, addresses[0], addresses[1]), newPlace(Mirror, addresses[1], addresses[0])
}

// start begins a new process.
func (p *place) start() *place {
	p.Site = testkit.Must(New(p.source, p.options))
	return p.acquire()
}

func (p *place) acquire() *place {
	ctx, cancel := context.WithCancel(context.Background())
	p.acquired, p.deposed, p.driver = make(chan store.Store, 1), make(chan error, 1), nil
	go func() {
		defer close(p.acquired)
		acquired, err := p.Acquire(ctx, func(err error) { p.deposed <- err })
		if err == nil {
			p.acquired <- acquired
		} else if !errors.Is(err, context.Canceled) {
			p.t.Error(err)
		}
	}()
	p.stop = sync.OnceFunc(func() {
		cancel()
		if acquired := <-p.acquired; acquired != nil {
			testkit.NoError(p.t, acquired.Close())
		} else if p.driver != nil {
			testkit.NoError(p.t, p.driver.Close())
		}
	})
	return p
}

func (p *place) serve() *storetest.Driver {
	p.driver = storetest.Drive(p.t, <-p.acquired)
	return p.driver
}

func (p *place) awaitWaiting(words string) {
	p.t.Helper()
	testkit.Await(p.t, "it waits for "+words, func() bool { return strings.Contains(p.Status().Waiting, words) })
}

func (p *place) awaitCaughtUp() {
	p.t.Helper()
	now := time.Now()
	testkit.Await(p.t, "the mirror catches up", func() bool { return p.Status().CompleteAt.After(now) })
}

func (p *place) promote() *storetest.Driver {
	p.t.Helper()
	p.awaitWaiting("promot")
	_, err := p.Promote(p.t.Context(), true)
	testkit.NoError(p.t, err)
	return p.serve()
}

// work does so many random steps.
func work(d *storetest.Driver, workload *storetest.Workload, steps int) {
	for range steps {
		step := workload.Next()
		if step.Lone {
			d.Remove(step.Batch.Removes[0])
		} else {
			d.Do(step.Fresh())
		}
	}
}

// backlogsOf leaves out the last ids, as the record has taken one.
func backlogsOf(contents store.Contents) string {
	return storetest.Describe(store.Contents{Backlogs: contents.Backlogs})
}

// pastWorkloads gives the record an id that no workload uses.
func (p *place) pastWorkloads() {
	d := storetest.Drive(p.t, testkit.Must(p.source.Acquire(p.t.Context(), func(error) {})))
	d.Define(1 << 20)
	d.Do(&store.Batch{Drops: []store.BacklogID{1 << 20}})
	testkit.NoError(p.t, d.Close())
}

func TestMirrorEqualsItsSourceThroughRestartsAndOverflows(t *testing.T) {
	for seed, bufferBytes := range []int{0, 300, 4000} {
		source, mirror := newPair(t)
		source.options.bufferBytes = bufferBytes
		expectEqualThroughRestarts(t, source, mirror, uint64(seed), 100)
		if overflowed := source.log.Has("too far behind"); overflowed != (bufferBytes > 0) && bufferBytes < 1000 {
			t.Errorf("with a buffer of %d bytes, overflowed is %v", bufferBytes, overflowed)
		}
	}
}

// expectEqualThroughRestarts does six times so many random steps while each site restarts, and then promotes the mirror.
func expectEqualThroughRestarts(t *testing.T, source, mirror *place, seed uint64, steps int) {
	source.pastWorkloads()
	mirror.start()
	d := source.start().serve()
	workload := storetest.NewWorkload(seed)
	model := workload.Model
	work(d, workload, steps)
	mirror.awaitCaughtUp()
	work(d, workload, 2*steps)
	mirror.stop()
	work(d, workload, steps)
	mirror.start().awaitCaughtUp()
	source.stop()
	d = source.start().serve()
	work(d, workload, steps)
	mirror.awaitCaughtUp()
	work(d, workload, steps)
	mirror.awaitCaughtUp()
	source.stop()
	missing := mirror.Status().Missing
	promoted := mirror.promote()
	if got, want := backlogsOf(promoted.Contents), backlogsOf(model.Contents()); got != want || missing > 0 {
		t.Fatalf("seed %d: the mirror misses %d, and has\n%s\nin place of\n%s", seed, missing, got, want)
	}
	testkit.NoError(t, model.CheckPayloads(promoted, promoted.Contents))
	if promoted.Contents.LastSequence < model.Contents().LastSequence {
		t.Errorf("seed %d: sequence numbers would be used again", seed)
	}
}

// servingPair has one message in backlog 5 at both sites.
func servingPair(t *testing.T) (source, mirror *place, key store.Key) {
	source, mirror = newPair(t)
	mirror.start()
	d := source.start().serve()
	d.Define(5)
	key = d.Send("first", 5)
	mirror.awaitCaughtUp()
	return source, mirror, key
}

func TestPromotedMirrorRecognisesResentMessages(t *testing.T) {
	source, mirror, _ := servingPair(t)
	source.driver.IsDuplicate(storetest.Origin("client", 7))
	mirror.awaitCaughtUp()
	if !mirror.promote().IsDuplicate(storetest.Origin("client", 7)) {
		t.Error("the message was taken twice")
	}
}

func TestOldSiteStopsAndBecomesTheMirror(t *testing.T) {
	old, promoted, key := servingPair(t)
	promoted.promote()
	testkit.ErrorIs(t, <-old.deposed, store.ErrDeposed)
	old.stop()
	promoted.stop()
	old.start().awaitWaiting("has been promoted; it then becomes the mirror")
	if old.Resume(t.Context()) == nil {
		t.Fatal("a superseded site has resumed")
	}
	old.stop()
	old.source = folder(t.TempDir())
	old.start()
	second := promoted.start().serve().Send("second", 5)
	old.awaitCaughtUp()
	if keys := old.promote().Contents.Backlogs[5].Keys; keys.GetCardinality() != 2 || !keys.Contains(key) || !keys.Contains(second) {
		t.Errorf("back at the first site, the backlog has %v", keys)
	}
}

func TestSourceThatWasDownWaitsForTheOtherSite(t *testing.T) {
	source, mirror, _ := servingPair(t)
	mirror.stop()
	source.stop()
	// A change of master within the site does not.
	source.acquire().serve()
	source.stop()
	source.start().awaitWaiting("godwit mirror resume")
	testkit.NoError(t, source.Resume(t.Context()))
	source.serve()
	source.stop()
	source.options.StartAlone = true
	source.start().serve()
	source.stop()
	mirror.start().awaitWaiting("its source")
	if status := mirror.Status(); status.Lag != nil || status.CompleteAt.IsZero() {
		t.Errorf("a mirror that has restarted alone says %+v", status)
	}
	mirror.promote()
	source.start().awaitWaiting("has been promoted; it then becomes the mirror")
}

func TestSourceThatHasLostItsStoreLeavesTheMirrorWhole(t *testing.T) {
	source, mirror, key := servingPair(t)
	source.stop()
	source.source = folder(t.TempDir())
	source.start().awaitWaiting("the other site to serve")
	if !mirror.promote().Contents.Backlogs[5].Keys.Contains(key) {
		t.Error("the message has gone")
	}
	source.awaitCaughtUp()
}

func TestSourceThatHasGoneBackWaits(t *testing.T) {
	source, mirror, _ := servingPair(t)
	source.stop()
	earlier := t.TempDir()
	testkit.NoError(t, os.CopyFS(earlier, os.DirFS(string(source.source.(folder)))))
	source.start().serve().Send("second", 5)
	mirror.awaitCaughtUp()
	source.stop()
	source.source = folder(earlier)
	source.start().awaitWaiting("the mirror has later messages")
}

func TestSitesWithDifferentSecretsTellEachOtherNothing(t *testing.T) {
	source, mirror := newPair(t)
	mirror.options.Key = []byte("another")
	source.start()
	mirror.start().awaitWaiting("the same secret")
	source.awaitWaiting("the same secret")
	if _, err := mirror.Promote(t.Context(), true); err == nil {
		t.Error("a mirror without a copy was promoted")
	}
}

func TestBufferForgetsAllAtItsLimit(t *testing.T) {
	c := newChanges(1000)
	for sequence := range uint64(100) {
		c.noteBatch(&store.Batch{Adds: []store.Add{{Sequence: sequence + 1, Payload: make([]byte, 100)}}})
		if c.batches.size() > 1100 {
			t.Fatalf("it holds %d bytes", c.batches.size())
		}
	}
	if frames, whole := c.batches.empty(); whole || len(frames) > 0 {
		t.Errorf("it gives %d frames, and whole is %v", len(frames), whole)
	}
}
