package console

import (
	"context"
	"crypto/rand"
	"errors"
	"html/template"
	"log/slog"
	"net/http"
	"slices"
	"sync"
	"time"

	"github.com/godwit-mq/godwit/internal/admin"
)

const (
	// maxRunning is for each user, whose tasks may wait long at its own limits.
	maxRunning = 8
	keptTasks  = 50
	// quickTime is how long a request waits for its task, so that a short one is shown with its result.
	quickTime = 500 * time.Millisecond
)

// task is work on many messages. It goes on when its page is closed, and ends with the broker's term as master.
type task struct {
	ID, User, Subject, To string
	// Title and Past are those of its action.
	Title, Past string
	Which       admin.Selection
	// Replay has the times and the subscription of work on history.
	Replay admin.Replay
	// Backlog is the address of the messages that it works on.
	Backlog template.URL
	Started time.Time
	Owner   admin.Account
	cancel  context.CancelFunc

	admin.Progress
	Ended bool
	Err   error `json:"-"`
}

// Stopped tells whether it was cut short on request.
func (t task) Stopped() bool { return errors.Is(t.Err, context.Canceled) }

type tasks struct {
	background func(func(context.Context))
	// file is empty if the tasks are not saved.
	file string
	log  *slog.Logger

	mu      sync.Mutex // guards what follows, and the state of each task
	all     []*task    // the newest first
	savedAt time.Time
}

// start returns a channel that is closed when the work has ended.
func (s *tasks) start(t *task, work func(context.Context, func(admin.Progress)) (admin.Progress, error)) (<-chan struct{}, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	running, ended := 0, 0
	s.all = slices.DeleteFunc(s.all, func(other *task) bool {
		if !other.Ended {
			if other.Owner == t.Owner {
				running++
			}
			return false
		}
		ended++
		return ended >= keptTasks
	})
	if running >= maxRunning {
		return nil, refusal{http.StatusConflict, count(running, "task") + " of yours are running; wait for one, or stop it"}
	}
	ctx, cancel := context.WithCancel(context.Background())
	t.cancel, s.all = cancel, slices.Insert(s.all, 0, t)
	s.background(func(term context.Context) {
		defer cancel()
		defer context.AfterFunc(term, cancel)()
		progress, err := work(ctx, func(progress admin.Progress) {
			s.mu.Lock()
			defer s.mu.Unlock()
			t.Progress = progress
			if s.savedAt.Before(t.Started) || time.Since(s.savedAt) >= savePeriod {
				s.save()
			}
		})
		if err != nil && term.Err() != nil {
			err = errInterrupted
		}
		s.mu.Lock()
		defer s.mu.Unlock()
		t.Progress, t.Ended, t.Err = progress, true, err
		if !errors.Is(err, admin.ErrDenied) {
			s.save()
		}
	})
	return ctx.Done(), nil
}

func (s *tasks) stop(id string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, t := range s.all {
		if t.ID == id {
			t.cancel()
		}
	}
}

func (s *tasks) forget(t *task) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.all = slices.DeleteFunc(s.all, func(other *task) bool { return other == t })
}

// find returns the state of the task with an id, or of all if that is empty.
func (s *tasks) find(id string) (found []task) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, t := range s.all {
		if id == "" || t.ID == id {
			found = append(found, *t)
		}
	}
	return found
}

// startTask returns the address of the task's progress, or its error if it has failed at once and changed nothing.
func (c *Console) startTask(v *view, a action) (template.URL, error) {
	which, err := v.selection()
	if err != nil {
		return "", err
	}
	o := order{from: v.backlog(), which: which, to: v.named("to"), replay: v.replay()}
	t := &task{ID: rand.Text(), User: v.User.Name, Subject: v.Subject(), To: o.to.String(), Title: a.Title, Past: a.Past, Which: which, Replay: o.replay,
		Backlog: v.Within("messages", "cursor", "", "back", "", "page", ""), Started: time.Now(), Owner: v.User.Account()}
	if o.from.Queue.Kind.IsTopic() {
		t.Backlog = v.Of("destination")
	}
	admitted, admit := context.WithCancel(v.request.Context())
	defer admit()
	ended, err := c.tasks.start(t, func(ctx context.Context, report func(admin.Progress)) (admin.Progress, error) {
		o.report = func(progress admin.Progress) {
			report(progress)
			admit()
		}
		return a.work(ctx, v.admin, o)
	})
	if err != nil {
		return "", err
	}
	// Until its first step, it may yet be refused.
	select {
	case <-ended:
	case <-admitted.Done():
	}
	select {
	case <-ended:
	case <-time.After(quickTime):
	}
	for _, now := range c.tasks.find(t.ID) {
		if now.Done == 0 {
			err = now.Err
		}
	}
	if errors.Is(err, admin.ErrDenied) {
		c.tasks.forget(t)
	}
	return link("tasks", "id", t.ID, "at", time.Now().Unix()), err
}

func (c *Console) listTasks(v *view) error {
	// A task shows its selector, which quotes what messages hold.
	v.Data["Tasks"] = slices.DeleteFunc(c.tasks.find(v.Get("id")), func(t task) bool { return t.Owner != v.User.Account() && !v.admin.Has(admin.Viewer) })
	return nil
}

// stopTask needs no role for the user's own task.
func (c *Console) stopTask(w http.ResponseWriter, v *view) error {
	id, needed := v.Get("id"), admin.Administrator
	if slices.ContainsFunc(c.tasks.find(id), func(t task) bool { return t.ID == id && t.Owner == v.User.Account() }) {
		needed = admin.NoRole
	}
	if err := v.admin.Permit("stop task", needed); err != nil {
		return err
	}
	c.tasks.stop(id)
	redirect(w, link("tasks"))
	return nil
}
