package admin

import (
	"strconv"

	"github.com/godwit-mq/godwit/internal/queue"
	"github.com/godwit-mq/godwit/internal/selector"
	"github.com/godwit-mq/godwit/internal/store"
)

// filter is a Selection, ready for one scan.
type filter struct {
	selector      *selector.Selector
	cause, origin string
	// ids, unless it is nil, has the ids and keys that have not been found yet. keys is set if all of them are keys.
	ids  map[string]bool
	keys *store.Keys
}

func newFilter(s Selection) (f *filter, err error) {
	f = filterOfIDs(s.IDs)
	f.cause, f.origin = s.Cause, s.Origin
	f.selector, err = selector.Parse(s.Selector)
	return f, classify(err)
}

// filterOfIDs tells a key from an id by its being a number.
func filterOfIDs(ids []string) *filter {
	if len(ids) == 0 {
		return &filter{}
	}
	f := &filter{ids: map[string]bool{}, keys: new(store.Keys)}
	for _, id := range ids {
		f.ids[id] = true
		if key, err := strconv.ParseUint(id, 10, 64); err != nil {
			f.keys = nil
		} else if f.keys != nil {
			f.keys.Add(key)
		}
	}
	return f
}

// byContent reports whether the filter has a condition other than ids.
func (f *filter) byContent() bool { return f.selector != nil || f.cause != "" || f.origin != "" }

// needsMessages reports whether keys are not enough to go by.
func (f *filter) needsMessages() bool { return f.byContent() || f.ids != nil && f.keys == nil }

// exhausted reports whether the filter has found all that it can.
func (f *filter) exhausted() bool { return f.ids != nil && len(f.ids) == 0 }

// selects takes only the first message for each id. A damaged one has nothing but its key to match.
func (f *filter) selects(l queue.Listed) bool {
	m := l.Message
	if f.byContent() && (m == nil ||
		!f.selector.Matches(selector.Candidate{Message: m, Destination: l.Destination, Redeliveries: l.Redeliveries}) ||
		f.origin != "" && f.origin != originOf(m) || f.cause != "" && f.cause != causeOf(m)) {
		return false
	}
	if f.ids == nil {
		return true
	}
	sought := len(f.ids)
	if delete(f.ids, strconv.FormatUint(l.Key, 10)); m != nil {
		delete(f.ids, m.MessageID())
	}
	return len(f.ids) < sought
}

// narrow keeps the scan to some keys, which it takes over.
func (f *filter) narrow(keys *store.Keys) {
	if f.keys != nil {
		keys.And(f.keys)
	}
	f.keys = keys
}
