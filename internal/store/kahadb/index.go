package kahadb

import (
	"bytes"
	"cmp"
	"slices"
)

// db.data starts with these values. A name in capitals is the number of the first page of a B-tree or a list.
//
//	page 0:      state (4) | DESTINATIONS | last command? | first command of an open transaction? | audit? | version (4)
//	destination: "KIND:NAME" → USUAL | unused (16) | is a topic (1), and then SUBSCRIPTIONS | unused (8) | PENDING |
//	             SINCE (from version 5) | LOW | HIGH | unused (8, from version 7)
//	HIGH, USUAL and LOW, by priority: sequence (8) → message id | location (8) | unused (4, from version 6)
//	SUBSCRIPTIONS: key → the command that made it
//	PENDING:       key → count (4) | each: 0 (1), sequence (8); or 1 (1), first (8), last (8)
//	SINCE:         key → location of that command
//
// "?" marks a location that follows a byte which says whether it is there.
const oldestIndex, newestIndex = 4, 7

// keepsLaterLogs is the version from which cleanup is known to spare the logs from the last command on.
const keepsLaterLogs = 7

// sequences is a set of ascending ranges, each with its first and last member.
type sequences [][2]int64

func (s sequences) contains(sequence int64) bool {
	at, _ := slices.BinarySearchFunc(s, sequence, func(r [2]int64, sequence int64) int { return cmp.Compare(r[1], sequence) })
	return at < len(s) && s[at][0] <= sequence
}

// load reads all of the index but the messages. It gives up the index if that is older than ActiveMQ 5.6's.
func (b *backlogs) load() error {
	in, err := b.pages.value(0)
	if err != nil {
		return err
	}
	_, root, indexed, firstOpen, _ := in.int32(), in.int64(), in.optionalLocation(), in.optionalLocation(), in.optionalLocation()
	b.version = in.int32()
	switch {
	case b.version < oldestIndex:
		err, b.pages = b.pages.close(), nil
		return err
	case b.version > newestIndex:
		return damaged("its version is %d, and Godwit reads only up to %d", b.version, newestIndex)
	}
	b.from, b.indexed = indexed, indexed
	if firstOpen != (location{}) && indexed.follows(firstOpen) {
		b.from = firstOpen
	}
	return walk(b.pages, root, (*input).text, b.loadDestination)
}

func (b *backlogs) loadDestination(key []byte, in *input) error {
	usual, _, topic := in.int64(), in.Take(16), in.bool()
	subscriptions, pending, since := int64(-1), int64(-1), int64(-1)
	if topic {
		subscriptions, _, pending = in.int64(), in.int64(), in.int64()
		if b.version >= 5 {
			since = in.int64()
		}
	}
	low, high := in.int64(), in.int64()
	if b.version >= 7 {
		in.int64()
	}
	if len(key) < 2 || key[0] < '0' || key[0] > '3' || topic != (key[0]%2 == kindTopic) {
		return damaged("%q is not a destination", key)
	}
	bl := b.ensure(int64(key[0]-'0'), key[2:])
	if bl == nil {
		return nil
	}
	bl.trees = []int64{high, usual, low}
	if !topic {
		return nil
	}
	err := walk(b.pages, subscriptions, (*input).text, func(key []byte, in *input) error {
		var f byNumber
		in.Require(f.parse(in.Bytes()))
		bl.subscribe(string(key)).frame = bytes.Clone(f.bytes[4])
		return nil
	})
	err = cmp.Or(err, walkList(b.pages, pending, func(key string, in *input) {
		if set, r := readSequences(in), bl.byKey[key]; r != nil {
			r.indexed = []sequences{set}
		}
	}))
	return cmp.Or(err, walkList(b.pages, since, func(key string, in *input) {
		if at, r := in.location(), bl.byKey[key]; r != nil {
			r.since = at
		}
	}))
}

func readSequences(in *input) (set sequences) {
	for count := in.int32(); count > 0 && !in.Failed(); count-- {
		isRange, first := in.bool(), in.int64()
		set = append(set, [2]int64{first, first})
		if isRange {
			set[len(set)-1][1] = in.int64()
		}
	}
	return set
}

// walkMessages visits the messages that the index has for a destination. It returns the visitor's errors as they are.
func (b *backlogs) walkMessages(bl *backlog, visit func(sequence int64, id []byte, at location) error) (failure error) {
	for _, tree := range bl.trees {
		err := walk(b.pages, tree, (*input).int64, func(sequence int64, in *input) error {
			id, at := in.text(), in.location()
			if b.version >= 6 {
				in.int32()
			}
			if !in.Failed() {
				failure = visit(sequence, id, at)
			}
			return failure
		})
		if err != nil {
			return cmp.Or(failure, unreadableIndex(b.folder, err))
		}
	}
	return nil
}
