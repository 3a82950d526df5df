package task

import "sync"

// Pending gathers what one later piece of work will deal with. The zero value is empty.
type Pending[T comparable] struct {
	mu    sync.Mutex // guards items
	items map[T]struct{}
}

// Add reports whether the item is the first since Take, so that the caller has to schedule the work.
func (p *Pending[T]) Add(item T) (isFirst bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	isFirst = p.items == nil
	if isFirst {
		p.items = map[T]struct{}{}
	}
	p.items[item] = struct{}{}
	return isFirst
}

// Take returns all items, and leaves none.
func (p *Pending[T]) Take() (items map[T]struct{}) {
	p.mu.Lock()
	defer p.mu.Unlock()
	items, p.items = p.items, nil
	return items
}
