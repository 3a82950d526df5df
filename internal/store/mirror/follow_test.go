package mirror

import (
	"bytes"
	"errors"
	"log/slog"
	"testing"
	"time"

	"github.com/godwit-mq/godwit/internal/store"
	"github.com/godwit-mq/godwit/internal/store/memory"
	"github.com/godwit-mq/godwit/internal/store/storetest"
	"github.com/godwit-mq/godwit/internal/testkit"
)

// newMirror returns a follower that is fed by hand.
func newMirror(t *testing.T, into store.Store) *follower {
	held := newTerm(&Site{options: Options{FirstRole: Mirror, Logger: slog.New(slog.DiscardHandler)}})
	held.Store = into
	testkit.NoError(t, held.readRecord(into.Start(held.complete)))
	return newFollower(held, testkit.Must(held.snapshot()), lineage{History: "h", Epoch: 1, Backlog: 1}, time.Now())
}

func (f *follower) feed(e *encoder) error {
	for _, frame := range e.take() {
		steps, err := decode(frame)
		if err == nil {
			err = f.apply(steps)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func addTo(e *encoder, id store.BacklogID, first, last uint64) {
	for sequence := first; sequence <= last; sequence++ {
		e.add(&store.Add{Sequence: sequence, Payload: []byte("m"), Targets: []store.Target{{Backlog: id, Rank: uint8(sequence % 3)}}})
	}
}

func TestPromotionDuringACopyGivesTheLastPoint(t *testing.T) {
	where := folder(t.TempDir())
	f, e := newMirror(t, testkit.Must(where.Acquire(t.Context(), nil))), new(encoder)
	e.define(2, []byte("old"))
	e.define(3, []byte("dropped later"))
	addTo(e, 2, 1, 10)
	e.point(time.Unix(100, 0), 0)
	testkit.NoError(t, f.feed(e))
	want := backlogsOf(testkit.Must(f.snapshot()))

	e.snapshot()
	e.define(2, []byte("new"))
	e.keep(2, []store.Key{3})
	e.define(4, []byte("made later"))
	addTo(e, 4, 11, 20)
	addTo(e, 2, 21, 21+maxRemoves)
	testkit.NoError(t, errors.Join(f.feed(e), f.stage(), f.Store.Close()))

	f = newMirror(t, testkit.Must(where.Acquire(t.Context(), nil)))
	defer func() { testkit.NoError(t, f.Store.Close()) }()
	if promoted := testkit.Must(f.promote()); promoted.CompleteAt.Unix() != 100 {
		t.Errorf("it says that it is complete up to %v", promoted.CompleteAt)
	}
	if got := backlogsOf(testkit.Must(f.snapshot())); got != want {
		t.Errorf("it has\n%.500s\nin place of\n%s", got, want)
	}
}

func TestRemovalsThatACrashHasInterruptedAreFinished(t *testing.T) {
	where := folder(t.TempDir())
	f, e := newMirror(t, testkit.Must(where.Acquire(t.Context(), nil))), new(encoder)
	e.define(2, []byte("queue"))
	addTo(e, 2, 1, 3)
	e.point(time.Unix(100, 0), 0)
	testkit.NoError(t, f.feed(e))
	interrupted, keys := f.own(), new(store.Keys)
	keys.Add(3)
	interrupted.Removing = map[store.BacklogID]bitmap{2: {keys}}
	testkit.NoError(t, errors.Join(f.save(interrupted, new(store.Batch)), f.Store.Close()))

	f = newMirror(t, testkit.Must(where.Acquire(t.Context(), nil)))
	defer func() { testkit.NoError(t, f.Store.Close()) }()
	if held := f.held[2]; held.GetCardinality() != 2 || held.Contains(3) {
		t.Errorf("the backlog has %v", held)
	}
}

func TestKeysWithoutAMessageAreCounted(t *testing.T) {
	f, e := newMirror(t, memory.New(memory.Options{})), new(encoder)
	e.define(2, []byte("queue"))
	addTo(e, 2, 6, 6)
	e.snapshot()
	e.define(2, []byte("queue"))
	e.keep(2, []store.Key{3, 6})
	e.point(time.Unix(100, 0), 0)
	testkit.NoError(t, f.feed(e))
	if promoted := testkit.Must(f.promote()); promoted.Missing != 1 {
		t.Errorf("it says that %d are missing", promoted.Missing)
	}
}

// FuzzWire checks that nothing from the other site can stop a mirror's store, or leave a record that cannot be read.
func FuzzWire(fuzz *testing.F) {
	var e encoder
	e.snapshot()
	e.define(2, []byte("queue"))
	e.keep(2, []store.Key{1, 5})
	e.add(&store.Add{Sequence: 9, Origin: storetest.Origin("client", 1), Payload: []byte("m"), Targets: []store.Target{{Backlog: 2, Rank: 4}}})
	e.remove(store.Ref{Backlog: 2, Key: store.KeyOf(4, 9)})
	e.drop(2)
	e.point(time.Unix(100, 0), time.Second)
	var stream, hello bytes.Buffer
	testkit.NoError(fuzz, writeFrame(&stream, e.take()[0]))
	testkit.NoError(fuzz, writeFrame(&hello, []byte(`{"role":"source","history":"h","epoch":1,"backlog":1}`)))
	fuzz.Add(stream.Bytes())
	fuzz.Add(hello.Bytes())
	fuzz.Fuzz(func(t *testing.T, data []byte) {
		f := newMirror(t, memory.New(memory.Options{}))
		for from := bytes.NewReader(data); ; {
			body, err := readFrame(from, maxFrameBytes)
			if err != nil {
				break
			}
			_, _ = parseGreeting(body)
			if steps, err := decode(body); err != nil || f.apply(steps) != nil {
				break
			}
		}
		var snapshot store.Snapshot
		testkit.NoError(t, f.write(&store.Batch{Snapshot: &snapshot}, nil))
		_, err := recordOf(snapshot())
		testkit.NoError(t, err)
	})
}
