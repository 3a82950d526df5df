package broker

import (
	"errors"
	"sync"
	"sync/atomic"
	"time"

	"github.com/godwit-mq/godwit/internal/message"
	"github.com/godwit-mq/godwit/internal/panics"
	"github.com/godwit-mq/godwit/internal/queue"
	"github.com/godwit-mq/godwit/internal/schedule"
	"github.com/godwit-mq/godwit/internal/store"
)

const (
	// A round of the scheduler handles at most so many jobs and bytes, and shares one sync.
	roundJobs, roundBytes = 2048, 8 << 20
	// postponeMillis is how long a job waits when it could not be fired.
	postponeMillis = 1000
	// slotBytes is about what the timetable holds for each job.
	slotBytes = 100
)

// scheduler keeps delayed messages in a backlog of its own. Firing a job is one change, which removes it, delivers its
// message and stores what follows from it; so a job fires once, whenever the broker is killed.
type scheduler struct {
	// backlog is made with the first job, under the registry's lock.
	backlog *backlog
	// round is held from taking slots out of the timetable until the store has what became of them.
	round       sync.Mutex
	wake        chan struct{}
	blockLogged atomic.Int64

	mu        sync.Mutex // guards timetable
	timetable schedule.Timetable
}

func (s *scheduler) restore(b *Broker, stored *storedBacklog) {
	s.backlog = &backlog{broker: b, id: stored.id, durable: true, definition: stored.definition}
	s.start(b, stored.keys)
}

// start runs the scheduler, which first reads the stored jobs. The broker serves meanwhile.
func (s *scheduler) start(b *Broker, stored *store.Keys) {
	s.wake = make(chan struct{}, 1)
	s.round.Lock()
	b.start(func() {
		b.loadJobs(stored)
		s.round.Unlock()
		b.runScheduler()
	})
}

func (b *Broker) loadJobs(stored *store.Keys) {
	keys := make([]store.Key, roundJobs)
	for all := stored.ManyIterator(); !b.isStopping(); {
		n := all.NextMany(keys)
		if n == 0 {
			return
		}
		for page := keys[:n]; len(page) > 0; {
			page = page[b.takeJobs(page, func(j storedJob) { b.scheduler.enter(schedule.NewSlot(j.key, j.Job)) }):]
		}
	}
}

func (s *scheduler) enter(slot *schedule.Slot) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if slot.Due < s.timetable.Next() {
		select {
		case s.wake <- struct{}{}:
		default:
		}
	}
	s.timetable.Add(slot)
}

func (s *scheduler) count() int {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.timetable.Len()
}

// memoryBytes estimates the timetable.
func (s *scheduler) memoryBytes() int64 { return int64(s.count()) * slotBytes }

// schedule stores a job. The message is delivered with the properties.
func (ch *change) schedule(m *message.Message, properties message.Map, job schedule.Job, origin message.ID) error {
	b, s := ch.broker, &ch.broker.scheduler
	reached := b.storeLimit(&b.rules.Load().DefaultPolicy)
	if bytes := b.accounts.objects.Limit(); bytes > 0 && s.memoryBytes() >= bytes {
		reached = limit{setting: "memoryUsage", bytes: bytes, used: s.memoryBytes}
	}
	if err := ch.refusal(reached, nil, m, b.rules.Load().policy(m.Destination)); err != nil {
		return err
	}
	if s.backlog == nil {
		if !ch.mayWrite {
			return errMustWrite
		}
		s.backlog = &backlog{broker: b, id: b.nextBacklogID(), durable: true, definition: definition{Kind: kindScheduler}}
		b.define(ch.turn, s.backlog, nil)
		s.start(b, new(store.Keys))
	}
	stored, err := m.Revise(m.Header, job.Attach(properties))
	if err == nil {
		ch.addHidden(s.backlog, stored, origin, func(key store.Key) { s.enter(schedule.NewSlot(key, job)) })
	}
	return err
}

func (b *Broker) runScheduler() {
	s := &b.scheduler
	timer := time.NewTimer(0)
	defer timer.Stop()
	for {
		select {
		case <-b.stopping:
			return
		case <-timer.C:
		case <-s.wake:
		}
		// Waking at least once a second follows a change of the clock, or of the settings.
		next := time.Now().UnixMilli() + postponeMillis
		if r := b.rules.Load(); r.Scheduler || r.Plugins.Redelivery != nil {
			b.fireDue()
			s.mu.Lock()
			next = min(next, s.timetable.Next()) + 1
			s.mu.Unlock()
		}
		timer.Reset(time.Until(time.UnixMilli(next)))
	}
}

// storedJob is a job as it was read from the store.
type storedJob struct {
	schedule.Job
	key        store.Key
	message    *message.Message
	properties message.Map
}

