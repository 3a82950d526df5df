package store_test

import (
	"fmt"
	"maps"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"unsafe"

	"github.com/godwit-mq/godwit/internal/message"
	"github.com/godwit-mq/godwit/internal/store"
	"github.com/godwit-mq/godwit/internal/store/storetest"
)

func TestDuplicateIndexIsAnExactSet(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	// The second base wraps from the highest sequence number to the lowest.
	for _, base := range []int64{-200, math.MaxInt64 - 200} {
		var index store.DuplicateIndex
		added := make(map[int64]bool)
		for range 3000 {
			sequence := base + random.Int64N(400)
			id := storetest.Origin("a", sequence)
			if index.Contains(id) != added[sequence] {
				t.Fatalf("Contains(%d) is %t", sequence, !added[sequence])
			}
			index.Add(id)
			added[sequence] = true
		}
		for _, ranges := range index.All() {
			if len(ranges) > 3 {
				t.Errorf("neighbouring ranges did not merge: %v", ranges)
			}
		}
	}
}

// addEven gives a producer so many ranges.
func addEven(index *store.DuplicateIndex, connection string, count int64) {
	for i := range count {
		index.Add(storetest.Origin(connection, 2*i))
	}
}

func TestDuplicateIndexForgetsTheLowestRanges(t *testing.T) {
	for name, limit := range map[string]int64{"a": store.MaxIndexedRanges, "bridged\x00a": store.MaxBridgedRanges} {
		var index store.DuplicateIndex
		addEven(&index, name, limit+1)
		index.Add(storetest.Origin(name, 0))
		if index.Contains(storetest.Origin(name, 0)) || index.Contains(storetest.Origin(name, 1)) || !index.Contains(storetest.Origin(name, 2)) {
			t.Errorf("the index did not forget just the first range of %q", name)
		}
	}
}

func TestDuplicateIndexBoundsItsSurplusAndForgetsNoProducerForIt(t *testing.T) {
	const bridged = store.MaxIndexedBytes/(16*store.MaxBridgedRanges) + 1
	var index, rebuilt store.DuplicateIndex
	addEven(&index, "client", store.MaxIndexedRanges)
	for i := range bridged {
		name := fmt.Sprint("bridged\x00", i)
		if addEven(&index, name, store.MaxBridgedRanges); !index.Contains(storetest.Origin(name, store.MaxBridgedRanges)) {
			t.Fatalf("producer %d has lost its upper half to those that have stopped", i)
		}
	}
	producers, surplus := 0, 0
	for id, ranges := range index.All() {
		if producers, surplus = producers+1, surplus+len(ranges)-store.MaxIndexedRanges; len(ranges) < store.MaxIndexedRanges {
			t.Errorf("%q has only %d ranges", id, len(ranges))
		}
		for _, each := range ranges {
			rebuilt.AddRange(id, each)
		}
	}
	if producers != bridged+1 || surplus > store.MaxIndexedSurplus {
		t.Errorf("%d producers have a surplus of %d", producers, surplus)
	}
	if !maps.EqualFunc(maps.Collect(index.All()), maps.Collect(rebuilt.All()), slices.Equal) {
		t.Error("its ranges do not make an equal index")
	}
}

func TestDuplicateIndexForgetsTheLeastRecentProducers(t *testing.T) {
	for prefix, count := range map[string]int{"": store.MaxIndexedProducers, strings.Repeat("x", 1<<16): store.MaxIndexedBytes >> 16} {
		var index store.DuplicateIndex
		for i := range count {
			index.Add(storetest.Origin("busy", int64(i)))
			index.Add(storetest.Origin(fmt.Sprint(prefix, i), 1))
		}
		if !index.Contains(storetest.Origin("busy", 0)) || index.Contains(storetest.Origin(prefix+"0", 1)) ||
			!index.Contains(storetest.Origin(prefix+"9", 1)) {
			t.Errorf("of %d producers, the wrong ones were forgotten", count)
		}
	}
}

func TestAProducerForEachMessagePushesOutNoResendOfAnotherConnection(t *testing.T) {
	for name, producerOf := range map[string]func(n int64) message.ClientID{
		"a producer each": func(n int64) message.ClientID { return message.ClientID{Connection: "ID:app:2", Session: 1, Value: n} },
		"a pool's sessions": func(n int64) message.ClientID {
			return message.ClientID{Connection: fmt.Sprint("ID:app:", 2+n%50), Session: n}
		},
		"a connection each": func(n int64) message.ClientID { return message.ClientID{Connection: fmt.Sprint("ID:other:", n)} },
	} {
		var index store.DuplicateIndex
		var unanswered []message.ID
		for thread := range int64(20) {
			unanswered = append(unanswered, message.ID{Producer: message.ClientID{Connection: "ID:app:1", Session: thread}, Sequence: 1})
			index.Add(store.OriginOf(unanswered[thread]))
		}
		const count = 2 * store.MaxIndexedProducers
		for n := range int64(count) {
			index.Add(store.OriginOf(message.ID{Producer: producerOf(n), Sequence: 1}))
		}
		for n := range int64(1000) {
			unanswered = append(unanswered, message.ID{Producer: producerOf(count - 1 - n), Sequence: 1})
		}
		if i := slices.IndexFunc(unanswered, func(id message.ID) bool { return !index.Contains(store.OriginOf(id)) }); i >= 0 {
			t.Errorf("%s: %v was forgotten", name, unanswered[i])
		}
		if held := len(maps.Collect(index.All())); held != store.MaxIndexedProducers {
			t.Errorf("%s: the index holds %d producers", name, held)
		}
	}
}

func TestDuplicateIndexKeepsItsOwnCopyOfAProducer(t *testing.T) {
	var index store.DuplicateIndex
	wire := []byte("producer")
	index.Add(storetest.Origin(unsafe.String(&wire[0], len(wire)), 1))
	clear(wire)
	if !index.Contains(storetest.Origin("producer", 1)) {
		t.Error("the index changed with the caller's buffer")
	}
}

func TestStateAllocatesNothingWhileConsumersKeepUp(t *testing.T) {
	state := store.NewState(store.Contents{}, new(store.DuplicateIndex))
	state.Apply(&store.Batch{Defines: []store.Definition{{Backlog: 1}}})
	batch := store.Batch{Adds: []store.Add{{Targets: []store.Target{{Backlog: 1}}, Origin: storetest.Origin("a", 0)}}}
	add := &batch.Adds[0]
	allocations := testing.AllocsPerRun(1000, func() {
		add.Sequence++
		add.Origin.Sequence++
		if count, _, err := state.Screen(&batch); count != 1 || err != nil {
			t.Fatal(count, err)
		}
		state.Apply(&batch)
		state.Remove(store.Ref{Backlog: 1, Key: add.Sequence})
	})
	if allocations > 0 || !state.Contents().Backlogs[1].Keys.IsEmpty() {
		t.Errorf("made %v allocations a message, and left %v", allocations, state.Contents().Backlogs[1].Keys)
	}
}
