package broker

import (
	"context"
	"iter"

	"github.com/godwit-mq/godwit/internal/message"
	"github.com/godwit-mq/godwit/internal/schedule"
	"github.com/godwit-mq/godwit/internal/store"
)

// Job is a scheduled message, for an operator.
type Job struct {
	schedule.Job
	Key store.Key
	// Message is nil if the job has just fired, or cannot be read. Properties take the place of its own.
	Message    *message.Message
	Properties message.Map
	// Damaged is set for a job that could not be read. Its ID is then a stand-in, and it is Due to be read again.
	Damaged bool
}

// JobCount counts the scheduled jobs.
func (b *Broker) JobCount() int { return b.scheduler.count() }

// Jobs lists at most limit jobs in the order of their firing, from a due time and a key on. It ends early with the context.
func (b *Broker) Jobs(ctx context.Context, dueMillis int64, key store.Key, limit int) iter.Seq[Job] {
	const pageJobs = 256
	return func(yield func(Job) bool) {
		slots := b.scheduler.find(func(all *schedule.Timetable) []*schedule.Slot { return all.From(dueMillis, key, limit) })
		for len(slots) > 0 && ctx.Err() == nil {
			read := map[store.Key]storedJob{}
			done := b.readJobs(keysOf(slots[:min(len(slots), pageJobs)]), func(j storedJob) { read[j.key] = j })
			for _, slot := range slots[:done] {
				j := read[slot.Key]
				j.Due = slot.Due
				if slot.Damaged {
					j.ID = damagedJobID(slot.Key)
				}
				if !yield(Job{j.Job, slot.Key, j.message, j.properties, slot.Damaged}) {
					return
				}
			}
			slots = slots[done:]
		}
	}
}

// RemoveJob deletes a job, with the runs that it has started, and waits until that is durable.
func (b *Broker) RemoveJob(id string) error {
	s := &b.scheduler
	s.round.Lock()
	defer s.round.Unlock()
	slots := s.find(func(all *schedule.Timetable) []*schedule.Slot { return all.WithID(id) })
	if len(slots) == 0 {
		return fail(ErrNotFound, "there is no scheduled job %q", id)
	}
	err := b.alter(func(ch *change) error {
		for _, slot := range slots {
			ch.stored.Removes = append(ch.stored.Removes, store.Ref{Backlog: s.backlog.id, Key: slot.Key})
		}
		return nil
	})
	if err != nil {
		return err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, slot := range slots {
		s.timetable.Remove(slot)
	}
	b.discards[discardDeleted].Add(int64(len(slots)))
	return nil
}
