package export

import (
	"cmp"

	"github.com/godwit-mq/godwit/internal/message"
	"github.com/godwit-mq/godwit/internal/protocol/openwire/wire"
	"github.com/godwit-mq/godwit/internal/schedule"
	"github.com/godwit-mq/godwit/internal/store"
	"github.com/godwit-mq/godwit/internal/store/kahadb"
)

// detach returns a stored job, and its message as ActiveMQ keeps that.
func detach(m *message.Message) (schedule.Job, *message.Message, error) {
	job, properties, err := schedule.Detach(m.Properties())
	if err != nil {
		return job, nil, err
	}
	if job.Recurring && job.Cron == "" {
		// ActiveMQ gives each delivery an id of its own only if this property says that there are several.
		repeats, _ := schedule.Number(m, schedule.RepeatProperty) // It was checked when the message was sent.
		properties = properties.With(schedule.RepeatProperty, int32(cmp.Or(repeats, 1)))
	}
	if m, err = m.In(wire.Format); err != nil {
		return job, nil, err
	}
	m, err = m.Revise(m.Header, properties)
	return job, m, err
}

// addDelayed returns to its subscription each message that the redelivery plugin has delayed. As a job of ActiveMQ's,
// it would go to all subscribers of the topic.
func (e *exporter) addDelayed() error {
	var delayed store.Keys
	e.begin("Sorting", e.jobs.GetCardinality())
	err := e.read(e.jobs, func(key store.Key, m *message.Message) error {
		job, _, err := schedule.Detach(m.Properties())
		if err != nil {
			return unusable(err)
		}
		if s := e.backlogs[store.BacklogID(job.Backlog)]; s != nil && s.subscription != nil {
			s.keys.Add(key)
			delayed.Add(key)
		}
		return nil
	})
	e.delayed.Or(&delayed)
	e.jobs.AndNot(&delayed)
	if !delayed.IsEmpty() {
		e.remark("Subscriptions get their delayed redeliveries (%d) without the delay.", delayed.GetCardinality())
	}
	return err
}

func (e *exporter) writeJobs() error {
	var written int64
	err := e.read(e.jobs, func(key store.Key, m *message.Message) error {
		job, m, err := detach(m)
		if err != nil {
			return unusable(err)
		}
		to := m.Destination
		if job.Backlog != 0 {
			q := e.backlogs[store.BacklogID(job.Backlog)]
			if q == nil {
				return nil // It was to return to a backlog that has been deleted.
			}
			to = q.members[0]
		}
		envelope, err := e.envelopeOf(key, m, to, repeats{})
		if err != nil {
			return err
		}
		encoded, err := e.encode(envelope, false)
		if err != nil {
			return err
		}
		w := e.output.scheduler()
		w.Job(encoded.Frame, kahadb.Job{ID: job.ID, Cron: job.Cron, Due: job.Due, Delay: job.Delay, Period: job.Period, Repeats: job.Repeats})
		written++
		return w.Err()
	})
	if written > 0 {
		e.count("scheduled jobs", written)
		e.remark(`ActiveMQ runs the scheduled jobs only with schedulerSupport="true".`)
	}
	return err
}
