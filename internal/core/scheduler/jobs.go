package scheduler

import (
	"cmp"
	"context"
	"iter"
	"math"

	"github.com/godwit-mq/godwit/internal/core/broker"
	"github.com/godwit-mq/godwit/internal/core/failure"
	"github.com/godwit-mq/godwit/internal/destination"
	"github.com/godwit-mq/godwit/internal/message"
	"github.com/godwit-mq/godwit/internal/queue"
	"github.com/godwit-mq/godwit/internal/schedule"
	"github.com/godwit-mq/godwit/internal/store"
)

// Job is a scheduled message, for those who list and remove them.
type Job struct {
	schedule.Job
	Key store.Key
	// Message is nil if the job has just fired, or cannot be read. Properties take the place of its own.
	Message    *message.Message
	Properties message.Map
	// Damaged is set for a job that could not be read. Its ID is then a stand-in, and it is Due to be read again.
	Damaged bool
}

// jobsOf reads the jobs of some slots, a page at a time. It ends early with the context.
func (s *Scheduler) jobsOf(ctx context.Context, slots []*schedule.Slot) iter.Seq2[*schedule.Slot, Job] {
	const pageJobs = 256
	return func(yield func(*schedule.Slot, Job) bool) {
		for len(slots) > 0 && ctx.Err() == nil {
			read := map[store.Key]storedJob{}
			done := s.read(keysOf(slots[:min(len(slots), pageJobs)]), func(j storedJob) { read[j.key] = j })
			for _, slot := range slots[:done] {
				j := read[slot.Key]
				j.Due = slot.Due
				if slot.Damaged {
					j.ID = damagedID(slot.Key)
				}
				if !yield(slot, Job{j.Job, slot.Key, j.message, j.properties, slot.Damaged}) {
					return
				}
			}
			slots = slots[done:]
		}
	}
}

// Jobs lists at most limit jobs in the order of their firing, from a due time and a key on. After a start it waits
// until the stored jobs have been read. It ends early with the context.
func (s *Scheduler) Jobs(ctx context.Context, dueMillis int64, key store.Key, limit int) iter.Seq[Job] {
	return func(yield func(Job) bool) {
		if s.loaded != nil {
			select {
			case <-s.loaded:
			case <-ctx.Done():
				return
			}
		}
		slots := s.find(func(all *schedule.Timetable) []*schedule.Slot { return all.From(dueMillis, key, limit) })
		s.jobsOf(ctx, slots)(func(_ *schedule.Slot, j Job) bool { return yield(j) })
	}
}

// WithID returns a job, and the runs that it has started.
func (s *Scheduler) WithID(id string) (jobs []Job) {
	for _, j := range s.jobsOf(context.Background(), s.find(func(all *schedule.Timetable) []*schedule.Slot { return all.WithID(id) })) {
		jobs = append(jobs, j)
	}
	return jobs
}

// RemoveJob deletes a job, with the runs that it has started, and waits until that is durable.
func (s *Scheduler) RemoveJob(id string) error {
	s.round.Lock()
	defer s.round.Unlock()
	slots := s.find(func(all *schedule.Timetable) []*schedule.Slot { return all.WithID(id) })
	if len(slots) == 0 {
		return failure.New(failure.ErrNotFound, "there is no scheduled job %q", id)
	}
	return s.delete(slots)
}

func (s *Scheduler) forget(slots ...*schedule.Slot) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, slot := range slots {
		s.timetable.Remove(slot)
	}
}

// Serves implements broker.Service.
func (s *Scheduler) Serves(name destination.Name) bool {
	return name.Path == "ActiveMQ.Scheduler.Management" && s.broker.Rules().Scheduler
}

// Serve implements broker.Service. It browses or removes the jobs for those destinations that the client may read.
func (s *Scheduler) Serve(t *queue.Turn, c *broker.Connection, request *message.Message) error {
	start, startErr := schedule.Number(request, "ACTION_START_TIME")
	end, endErr := schedule.Number(request, "ACTION_END_TIME")
	if err := cmp.Or(startErr, endErr); err != nil {
		return err
	}
	inPeriod := func(all *schedule.Timetable) []*schedule.Slot { return all.Between(start, cmp.Or(end, math.MaxInt64)) }
	action, id := request.Property("AMQ_SCHEDULER_ACTION").String, request.Property(schedule.IDProperty).String
	switch {
	case action == "BROWSE" && !request.ReplyTo.IsZero():
		return s.browse(t, c, inPeriod, request.ReplyTo)
	case action == "REMOVE" && id != "":
		s.remove(c, func(all *schedule.Timetable) []*schedule.Slot { return all.WithID(id) })
	case action == "REMOVEALL":
		s.remove(c, inPeriod)
	default:
		return failure.New(schedule.ErrInvalid, "AMQ_SCHEDULER_ACTION must be BROWSE with a JMSReplyTo, REMOVE with a %s, or REMOVEALL", schedule.IDProperty)
	}
	return nil
}

func (s *Scheduler) browse(t *queue.Turn, c *broker.Connection, choose func(*schedule.Timetable) []*schedule.Slot, replyTo destination.Name) error {
	s.round.Lock()
	slots := s.find(choose)
	s.round.Unlock()
	for _, j := range s.jobsOf(context.Background(), slots) {
		if !maySee(c, j) {
			continue
		}
		header := j.Message.At(replyTo)
		header.ID, header.Persistent, header.Type, header.Expiration = s.broker.NextID(), false, "Advisory", 0
		shown, err := j.Message.Revise(header, j.Properties.With(schedule.IDProperty, j.ID))
		if err == nil {
			err = c.Reply(t, shown)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (s *Scheduler) remove(c *broker.Connection, choose func(*schedule.Timetable) []*schedule.Slot) {
	s.round.Lock()
	defer s.round.Unlock()
	for slot, j := range s.jobsOf(context.Background(), s.find(choose)) {
		if maySee(c, j) {
			s.forget(slot)
			s.backlog.Remove(queue.InStore, slot.Key)
		}
	}
}

// maySee reports whether a client may read all of a job's destinations.
func maySee(c *broker.Connection, j Job) bool {
	if j.Message == nil {
		return false
	}
	members, _ := j.Message.Destination.Members() // They were checked when the message was sent.
	r := c.Broker().RLock()
	defer r.RUnlock()
	for _, name := range members {
		if d := r.Destination(name); !c.MayRead(name) || d != nil && d.Owner != nil && d.Owner != c {
			return false
		}
	}
	return true
}
