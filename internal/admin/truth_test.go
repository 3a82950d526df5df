package admin

import (
	"errors"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/godwit-mq/godwit/internal/core/policy"
	"github.com/godwit-mq/godwit/internal/info"
	"github.com/godwit-mq/godwit/internal/queue"
)

func TestTheFolderIsTheSumOfItsParts(t *testing.T) {
	root := t.TempDir()
	for name, bytes := range map[string]int{"password": 1, "journal/1": 20, "journal/2": 20, "journal/reserve": 300, "spool/1": 4000} {
		path := filepath.Join(root, name)
		must(t, os.MkdirAll(filepath.Dir(path), 0o700))
		must(t, os.WriteFile(path, make([]byte, bytes), 0o600))
	}
	folder := measureFolder(root)
	same(t, "bytes", folder.Bytes, 4341)
	sameList(t, "parts", folder.Parts, FolderPart{"spool", false, 4000}, FolderPart{"journal/reserve", true, 300}, FolderPart{"journal", false, 40}, FolderPart{".", false, 1})
}

func TestStatusCodesTellCausesApart(t *testing.T) {
	for cause, want := range map[string]string{
		"HTTP 503 for order 123": "HTTP 503 for order #", "status code: 400": "status code: 400", "error 123456": "error #",
	} {
		same(t, "cause", generalize(cause), want)
	}
}

func TestAMoveSaysThatItsSourceWasDeleted(t *testing.T) {
	scenario(t, nil, func(t *testing.T, r *rig, c *client) {
		c.send(stepMessages+5, "from")
		done, err := r.Move(t.Context(), queueNamed("from"), Selection{All: true}, named("to"), func(Progress) { _ = r.DeleteDestination(named("from")) })
		if !errors.Is(err, ErrConflict) || done.Done != stepMessages {
			t.Errorf("moved %+v, with the error %v", done, err)
		}
	})
}

func TestASenderThatNamesNoDestinationIsListedWhereItIsBlocked(t *testing.T) {
	tight := func(s *policy.Settings) { s.DefaultPolicy.MemoryBytes, s.DefaultPolicy.InMemory.Queue = 2048, true }
	scenario(t, tight, func(t *testing.T, r *rig, c *client) {
		c.send(1, "q", sized(4096))
		c.post(r.message("q"), info.Transaction{})
		r.connect("idle")
		blocked := value(r.Producers(Query{Destination: named("q"), Unhealthy: true})).Items
		same(t, "producers", len(blocked), 1)
		sameList(t, "blocked on", blocked[0].BlockedOn, "queue://q")
		same(t, "connections", value(r.Connections(Query{Unhealthy: true})).Total, 1)
	})
}

func TestAHungConsumerWithRoomIsStalledAndItsQueueStuck(t *testing.T) {
	scenario(t, nil, func(t *testing.T, r *rig, c *client) {
		c.send(1, "q")
		c.consume("q", 10)
		same(t, "at first", value(r.Consumers(Query{Unhealthy: true})).Total+value(r.Stuck(t.Context(), Query{})).Total, 0)
		time.Sleep(patience)
		same(t, "stalled", value(r.Consumers(Query{Unhealthy: true})).Total, 1)
		same(t, "stuck", value(r.Stuck(t.Context(), Query{})).Total, 1)
	})
}

func TestADeadLetterIsDatedByItsDeath(t *testing.T) {
	scenario(t, nil, func(t *testing.T, r *rig, c *client) {
		c.send(1, "q")
		time.Sleep(time.Hour)
		c.consume("q", 1).reject("no")
		same(t, "age", time.Since(value(r.DeadLetters(t.Context(), queueNamed("ActiveMQ.DLQ"))).Groups[0].Newest), 0)
	})
}

func TestAConsumerThatKeepsComingBackAndNeverAcknowledgesIsStuck(t *testing.T) {
	scenario(t, nil, func(t *testing.T, r *rig, c *client) {
		c.send(1, "q")
		for range loopRedeliveries {
			c.consume("q", 10).Close(&c.turn, queue.Delivered{All: true})
			c.rest()
			time.Sleep(4 * time.Second)
		}
		c.consume("q", 10)
		why := value(r.Why(t.Context(), named("q")))
		same(t, "stuck", why.Stuck, true)
		same(t, "code", why.Findings[0].Code, "redelivery-loop")
	})
}

func TestCopyingToATopicWithoutSubscribersIsRefused(t *testing.T) {
	scenario(t, nil, func(t *testing.T, r *rig, c *client) {
		c.send(1, "q")
		done, err := r.Copy(t.Context(), queueNamed("q"), Selection{All: true}, named("topic://nobody"), nil)
		if !errors.Is(err, ErrConflict) || done.Done != 0 {
			t.Errorf("copied %+v, with the error %v", done, err)
		}
	})
}
