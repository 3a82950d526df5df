package broker

import (
	"fmt"
	"time"

	"github.com/godwit-mq/godwit/internal/schedule"
	"github.com/godwit-mq/godwit/internal/store"
)

// NoteDamage has the backlogs that hold these messages read them, and count those that are damaged. It does not block.
func (b *Broker) NoteDamage(sequences []uint64) {
	b.start(func() {
		var keys store.Keys
		for rank := range uint8(store.MaxRank + 1) {
			for _, sequence := range sequences {
				keys.Add(store.KeyOf(rank, sequence))
			}
		}
		for _, bl := range b.allBacklogs() {
			bl.queue.Verify(&keys)
		}
	})
}

// Damaged returns the keys of the waiting messages that are known to be damaged.
func (x Backlog) Damaged() *store.Keys { return x.backlog.queue.Damaged() }

// damagedJobRetry is how long a job that is damaged or missing waits to be read again.
const damagedJobRetry = time.Minute

// damagedJobID stands in for the id that cannot be read, so that an operator can remove the job.
func damagedJobID(key store.Key) string { return fmt.Sprintf("damaged-%d", key) }

// takeJobs is readJobs for jobs that are not in the timetable. It enters those that cannot be read, as damaged.
func (b *Broker) takeJobs(keys []store.Key, visit func(storedJob)) (done int) {
	var read store.Keys
	done = b.readJobs(keys, func(j storedJob) {
		read.Add(j.key)
		visit(j)
	})
	for _, key := range keys[:done] {
		if !read.Contains(key) {
			slot := schedule.NewSlot(key, schedule.Job{ID: damagedJobID(key), Due: time.Now().Add(damagedJobRetry).UnixMilli()})
			slot.Damaged = true
			b.scheduler.enter(slot)
		}
	}
	return done
}

func (s *scheduler) countDamaged() int64 {
	s.mu.Lock()
	defer s.mu.Unlock()
	return int64(s.timetable.Damaged())
}
