package store

// Reader is a store that no broker is using, opened without changing anything in it. It is for one goroutine.
type Reader interface {
	// Contents is what a broker that started on the store would be given. Each call returns the same maps and sets.
	Contents() Contents
	// Read is as a Store's.
	Read(keys []Key, visit func(key Key, format byte, payload []byte) bool) error
	// Close fails if what was read cannot be relied on, as a broker has used the store meanwhile.
	Close() error
}

// SequencesOf returns the sequence numbers in a set of keys.
func SequencesOf(keys *Keys) *Keys {
	sequences := new(Keys)
	for each := keys.Iterator(); each.HasNext(); {
		sequences.Add(SequenceOf(each.Next()))
	}
	sequences.RunOptimize()
	return sequences
}
