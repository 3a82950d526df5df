package scheduler

import (
	"slices"

	"github.com/godwit-mq/godwit/internal/core/broker"
	"github.com/godwit-mq/godwit/internal/core/discard"
	"github.com/godwit-mq/godwit/internal/schedule"
)

// RemoveBetween deletes the jobs that are due in a period, ends included, and waits until that is durable. It returns
// how many it has deleted, also with an error.
func (s *Scheduler) RemoveBetween(fromMillis, toMillis int64) (removed int64, err error) {
	const batchJobs = 4096
	s.round.Lock()
	defer s.round.Unlock()
	due := s.find(func(all *schedule.Timetable) []*schedule.Slot { return all.Between(fromMillis, toMillis) })
	for slots := range slices.Chunk(due, batchJobs) {
		if err := s.delete(slots); err != nil {
			return removed, err
		}
		removed += int64(len(slots))
	}
	return removed, nil
}

// delete needs s.round.
func (s *Scheduler) delete(slots []*schedule.Slot) error {
	err := s.broker.CommitAndWait(func(batch *broker.Batch) error {
		batch.Remove(s.backlog, keysOf(slots)...)
		return nil
	})
	if err == nil {
		s.forget(slots...)
		s.broker.Discards.Add(discard.Deleted, int64(len(slots)))
	}
	return err
}
