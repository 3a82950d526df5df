package compact

import (
	"maps"
	"math/rand/v2"
	"slices"
	"testing"
)

func TestMapBehavesAsGosOwn(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	var m Map[int, int]
	model := map[int]int{}
	for step := range 2000 {
		key := random.IntN(4)
		switch random.IntN(9) {
		case 0:
			for each := range m.Keys() {
				m.Delete(each)
			}
			clear(model)
		case 1, 2, 3:
			m.Delete(key)
			delete(model, key)
		default:
			m.Put(key, step)
			model[key] = step
		}
		key = random.IntN(4)
		value, found := model[key]
		if m.Len() != len(model) || m.Get(key) != value || m.Has(key) != found ||
			!slices.Equal(slices.Sorted(m.Keys()), slices.Sorted(maps.Keys(model))) ||
			!slices.Equal(slices.Sorted(m.Values()), slices.Sorted(maps.Values(model))) {
			t.Fatalf("after step %d the map is %+v, want %v", step, m, model)
		}
	}
}

func TestOneMemberTakesNoAllocation(t *testing.T) {
	var s Set[string]
	if allocations := testing.AllocsPerRun(10, func() { s = Set[string]{}; s.Add("one") }); allocations > 0 {
		t.Errorf("it took %v", allocations)
	}
}
