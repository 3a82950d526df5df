package console

import (
	"context"
	"errors"
	"log/slog"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/godwit-mq/godwit/internal/admin"
)

func TestWritesFiguresForPeople(t *testing.T) {
	for _, pair := range [][2]string{
		{number(1234567), "1,234,567"}, {number(-123), "-123"}, {brief(0.5), "0.5"}, {brief(12345.6), "12,346"}, {brief(999_999), "1M"},
		{size(1023), "1023 B"}, {size(1536), "1.5 KiB"}, {size(int64(100) << 30), "100 GiB"}, {count(1, "queue"), "1 queue"},
		{duration(200*time.Minute + time.Second), "3 h 20 min"}, {duration(0), "0 ms"},
		{sentence("it is gone"), "It is gone."}, {sentence("queue://a is gone."), "queue://a is gone."}, {sentence(""), ""},
		{indented(`{"a":1e999}`), "{\n  \"a\": 1e999\n}"}, {indented("plain"), ""}, {indented(strings.Repeat("[", 99) + strings.Repeat("]", 99)), ""},
	} {
		if pair[0] != pair[1] {
			t.Errorf("got %q, want %q", pair[0], pair[1])
		}
	}
}

func TestAChartEndsAtItsRightEdgeAndFitsItsPeak(t *testing.T) {
	now := time.Now()
	c := rateChart().draw([]admin.Sample{{Time: now.Add(-30 * time.Second), EnqueueRate: 350}, {Time: now, EnqueueRate: 100}})
	if in := c.Lines[0]; in.Path != "M 500,12.5 1000,75.0" || in.Latest != "100" || c.Heights != [...]string{"400", "200", "0"} {
		t.Errorf("drew %+v", c)
	}
}

func TestTasksShowProgressAndCanBeStopped(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		term, end := context.WithCancel(t.Context())
		s := tasks{background: func(work func(context.Context)) { go work(term) }}
		start := func(id string) error {
			_, err := s.start(&task{ID: id}, func(ctx context.Context, report func(admin.Progress)) (admin.Progress, error) {
				report(admin.Progress{Done: 1})
				<-ctx.Done()
				return admin.Progress{Done: 2}, ctx.Err()
			})
			synctest.Wait()
			return err
		}
		for range maxRunning - 1 {
			_ = start("long") // The count below shows that it started.
		}
		another := &task{ID: "another's", Owner: admin.Caller{Name: "another"}.Account()}
		_, _ = s.start(another, func(ctx context.Context, _ func(admin.Progress)) (admin.Progress, error) { // It takes none of their places.
			<-ctx.Done()
			return admin.Progress{}, ctx.Err()
		})
		for range 2 * keptTasks {
			if start("short") != nil || start("refused") == nil {
				t.Fatalf("the limit is not %d running tasks", maxRunning)
			}
			s.stop("short")
			synctest.Wait()
		}
		if long, short := s.find("long")[0], s.find("short"); long.Ended || long.Done != 1 || !short[0].Stopped() || short[0].Done != 2 || len(short) != keptTasks {
			t.Errorf("found %+v, and %d like %+v", long, len(short), short[0])
		}
		end() // The bubble fails unless this ends the rest.
	})
}

func TestATaskThatWasCutShortIsListedAfterARestart(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		term, end := context.WithCancel(t.Context())
		options := Options{Go: func(work func(context.Context)) { go work(term) }, Log: slog.New(slog.DiscardHandler), DataDirectory: t.TempDir()}
		move := &task{ID: "move", Started: time.Now(), Owner: admin.Account{Name: "billing", OfBroker: true}}
		_, err := New(options).tasks.start(move, func(ctx context.Context, report func(admin.Progress)) (admin.Progress, error) {
			report(admin.Progress{Done: 1})
			<-ctx.Done()
			return admin.Progress{Done: 2}, ctx.Err()
		})
		synctest.Wait()
		if crashed := New(options).tasks.find("move"); err != nil || len(crashed) != 1 || crashed[0].Done != 1 || !errors.Is(crashed[0].Err, errCrashed) {
			t.Errorf("after a crash, found %+v, %v", crashed, err)
		}
		end()
		synctest.Wait()
		if stopped := New(options).tasks.find("move")[0]; stopped.Done != 2 || stopped.Owner != move.Owner || stopped.Err.Error() != errInterrupted.Error() {
			t.Errorf("after a stop, found %+v", stopped)
		}
	})
}
