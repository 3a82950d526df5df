package selector

import (
	"hash/maphash"
	"strings"
)

// seed keeps senders from choosing values that collide.
var seed = maphash.MakeSeed()

// Field is a header or a property, as selectors compare it. It is comparable.
type Field struct{ column column }

// Name returns the name that a selector has for the field.
func (f Field) Name() string { return f.column.name }

// Clone returns an equal field that does not keep its selector's text in memory.
func (f Field) Clone() Field {
	f.column.name = strings.Clone(f.column.name)
	return f
}

// Hasher returns a function that hashes the field's value. Values that a selector finds equal have the same hash,
// within one process.
func (f Field) Hasher() func(Candidate) uint32 {
	variable := newVariable(f.column.name)
	return func(c Candidate) uint32 { return f.column.keyOf(evaluate(variable, c)).hash() }
}

func (k key) hash() uint32 { return uint32(maphash.Comparable(seed, k)) }

// Equality says that a selector can be true of a message only if a field has one of some hashes.
type Equality struct {
	Field  Field
	Hashes []uint32
}

// Equalities returns those that the selector requires, so that an index of messages can rule out the rest. It leaves out
// any with more than maxHashes values, and the fields that change when a message is redelivered.
func (s *Selector) Equalities(maxHashes int) []Equality {
	if s == nil {
		return nil
	}
	var equalities []Equality
	for _, t := range s.terms {
		if len(t.keys) > maxHashes || changesOnRedelivery(t.column.name) {
			continue
		}
		equality := Equality{Field: Field{t.column}}
		for _, k := range t.keys {
			equality.Hashes = append(equality.Hashes, k.hash())
		}
		equalities = append(equalities, equality)
	}
	return equalities
}

func changesOnRedelivery(name string) bool {
	return name == "JMSRedelivered" || name == "JMSXDeliveryCount"
}
