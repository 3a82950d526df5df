package backup

import (
	"container/heap"
	"iter"

	"github.com/RoaringBitmap/roaring/v2/roaring64"

	"github.com/godwit-mq/godwit/internal/store"
)

// MessagesOf yields, in order, the sequence numbers in contents that are greater than after, each with the backlogs that
// hold it. The slice is valid only until the next.
func MessagesOf(contents store.Contents, after uint64) iter.Seq2[uint64, []store.Target] {
	return func(yield func(uint64, []store.Target) bool) {
		open := cursorsOf(contents, after)
		heap.Init(&open)
		var targets []store.Target
		for len(open) > 0 {
			sequence := open[0].sequence
			targets = targets[:0]
			for len(open) > 0 && open[0].sequence == sequence {
				targets = append(targets, open[0].Target)
				if open[0].advance() {
					heap.Fix(&open, 0)
				} else {
					heap.Pop(&open)
				}
			}
			if !yield(sequence, targets) {
				return
			}
		}
	}
}

// cursor walks the keys of one rank in one backlog.
type cursor struct {
	store.Target
	keys     roaring64.IntPeekable64
	sequence uint64
}

func (c *cursor) advance() bool {
	if !c.keys.HasNext() {
		return false
	}
	key := c.keys.Next()
	c.sequence = store.SequenceOf(key)
	return key == store.KeyOf(c.Rank, c.sequence)
}

// cursors is a heap, with the lowest sequence number first.
type cursors []*cursor

func cursorsOf(contents store.Contents, after uint64) (open cursors) {
	for id, backlog := range contents.Backlogs {
		for rank := range uint8(store.MaxRank + 1) {
			first := store.KeyOf(rank, after) + 1
			if backlog.Keys.IsEmpty() || backlog.Keys.Maximum() < first {
				break
			}
			c := &cursor{Target: store.Target{Backlog: id, Rank: rank}, keys: backlog.Keys.Iterator()}
			c.keys.AdvanceIfNeeded(first)
			if c.advance() {
				open = append(open, c)
			}
		}
	}
	return open
}

func (h cursors) Len() int           { return len(h) }
func (h cursors) Less(i, j int) bool { return h[i].sequence < h[j].sequence }
func (h cursors) Swap(i, j int)      { h[i], h[j] = h[j], h[i] }
func (h *cursors) Push(c any)        { *h = append(*h, c.(*cursor)) }

func (h *cursors) Pop() any {
	last := (*h)[len(*h)-1]
	*h = (*h)[:len(*h)-1]
	return last
}
