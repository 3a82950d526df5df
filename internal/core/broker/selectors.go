package broker

import (
	"slices"

	"github.com/godwit-mq/godwit/internal/core/catalog"
	"github.com/godwit-mq/godwit/internal/message"
	"github.com/godwit-mq/godwit/internal/queue"
	"github.com/godwit-mq/godwit/internal/selector"
)

// This file is policy.SelectorCache: the queues of a virtual topic remember the selectors of their consumers.

func (r *Registry) rememberSelector(t *queue.Turn, d *Destination, s *selector.Selector) {
	rules := r.broker.Rules()
	cache := rules.Plugins.SelectorCache
	if cache == nil || rules.Router.Feeder(d.Name) == nil || !cache.Admits(d.selectors, s) {
		return
	}
	r.HoldSenders(d)
	d.selectors = cache.Add(d.selectors, s)
	r.chargeFor(d)
	var texts [][]byte
	for _, known := range d.selectors {
		texts = append(texts, []byte(known.String()))
	}
	definition, _ := d.Backlog.Definition.(*catalog.Queue)
	d.Backlog.Redefine(t, func() { definition.Selectors = texts })
}

func (r *Registry) restoreSelectors(d *Destination, texts [][]byte) error {
	for _, text := range texts {
		s, err := selector.Parse(string(text))
		if err != nil {
			return err
		}
		d.selectors = append(d.selectors, s)
	}
	r.chargeFor(d)
	return nil
}

// isSelected reports whether a consumer of a queue, present or remembered, wants the message.
func (b *Batch) isSelected(d *Destination, m *message.Message) bool {
	if d.Backlog.Queue.Selects(m) {
		return true
	}
	if b.broker.Rules().Plugins.SelectorCache == nil {
		return false
	}
	s, err := b.snapshotOf(d)
	candidate := selector.Candidate{Message: m, Destination: d.Name}
	// After an error, the caller goes on to the queue and meets it again.
	return err != nil || slices.ContainsFunc(s.selectors, func(each *selector.Selector) bool { return each.Matches(candidate) })
}
