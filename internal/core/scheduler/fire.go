package scheduler

import (
	"sync"
	"time"

	"github.com/godwit-mq/godwit/internal/core/broker"
	"github.com/godwit-mq/godwit/internal/core/discard"
	"github.com/godwit-mq/godwit/internal/core/quota"
	"github.com/godwit-mq/godwit/internal/info"
	"github.com/godwit-mq/godwit/internal/message"
	"github.com/godwit-mq/godwit/internal/queue"
	"github.com/godwit-mq/godwit/internal/schedule"
	"github.com/godwit-mq/godwit/internal/store"
)

func (s *Scheduler) run() {
	timer := time.NewTimer(0)
	defer timer.Stop()
	for {
		select {
		case <-s.broker.Tasks.Stopping():
			return
		case <-timer.C:
		case <-s.wake:
		}
		// Waking at least once a second follows a change of the clock, or of the settings.
		next := time.Now().Add(time.Second).UnixMilli()
		if rules := s.broker.Rules(); rules.Scheduler || rules.Plugins.Redelivery != nil {
			s.fireDue()
			s.mu.Lock()
			next = min(next, s.timetable.Next()) + 1
			s.mu.Unlock()
		}
		timer.Reset(time.Until(time.UnixMilli(next)))
	}
}

// fireDue fires one round of jobs. A millisecond has to be over before its jobs are due, so none is ever early.
func (s *Scheduler) fireDue() {
	s.round.Lock()
	defer s.round.Unlock()
	var t queue.Turn
	now := t.Now()
	slots := s.find(func(all *schedule.Timetable) []*schedule.Slot { return all.TakeDue(now-1, roundJobs) })
	if len(slots) == 0 {
		return
	}
	var firing sync.WaitGroup
	done := s.take(keysOf(slots), func(j storedJob) {
		if j.Due >= now { // Its slot was a damaged job's, which did not know the time.
			s.enter(schedule.NewSlot(j.key, j.Job))
			return
		}
		firing.Add(1)
		finish := func(t *queue.Turn, err error) {
			if err != nil {
				s.postpone(t, j, err)
			}
			firing.Done()
		}
		s.broker.Submit(&t, &s.pipeline, finish, func(batch *broker.Batch) error { return s.fire(batch, j) })
	})
	for _, slot := range slots[done:] {
		s.enter(slot)
	}
	t.Finish()
	firing.Wait()
}

func (s *Scheduler) postpone(t *queue.Turn, j storedJob, cause error) {
	if t.Now()-s.postponedAt.Swap(t.Now()) > quota.QuietPeriod.Milliseconds() {
		s.broker.Logger.Warn("postponing scheduled messages", "destination", j.message.Destination, "error", cause)
	}
	j.Due = t.Now() + retryDelay.Milliseconds()
	s.enter(schedule.NewSlot(j.key, j.Job))
}

func (s *Scheduler) fire(batch *broker.Batch, j storedJob) error {
	now := batch.Turn.Now()
	batch.Remove(s.backlog, j.key)
	deliver, nextRuns := j.Fire(now)
	if addsToStore := deliver && j.Recurring && j.message.Persistent; !addsToStore {
		batch.Purpose = store.Moving
	}
	// What takes the place of the removed job in the store needs no room of its own.
	batch.AtLimit = broker.Exceed
	for _, job := range nextRuns {
		if err := s.Add(batch, j.message, j.properties, job, store.Origin{}); err != nil {
			return err
		}
	}
	if !deliver {
		return nil
	}
	if j.Recurring || !j.message.Persistent {
		batch.AtLimit = broker.Refuse
	}
	m, err := s.messageOf(j, now)
	if err != nil {
		return err
	}
	if j.Backlog == 0 {
		batch.Handling.Action = info.Released
		batch.SentEarlier = true
		return batch.Route(m, store.Origin{})
	}
	var bl *broker.Backlog
	batch.View(func(r *broker.Registry) { bl = r.Backlog(store.BacklogID(j.Backlog)) })
	if bl == nil {
		batch.CountDiscard(discard.WithDestination)
		return nil
	}
	batch.Handling.Action = info.Redelivered
	return batch.Put(m, s.broker.Lookup(m.Destination), bl)
}

// messageOf returns the message that a job delivers. Its time to live starts now.
func (s *Scheduler) messageOf(j storedJob, nowMillis int64) (*message.Message, error) {
	header := j.message.Header
	header.InTime = nowMillis
	if j.Recurring {
		header.ID = s.broker.NextID()
	}
	if header.Timestamp > 0 && header.Expiration > 0 && nowMillis > header.Timestamp {
		header.Timestamp, header.Expiration = nowMillis, nowMillis+header.Expiration-header.Timestamp
	}
	properties := j.properties.Without(schedule.DelayProperty, schedule.PeriodProperty, schedule.RepeatProperty, schedule.CronProperty)
	return j.message.Revise(header, properties.With(schedule.IDProperty, j.ID))
}
