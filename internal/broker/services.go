package broker

import (
	"cmp"
	"math"
	"strings"

	"github.com/godwit-mq/godwit/internal/destination"
	"github.com/godwit-mq/godwit/internal/message"
	"github.com/godwit-mq/godwit/internal/queue"
	"github.com/godwit-mq/godwit/internal/schedule"
	"github.com/godwit-mq/godwit/internal/store"
)

// A message to one of these names is a request to the broker.
const (
	schedulerService  = "ActiveMQ.Scheduler.Management"
	statisticsService = "ActiveMQ.Statistics."
)

func (r *rules) isService(name destination.Name) bool {
	return strings.HasPrefix(name.Path, "ActiveMQ.S") && !name.IsComposite() &&
		(r.Scheduler && name.Path == schedulerService || r.Plugins.Statistics && strings.HasPrefix(name.Path, statisticsService))
}

// serve carries out a request at once, even in a transaction. It may block.
func (c *Connection) serve(t *queue.Turn, request *message.Message, done Done) {
	t.Finish()
	var err error
	if !request.ReplyTo.IsZero() {
		_, err = c.writable(request.ReplyTo)
	}
	switch {
	case err != nil:
	case request.Destination.Path == schedulerService:
		err = c.manageJobs(t, request)
	case request.ReplyTo.IsZero():
		err = fail(destination.ErrInvalid, "A request to %s needs a JMSReplyTo", request.Destination)
	default:
		err = c.answerStatistics(t, request)
	}
	if err != nil {
		done(t, err)
	} else {
		c.Sync(t, done)
	}
}

// answer sends a non-persistent reply to a request.
func (c *Connection) answer(t *queue.Turn, reply *message.Message) error {
	c.throttle(t)
	defer t.Finish()
	return c.broker.makeChange(t, &c.pipeline, nil, func(ch *change) error {
		ch.sender = c
		return ch.route(reply, message.ID{})
	})
}

// manageJobs browses or removes scheduled jobs: those for the destinations that the client may read.
func (c *Connection) manageJobs(t *queue.Turn, request *message.Message) error {
	s := &c.broker.scheduler
	action := request.Property("AMQ_SCHEDULER_ACTION").String
	start, startErr := schedule.Number(request, "ACTION_START_TIME")
	end, endErr := schedule.Number(request, "ACTION_END_TIME")
	if err := cmp.Or(startErr, endErr); err != nil {
		return err
	}
	end = cmp.Or(end, math.MaxInt64)
	switch id := request.Property(schedule.IDProperty).String; {
	case action == "BROWSE" && !request.ReplyTo.IsZero():
		s.round.Lock()
		slots := s.find(func(all *schedule.Timetable) []*schedule.Slot { return all.Between(start, end) })
		s.round.Unlock()
		return c.eachJob(slots, func(_ *schedule.Slot, j storedJob) error { return c.showJob(t, j, request.ReplyTo) })
	case action == "REMOVE" && id != "":
		return c.removeJobs(func(all *schedule.Timetable) []*schedule.Slot { return all.WithID(id) })
	case action == "REMOVEALL":
		return c.removeJobs(func(all *schedule.Timetable) []*schedule.Slot { return all.Between(start, end) })
	default:
		return fail(schedule.ErrInvalid, "AMQ_SCHEDULER_ACTION must be BROWSE with a JMSReplyTo, REMOVE with a %s, or REMOVEALL", schedule.IDProperty)
	}
}

func (s *scheduler) find(choose func(*schedule.Timetable) []*schedule.Slot) []*schedule.Slot {
	s.mu.Lock()
	defer s.mu.Unlock()
	return choose(&s.timetable)
}

// eachJob reads jobs, and visits those that the client may see.
func (c *Connection) eachJob(slots []*schedule.Slot, visit func(*schedule.Slot, storedJob) error) error {
	for len(slots) > 0 {
		page := slots[:min(len(slots), roundJobs)]
		var jobs []storedJob
		slots = slots[c.broker.readJobs(keysOf(page), func(j storedJob) { jobs = append(jobs, j) }):]
		for _, j := range jobs {
			for page[0].Key != j.key {
				page = page[1:]
			}
			if !c.mayReadAll(j.message.Destination) {
				continue
			}
			if err := visit(page[0], j); err != nil {
				return err
			}
		}
	}
	return nil
}

func (c *Connection) mayReadAll(names destination.Name) bool {
	members, _ := names.Members() // They were checked when the message was sent.
	c.broker.mu.RLock()
	defer c.broker.mu.RUnlock()
	for _, name := range members {
		if d := c.broker.destinations[name]; c.mayNotRead(name) || d != nil && d.owner != nil && d.owner != c {
			return false
		}
	}
	return true
}

func (c *Connection) showJob(t *queue.Turn, j storedJob, replyTo destination.Name) error {
	header := headerIn(j.message, replyTo)
	header.ID, header.Persistent, header.Type, header.Expiration = c.broker.nextID(), false, "Advisory", 0
	shown, err := j.message.Revise(header, j.properties.With(schedule.IDProperty, j.ID))
	if err != nil {
		return err
	}
	return c.answer(t, shown)
}

func (c *Connection) removeJobs(choose func(*schedule.Timetable) []*schedule.Slot) error {
	s := &c.broker.scheduler
	s.round.Lock()
	defer s.round.Unlock()
	return c.eachJob(s.find(choose), func(slot *schedule.Slot, _ storedJob) error {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.timetable.Remove(slot)
		c.broker.store.Remove(store.Ref{Backlog: s.backlog.id, Key: slot.Key})
		return nil
	})
}
