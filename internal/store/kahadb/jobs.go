package kahadb

import (
	"cmp"
	"fmt"
	"slices"
)

// scheduleDB.data starts with these values, in the notation of index.go. Before ActiveMQ 5.11, page 0 starts with
// SCHEDULERS, a job ends with its location, and a record is a bare frame.
//
//	page 0:     schedulerToken (16) | version (4) | last command? | SCHEDULERS
//	SCHEDULERS: name → name | JOBS
//	JOBS:       due (8) → count (4) | each: id | repeats (4) | start (8) | delay (8) | due (8) | period (8) | cron |
//	            location (8) | unused (5) | 0 (1), or 1 (1) and unused (13)
const schedulerToken = "\x57\xed\x64\x2b\x1e\xe3\x47\xb3\xbe\x6d\xb7\x29\x7d\x50\x04\x09"

// timetable has the jobs by their ids, which are not always unique.
type timetable map[string][]job

type job struct {
	Job
	// at is where its message is.
	at location
}

func (r *reading) loadJobs(into timetable) error {
	in, err := r.pages.value(0)
	if err != nil {
		return err
	}
	if start := *in; string(in.Take(len(schedulerToken))) == schedulerToken {
		in.int32()
		r.indexed = in.optionalLocation()
		r.from = r.indexed
	} else {
		*in, r.from = start, never
	}
	return walk(r.pages, in.int64(), (*input).text, func(_ []byte, in *input) error {
		in.text()
		return walk(r.pages, in.int64(), (*input).int64, func(due int64, in *input) error {
			for count := in.int32(); count > 0 && !in.Failed(); count-- {
				j := job{Job: Job{ID: string(in.text()), Repeats: int64(in.int32()), Due: due}}
				_, j.Delay, _, j.Period, j.Cron, j.at = in.int64(), in.int64(), in.int64(), in.int64(), string(in.text()), in.location()
				in.Take(5)
				if r.from != never && in.bool() {
					in.Take(13)
				}
				into[j.ID] = append(into[j.ID], j)
			}
			return nil
		})
	})
}

func (t timetable) apply(c *command, at location) {
	switch due := c.numbers[3]; c.typ {
	case typeAddJob:
		id := string(c.bytes[2])
		// The index may have the job already. It then starts again, since all that has happened to it follows.
		t.remove(id, func(j job) bool { return j.at == at })
		t[id] = append(t[id], job{at: at, Job: Job{
			ID: id, Cron: string(c.bytes[4]), Delay: c.numbers[5], Period: c.numbers[6], Repeats: int64(int32(c.numbers[7])), Due: c.numbers[9],
		}})
	case typeRescheduleJob:
		jobs := t[string(c.bytes[2])]
		if i := slices.IndexFunc(jobs, func(j job) bool { return j.Due == due }); i >= 0 {
			jobs[i].Due = c.numbers[4]
			if jobs[i].Cron == "" && jobs[i].Repeats > 0 {
				jobs[i].Repeats--
			}
		}
	case typeRemoveJob:
		t.remove(string(c.bytes[2]), func(j job) bool { return due == -1 || j.Due == due })
	case typeRemoveJobs:
		for id := range t {
			t.remove(id, func(j job) bool { return c.numbers[2] <= j.Due && j.Due <= due })
		}
	case typeDestroyScheduler:
		clear(t)
	}
}

func (t timetable) remove(id string, chosen func(job) bool) {
	if t[id] = slices.DeleteFunc(t[id], chosen); len(t[id]) == 0 {
		delete(t, id)
	}
}

// reportJobs goes in the order of scheduling.
func (r *reading) reportJobs(t timetable) error {
	all := make([]*job, 0, len(t))
	for _, jobs := range t {
		for i := range jobs {
			all = append(all, &jobs[i])
		}
	}
	slices.SortFunc(all, func(a, b *job) int { return a.at.compare(b.at) })
	for _, j := range all {
		frame, err := r.jobFrame(j)
		if err == nil {
			err = r.visitor.Job(frame, j.Job)
		} else {
			err = r.damage(fmt.Errorf("the scheduled job %q is lost: %w", j.ID, err))
		}
		if err = cmp.Or(err, r.ctx.Err()); err != nil {
			return err
		}
	}
	return nil
}

func (r *reading) jobFrame(j *job) ([]byte, error) {
	if r.from == never {
		return r.journal.record(j.at)
	}
	c, err := r.commandAt(j.at)
	if err == nil && (c.typ != typeAddJob || string(c.bytes[2]) != j.ID) {
		err = damaged("%s has something else", j.at)
	}
	return c.bytes[8], err
}
