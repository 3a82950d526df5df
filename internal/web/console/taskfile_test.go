package console

import (
	"log/slog"
	"os"
	"path/filepath"
	"reflect"
	"testing"
	"time"

	"github.com/godwit-mq/godwit/internal/admin"
	"github.com/godwit-mq/godwit/internal/destination"
	"github.com/godwit-mq/godwit/internal/testkit"
)

// tasksSample is a file of version 1, which must never change.
const tasksSample = `{"Version":1,"Tasks":[{"Task":{"ID":"a","User":"ann","Subject":"orders","To":"queue://b","Title":"Move","Past":"moved",` +
	`"Which":{"selector":"x = 1","limit":9},"Replay":{"From":{"Kind":1,"Path":"orders"},"Which":{"since":"1h"},"To":{"Kind":0,"Path":""},` +
	`"ClientID":"","Subscription":""},"Backlog":"messages?destination=orders","Started":"2027-01-02T03:04:05Z",` +
	`"Owner":{"Name":"ann","OfBroker":true},"total":9,"scanned":5,"done":3,"skipped":2,"Ended":true},"Error":"it is full","Stopped":false}]}`

func TestTheSampleOfTheTasksIsRead(t *testing.T) {
	folder := t.TempDir()
	testkit.NoError(t, os.WriteFile(filepath.Join(folder, taskFile), []byte(tasksSample), 0o600))
	found := New(Options{Log: slog.New(slog.DiscardHandler), DataDirectory: folder}).tasks.find("a")
	if len(found) != 1 || found[0].Err == nil || found[0].Err.Error() != "it is full" {
		t.Fatalf("found %+v", found)
	}
	want := task{
		ID: "a", User: "ann", Subject: "orders", To: "queue://b", Title: "Move", Past: "moved", Which: admin.Selection{Selector: "x = 1", Limit: 9},
		Replay:  admin.Replay{From: destination.Parse("orders", destination.Queue), Which: admin.PastSelection{Since: "1h"}},
		Backlog: "messages?destination=orders", Started: time.Date(2027, 1, 2, 3, 4, 5, 0, time.UTC), Owner: admin.Account{Name: "ann", OfBroker: true},
		Progress: admin.Progress{Total: 9, Scanned: 5, Done: 3, Skipped: 2}, Ended: true,
	}
	got := found[0]
	got.Err, got.cancel = nil, nil
	if !reflect.DeepEqual(got, want) {
		t.Errorf("got %+v", got)
	}
}
