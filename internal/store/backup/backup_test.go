package backup

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"slices"
	"strings"
	"testing"

	"github.com/godwit-mq/godwit/internal/store"
	"github.com/godwit-mq/godwit/internal/store/journal"
	"github.com/godwit-mq/godwit/internal/store/memory"
	"github.com/godwit-mq/godwit/internal/store/storetest"
	"github.com/godwit-mq/godwit/internal/testkit"
)

type writerFunc func([]byte) (int, error)

func (f writerFunc) Write(data []byte) (int, error) { return f(data) }

// meddled is a store that something happens to before each read.
type meddled struct {
	store.Store
	beforeRead func()
}

func (m *meddled) Read(keys []store.Key, visit func(store.Key, byte, []byte) bool) error {
	if m.beforeRead != nil {
		m.beforeRead()
	}
	return m.Store.Read(keys, visit)
}

func newMemory() store.Store { return memory.New(memory.Options{}) }

func openJournal(t testing.TB, directory string, limitBytes int64) store.Store {
	t.Helper()
	opened, err := journal.Open(journal.Options{Directory: directory, LimitBytes: limitBytes, NoSync: true, Logger: slog.New(slog.DiscardHandler)})
	must(t, err)
	t.Cleanup(func() { must(t, opened.Close()) })
	return opened
}

var must = testkit.NoError

func tapped(t testing.TB, s store.Store) (*Tap, *storetest.Driver) {
	tap := NewTap(s)
	d := storetest.Drive(t, tap)
	t.Cleanup(d.Stop)
	return tap, d
}

func streamOf(t testing.TB, tap *Tap) []byte {
	t.Helper()
	var stream bytes.Buffer
	_, err := tap.Backup(t.Context(), &stream)
	must(t, err)
	return stream.Bytes()
}

func restore(ctx context.Context, into store.Store, stream []byte) error {
	summary, err := Verify(ctx, bytes.NewReader(stream), nil)
	if err == nil {
		err = Restore(ctx, into, bytes.NewReader(stream), summary, nil)
	}
	return errors.Join(err, into.Close())
}

// restored returns a journal that has been filled from the stream and opened again.
func restored(t *testing.T, stream []byte) *storetest.Driver {
	t.Helper()
	directory := t.TempDir()
	must(t, restore(t.Context(), openJournal(t, directory, 0), stream))
	d := storetest.Drive(t, openJournal(t, directory, 0))
	d.Contents.LastBacklog-- // The mark had an id.
	return d
}

// sample is the backup of a few steps of a workload.
func sample(t testing.TB, steps int) []byte {
	tap, d := tapped(t, newMemory())
	for workload := storetest.NewWorkload(1); steps > 0; steps-- {
		d.Play(workload.Next(), func() {})
	}
	return streamOf(t, tap)
}

func TestTapKeepsTheContract(t *testing.T) {
	storetest.Run(t, storetest.Subject{Place: func(t *testing.T, limitBytes int64) func() store.Store {
		return func() store.Store {
			tap := NewTap(memory.New(memory.Options{LimitBytes: limitBytes}))
			_, err := tap.openWindow()
			must(t, err)
			return tap
		}
	}})
}

func TestBackupIsTheStoreAtOneMoment(t *testing.T) {
	repeated := 0
	for seed := range uint64(8) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			source := &meddled{Store: newMemory()}
			if seed%4 == 3 {
				source.Store = openJournal(t, t.TempDir(), 0)
			}
			tap, d := tapped(t, source)
			tap.recentBytes = 8 << 10 << (seed % 3)
			workload := storetest.NewWorkload(seed)
			var moments []string
			play := func(steps int) {
				for range steps {
					d.Play(workload.Next(), func() {})
				}
				d.Do(&store.Batch{})
				moments = append(moments, storetest.Describe(workload.Model.Contents()))
			}
			play(600)
			source.beforeRead = func() { play(600 >> len(moments)) }
			got := restored(t, streamOf(t, tap))
			at := slices.Index(moments, storetest.Describe(got.Contents))
			if at < 0 {
				t.Fatalf("the store never held\n%s", storetest.Describe(got.Contents))
			}
			repeated += min(at, 1)
			must(t, workload.Model.CheckPayloads(got, got.Contents))
		})
	}
	if repeated == 0 {
		t.Error("no backup needed a second round")
	}
}

