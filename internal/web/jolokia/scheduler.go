package jolokia

import (
	"math"
	"slices"
	"time"

	"github.com/godwit-mq/godwit/internal/admin"
	"github.com/godwit-mq/godwit/internal/destination"
)

func (x *exchange) scheduler() []*bean {
	if !x.admin.Has(admin.Monitor) || !x.admin.Health().Ready {
		return nil
	}
	return []*bean{x.newBean(classes.scheduler, x, "service", "JobScheduler", "name", "JMS")}
}

// jobTime writes a time as ActiveMQ's scheduler does, in the broker's zone.
func jobTime(t time.Time) string { return t.Local().Format(time.DateTime) }

func jobTable(jobs []admin.Timing) object {
	table := object{}
	for _, j := range jobs {
		table[j.ID] = object{
			"jobId": j.ID, "destinationName": destination.Parse(j.Destination, destination.Queue).Path, "start": jobTime(j.Sent), "next": jobTime(j.Due),
			"delay": j.DelayMillis, "period": j.PeriodMillis, "repeat": j.Repeats, "cronEntry": j.Cron,
		}
	}
	return table
}

// nextJobs gives those that are due first, at one time.
func nextJobs(t admin.Timetable) any {
	later := slices.IndexFunc(t.Items, func(j admin.Timing) bool { return j.Due.After(t.Items[0].Due) })
	if later < 0 {
		return jobTable(t.Items)
	}
	return jobTable(t.Items[:later])
}

// period reads the times that an operation is given. As each is to the second, the last stands for all of its second.
func (c *call) period(first, last string) (admin.Period, error) {
	if c.arguments[first] == nil {
		return admin.Period{}, nil
	}
	from, fromErr := time.ParseInLocation(time.DateTime, c.text(first), time.Local)
	to, toErr := time.ParseInLocation(time.DateTime, c.text(last), time.Local)
	if fromErr != nil || toErr != nil {
		return admin.Period{}, fail(badRequest, illegalArgument, "A time is written as yyyy-MM-dd HH:mm:ss")
	}
	return admin.Period{FromMillis: from.UnixMilli(), ToMillis: to.Add(time.Second).UnixMilli() - 1}, nil
}

func schedulerClass() *class {
	timed := func(name, javaType string, read func(admin.Timetable) any) attribute {
		return nullable(name, javaType, func(x, _ *exchange) any {
			if table, err := x.timetable(); err == nil {
				return read(table)
			}
			return nil
		})
	}
	return newClass("JobSchedulerView", []attribute{
		overall("ScheduledMessageCount", func(o *admin.Overview) int { return o.Jobs }),
		timed("AllJobs", javaTable, func(t admin.Timetable) any { return jobTable(t.Items) }),
		timed("NextScheduleJobs", javaTable, nextJobs),
		timed("NextScheduleTime", javaString, func(t admin.Timetable) any {
			if len(t.Items) == 0 {
				return nil
			}
			return jobTime(t.Items[0].Due)
		}),
		timed("DelayedMessageCount", "int", func(t admin.Timetable) any {
			if t.More {
				return nil
			}
			return len(slices.DeleteFunc(slices.Clone(t.Items), func(j admin.Timing) bool { return j.DelayMillis == 0 }))
		}),
	}, schedulerOperations())
}

func schedulerOperations() []operation {
	list := func(c *call) (any, error) {
		due, err := c.period("start", "finish")
		if err != nil {
			return nil, err
		}
		table, err := c.admin.Timetable(c.ctx, due)
		return jobTable(table.Items), err
	}
	removeDue := func(first, last string) func(*call) (any, error) {
		return func(c *call) (any, error) {
			due, err := c.period(first, last)
			if err != nil {
				return nil, err
			}
			return nil, c.admin.RemoveJobs(due)
		}
	}
	const withNames = "includeDestinationName:boolean"
	return []operation{
		{"getAllJobs", withNames, javaTable, list},
		{"getAllJobs", "start finish", javaTable, list},
		{"getAllJobs", "start finish " + withNames, javaTable, list},
		{"getNextScheduleJobs", withNames, javaTable, func(c *call) (any, error) {
			table, err := c.timetable()
			return nextJobs(table), err
		}},
		{"getExecutionCount", "jobId", "int", func(c *call) (any, error) {
			count, err := c.admin.JobRuns(c.text("jobId"))
			return min(count.Runs, math.MaxInt32), err
		}},
		{"removeJob", "jobId", "void", func(c *call) (any, error) { return nil, unlessGone(c.admin.RemoveJob(c.text("jobId"))) }},
		{"removeAllJobs", "", "void", removeDue("start", "finish")},
		{"removeAllJobs", "start finish", "void", removeDue("start", "finish")},
		{"removeAllJobsAtScheduledTime", "time", "void", removeDue("time", "time")},
	}
}