// readJobs visits the first of the keys, up to a round's worth, and returns how many it is done with.
// A job that cannot be read is logged and left in the store.
func (b *Broker) readJobs(keys []store.Key, visit func(storedJob)) (done int) {
	var bytes int64
	err := b.read(b.store, keys, func(key store.Key, m *message.Message) bool {
		for done++; keys[done-1] != key; {
			done++
		}
		job, properties, err := detachJob(m)
		if err != nil {
			b.log.Error("cannot read a scheduled job", "error", err)
		} else {
			visit(storedJob{job, key, m, properties})
		}
		bytes += m.Size()
		return bytes < roundBytes
	})
	switch {
	case errors.Is(err, store.ErrDamaged):
		b.log.Error("cannot read a scheduled job", "error", err)
		return done + 1
	case err != nil:
		b.log.Error("cannot read scheduled jobs yet", "error", err)
		if b.pause(postponeMillis * time.Millisecond) {
			return done
		}
		return len(keys)
	case bytes < roundBytes:
		return len(keys)
	}
	return done
}

func detachJob(m *message.Message) (_ schedule.Job, _ message.Map, err error) {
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

// fireDue fires one round of jobs. A millisecond has to be over before its jobs are due, so none is ever early.
func (b *Broker) fireDue() {
	s := &b.scheduler
	s.round.Lock()
	defer s.round.Unlock()
	var t queue.Turn
	s.mu.Lock()
	now := t.Now()
	slots := s.timetable.TakeDue(now-1, roundJobs)
	s.mu.Unlock()
	if len(slots) == 0 {
		return
	}
	var firing sync.WaitGroup
	done := b.takeJobs(keysOf(slots), func(j storedJob) {
		if j.Due >= now { // Its slot was a damaged job's, which did not know the time.
			s.enter(schedule.NewSlot(j.key, j.Job))
			return
		}
		firing.Add(1)
		finish := func(t *queue.Turn, err error) {
			defer firing.Done()
			if err != nil {
				b.postpone(t, j, err)
			}
		}
		if err := b.makeChange(&t, &b.own, finish, func(ch *change) error { return ch.fire(j) }); err != nil {
			finish(&t, err)
		}
	})
	for _, slot := range slots[done:] {
		s.enter(slot)
	}
	t.Finish()
	firing.Wait()
}

func (b *Broker) postpone(t *queue.Turn, j storedJob, cause error) {
	if t.Now()-b.scheduler.blockLogged.Swap(t.Now()) > quietMillis {
		b.log.Warn("postponing scheduled messages", "destination", j.message.Destination, "error", cause)
	}
	j.Due = t.Now() + postponeMillis
	b.scheduler.enter(schedule.NewSlot(j.key, j.Job))
}

func (ch *change) fire(j storedJob) error {
	b, now := ch.broker, ch.turn.Now()
	ch.stored.Removes = append(ch.stored.Removes, store.Ref{Backlog: b.scheduler.backlog.id, Key: j.key})
	deliver, next := j.Fire(now)
	if addsToStore := deliver && j.Recurring && j.message.Persistent; !addsToStore {
		ch.stored.Purpose = store.Moving
	}
	ch.force = true // These take the place of the job that is removed.
	for _, job := range next {
		if err := ch.schedule(j.message, j.properties, job, message.ID{}); err != nil {
			return err
		}
	}
	if ch.force = !j.Recurring && j.message.Persistent; !deliver {
		return nil
	}
	m, err := j.delivery(b, now)
	if err != nil {
		return err
	}
	if j.Backlog == 0 {
		ch.accepted = true
		return ch.route(m, message.ID{})
	}
	bl := b.backlogs[store.BacklogID(j.Backlog)]
	if bl == nil {
		ch.countDiscard(discardWithDestination)
		return nil
	}
	return ch.put(ch.addParcel(m, message.ID{}), b.destinations[m.Destination], bl, nil)
}

// delivery returns the message that a job delivers. Its time to live starts now.
func (j storedJob) delivery(b *Broker, nowMillis int64) (*message.Message, error) {
	header := j.message.Header
	if header.InTime = nowMillis; j.Recurring {
		header.ID = b.nextID()
	}
	if header.Timestamp > 0 && header.Expiration > 0 && nowMillis > header.Timestamp {
		header.Timestamp, header.Expiration = nowMillis, nowMillis+header.Expiration-header.Timestamp
	}
	properties := j.properties.Without(schedule.DelayProperty, schedule.PeriodProperty, schedule.RepeatProperty, schedule.CronProperty)
	return j.message.Revise(header, properties.With(schedule.IDProperty, j.ID))
}
