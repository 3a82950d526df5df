package journal

import (
	"errors"
	"io/fs"
	"path/filepath"
	"slices"
	"testing"

	"github.com/godwit-mq/godwit/internal/store"
	"github.com/godwit-mq/godwit/internal/store/journal/simulated"
	"github.com/godwit-mq/godwit/internal/store/storetest"
)

func TestAReaderTakesAReplicasEntriesThatAreNotKnownToBeCommitted(t *testing.T) {
	disk := simulated.New()
	l := openReplica(t, disk)
	send := func(sequence uint64, payload string) *store.Batch {
		return &store.Batch{
			Defines: []store.Definition{{Backlog: 1}},
			Adds:    []store.Add{{Sequence: sequence, Payload: []byte(payload), Targets: []store.Target{{Backlog: 1}}}},
		}
	}
	succeed(t, l.Append([]Entry{entryOf(1, 2, send(1, "committed"))}, 1), l.Commit(2))
	succeed(t, l.Append([]Entry{entryOf(1, 3, send(2, "in the tail"))}, 2), l.Close())

	disk.Before = func(change, name string) error {
		t.Errorf("the reader changes the disk: %s %s", change, name)
		return nil
	}
	r, err := OpenReader(Options{Directory: "replica", Folder: disk})
	succeed(t, err)
	var payloads []string
	succeed(t, r.Read(r.Contents().Backlogs[1].Keys.ToArray(), func(_ store.Key, _ byte, payload []byte) bool {
		payloads = append(payloads, string(payload))
		return true
	}), r.Close())
	if !slices.Equal(payloads, []string{"committed", "in the tail"}) || r.Last() != (EntryID{1, 3}) {
		t.Errorf("got %q, up to entry %v", payloads, r.Last())
	}
}

func TestAReaderAndABrokerKeepEachOtherOut(t *testing.T) {
	options := Options{Directory: filepath.Join(t.TempDir(), "journal")}
	if _, err := OpenReader(options); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("got %v where there is no journal", err)
	}
	j, err := Open(options)
	succeed(t, err)
	if _, err := OpenReader(options); !errors.Is(err, ErrLocked) {
		t.Errorf("got %v while the journal is open", err)
	}
	storetest.Drive(t, j).Stop()
	r, err := OpenReader(options)
	succeed(t, err)
	if _, err := Open(options); !errors.Is(err, ErrLocked) {
		t.Errorf("got %v while the journal is read", err)
	}
	succeed(t, r.Close())
}
