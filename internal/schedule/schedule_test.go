package schedule

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/godwit-mq/godwit/internal/message"
	"github.com/godwit-mq/godwit/internal/message/messagetest"
)

func localMillis(t *testing.T, text string) int64 {
	t.Helper()
	at, err := time.ParseInLocation("2006-01-02 15:04", text, time.Local)
	if err != nil {
		t.Fatal(err)
	}
	return at.UnixMilli()
}

func TestCronEntriesNameTheTimesThatActiveMQDoes(t *testing.T) {
	for _, c := range []struct{ entry, after, want string }{
		{"* * * * *", "2010-11-15 09:15", "2010-11-15 09:16"},
		{"* * * * 5", "2010-11-15 09:15", "2010-11-19 00:00"},
		{"50 20 * * 5", "2011-03-07 09:15", "2011-03-11 20:50"},
		{"50 20 * * 5", "2011-03-11 22:00", "2011-03-18 20:50"},
		{"0 20 * 4,5 0", "2011-03-07 09:15", "2011-04-03 20:00"},
		{"0 20 * 4,5 0", "2011-04-30 22:00", "2011-05-01 20:00"},
		{"0 20 * 4,5 0", "2011-05-30 22:00", "2012-04-01 20:00"},
		{"* * * 12 *", "2010-11-15 09:15", "2010-12-01 00:00"},
		{"* * 1 * *", "2010-12-15 09:15", "2011-01-01 00:00"},
		{"* * 1 12 *", "2010-12-15 09:15", "2011-12-01 00:00"},
		{"* * 16 * *", "2010-11-15 09:15", "2010-11-16 00:00"},
		{"30 * * * *", "2010-11-15 09:20", "2010-11-15 09:30"},
		{"0 1 * * *", "1972-03-02 17:10", "1972-03-03 01:00"},
		{"0 0 1,15 * *", "2016-04-15 00:00", "2016-05-01 00:00"},
		{"0 0 1 * *", "2016-05-15 00:00", "2016-06-01 00:00"},
		{"30 08 10 06 ? ", "2016-05-15 00:00", "2016-06-10 08:30"},
		{"30 08 ? 06 5", "2016-05-15 00:00", "2016-06-03 08:30"},
		{"0 0 29 2 *", "2016-03-01 00:00", "2020-02-29 00:00"},
		// Day 7 is Sunday, and minute 60 the full hour.
		{"0 0 * * 7", "2010-11-15 09:15", "2010-11-21 00:00"},
		{"0 0 * * 6-7", "2010-11-20 09:15", "2010-11-21 00:00"},
		{"30-60/30 * * * *", "2010-11-15 09:45", "2010-11-15 10:00"},
		// The nearer of two day fields wins, unless one restricts nothing.
		{"0 0 25 * 5", "2010-11-15 09:15", "2010-11-19 00:00"},
		{"0 0 17 * 5", "2010-11-15 09:15", "2010-11-17 00:00"},
		{"0 0 25 * 0-6", "2010-11-15 09:15", "2010-11-25 00:00"},
		// A step keeps the multiples of its number, in the whole list.
		{"*/10 0-4,8-12 * * 1-2,3-6/2", "2010-11-15 09:15", "2010-11-16 00:00"},
		{"5-30/10 * * * *", "2010-11-15 09:00", "2010-11-15 09:10"},
		{"0 0 1 */3 *", "2010-12-15 09:00", "2011-03-01 00:00"},
	} {
		if got, err := nextTick(c.entry, localMillis(t, c.after)); err != nil || got != localMillis(t, c.want) {
			t.Errorf("%q after %s: got %v, %v; want %s", c.entry, c.after, time.UnixMilli(got), err, c.want)
		}
	}
}

func TestCronEntriesOutsideActiveMQsDialectAreRefused(t *testing.T) {
	for _, entry := range []string{
		"61 08 10 06 *", "61 08 06 *", "*/5 * * * * *", "TZ=UTC * * * * *", "CRON_TZ=UTC * * * *", "@hourly", "@every 1s",
		"* * * * MON", "* * * JAN *", "* * L * *", "H * * * *", "* * * * 8", "* * 0 * *", "* * * 13 *", "*/0 * * * *",
		"5/15 * * * *", "30-10 * * * *", "-1 * * * *", "0 0 30 2 *", "0 0 32 * *", "0-99999999999 * * * *",
	} {
		if _, err := nextTick(entry, 0); !errors.Is(err, ErrInvalid) {
			t.Errorf("%q: got %v", entry, err)
		}
	}
}

const maxRepeats = 1000

