package selector

import (
	"cmp"
	"slices"

	"github.com/godwit-mq/godwit/internal/compact"
	"github.com/godwit-mq/godwit/internal/message"
)

// Index finds the values whose selectors match a message, without trying every selector.
//
// A selector that requires a name to equal one of some constants is filed under those constants, in that name's table.
// The rest are scanned. The zero value is ready for use. Add and Remove need exclusive access; calls of Match may run
// concurrently.
type Index[T comparable] struct {
	// always has the values without a selector. Most indexes have no others, and conditional is nil until they do.
	always []T
	*conditional[T]
}

// conditional has the values with a selector.
type conditional[T comparable] struct {
	entries compact.Map[identity[T], *entry[T]]
	length  int
	scanned bucket[T]
	// tables lists the values of byColumn, since a slice is quicker to walk.
	tables   []*table[T]
	byColumn map[column]*table[T]
}

type identity[T comparable] struct {
	selector string
	value    T
}

// entry records where one call of Add put its value.
type entry[T comparable] struct {
	// table is nil if the selector is scanned.
	table  *table[T]
	places []*place
	// earlier is the entry of the previous Add with the same identity.
	earlier *entry[T]
}

// place is where a member is: in which key's bucket, and at which position. It is updated when the member moves.
type place struct {
	key      key
	position int
}

type table[T comparable] struct {
	column   column
	variable *variable
	buckets  map[key]bucket[T]
	// position is the table's index in conditional.tables.
	position int
}

type bucket[T comparable] []member[T]

type member[T comparable] struct {
	value T
	// check is what remains to be tested of a message that reaches the bucket.
	check *Selector
	place *place
}

// Len counts the additions that have not been removed.
func (x *Index[T]) Len() int {
	if x.conditional == nil {
		return len(x.always)
	}
	return len(x.always) + x.length
}

// Add files value under s, which may be nil. Each addition is matched and removed separately.
func (x *Index[T]) Add(s *Selector, value T) {
	if s == nil {
		x.always = append(x.always, value)
		return
	}
	if x.conditional == nil {
		x.conditional = new(conditional[T])
	}
	x.add(s, value)
}

func (x *conditional[T]) add(s *Selector, value T) {
	id := identity[T]{s.String(), value}
	e := &entry[T]{earlier: x.entries.Get(id)}
	x.entries.Put(id, e)
	x.length++
	if len(s.terms) == 0 {
		e.places = []*place{{position: len(x.scanned)}}
		x.scanned = append(x.scanned, member[T]{value, s, e.places[0]})
		return
	}
	t := slices.MinFunc(s.terms, func(a, b term) int { return cmp.Compare(x.largestBucket(a), x.largestBucket(b)) })
	check := s
	if t.sufficient {
		check = nil
	}
	e.table = x.tableOf(t.column)
	filed := map[key]bool{}
	for _, k := range t.keys {
		if !filed[k] {
			filed[k] = true
			p := &place{k, len(e.table.buckets[k])}
			e.places = append(e.places, p)
			e.table.buckets[k] = append(e.table.buckets[k], member[T]{value, check, p})
		}
	}
}

// largestBucket is the size of the largest bucket that a term would join. Add files a selector under the term for which
// that is least. So selectors of the form type = 'reply' AND id = N are filed by id, not all together under 'reply'.
func (x *conditional[T]) largestBucket(t term) int {
	fullest := 0
	if existing := x.byColumn[t.column]; existing != nil {
		for _, k := range t.keys {
			// Every converted string is filed under a boolean too, which says nothing of how selective it is.
			if !t.column.convert || k.kind != message.Bool {
				fullest = max(fullest, len(existing.buckets[k]))
			}
		}
	}
	return fullest
}

func (x *conditional[T]) tableOf(c column) *table[T] {
	t := x.byColumn[c]
	if t == nil {
		t = &table[T]{c, newVariable(c.name), map[key]bucket[T]{}, len(x.tables)}
		if x.byColumn == nil {
			x.byColumn = map[column]*table[T]{}
		}
		x.byColumn[c] = t
		x.tables = append(x.tables, t)
	}
	return t
}

// Remove undoes one Add of the value with a selector of the same text, if there was one.
func (x *Index[T]) Remove(s *Selector, value T) {
	if s == nil {
		if i := slices.Index(x.always, value); i >= 0 {
			x.always = replaceWithLast(x.always, i)
		}
	} else if x.conditional != nil {
		x.remove(s, value)
	}
}

func (x *conditional[T]) remove(s *Selector, value T) {
	id := identity[T]{s.String(), value}
	e := x.entries.Get(id)
	if e == nil {
		return
	}
	x.length--
	x.entries.Put(id, e.earlier)
	if e.earlier == nil {
		x.entries.Delete(id)
	}
	t := e.table
	if t == nil {
		x.scanned = x.scanned.without(e.places[0])
		return
	}
	for _, p := range e.places {
		t.buckets[p.key] = t.buckets[p.key].without(p)
		if len(t.buckets[p.key]) == 0 {
			delete(t.buckets, p.key)
		}
	}
	if len(t.buckets) == 0 {
		delete(x.byColumn, t.column)
		x.tables[len(x.tables)-1].position = t.position
		x.tables = replaceWithLast(x.tables, t.position)
	}
}

func (b bucket[T]) without(p *place) bucket[T] {
	b[len(b)-1].place.position = p.position
	return replaceWithLast(b, p.position)
}

func replaceWithLast[S ~[]E, E any](s S, position int) S {
	last := len(s) - 1
	s[position] = s[last]
	return slices.Delete(s, last, last+1)
}

// Match appends the value of each addition whose selector matches, in no particular order.
func (x *Index[T]) Match(c Candidate, into []T) []T {
	into = append(into, x.always...)
	if x.conditional == nil {
		return into
	}
	into = x.scanned.match(c, into)
	for _, t := range x.tables {
		into = t.buckets[t.column.keyOf(evaluate(t.variable, c))].match(c, into)
	}
	return into
}

func (b bucket[T]) match(c Candidate, into []T) []T {
	for i := range b {
		if m := &b[i]; m.check == nil || m.check.Matches(c) {
			into = append(into, m.value)
		}
	}
	return into
}
