package core

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/godwit-mq/godwit/internal/core/policy"
	"github.com/godwit-mq/godwit/internal/info"
	"github.com/godwit-mq/godwit/internal/message"
	"github.com/godwit-mq/godwit/internal/queue"
	"github.com/godwit-mq/godwit/internal/schedule"
)

// stress has clients run side by side. Its bubble's clock moves only when all of them pause, so a stall shows as a
// deadline that passes, however slow the machine is.
type stress struct {
	*rig
	deadline time.Time
	left     atomic.Int64

	mu       sync.Mutex // guards what follows
	consumed map[string]int
	// latest is the last message consumed of each group. A group has one producer.
	latest map[string]int64
}

const stressProducers, stressMessages = 4, 1500

func TestConcurrentClientsConsumeEachMessageOnceAndEachGroupInOrder(t *testing.T) {
	scenario(t, func(r *rig) {
		r.useJournal()
		r.settings.DefaultPolicy.MemoryBytes, r.settings.DefaultPolicy.ExpirePeriod = 16<<10, 10*time.Millisecond
		r.settings.DefaultPolicy.Advise = policy.Advise{Delivered: true, Dispatched: true, Consumed: true, SlowConsumers: true}
		r.setPolicy("work.small", func(p *policy.Policy) { p.InMemory.Queue, p.MemoryBytes = true, 8<<10 })
	}, func(t *testing.T, r *rig) {
		r.Quota.Cached.SetLimit(32 << 10)
		s := &stress{rig: r, deadline: time.Now().Add(time.Minute), consumed: map[string]int{}, latest: map[string]int64{}}
		s.left.Store(stressProducers * stressMessages)
		var clients sync.WaitGroup
		for i, role := range slices.Concat(slices.Repeat([]role{s.produce}, stressProducers), slices.Repeat([]role{s.consume}, 5), []role{s.meddle}) {
			c := r.connect(fmt.Sprint(i))
			clients.Go(func() { role(c, rand.New(rand.NewPCG(uint64(i), 0))) })
		}
		clients.Wait()
		r.connect("last").rest()
		same(t, "messages not consumed", s.left.Load(), 0)
		same(t, "distinct messages consumed", len(s.consumed), stressProducers*stressMessages)
		same(t, "size", r.size(">"), 0)
		r.wantNothingHeld()
	})
}

type role func(*client, *rand.Rand)

func (s *stress) running() bool { return s.left.Load() > 0 && time.Now().Before(s.deadline) }

// finish makes a request about a transaction, and waits for the answer.
func (s *stress) finish(c *client, request step, id info.Transaction) {
	answered := make(chan error, 1)
	request(c.Connection, &c.turn, id, func(_ *queue.Turn, err error) { answered <- err })
	c.turn.Finish()
	if err := <-answered; err != nil {
		s.tb.Error(err)
	}
}

func (s *stress) produce(c *client, random *rand.Rand) {
	for range stressMessages {
		to := []string{"work.large", "work.small"}[random.IntN(2)]
		c.post(s.message(to, with("colour", random.Int32N(2)), func(m *message.Content) {
			switch m.Persistent = random.IntN(2) == 0; random.IntN(10) {
			case 0:
				m.Properties = m.Properties.With(schedule.DelayProperty, random.Int64N(5))
			case 1:
				m.Persistent, m.Expiration = true, time.Now().UnixMilli()+random.Int64N(3)
			case 2, 3, 4, 5:
				m.GroupID = fmt.Sprint(c.Info.ID, to, random.IntN(3))
			}
		}), noTransaction)
		if random.IntN(100) == 0 {
			time.Sleep(time.Millisecond)
		}
	}
}

func (s *stress) consume(c *client, random *rand.Rand) {
	for s.running() {
		r := c.open(info.Consumer{
			Destination: named([]string{"work.*", "work.large", "work.small", deadLetterQueue}[random.IntN(4)]),
			Selector:    []string{"", "", "colour = 1 OR JMSXGroupID IS NOT NULL"}[random.IntN(3)],
			Prefetch:    random.Int32N(12),
		})
		for range 1 + random.IntN(20) {
			if r.Info().Prefetch == 0 {
				r.Grant(&c.turn, 2, time.Millisecond)
				c.turn.Finish()
			}
			if got := r.take(); len(got) == 0 {
				time.Sleep(time.Millisecond)
			} else if !s.handle(r, got, random) {
				break
			}
		}
		r.Close(&c.turn, queue.Delivered{})
		c.turn.Finish()
	}
}

// handle reports whether it has disposed of the messages.
func (s *stress) handle(r *receiver, got []queue.Dispatch, random *rand.Rand) bool {
	c, id, way := r.client, noTransaction, random.IntN(8)
	defer c.turn.Finish()
	if way == 0 && !slices.ContainsFunc(got, func(d queue.Dispatch) bool {
		return d.Message.GroupID != "" || d.Destination.Path == deadLetterQueue
	}) {
		r.Reject(&c.turn, rangeOf(got...), "poison")
		return true
	}
	if way < 4 {
		id = c.begin(way == 3)
	}
	if err := r.Acknowledge(&c.turn, rangeOf(got...), id); err != nil {
		s.tb.Error(err)
	}
	switch way {
	case 0:
		s.finish(c, rollback, id)
		return false
	case 1, 2:
		s.finish(c, commitNow, id)
	case 3:
		s.finish(c, prepare, id)
		s.finish(c, commitPrepared, id)
	}
	s.record(got)
	return true
}

func (s *stress) record(got []queue.Dispatch) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, d := range got {
		m := d.Message
		if m.GroupID != "" && m.ID.Sequence < s.latest[m.GroupID] {
			s.tb.Errorf("message %d of the group %s came after %d", m.ID.Sequence, m.GroupID, s.latest[m.GroupID])
		}
		s.latest[m.GroupID] = m.ID.Sequence
		s.consumed[m.ID.String()]++
		s.left.Add(-1)
	}
}

// meddle browses, listens to advisories and reloads.
func (s *stress) meddle(c *client, random *rand.Rand) {
	for s.running() {
		described := info.Consumer{Destination: named("work.>"), Browser: true, Prefetch: 50}
		if random.IntN(2) == 0 {
			described = info.Consumer{Destination: named("topic://ActiveMQ.Advisory.>"), Prefetch: 5}
		}
		r := c.open(described)
		if err := s.Reload(s.settings); err != nil {
			s.tb.Error(err)
		}
		time.Sleep(time.Millisecond)
		s.Inspect.Figures(named(">"))
		r.Close(&c.turn, queue.Delivered{})
		c.turn.Finish()
	}
}
