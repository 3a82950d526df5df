// Package scheduler keeps delayed messages in a backlog of its own, and sends them when they are due.
//
// Firing a job is one batch, which removes the job, routes its message and stores its next run. So a job fires once,
// whenever the broker is killed.
package scheduler

import (
	"errors"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/godwit-mq/godwit/internal/core/broker"
	"github.com/godwit-mq/godwit/internal/core/catalog"
	"github.com/godwit-mq/godwit/internal/core/commit"
	"github.com/godwit-mq/godwit/internal/core/quota"
	"github.com/godwit-mq/godwit/internal/info"
	"github.com/godwit-mq/godwit/internal/message"
	"github.com/godwit-mq/godwit/internal/panics"
	"github.com/godwit-mq/godwit/internal/queue"
	"github.com/godwit-mq/godwit/internal/schedule"
	"github.com/godwit-mq/godwit/internal/store"
)

const (
	// A round handles at most so many jobs and bytes, and shares one sync.
	roundJobs, roundBytes = 2048, 8 << 20
	// retryDelay is how long a job waits when it could not be read or fired.
	retryDelay = time.Second
)

// Scheduler implements broker.Scheduler and broker.Service.
type Scheduler struct {
	broker   *broker.Broker
	backlog  *commit.Backlog
	pipeline commit.Pipeline
	started  sync.Once
	wake     chan struct{}
	// round is held from taking slots out of the timetable until the store has what became of them.
	round sync.Mutex
	// postponedAt is when a job was last postponed.
	postponedAt atomic.Int64

	// loaded, unless it is nil, is closed when the stored jobs have been read.
	loaded chan struct{}

	mu        sync.Mutex // guards what follows
	timetable schedule.Timetable
	// unread has the keys of the stored jobs that have yet to enter the timetable.
	unread store.Keys
}

// New returns the scheduler of a broker. Its goroutine starts with the first job.
func New(b *broker.Broker) *Scheduler {
	return &Scheduler{broker: b, backlog: b.Log.NewBacklog(new(catalog.Scheduler)), wake: make(chan struct{}, 1)}
}

// Restore reads the stored jobs in the background. The broker serves meanwhile.
func (s *Scheduler) Restore(stored commit.Stored) {
	s.backlog, s.loaded = stored.Backlog, make(chan struct{})
	s.unread.Or(stored.Keys)
	s.round.Lock()
	s.broker.Tasks.Go(func() {
		defer close(s.loaded)
		defer s.round.Unlock()
		keys := make([]store.Key, roundJobs)
		for all := stored.Keys.ManyIterator(); !s.broker.Tasks.IsStopping(); {
			page := keys[:all.NextMany(keys)]
			if len(page) == 0 {
				return
			}
			for len(page) > 0 {
				page = page[s.take(page, func(j storedJob) { s.enter(schedule.NewSlot(j.key, j.Job)) }):]
			}
		}
	})
}

// AwaitRestored blocks until the stored jobs have been read.
func (s *Scheduler) AwaitRestored() {
	if s.loaded != nil {
		<-s.loaded
	}
}

// Divert implements broker.Scheduler.
func (s *Scheduler) Divert(batch *broker.Batch, m *message.Message, origin store.Origin) (bool, error) {
	rules := s.broker.Rules()
	if !rules.Scheduler || !schedule.Wanted(m) {
		return false, nil
	}
	job, err := schedule.Parse(m, batch.Turn.Now(), rules.MaxSchedulerRepeats)
	if err == nil && batch.Sender != nil {
		// The sender's right to make the destination is known only now.
		err = batch.Ensure(m.Destination)
	}
	if err != nil {
		return true, err
	}
	index := len(batch.Messages)
	if err := s.Add(batch, m, m.Properties(), job, origin); err != nil || !rules.KeepsHistory {
		return true, err
	}
	members, _ := m.Destination.Members() // An invalid name fails as the job fires.
	for _, name := range members {
		s.broker.Features.History.Keep(batch, index, name, rules.Policy(name), info.Scheduled)
	}
	return true, nil
}

// Add makes a batch store a job. The message will be delivered with the properties.
func (s *Scheduler) Add(batch *broker.Batch, m *message.Message, properties message.Map, job schedule.Job, origin store.Origin) error {
	if err := batch.Meet(s.limit(), nil, m); err != nil {
		return err
	}
	stored, err := m.Revise(m.Header, job.Attach(properties))
	if err != nil {
		return err
	}
	if err := batch.MeetQuotas(nil, stored); err != nil {
		return err
	}
	committed := batch.Batch
	index := committed.Store(s.backlog, stored, origin)
	committed.Finally(func(*queue.Turn, error) {
		if routed := &committed.Messages[index]; routed.Accepted {
			s.enter(schedule.NewSlot(routed.Sequence, job))
		}
	})
	return nil
}

