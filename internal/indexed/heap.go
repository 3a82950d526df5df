// Package indexed has a heap whose items know their place in it, so that any of them can be moved or removed.
package indexed

// Item is what a Heap holds.
type Item[T any] interface {
	// Before reports whether the item belongs nearer the top than other.
	Before(other T) bool
	// SetPlace tells the item its index, or -1 when it leaves the heap.
	SetPlace(index int)
}

// Heap is for the functions of container/heap. The zero value is empty.
type Heap[T Item[T]] []T

func (h Heap[T]) Len() int           { return len(h) }
func (h Heap[T]) Less(i, j int) bool { return h[i].Before(h[j]) }

func (h Heap[T]) Swap(i, j int) {
	h[i], h[j] = h[j], h[i]
	h[i].SetPlace(i)
	h[j].SetPlace(j)
}

// Push implements heap.Interface.
func (h *Heap[T]) Push(x any) {
	item, _ := x.(T)
	item.SetPlace(len(*h))
	*h = append(*h, item)
}

// Pop implements heap.Interface.
func (h *Heap[T]) Pop() any {
	last := len(*h) - 1
	item := (*h)[last]
	item.SetPlace(-1)
	clear((*h)[last:])
	*h = (*h)[:last]
	return item
}
