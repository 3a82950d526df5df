package history

import (
	"cmp"
	"errors"
	"strings"

	"github.com/godwit-mq/godwit/internal/core/broker"
	"github.com/godwit-mq/godwit/internal/core/commit"
	"github.com/godwit-mq/godwit/internal/core/policy"
	"github.com/godwit-mq/godwit/internal/destination"
	"github.com/godwit-mq/godwit/internal/info"
	"github.com/godwit-mq/godwit/internal/message"
	"github.com/godwit-mq/godwit/internal/queue"
	"github.com/godwit-mq/godwit/internal/store"
)

// maxDetailBytes cuts the cause of a dead letter, which may be a whole stack trace.
const maxDetailBytes = 512

// arrival is a message on its way into history. It is a commit.Watcher.
type arrival struct {
	kept  *kept
	entry queue.Entry
	description
	hashes hashes
}

// Keep implements broker.History.
func (h *History) Keep(batch *broker.Batch, index int, where destination.Name, p *policy.Policy, action info.Action) {
	s := h.sectionFor(where, p)
	if s == nil {
		return
	}
	if !h.mayStore() {
		h.missed.Add(1)
		return
	}
	k, version := s.keptFor(where)
	if k == nil {
		return
	}
	m, handling := batch.Messages[index].Message, &batch.Handling
	a := &arrival{kept: k, entry: queue.Entry{Message: m, Tier: queue.InStore}}
	a.description = description{action: cmp.Or(action, info.Sent), arrives: true, where: k.name, other: handling.From}
	a.setHandling(handling)
	if batch.Sender != nil {
		a.client = batch.Sender.Info
	}
	a.hashes = hashesOf(m, a.action)
	batch.Require(version)
	batch.AddPut(index, commit.Put{Backlog: k.backlog, Entry: &a.entry, Rank: rank})
	batch.Watch(index, a)
}

func (d *description) setHandling(handling *info.Handling) {
	d.operator, d.detail = handling.Operator, handling.Detail
	if len(d.detail) > maxDetailBytes {
		d.detail = strings.ToValidUTF8(d.detail[:maxDetailBytes], "") + "…"
	}
	if handling.Client != nil {
		d.client = *handling.Client
	}
}

// Numbered implements commit.Watcher. The sequencer puts arrivals in the pages in the order of their keys.
func (a *arrival) Numbered(_ *queue.Turn, batch *commit.Batch, m *commit.Routed) {
	s := a.kept.section
	s.note(step{description: &a.description, key: keyOf(m.Sequence), hashes: a.hashes})
	if m == &batch.Messages[0] {
		batch.Finally(s.history.onOutcome)
	}
}

// Applied implements commit.Watcher. The step of a duplicate or a refused message stays in its page, where nobody looks for it.
func (a *arrival) Applied(_ *queue.Turn, m *commit.Routed) {
	if m.Accepted {
		a.kept.add(keyOf(m.Sequence))
	}
}

func (h *History) noteRefusal(_ *queue.Turn, err error) {
	if errors.Is(err, store.ErrFull) {
		h.wasRefused.Store(true)
		signal(h.unchecked)
	}
}

// Wants implements broker.TrafficObserver. It ignores the policy, as that of a wildcard subscription is not its topics'.
func (*History) Wants(kind broker.EventKind, rules *policy.Rules, _ *policy.Policy) bool {
	return rules.KeepsHistory && (kind == broker.TakenOut || actionOf(kind) != "")
}

func actionOf(kind broker.EventKind) info.Action {
	switch kind {
	case broker.Dispatched:
		return info.Dispatched
	case broker.Returned:
		return info.Returned
	case broker.RolledBack:
		return info.RolledBack
	case broker.Acknowledged:
		return info.Acknowledged
	default:
		return ""
	}
}

// Observe implements broker.TrafficObserver.
func (h *History) Observe(_ *queue.Turn, e broker.Event) {
	key := keyOf(e.Sequence)
	note := func(s *section) {
		if h.mayStore() {
			described := describe(&e)
			s.note(step{description: &described, key: key, redeliveries: e.Redeliveries})
		}
	}
	if e.Backlog.Subscription == nil {
		if s := h.sectionFor(e.Where, e.Policy); s != nil {
			note(s)
		}
		return
	}
	for _, s := range h.layout().sections {
		if s.keepsFromTopic(key) {
			note(s)
			return
		}
	}
}

func describe(e *broker.Event) description {
	d := description{action: actionOf(e.Kind), where: e.Where}
	if e.Handling != nil && e.Kind == broker.TakenOut {
		d.action, d.other = e.Handling.Action, e.Handling.To
		d.setHandling(e.Handling)
	}
	if s := e.Backlog.Subscription; s != nil {
		d.subscriber, d.subscription = s.Key.ClientID, s.Key.Name
	}
	if c := e.Consumer; c != nil {
		d.client, d.consumer = c.Connection.Info, c.Info().ID
		if c.Forwarding != nil && d.action == info.Acknowledged {
			d.action = info.Forwarded
		}
	}
	return d
}

// hashOf is FNV-1a, which package fnv cannot compute without an allocation. Hashes are stored, so it never changes.
func hashOf[Text string | []byte](text Text) uint32 {
	const offset, prime = 2166136261, 16777619
	hash := uint32(offset)
	for i := range len(text) {
		hash = (hash ^ uint32(text[i])) * prime
	}
	return hash
}

// hashesOf returns the hashes of the texts that isNamed accepts.
func hashesOf(m *message.Message, action info.Action) (all hashes) {
	if m.Label == "" {
		var text [128]byte
		all.add(hashOf(m.ID.Append(text[:0])))
	} else {
		all.add(hashOf(m.MessageID()))
	}
	if m.CorrelationID != "" {
		all.add(hashOf(m.CorrelationID))
	}
	if action == info.Sent {
		return all // This spares a send the search of its properties.
	}
	if original := m.Property(OriginalIDProperty).String; original != "" {
		all.add(hashOf(original))
	}
	return all
}

// isNamed reports whether a text is a message's id, its correlation id, or the id of the message that it is a replay of.
func isNamed(m *message.Message, text string) bool {
	return text != "" && (m.CorrelationID == text || m.MessageID() == text || m.Property(OriginalIDProperty).String == text)
}