// limit returns the one that further jobs have reached, or nil.
func (s *Scheduler) limit() *quota.Reached {
	q := s.broker.Quota
	if bytes := q.Objects.Limit(); bytes > 0 && s.memoryBytes() >= bytes {
		return &quota.Reached{Bound: quota.Bound{Setting: "memoryUsage", Bytes: bytes, Of: s}, Used: s.memoryBytes}
	}
	return q.StoreLimit(&s.broker.Rules().DefaultPolicy)
}

// memoryBytes estimates the timetable.
func (s *Scheduler) memoryBytes() int64 {
	const slotBytes = 100
	return int64(s.Count()) * slotBytes
}

func (s *Scheduler) enter(slot *schedule.Slot) {
	s.started.Do(func() { s.broker.Tasks.Go(s.run) })
	s.mu.Lock()
	defer s.mu.Unlock()
	if slot.Due < s.timetable.Next() {
		select {
		case s.wake <- struct{}{}:
		default:
		}
	}
	s.unread.Remove(slot.Key)
	s.timetable.Add(slot)
}

// Count counts the jobs.
func (s *Scheduler) Count() int {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.timetable.Len() + int(s.unread.GetCardinality())
}

// Damaged counts the jobs that cannot be read.
func (s *Scheduler) Damaged() int64 {
	s.mu.Lock()
	defer s.mu.Unlock()
	return int64(s.timetable.Damaged())
}

// find returns the slots that choose finds in the timetable.
func (s *Scheduler) find(choose func(*schedule.Timetable) []*schedule.Slot) []*schedule.Slot {
	s.mu.Lock()
	defer s.mu.Unlock()
	return choose(&s.timetable)
}

// storedJob is a job as it was read from the store.
type storedJob struct {
	schedule.Job
	key        store.Key
	message    *message.Message
	properties message.Map
}

// read visits the jobs of the first keys, up to a round's worth, and returns how many keys it is done with.
// A job that is damaged is logged and left in the store.
func (s *Scheduler) read(keys []store.Key, visit func(storedJob)) (done int) {
	b, bytes := s.broker, int64(0)
	err := b.Log.Read(queue.InStore, keys, func(key store.Key, m *message.Message) bool {
		done += slices.Index(keys[done:], key) + 1
		if job, properties, err := detach(m); err != nil {
			b.Logger.Error("cannot read a scheduled job", "error", err)
		} else {
			visit(storedJob{job, key, m, properties})
		}
		bytes += m.Size()
		return bytes < roundBytes
	})
	switch {
	case errors.Is(err, store.ErrDamaged):
		b.Logger.Error("cannot read a scheduled job", "error", err)
		return done + 1
	case err != nil:
		b.Logger.Error("cannot read scheduled jobs yet", "error", err)
		if !b.Tasks.Sleep(retryDelay) {
			return len(keys)
		}
	case bytes < roundBytes:
		return len(keys)
	}
	return done
}

// take is read for jobs that are not in the timetable. It enters those that are damaged, to be read again later.
func (s *Scheduler) take(keys []store.Key, visit func(storedJob)) (done int) {
	var intact store.Keys
	done = s.read(keys, func(j storedJob) {
		intact.Add(j.key)
		s.backlog.Count(queue.InStore, j.key, j.message)
		visit(j)
	})
	for _, key := range keys[:done] {
		if !intact.Contains(key) {
			slot := schedule.NewSlot(key, schedule.Job{ID: damagedID(key), Due: time.Now().Add(time.Minute).UnixMilli()})
			slot.Damaged = true
			s.enter(slot)
		}
	}
	return done
}

// damagedID stands in for the id that cannot be read, so that an operator can remove the job.
func damagedID(key store.Key) string { return fmt.Sprintf("damaged-%d", key) }

func detach(m *message.Message) (_ schedule.Job, _ message.Map, err error) {
	defer panics.Recover("read a scheduled job", &err)
	return schedule.Detach(m.Properties())
}

func keysOf(slots []*schedule.Slot) []store.Key {
	keys := make([]store.Key, len(slots))
	for i, slot := range slots {
		keys[i] = slot.Key
	}
	return keys
}
