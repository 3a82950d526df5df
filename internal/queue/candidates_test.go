package queue

import (
	"math/rand/v2"
	"testing"

	"github.com/godwit-mq/godwit/internal/store"
)

func TestTheFirstCandidateIsAlwaysTheLowest(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	var c candidates
	for step := range 20_000 {
		switch key := random.Uint64N(64); random.IntN(8) {
		case 0:
			var keys store.Keys
			keys.Add(key)
			c.addAll(&keys)
		case 1, 2:
			c.add(key)
		case 3, 4:
			c.remove(key)
		default:
			if c.isEmpty() {
				continue
			}
			if got, want := c.first(), c.keys.Minimum(); got != want {
				t.Fatalf("step %d: got %d, want %d", step, got, want)
			}
			c.remove(c.first())
		}
	}
}
