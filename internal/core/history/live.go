package history

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/RoaringBitmap/roaring/v2/roaring64"

	"github.com/godwit-mq/godwit/internal/core/broker"
	"github.com/godwit-mq/godwit/internal/core/scheduler"
	"github.com/godwit-mq/godwit/internal/destination"
	"github.com/godwit-mq/godwit/internal/message"
	"github.com/godwit-mq/godwit/internal/queue"
	"github.com/godwit-mq/godwit/internal/schedule"
	"github.com/godwit-mq/godwit/internal/store"
)

// Place is where a message is now.
type Place struct {
	Destination destination.Name
	// ClientID and Subscription name a subscription that is durable or shared.
	ClientID, Subscription string
	Key                    store.Key
	// Consumer is set if it is in flight, and Due if it is scheduled.
	Consumer *broker.Consumer
	Due      time.Time
}

func placeOf(bl *broker.Backlog, where destination.Name, l queue.Listed) Place {
	place := Place{Destination: where, Key: l.Key}
	if s := bl.Subscription; s != nil {
		place.ClientID, place.Subscription = s.Key.ClientID, s.Key.Name
	}
	if l.Consumer != nil {
		place.Consumer = broker.ConsumerOf(l.Consumer)
	}
	return place
}

func placeOfJob(j scheduler.Job) Place {
	return Place{Destination: j.Message.Destination, Key: j.Key, Due: time.UnixMilli(j.Due)}
}

// jobOf returns the job that a message is stored as, if it is one.
func jobOf(m *message.Message) (schedule.Job, bool) {
	job, _, err := schedule.Detach(m.Properties())
	return job, err == nil
}

// backlogsOf returns that of a queue, or those of a topic's subscriptions.
func (h *History) backlogsOf(name destination.Name) (backlogs []*broker.Backlog) {
	r := h.broker.RLock()
	defer r.RUnlock()
	switch d := r.Destination(name); {
	case d == nil:
	case d.Backlog != nil:
		backlogs = append(backlogs, d.Backlog)
	default:
		for s := range d.Subscriptions.Keys() {
			backlogs = append(backlogs, s.Backlog)
		}
	}
	return backlogs
}

// waitingIn returns the messages that wait or are in flight in some backlogs, by the keys that history has for them.
func (h *History) waitingIn(backlogs ...*broker.Backlog) *store.Keys {
	waiting := new(store.Keys)
	for _, bl := range backlogs {
		keys := bl.Queue.Keys()
		if keys.IsEmpty() || keys.Minimum() >= keyOf(0) && keys.Maximum() < store.KeyOf(rank+1, 0) {
			waiting.Or(keys)
			continue
		}
		for key := range roaring64.Values(keys) {
			waiting.Add(keyOf(store.SequenceOf(key)))
		}
	}
	return waiting
}

// placesOf finds a kept message in the backlogs of its destination.
func (h *History) placesOf(name destination.Name, key store.Key) (places []Place, _ error) {
	anyRank := new(store.Keys)
	for each := range uint8(store.MaxRank + 1) {
		anyRank.Add(store.KeyOf(each, store.SequenceOf(key)))
	}
	for _, bl := range h.backlogsOf(name) {
		for l, err := range bl.Queue.Scan(queue.Scope{Only: anyRank, InFlight: true, KeysOnly: true}) {
			if err != nil {
				return nil, err
			}
			places = append(places, placeOf(bl, name, l))
		}
	}
	return places, nil
}

// liveSearch reads the waiting messages that history does not have, as no index knows them.
type liveSearch struct {
	history *History
	visible func(destination.Name) bool
	// visit reports whether to go on.
	visit func(m *message.Message, place Place) bool
	// budget is how many more messages may be read, and unsearched counts those that were not.
	budget, unsearched int64
}

// run begins with the shortest backlogs, so that a long one does not use up the budget.
func (s *liveSearch) run(ctx context.Context) error {
	sizes := map[*broker.Backlog]int64{}
	backlogs := slices.DeleteFunc(s.history.broker.Backlogs(), func(bl *broker.Backlog) bool {
		sizes[bl] = bl.Queue.Counters.Size.Load()
		return sizes[bl] == 0 || bl.Name.IsAdvisory() || !s.visible(bl.Name)
	})
	slices.SortFunc(backlogs, func(x, y *broker.Backlog) int {
		return cmp.Or(cmp.Compare(sizes[x], sizes[y]), cmp.Compare(x.ID, y.ID))
	})
	for _, bl := range backlogs {
		if err := s.backlog(ctx, bl); err != nil {
			return err
		}
	}
	s.jobs(ctx)
	return ctx.Err()
}

func (s *liveSearch) backlog(ctx context.Context, bl *broker.Backlog) error {
	kept := s.history.keptIn(bl)
	keys := bl.Queue.Keys()
	keys.AndNot(kept)
	left := int64(keys.GetCardinality())
	buffer := make([]store.Key, min(left, stepMessages))
	for all := keys.ManyIterator(); left > 0 && s.budget > 0; {
		some := buffer[:all.NextMany(buffer)]
		left -= int64(len(some))
		some = slices.DeleteFunc(some, func(key store.Key) bool { return kept.Contains(keyOf(store.SequenceOf(key))) })
		s.budget -= int64(len(some))
		for l, err := range bl.Queue.Scan(queue.Scope{Only: keysOf(some...), InFlight: true}) {
			if err = cmp.Or(err, s.history.interruption(ctx)); err != nil {
				return err
			}
			where := bl.Where(l.Destination)
			if l.Message != nil && (where == bl.Name || s.visible(where)) && !s.visit(l.Message, placeOf(bl, where, l)) {
				s.budget = 0
				break
			}
		}
	}
	s.unsearched += left
	return nil
}

// keptIn returns the keys that history has of the destinations that a backlog collects from.
func (h *History) keptIn(bl *broker.Backlog) *store.Keys {
	keys := new(store.Keys)
	if s := bl.Subscription; s != nil {
		for _, k := range h.keptWhere(func(name destination.Name) bool { return broker.Covers(s.Members, name) }) {
			keys.Or(k.copyKeys())
		}
		return keys
	}
	for _, s := range h.layout().sections {
		if k := s.find(bl.Name); k != nil {
			keys.Or(k.copyKeys())
		}
	}
	return keys
}

func (s *liveSearch) jobs(ctx context.Context) {
	count := int64(s.history.scheduler.Count())
	searched := min(count, max(s.budget, 0))
	s.unsearched += count - searched
	if searched == 0 {
		return
	}
	for j := range s.history.scheduler.Jobs(ctx, 0, 0, int(searched)) {
		if j.Message != nil && s.visible(j.Message.Destination) && !s.visit(j.Message, placeOfJob(j)) {
			return
		}
	}
}