func jobOf(cron, delay, period, repeat any) (Job, error) {
	properties := slices.DeleteFunc(message.Map{
		{Name: CronProperty, Value: cron}, {Name: DelayProperty, Value: delay},
		{Name: PeriodProperty, Value: period}, {Name: RepeatProperty, Value: repeat},
	}, func(e message.Entry) bool { return e.Value == nil })
	return Parse(messagetest.New(message.Content{Properties: properties}), 0, maxRepeats)
}

// deliveries fires a job, and those that follow from it, on time until the end.
func deliveries(job Job, endMillis int64) (times []int64) {
	if job.Due > endMillis {
		return nil
	}
	deliver, next := job.Fire(job.Due)
	if deliver {
		times = append(times, job.Due)
	}
	for _, following := range next {
		times = append(times, deliveries(following, endMillis)...)
	}
	return times
}

func TestJobsDeliverAtTheirTimes(t *testing.T) {
	for _, c := range []struct {
		cron, delay, period, repeat any
		want                        []int64
	}{
		{nil, int64(500), nil, nil, []int64{500}},
		{nil, " 500", "100", int32(2), []int64{500, 600, 700}},
		{nil, nil, int64(50_000), int32(-1), []int64{50_000, 100_000}},
		{"* * * * *", nil, nil, nil, []int64{60_000, 120_000}},
		{"* * * * *", int64(10), int64(5), int32(1), []int64{60_010, 60_015, 120_010, 120_015}},
	} {
		job, err := jobOf(c.cron, c.delay, c.period, c.repeat)
		if got := deliveries(job, 130_000); err != nil || !slices.Equal(got, c.want) {
			t.Errorf("%v: got %v, %v", c, got, err)
		}
	}
}

func TestMissedPeriodsAreMadeUpForOnce(t *testing.T) {
	if _, next := (Job{Due: 100, Period: 10, Repeats: 5}).Fire(1000); next[0].Due != 1010 || next[0].Repeats != 4 {
		t.Fatalf("got %+v", next)
	}
}

func TestInvalidSchedulesAreRefused(t *testing.T) {
	for _, c := range [][4]any{
		{nil, int64(-1)}, {nil, "soon"}, {nil, 1e300}, {nil, int64(1 << 62)}, {int32(5)},
		{nil, nil, int64(1), int32(maxRepeats + 1)}, {nil, int64(1), nil, int32(-1)},
	} {
		if _, err := jobOf(c[0], c[1], c[2], c[3]); !errors.Is(err, ErrInvalid) {
			t.Errorf("%v: got %v", c, err)
		}
	}
}

func FuzzAnAcceptedScheduleMovesForwardAndCanBeStored(f *testing.F) {
	f.Add("*/10 0-4,8-12 * * 1-2,3-6/2", "10", int64(5), int64(1))
	f.Add("", "0", int64(1), int64(-1))
	f.Add("TZ=UTC * * * *", "-1", int64(0), int64(0))
	f.Fuzz(func(t *testing.T, cron, delay string, period, repeat int64) {
		job, err := jobOf(cron, delay, period, repeat)
		if err != nil {
			if !errors.Is(err, ErrInvalid) {
				t.Fatal(err)
			}
			return
		}
		if stored, rest, err := Detach(job.Attach(nil)); err != nil || stored != job || len(rest) > 0 {
			t.Fatalf("%+v came back as %+v, %v", job, stored, err)
		}
		_, next := job.Fire(job.Due)
		for _, following := range next {
			if job.Due < 0 || following.Due < job.Due || following == job {
				t.Fatalf("%+v is followed by %+v", job, following)
			}
		}
	})
}

func TestATimetableGivesOutInOrderWhatWasNotRemoved(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 0))
	var timetable Timetable
	var want []*Slot
	for key := range uint64(2000) {
		id := fmt.Sprint(random.IntN(300))
		slot := NewSlot(key, Job{ID: id, Due: random.Int64N(100)})
		timetable.Add(slot)
		if want = append(want, slot); random.IntN(5) == 0 {
			for _, sibling := range timetable.WithID(id) {
				timetable.Remove(sibling)
			}
			want = slices.DeleteFunc(want, func(other *Slot) bool { return other.id == slot.id })
		}
	}
	slices.SortFunc(want, compare)
	if !slices.Equal(timetable.Between(0, 99), want) {
		t.Fatal("the listing differs")
	}
	if got := append(timetable.TakeDue(49, 10), timetable.TakeDue(99, 2000)...); !slices.Equal(got, want) || len(timetable.byID) > 0 {
		t.Fatal("the due jobs differ")
	}
}