// carousel has messages that move, a transaction at a time, from the head of one backlog to its tail.
func carousel(d *storetest.Driver, count int) (turn func(moves int)) {
	d.Define(1)
	var keys []store.Key
	for i := range count {
		keys = append(keys, d.Send(fmt.Sprint(i), 1))
	}
	moved := 0
	return func(moves int) {
		for range moves {
			add := d.Message(fmt.Sprint(moved%count), 1)
			d.Do(&store.Batch{Adds: []store.Add{add}, Removes: []store.Ref{{Backlog: 1, Key: keys[0]}}})
			keys, moved = append(keys[1:], add.Sequence), moved+1
		}
	}
}

func TestBackupEndsThoughEveryMessageMovesBeforeItIsRead(t *testing.T) {
	source := &meddled{Store: newMemory()}
	tap, d := tapped(t, source)
	turn := carousel(d, 3)
	source.beforeRead = func() { turn(30) }
	got := restored(t, streamOf(t, tap))
	if payloads := got.Payloads(got.Contents.Backlogs[1].Keys.ToArray()...); !slices.Equal(payloads, []string{"0", "1", "2"}) {
		t.Errorf("restored %q", payloads)
	}

	tap.recentBytes = 2 * overheadBytes
	var stream bytes.Buffer
	if _, err := tap.Backup(t.Context(), &stream); !errors.Is(err, ErrOutrun) {
		t.Errorf("with more in motion than it can keep, the backup ended with %v", err)
	}
}

// flawed is a store that lacks one message, and has two that are damaged.
type flawed struct {
	store.Store
	missing store.Key
	damaged [2]store.Key
}

func (f *flawed) Read(keys []store.Key, visit func(store.Key, byte, []byte) bool) (damage error) {
	err := f.Store.Read(keys, func(key store.Key, format byte, payload []byte) bool {
		if key == f.damaged[0] || key == f.damaged[1] {
			damage = store.ErrDamaged
			return false
		}
		return key == f.missing || visit(key, format, payload)
	})
	return errors.Join(err, damage)
}

func TestBackupLeavesOutAndCountsOnlyTheDamagedAndMissingMessages(t *testing.T) {
	from := &flawed{Store: newMemory()}
	tap, d := tapped(t, from)
	d.Define(1, 2)
	first := d.Send("first", 1)
	from.missing, from.damaged[0] = d.Send("missing", 1), d.Send("damaged", 1, 2)
	between := d.Send("between", 1)
	from.damaged[1] = d.Send("damaged", 2)
	stream := streamOf(t, tap)
	summary, err := Verify(t.Context(), bytes.NewReader(stream), nil)
	must(t, err)
	if summary.Messages != 2 || summary.Damaged != 3 {
		t.Errorf("has %d messages, and left out %d", summary.Messages, summary.Damaged)
	}
	if got := restored(t, stream).Payloads(first, between); len(got) != 2 || got[0] != "first" || got[1] != "between" {
		t.Errorf("restored %q", got)
	}
}

func TestStalledReadersHoldUpNothingAndLittleMemory(t *testing.T) {
	tap, d := tapped(t, newMemory())
	tap.recentBytes = 4 << 10
	turn := carousel(d, 2)
	stalled, vanish, ended := make(chan bool), make(chan bool), make(chan error)
	for range maxBackups {
		go func() {
			_, err := tap.Backup(t.Context(), writerFunc(func([]byte) (int, error) {
				stalled <- true
				<-vanish
				return 0, io.ErrClosedPipe
			}))
			ended <- err
		}()
		<-stalled
	}
	if _, err := tap.Backup(t.Context(), io.Discard); !errors.Is(err, ErrBusy) {
		t.Errorf("one backup too many ended with %v", err)
	}
	turn(1000)
	if kept := len(tap.windows[0].messages); kept == 0 || kept > tap.recentBytes/overheadBytes {
		t.Errorf("a backup keeps %d messages", kept)
	}
	d.Stop()
	close(vanish)
	for range maxBackups {
		if err := <-ended; !errors.Is(err, io.ErrClosedPipe) {
			t.Errorf("ended with %v", err)
		}
	}
	if _, err := tap.Backup(t.Context(), io.Discard); !errors.Is(err, store.ErrClosed) || tap.watching.Load() != 0 {
		t.Errorf("the backup of a closed store ended with %v, and %d are watching", err, tap.watching.Load())
	}
}

func TestEveryCutAndEveryChangedByteIsRefused(t *testing.T) {
	stream := sample(t, 7)
	refused := func(what string, at int, stream []byte) {
		if _, err := Verify(t.Context(), bytes.NewReader(stream), nil); err == nil {
			t.Errorf("accepted a backup %s at byte %d", what, at)
		}
	}
	for at := range stream {
		refused("cut", at, stream[:at])
		changed := bytes.Clone(stream)
		changed[at] ^= 1 << (at % 8)
		refused("changed", at, changed)
	}
	refused("prolonged", len(stream), append(stream, 0))
}

