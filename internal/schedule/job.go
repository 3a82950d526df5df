// Package schedule works out when delayed messages are due. It keeps no messages: the broker stores each job as its
// message, with the job's state in a property, and a Timetable orders the keys of those in memory.
package schedule

import (
	"errors"
	"fmt"
	"strings"

	"github.com/godwit-mq/godwit/internal/message"
)

// The properties by which a sender schedules a message, and the one that names the job.
const (
	DelayProperty  = "AMQ_SCHEDULED_DELAY"
	PeriodProperty = "AMQ_SCHEDULED_PERIOD"
	RepeatProperty = "AMQ_SCHEDULED_REPEAT"
	CronProperty   = "AMQ_SCHEDULED_CRON"
	IDProperty     = "scheduledJobId"
)

// maxMillis keeps sums of times from overflowing. It is over a thousand years.
const maxMillis = 1 << 45

// ErrInvalid is the cause of every error about a schedule.
var ErrInvalid = errors.New("invalid schedule")

// Job is the schedule of one message. Times are in milliseconds.
type Job struct {
	ID string
	// Due is when the job fires next, since 1970.
	Due           int64
	Delay, Period int64
	// Repeats is how many deliveries follow the next one; negative is for ever.
	Repeats int64
	Cron    string
	// Recurring is set if the message is delivered more than once, so that each delivery needs an id of its own.
	Recurring bool
	// Backlog, unless it is 0, is the one backlog that the message returns to, instead of being routed.
	Backlog uint64
}

// Wanted reports whether the message asks to be scheduled. One that comes from a job is not scheduled again.
func Wanted(m *message.Message) bool {
	has := func(name string) bool { return m.Directive(name).Kind != message.Null }
	return (has(DelayProperty) || has(PeriodProperty) || has(CronProperty)) && m.Property(IDProperty).Kind == message.Null
}

// Parse reads the job that a message asks for.
func Parse(m *message.Message, nowMillis, maxRepeats int64) (Job, error) {
	job := Job{ID: m.ID.String(), Cron: strings.TrimSpace(m.Property(CronProperty).String)}
	for name, field := range map[string]*int64{DelayProperty: &job.Delay, PeriodProperty: &job.Period, RepeatProperty: &job.Repeats} {
		var err error
		if *field, err = Number(m, name); err != nil {
			return job, err
		}
		if *field > maxMillis || *field < 0 && name != RepeatProperty {
			return job, fmt.Errorf("%w: %s is %d, and must be from 0 to %d", ErrInvalid, name, *field, int64(maxMillis))
		}
	}
	switch kind := m.Property(CronProperty).Kind; {
	case kind != message.Null && kind != message.String:
		return job, fmt.Errorf("%w: %s must be a string", ErrInvalid, CronProperty)
	case job.Repeats > maxRepeats:
		return job, fmt.Errorf("%w: %s is %d, and maxSchedulerRepeatAllowed is %d", ErrInvalid, RepeatProperty, job.Repeats, maxRepeats)
	case job.Repeats < 0 && (job.Period == 0 || job.Cron != ""):
		return job, fmt.Errorf("%w: repeating for ever needs %s, and no %s", ErrInvalid, PeriodProperty, CronProperty)
	}
	job.Recurring = job.Repeats != 0 || job.Cron != ""
	if job.Cron == "" {
		return job.startingAt(nowMillis), nil
	}
	var err error
	job.Due, err = nextTick(job.Cron, nowMillis)
	return job, err
}

// Number reads a property that may be a number, whose fraction is dropped, or its digits. It is 0 if absent.
func Number(m *message.Message, name string) (int64, error) {
	value := m.Property(name)
	n, ok := value.Whole()
	if !ok && value.Kind != message.Null {
		return 0, fmt.Errorf("%w: %s must be a number", ErrInvalid, name)
	}
	return n, nil
}

// startingAt returns the run of deliveries that begins at a time. As in ActiveMQ, the period stands in for a missing delay.
func (j Job) startingAt(millis int64) Job {
	j.Cron, j.Due = "", millis+j.Delay
	if j.Delay == 0 {
		j.Due += j.Period
	}
	return j
}

// Fire reports whether the due job delivers its message now, and returns the jobs that carry on from it.
// What was missed while the broker was down is made up for once, not once for each period.
func (j Job) Fire(nowMillis int64) (deliver bool, next []Job) {
	if j.Cron != "" {
		deliver = j.Repeats == 0 && j.Delay == 0
		if !deliver {
			next = append(next, j.startingAt(nowMillis))
		}
		var err error
		if j.Due, err = nextTick(j.Cron, max(nowMillis, j.Due)); err == nil {
			next = append(next, j)
		}
		return deliver, next
	}
	if j.Repeats == 0 {
		return true, nil
	}
	if j.Repeats > 0 {
		j.Repeats--
	}
	j.Due += j.Period
	if j.Due < nowMillis {
		j.Due = nowMillis + j.Period
	}
	return true, []Job{j}
}

// stateProperty holds a stored job. Its value is a list whose first element is the version of the list's layout.
const (
	stateProperty = "godwit.job"
	stateVersion  = int32(1)
)

// Attach returns the properties with the job's state among them.
func (j Job) Attach(properties message.Map) message.Map {
	return properties.With(stateProperty,
		[]any{stateVersion, j.ID, j.Due, j.Delay, j.Period, j.Repeats, j.Cron, j.Recurring, int64(j.Backlog)})
}

// Detach undoes Attach.
func Detach(properties message.Map) (Job, message.Map, error) {
	const fields = 9
	list, _ := properties.Get(stateProperty).([]any)
	if len(list) != fields || list[0] != any(stateVersion) {
		return Job{}, nil, fmt.Errorf("%w: a stored job is not of version %d", ErrInvalid, stateVersion)
	}
	at := func(i int) message.Value { return message.ValueOf(list[i]) }
	return Job{ID: at(1).String, Due: at(2).Integer, Delay: at(3).Integer, Period: at(4).Integer, Repeats: at(5).Integer,
		Cron: at(6).String, Recurring: at(7).Bool, Backlog: uint64(at(8).Integer)}, properties.Without(stateProperty), nil
}
