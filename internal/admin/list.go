package admin

import (
	"cmp"
	"reflect"
	"slices"
	"strings"
	"time"

	"github.com/godwit-mq/godwit/internal/destination"
)

// Query narrows, orders and pages a listing. The zero value asks for everything, in the listing's own order.
type Query struct {
	// Filter keeps the items that have this text in a name, id or address, in any case. It may have a prefix, as in
	// queue://orders, or be a pattern, as in app.>. Unless Sort is set, the items with just that name come first.
	Filter string
	// Kind, unless it is 0, keeps only destinations of that kind. It is for Destinations, as is DeadLetters, which
	// keeps only dead-letter queues.
	Kind        destination.Kind
	DeadLetters bool
	// Destination, unless it is zero, keeps the consumers, producers or subscriptions of one destination.
	Destination destination.Name
	// Connection, unless it is empty, keeps one connection, or its consumers or producers.
	Connection string
	// Unhealthy keeps the connections and producers that are blocked, and the consumers that are slow or stalled.
	Unhealthy bool
	// Lost adds, to Bridges, those from other brokers that have ended.
	Lost bool
	// Sort is the JSON name of a field of the items that is a number, a string, a flag or a time.
	Sort       string
	Descending bool
	// Limit is 0 for all that follow Offset.
	Offset, Limit int
}

// List is a page of a listing.
type List[T any] struct {
	// Items is never nil.
	Items []T `json:"items"`
	// Total counts the items on all pages.
	Total int `json:"total"`
}

// finds reports whether the filter, which is in lower case, is in one of the texts.
func finds(filter string, texts ...string) bool {
	if filter == "" {
		return true
	}
	wanted := destination.Parse(filter, 0)
	pattern := destination.Name{Kind: destination.Queue, Path: wanted.Path}
	return slices.ContainsFunc(texts, func(text string) bool {
		name := destination.Parse(strings.ToLower(text), 0)
		if wanted.Kind != 0 && wanted.Kind != name.Kind {
			return false
		}
		return strings.Contains(name.Path, wanted.Path) || pattern.IsPattern() && pattern.Matches(destination.Name{Kind: pattern.Kind, Path: name.Path})
	})
}

// distance is 0 for an item of which the filter is a whole name, and otherwise 1. A NUL parts an item's names.
func distance(filter, names string) int {
	if filter == "" {
		return 0
	}
	wanted := destination.Parse(filter, 0).Path
	for name := range strings.SplitSeq(names, "\x00") {
		if strings.EqualFold(name, wanted) {
			return 0
		}
	}
	return 1
}

// unrestricted is for a listing whose role shows all of it.
func unrestricted[S any](*S) bool { return true }

// list describes the states that are visible to the caller and that keep accepts, given the query's filter in lower case,
// and returns the page that the query asks for. Items that the query's order does not tell apart are in that of their names.
func list[S, T any](q Query, states []S, visible func(*S) bool, describe func(*S) T, keep func(*T, string) bool, name func(*T) string,
) (List[T], error) {
	if q.Offset < 0 || q.Limit < 0 {
		return List[T]{}, fail(ErrInvalid, "an offset or a limit cannot be negative")
	}
	keyOf, err := sortKey[T](q.Sort)
	if err != nil {
		return List[T]{}, err
	}
	type row struct {
		key
		name     string
		distance int
		item     *T
	}
	items, rows, filter := make([]T, len(states)), make([]row, 0, len(states)), strings.ToLower(q.Filter)
	for i := range states {
		if !visible(&states[i]) {
			continue
		}
		item := &items[i]
		if *item = describe(&states[i]); keep(item, filter) {
			names := name(item)
			rows = append(rows, row{keyOf(item), names, distance(filter, names), item})
		}
	}
	slices.SortFunc(rows, func(a, b row) int {
		order := cmp.Or(cmp.Compare(a.number, b.number), strings.Compare(a.text, b.text))
		if q.Sort == "" {
			order = cmp.Or(cmp.Compare(a.distance, b.distance), strings.Compare(a.name, b.name))
		}
		switch {
		case order == 0:
			return strings.Compare(a.name, b.name)
		case q.Descending:
			return -order
		}
		return order
	})
	total := len(rows)
	if rows = rows[min(q.Offset, total):]; q.Limit > 0 {
		rows = rows[:min(q.Limit, len(rows))]
	}
	page := List[T]{Items: make([]T, len(rows)), Total: total}
	for i, r := range rows {
		page.Items[i] = *r.item
	}
	return page, nil
}

// key is the value that an item is sorted by.
type key struct {
	number float64
	text   string
}

// sortKey returns what reads the field that has a JSON name.
func sortKey[T any](name string) (func(*T) key, error) {
	if name == "" {
		return func(*T) key { return key{} }, nil
	}
	var known []string
	for _, field := range reflect.VisibleFields(reflect.TypeFor[T]()) {
		tag, _, _ := strings.Cut(field.Tag.Get("json"), ",")
		if _, sortable := keyOfValue(reflect.Zero(field.Type)); !sortable {
			continue
		}
		if known = append(known, tag); tag == name {
			return func(item *T) key {
				k, _ := keyOfValue(reflect.ValueOf(item).Elem().FieldByIndex(field.Index))
				return k
			}, nil
		}
	}
	return nil, fail(ErrInvalid, "cannot sort by %q: choose one of %s", name, strings.Join(known, ", "))
}

func keyOfValue(v reflect.Value) (k key, sortable bool) {
	switch {
	case v.CanInt():
		k.number = float64(v.Int())
	case v.CanFloat():
		k.number = v.Float()
	case v.Kind() == reflect.String:
		k.text = v.String()
	case v.Kind() == reflect.Bool:
		if v.Bool() {
			k.number = 1
		}
	default:
		at, isTime := reflect.TypeAssert[time.Time](v)
		return key{number: float64(at.UnixMilli())}, isTime
	}
	return k, true
}
