package journal

import "github.com/godwit-mq/godwit/internal/store"

// liveSet answers which messages some backlog holds, at whatever rank.
type liveSet struct {
	keys store.Keys
	// ranks are those in use. There are seldom more than one or two.
	ranks []uint8
}

func newLiveSet(contents store.Contents) *liveSet {
	live := new(liveSet)
	for _, backlog := range contents.Backlogs {
		live.keys.Or(backlog.Keys)
	}
	const lastRank, lastSequence = 15, 1<<60 - 1
	for rank := range uint8(lastRank + 1) {
		if live.countAt(rank, 0, lastSequence) > 0 {
			live.ranks = append(live.ranks, rank)
		}
	}
	return live
}

func (l *liveSet) contains(sequence uint64) bool {
	for _, rank := range l.ranks {
		if l.keys.Contains(store.KeyOf(rank, sequence)) {
			return true
		}
	}
	return false
}

// count returns the number of distinct keys with a sequence above after, up to and including last.
func (l *liveSet) count(after, last uint64) (count uint64) {
	for _, rank := range l.ranks {
		count += l.countAt(rank, after, last)
	}
	return count
}

func (l *liveSet) countAt(rank uint8, after, last uint64) uint64 {
	return l.keys.Rank(store.KeyOf(rank, last)) - l.keys.Rank(store.KeyOf(rank, after))
}

// bytesIn returns the size of the live records among entries.
func (l *liveSet) bytesIn(entries []entry) (bytes uint64) {
	for _, located := range entries {
		if l.contains(located.sequence) {
			bytes += uint64(located.size)
		}
	}
	return bytes
}
