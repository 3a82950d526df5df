package sql

import (
	"context"
	"encoding/base64"
	"hash/crc32"
	"testing"

	"github.com/godwit-mq/godwit/internal/fields"
	"github.com/godwit-mq/godwit/internal/store"
	"github.com/godwit-mq/godwit/internal/store/storetest"
)

// Tidied reports whether the sweeper has nothing left to do.
func (s *Store) Tidied() bool {
	s.sweepMutex.Lock()
	defer s.sweepMutex.Unlock()
	return s.unreferenced.IsEmpty() && s.checkpoint == nil
}

// ForgetIdle has the next read make a new connection.
func (s *Store) ForgetIdle() { s.forgetIdle() }

func played(steps int) (*countedState, *encoder, *storetest.Model) {
	l, change, workload := newCountedState(), new(encoder), storetest.NewWorkload(3)
	for range steps {
		batch := workload.Next().Batch
		l.Apply(&batch)
		change.batch(&batch)
	}
	return l, change, workload.Model
}

func TestChangesAndACheckpointGiveTheSameState(t *testing.T) {
	original, change, model := played(3000)
	replayed, loaded := newCountedState(), newCountedState()
	if err := unseal(change.sealed(), replayed.replay); err != nil {
		t.Fatal(err)
	}
	checkpoint := original.checkpoint(original.unreferenced.Clone())
	if err := unseal(checkpoint, loaded.load); err != nil {
		t.Fatal(err)
	}
	want, held := model.Contents(), map[uint64]bool{}
	for _, backlog := range want.Backlogs {
		for _, key := range backlog.Keys.ToArray() {
			held[store.SequenceOf(key)] = true
		}
	}
	for _, l := range []*countedState{replayed, loaded} {
		if storetest.Describe(l.Contents()) != storetest.Describe(want) || !l.unreferenced.Equals(original.unreferenced) {
			t.Error("the state differs")
		}
		for sequence := range want.LastSequence + 1 {
			if l.holds(sequence) != held[sequence] {
				t.Fatalf("message %d is held: %t", sequence, l.holds(sequence))
			}
		}
	}
	if checkpoint[0]++; unseal(checkpoint, newCountedState().load) == nil {
		t.Error("a changed checkpoint was accepted")
	}
}

func FuzzDecoders(f *testing.F) {
	l, change, _ := played(30)
	f.Add(change.data)
	checkpoint := l.checkpoint(l.unreferenced)
	f.Add(checkpoint[:len(checkpoint)-crc32.Size])
	f.Fuzz(func(_ *testing.T, data []byte) {
		_ = newCountedState().replay(&decoder{fields.NewReader(data)})
		_ = newCountedState().load(&decoder{fields.NewReader(data)})
		decodeXID(base64.StdEncoding.EncodeToString(data))
	})
}

// CheckpointAt writes an empty checkpoint as the sweeper would.
func (s *Store) CheckpointAt(ctx context.Context, number int64) error {
	rows := appendRecord(nil, kindCheckpoint, number, 0, newCountedState().checkpoint(new(store.Keys)))
	return s.inTransaction(ctx, func(tx session) error { return s.replaceChanges(ctx, tx, rows) })
}
