package tally

import (
	"maps"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/godwit-mq/godwit/internal/store"
	"github.com/godwit-mq/godwit/internal/usage"
)

func total(sizes map[store.Key]int64) (size Size) {
	for _, bytes := range sizes {
		size.add(Size{1, bytes})
	}
	return size
}

func restored(saved []byte, sizes map[store.Key]int64) (_ *Tally, read uint64) {
	var keys store.Keys
	keys.AddMany(slices.Collect(maps.Keys(sizes)))
	counted := new(Tally)
	uncounted := counted.Restore(saved, &keys)
	for _, key := range uncounted.ToArray() {
		counted.Add(key, sizes[key])
	}
	return counted, uncounted.GetCardinality()
}

func TestATallyIsExactHoweverOldItsSavedRunsAre(t *testing.T) {
	for seed := range uint64(10) {
		random := rand.New(rand.NewPCG(seed, 0))
		counted, sizes := new(Tally), map[store.Key]int64{}
		var keys []store.Key
		var saved []byte
		for sequence := uint64(1); sequence < 3000; sequence++ {
			switch dice := random.IntN(100); {
			case dice < 60:
				key := store.KeyOf(uint8(random.IntN(3)), sequence)
				keys, sizes[key] = append(keys, key), 1+random.Int64N(100_000)
				counted.Add(key, sizes[key])
			case dice < 96 && len(keys) > 0:
				i := random.IntN(len(keys))
				counted.Remove(keys[i], sizes[keys[i]])
				delete(sizes, keys[i])
				keys = slices.Delete(keys, i, i+1)
			case dice < 98:
				saved = counted.Save()
			default:
				counted, _ = restored(saved, sizes)
				if got, want := counted.Size(), total(sizes); got != want {
					t.Fatalf("seed %d, step %d: counted %v, and the store has %v", seed, sequence, got, want)
				}
			}
		}
	}
}

func TestOnlyTheRunsThatChangedAreReadAgain(t *testing.T) {
	const messages = 50_000
	counted, sizes := new(Tally), map[store.Key]int64{}
	for key := store.Key(1); key <= messages; key++ {
		sizes[key] = 10_000
		counted.Add(key, sizes[key])
	}
	saved := counted.Save()
	if _, read := restored(saved, sizes); read != 0 || len(saved) > 4<<10 {
		t.Errorf("%d messages are read, with %d bytes saved", read, len(saved))
	}
	for key := range store.Key(messages*3/4 + 1) {
		delete(sizes, key)
	}
	if _, read := restored(saved, sizes); read > messages/runsPerTally {
		t.Errorf("%d messages are read after a crash", read)
	}
}

func TestBytesFollowTheirQuota(t *testing.T) {
	var counted Tally
	var first, second usage.Meter
	counted.ChargeTo(&first)
	counted.Add(1, 100)
	counted.ChargeTo(&second)
	counted.Add(2, 10)
	if first.Used() != 0 || second.Used() != 110 {
		t.Errorf("the quotas have %d and %d", first.Used(), second.Used())
	}
	counted.Close()
	counted.Remove(1, 100)
	counted.Add(3, 1)
	if second.Used() != 0 {
		t.Errorf("a closed tally has %d", second.Used())
	}
}

func FuzzRestore(f *testing.F) {
	f.Add([]byte{version, 1, 2, 3, 30, 2, 0, 1, 10})
	f.Fuzz(func(t *testing.T, saved []byte) {
		sizes := map[store.Key]int64{1: 10, 2: 10, 3: 10, 5: 10, store.KeyOf(5, 6): 10}
		if counted, _ := restored(saved, sizes); counted.Size().Messages != int64(len(sizes)) {
			t.Errorf("counted %v", counted.Size())
		}
	})
}
