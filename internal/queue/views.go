package queue

import (
	"iter"

	"github.com/godwit-mq/godwit/internal/compact"
	"github.com/godwit-mq/godwit/internal/selector"
)

// views has one view for each filter that the consumers of a queue have. Most have no filter.
type views struct {
	// whole has the view without a filter, or nil. It is an array so that it can be listed with no allocation.
	whole [1]*view
	// filtered is nil until a consumer has a filter.
	filtered *filteredViews
}

type filteredViews struct {
	byKey     compact.Map[viewKey, *view]
	selectors selector.Index[*view]
	matched   []*view // scratch space
}

type viewKey struct {
	selector, notFrom string
	reader            Reader
	bridge            *BridgeFilter
}

func (f Filter) key() viewKey { return viewKey{f.Selector.String(), f.NotFrom, f.Reader, f.Bridge} }

// get returns the view with a filter, or nil.
func (all *views) get(filter Filter) *view {
	switch {
	case filter == Filter{}:
		return all.whole[0]
	case all.filtered == nil:
		return nil
	}
	return all.filtered.byKey.Get(filter.key())
}

func (all *views) add(v *view) {
	if v.Filter == (Filter{}) {
		all.whole[0] = v
		return
	}
	if all.filtered == nil {
		all.filtered = new(filteredViews)
	}
	all.filtered.byKey.Put(v.key(), v)
	all.filtered.selectors.Add(v.Selector, v)
}

func (all *views) remove(v *view) {
	if v == all.whole[0] {
		all.whole[0] = nil
		return
	}
	all.filtered.byKey.Delete(v.key())
	all.filtered.selectors.Remove(v.Selector, v)
}

// unfiltered lists the view without a filter, if there is one. The caller must not change the list.
func (all *views) unfiltered() []*view {
	if all.whole[0] == nil {
		return nil
	}
	return all.whole[:]
}

// Len counts the views.
func (all *views) Len() int {
	if all.filtered == nil {
		return len(all.unfiltered())
	}
	return len(all.unfiltered()) + all.filtered.byKey.Len()
}

// Values iterates over the views.
func (all *views) Values() iter.Seq[*view] {
	return func(yield func(*view) bool) {
		if v := all.whole[0]; v != nil && !yield(v) {
			return
		}
		if all.filtered != nil {
			all.filtered.byKey.Values()(yield)
		}
	}
}
