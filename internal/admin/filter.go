package admin

import (
	"bytes"
	"slices"
	"strconv"
	"strings"

	"github.com/godwit-mq/godwit/internal/message"
	"github.com/godwit-mq/godwit/internal/queue"
	"github.com/godwit-mq/godwit/internal/selector"
	"github.com/godwit-mq/godwit/internal/store"
)

// filter is a Selection, ready for one scan.
type filter struct {
	selector      *selector.Selector
	cause, origin string
	// text is in lower case.
	text string
	// ids, unless it is nil, has the ids and keys that have not been found yet. keys is set if all of them are keys.
	ids  map[string]bool
	keys *store.Keys
}

func newFilter(s Selection) (f *filter, err error) {
	f = filterOfIDs(s.IDs)
	f.cause, f.origin, f.text = s.Cause, s.Origin, strings.ToLower(s.Text)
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
func (f *filter) byContent() bool {
	return f.selector != nil || f.cause != "" || f.origin != "" || f.text != ""
}

// needsMessages reports whether keys are not enough to go by.
func (f *filter) needsMessages() bool { return f.byContent() || f.ids != nil && f.keys == nil }

// exhausted reports whether the filter has found all that it can.
func (f *filter) exhausted() bool { return f.ids != nil && len(f.ids) == 0 }

// selects takes only the first message for each id. A damaged one has nothing but its key to match.
func (f *filter) selects(l queue.Listed) bool {
	m := l.Message
	if f.byContent() && (m == nil ||
		!f.selector.Matches(selector.Candidate{Message: m, Destination: l.Destination, Redeliveries: l.Redeliveries}) ||
		f.origin != "" && f.origin != originOf(m) || f.cause != "" && f.cause != causeOf(m) || f.text != "" && !mentions(m, f.text)) {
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

// mentions reports whether a text, which is in lower case, is in a message's ids, properties or body.
func mentions(m *message.Message, text string) bool {
	has := func(field string) bool { return strings.Contains(strings.ToLower(field), text) }
	hasValue := func(value any) bool { return has(message.StartOfText(value, MaxBodyBytes)) }
	if slices.ContainsFunc([]string{m.MessageID(), m.CorrelationID, m.GroupID, m.Type}, has) ||
		slices.ContainsFunc(m.Properties(), func(property message.Entry) bool { return hasValue(property.Value) }) {
		return true
	}
	switch body, err := m.Body(); {
	case err != nil:
		return false
	case body.Kind == message.MapBody:
		return hasValue(body.Map)
	case body.Kind == message.StreamBody:
		return hasValue(body.Stream)
	default:
		return bytes.Contains(bytes.ToLower(body.Bytes), []byte(text))
	}
}

// narrow keeps the scan to some keys, which it takes over.
func (f *filter) narrow(keys *store.Keys) {
	if f.keys != nil {
		keys.And(f.keys)
	}
	f.keys = keys
}
