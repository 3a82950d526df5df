// Package binding chooses the subscriptions of a topic that get a message.
package binding

import (
	"slices"

	"github.com/godwit-mq/godwit/internal/compact"
	"github.com/godwit-mq/godwit/internal/info"
	"github.com/godwit-mq/godwit/internal/message"
	"github.com/godwit-mq/godwit/internal/queue"
	"github.com/godwit-mq/godwit/internal/selector"
)

// Backlog is that of a subscription.
type Backlog[B any] interface{ IsOlderThan(other B) bool }

// Binding is what senders know of a subscription. Snapshots share it, so it is replaced and never changed.
type Binding[B Backlog[B]] struct {
	Backlog  B
	Filter   queue.Filter
	ClientID string
	Matching info.Matching
	Priority int8
	// Exact is set if the subscription names one topic, with no wildcard.
	Exact bool
	// PersistentOnly is set while the subscription is offline, under policy.Settings.OfflinePersistentOnly.
	PersistentOnly bool
}

// Takes applies all but the selector.
func (b *Binding[B]) Takes(m *message.Message) bool {
	return b.Filter.Admits(m) && (m.Persistent || !b.PersistentOnly)
}

// Matcher keeps its memory from one message to the next. The zero value is ready.
type Matcher[B Backlog[B]] struct {
	Matched  []*Binding[B]
	foremost map[string]*Binding[B]
}

// Match sets Matched to the bindings whose selectors match, and which are not outranked.
func (m *Matcher[B]) Match(bindings *selector.Index[*Binding[B]], candidate selector.Candidate) {
	m.Matched = m.withoutOutranked(bindings.Match(candidate, m.Matched[:0]))
}

// Clear lets go of the bindings.
func (m *Matcher[B]) Clear() {
	clear(m.Matched)
	m.Matched = m.Matched[:0]
}

// withoutOutranked gives a client one copy of a message that several of its subscriptions match, as MQTT and bridges
// need. Of each client's bindings that have a precedence, it leaves the highest. Among equals that is always the oldest,
// so that a topic's messages keep to one backlog, and so to their order.
//
// A retired binding is being drained. It stays only if one of the same client's that is not retired matches too: the
// message is then still wanted, and must not pass those that the retired one holds.
func (m *Matcher[B]) withoutOutranked(matched []*Binding[B]) []*Binding[B] {
	for i := len(matched) - 1; i >= 0; i-- {
		if b := matched[i]; b.Matching.Retired && !slices.ContainsFunc(matched, b.isSucceededBy) {
			matched = slices.Delete(matched, i, i+1)
		}
	}
	if len(matched) <= 1 {
		return matched
	}
	overlap := false
	for _, b := range matched {
		if b.Matching.Precedence == 0 {
			continue
		}
		rival := m.foremost[b.ClientID]
		overlap = overlap || rival != nil
		if rival == nil || b.outranks(rival) {
			compact.Store(&m.foremost, b.ClientID, b)
		}
	}
	if overlap {
		matched = slices.DeleteFunc(matched, func(b *Binding[B]) bool { return b.Matching.Precedence != 0 && m.foremost[b.ClientID] != b })
	}
	clear(m.foremost)
	return matched
}

func (b *Binding[B]) outranks(other *Binding[B]) bool {
	if b.Matching.Precedence != other.Matching.Precedence {
		return b.Matching.Precedence > other.Matching.Precedence
	}
	return b.Backlog.IsOlderThan(other.Backlog)
}

func (b *Binding[B]) isSucceededBy(other *Binding[B]) bool {
	return other.ClientID == b.ClientID && other.Matching.Precedence != 0 && !other.Matching.Retired
}
