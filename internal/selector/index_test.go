package selector

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"testing"
)

func pick[T any](random *rand.Rand, choices ...T) T { return choices[random.IntN(len(choices))] }

func randomCondition(random *rand.Rand, depth int) string {
	if depth > 0 && random.IntN(3) > 0 {
		form := pick(random, "(%s AND %s)", "(%s OR %s)", "(%s OR %s)", "(%s AND NOT %s)")
		return fmt.Sprintf(form, randomCondition(random, depth-1), randomCondition(random, depth-1))
	}
	texts := []string{"'x'", "''", "'1'", "'01'", "'1.0'", "'true'", "'9007199254740993'"}
	literal := pick(random, append(texts, "0", "-0.0", "1", "1.0", "-1", "1.5", "9007199254740993", "9007199254740992.0")...)
	name := pick(random, "a", "a", "b", "JMSXDeliveryCount")
	return pick(random, name+" = "+literal, literal+" = "+name, name+" <> "+literal, name+" >= 1", name+" = FALSE",
		name+" IN ("+pick(random, texts...)+", "+pick(random, texts...)+")")
}

func randomCandidate(random *rand.Rand) Candidate {
	values := []any{
		nil, "x", "", "1", "01", "1.0", "TRUE", "9007199254740993", true, false, int8(0), int16(-1), int32(1), float32(1),
		1.5, int64(1<<53 + 1), int64(1 << 53), float64(1 << 53), math.NaN(), []byte("x"),
	}
	c := withProperties("a", pick(random, values...), "b", pick(random, values...))
	c.Redeliveries = random.Int32N(2)
	return c
}

type addition struct {
	selector *Selector
	value    int
}

func scan(additions []addition, c Candidate) []int {
	var values []int
	for _, a := range additions {
		if a.selector.Matches(c) {
			values = append(values, a.value)
		}
	}
	slices.Sort(values)
	return values
}

func TestIndexAgreesWithScanning(t *testing.T) {
	for seed := range uint64(20) {
		random := rand.New(rand.NewPCG(seed, 0))
		var index Index[int]
		var additions []addition
		// The index grows at first, and is then emptied.
		for step := 0; step < 200 || len(additions) > 0; step++ {
			if len(additions) > 0 && (step >= 200 || random.IntN(4) == 0) {
				i := random.IntN(len(additions))
				index.Remove(mustParse(t, additions[i].selector.String()), additions[i].value)
				additions = slices.Delete(additions, i, i+1)
			} else {
				text := randomCondition(random, random.IntN(4))
				fresh := addition{mustParse(t, pick(random, text, text, ConvertPrefix+text, "")), random.IntN(50)}
				added := pick(random, fresh, fresh, pick(random, append(additions, fresh)...))
				index.Add(added.selector, added.value)
				additions = append(additions, added)
			}
			index.Remove(nil, -1)
			c := randomCandidate(random)
			got := index.Match(c, nil)
			slices.Sort(got)
			if want := scan(additions, c); !slices.Equal(got, want) || index.Len() != len(additions) {
				t.Fatalf("seed %d, step %d, %v: got %v of %d; want %v", seed, step, c.Message.Properties(), got, index.Len(), want)
			}
		}
		if left := index.entries.Len() + len(index.scanned) + len(index.tables) + len(index.byColumn); left > 0 {
			t.Fatalf("seed %d: the empty index still holds %d things", seed, left)
		}
	}
}

// indexOf holds count selectors, in which %d is each one's value.
func indexOf(t testing.TB, form string, count int) *Index[int] {
	var index Index[int]
	for i := range count {
		text := ""
		if form != "" {
			text = fmt.Sprintf(form, i)
		}
		index.Add(mustParse(t, text), i)
	}
	return &index
}

var order7 = withProperties("type", "order", "id", int32(7), "name", "n7")

func TestEqualitySelectorsAreNotScanned(t *testing.T) {
	for _, form := range []string{
		"id = %d", "%d.0 = id", "name IN ('n%d', 'm%[1]d')", "id = %d OR id = -%[1]d",
		"type = 'order' AND id = %d", "id = %d AND type = 'order'", "id > 0 AND (type = 'order' AND name = 'n%d')",
		ConvertPrefix + "type = 'order' AND name = 'n%d'", ConvertPrefix + "id = '%d'",
	} {
		index := indexOf(t, form, 500)
		visited := len(index.scanned)
		for _, table := range index.tables {
			visited += len(table.buckets[table.column.keyOf(table.variable.evaluate(order7))])
		}
		found := make([]int, 0, 1)
		allocations := testing.AllocsPerRun(10, func() { found = index.Match(order7, found[:0]) })
		if visited > 2 || allocations > 0 || !slices.Equal(found, []int{7}) {
			t.Errorf("%s: found %v with %d selectors visited and %v allocations", form, found, visited, allocations)
		}
	}
}

func BenchmarkIndexMatch(b *testing.B) {
	for _, kind := range []struct{ name, form string }{
		{"none", ""}, {"equality", "id = %d"}, {"conjunction", "type = 'order' AND id = %d"}, {"scanned", "id > %d"},
	} {
		for _, count := range []int{10, 10_000} {
			b.Run(fmt.Sprintf("%s/%d", kind.name, count), func(b *testing.B) {
				index, found := indexOf(b, kind.form, count), make([]int, 0, count)
				b.ReportAllocs()
				for b.Loop() {
					found = index.Match(order7, found[:0])
				}
			})
		}
	}
}

func BenchmarkIndexRemoveAndAdd(b *testing.B) {
	for _, count := range []int{10, 10_000} {
		b.Run(fmt.Sprint(count), func(b *testing.B) {
			s := mustParse(b, "type = 'order'")
			var index Index[int]
			for i := range count {
				index.Add(s, i)
			}
			b.ReportAllocs()
			for i := 0; b.Loop(); i++ {
				index.Remove(s, i%count)
				index.Add(s, i%count)
			}
		})
	}
}
