package usage

import (
	"math/rand/v2"
	"sync"
	"testing"
	"testing/synctest"
	"time"
)

func TestHoldersThatGrowInStepsAllFinishWithinTheLimitAndOneOverdraft(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const limit, largest = 100, 400
		var b Budget
		b.SetLimit(limit)
		var holders sync.WaitGroup
		for seed := range uint64(50) {
			holders.Go(func() {
				random := rand.New(rand.NewPCG(seed, 0))
				var r Reservation
				var held int64
				for range 1 + random.IntN(4) {
					step := 1 + random.Int64N(largest/4)
					b.Reserve(&r, step, nil)
					held += step
					if used := b.Used(); used > limit+largest {
						t.Errorf("%d bytes are in use", used)
					}
					time.Sleep(time.Duration(random.IntN(10)) * time.Millisecond)
				}
				b.Release(&r, held)
			})
		}
		holders.Wait()
		if b.Used() != 0 || b.Awaited() {
			t.Fatalf("%d bytes are still in use", b.Used())
		}
	})
}

func TestTheOverdraftLeavesTheLimitToTheOthersAndAWaiterMayGiveUp(t *testing.T) {
	var b Budget
	b.SetLimit(100)
	var huge, small, late Reservation
	gone := make(chan struct{})
	close(gone)
	if !b.Reserve(&huge, 1000, gone) || !b.Reserve(&small, 100, gone) {
		t.Fatal("a holder had to wait")
	}
	if b.Reserve(&late, 1, gone) || b.Awaited() || b.Used() != 1100 {
		t.Fatalf("a third holder was admitted or is remembered, with %d bytes in use", b.Used())
	}
}

func TestASliceIsCountedOnceAndAdmitsMoreHoldersAtTheLimit(t *testing.T) {
	var s Shared
	s.SetLimit(10)
	held, other := SliceOf(make([]byte, 20)), SliceOf(make([]byte, 20))
	s.Hold(held)
	s.Hold(held)
	s.Release(held)
	if s.Used() != 20 || !s.Admits(held) || s.Admits(other) {
		t.Fatalf("%d bytes are in use", s.Used())
	}
	s.Release(held)
	if s.Used() != 0 || !s.Admits(other) {
		t.Fatalf("%d bytes are still in use", s.Used())
	}
}