func TestRestoreRefusesAUsedStore(t *testing.T) {
	directory := t.TempDir()
	d := storetest.Drive(t, openJournal(t, directory, 0))
	d.Define(1)
	key := d.Send("kept", 1)
	d.Stop()
	if err := restore(t.Context(), openJournal(t, directory, 0), sample(t, 20)); !errors.Is(err, ErrNotEmpty) {
		t.Errorf("ended with %v", err)
	}
	if got := storetest.Drive(t, openJournal(t, directory, 0)).Payloads(key); !slices.Equal(got, []string{"kept"}) {
		t.Errorf("the store has %q", got)
	}
}

func TestInterruptedRestoreIsMarkedAndGoesOn(t *testing.T) {
	tap, d := tapped(t, newMemory())
	d.Define(1)
	var keys []store.Key
	for _, letter := range "abc" {
		keys = append(keys, d.Send(strings.Repeat(string(letter), batchBytes/2), 1))
	}
	stream, directory := streamOf(t, tap), t.TempDir()
	if err := restore(t.Context(), openJournal(t, directory, batchBytes), stream); !errors.Is(err, store.ErrFull) {
		t.Fatalf("ended with %v", err)
	}
	half, halfDriver := tapped(t, openJournal(t, directory, 0))
	if halfDriver.Stop(); !half.Unfinished() || halfDriver.Contents.LastSequence != keys[0] {
		t.Errorf("half a store is not marked: %s", storetest.Describe(halfDriver.Contents))
	}
	if err := restore(t.Context(), openJournal(t, directory, 0), sample(t, 20)); !errors.Is(err, ErrUnfinished) {
		t.Errorf("another backup ended with %v", err)
	}
	must(t, restore(t.Context(), openJournal(t, directory, 0), stream))
	whole, got := tapped(t, openJournal(t, directory, 0))
	if whole.Unfinished() || !slices.Equal(got.Payloads(got.Contents.Backlogs[1].Keys.ToArray()...), d.Payloads(keys...)) {
		t.Errorf("restored %s", storetest.Describe(got.Contents))
	}
}

// FuzzRestore takes records as kind, length and body, and gives them right checksums, so that it gets past those.
func FuzzRestore(f *testing.F) {
	f.Add(sample(f, 8))
	f.Add([]byte{kindRound, 1, 1, kindMessage, 3, 7, 1, 'x', kindBacklog, 2, 1, 'q', kindKeys, 1, 7, kindEnd, 2, 9, 2})
	f.Fuzz(func(t *testing.T, data []byte) {
		e := newEncoder(t.Context(), nil)
		for rest := data; len(rest) >= 2; {
			end := min(2+int(rest[1]), len(rest))
			e.record(rest[0], rest[2:end])
			rest = rest[end:]
		}
		for _, stream := range [][]byte{data, e.pending} {
			summary, err := Verify(t.Context(), bytes.NewReader(stream), nil)
			if err != nil {
				continue
			}
			into := newMemory()
			must(t, Restore(t.Context(), into, bytes.NewReader(stream), summary, nil))
			var snapshot store.Snapshot
			into.Append(&store.Batch{Snapshot: &snapshot})
			must(t, into.Close())
			got := snapshot()
			if got.LastBacklog--; storetest.Describe(got) != storetest.Describe(summary.Contents) {
				t.Errorf("restored\n%s\nfrom\n%s", storetest.Describe(got), storetest.Describe(summary.Contents))
			}
		}
	})
}

// BenchmarkJournal copies 200,000 messages of 1 KiB in 100 backlogs.
func BenchmarkJournal(b *testing.B) {
	tap, d := tapped(b, openJournal(b, b.TempDir(), 0))
	for id := range store.BacklogID(100) {
		d.Define(id + 1)
	}
	for range 2000 {
		var batch store.Batch
		for id := range store.BacklogID(100) {
			batch.Adds = append(batch.Adds, d.Message(strings.Repeat("x", 1<<10), id+1))
		}
		d.Do(&batch)
	}
	stream := streamOf(b, tap)
	for name, run := range map[string]func(*testing.B) error{
		"backup": func(b *testing.B) error {
			_, err := tap.Backup(b.Context(), io.Discard)
			return err
		},
		"restore": func(b *testing.B) error { return restore(b.Context(), openJournal(b, b.TempDir(), 0), stream) },
	} {
		b.Run(name, func(b *testing.B) {
			b.ReportAllocs()
			b.SetBytes(int64(len(stream)))
			for b.Loop() {
				must(b, run(b))
			}
		})
	}
}
