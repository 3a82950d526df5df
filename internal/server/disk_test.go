//go:build unix

package server

import (
	"errors"
	"log/slog"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/godwit-mq/godwit/internal/store"
	"github.com/godwit-mq/godwit/internal/store/dirlock"
	"github.com/godwit-mq/godwit/internal/store/storetest"
	"github.com/godwit-mq/godwit/internal/testkit"
)

// A link stands for a mount.
func TestAReadOnlyFolderIsRefusedIfItCouldBeSharedWithoutTheJournal(t *testing.T) {
	plain := func(path string) error { return os.Mkdir(path, 0o700) }
	link := func(path string) error { return os.Symlink(t.TempDir(), path) }
	absent := func(string) error { return nil }
	for i, c := range []struct {
		theirs, ours func(path string) error
		refused      bool
	}{{plain, absent, false}, {plain, plain, false}, {absent, link, false}, {link, absent, true}, {link, plain, true}, {plain, link, true}} {
		theirs := filepath.Join(t.TempDir(), "kahadb")
		must(t, errors.Join(c.theirs(theirs), c.ours(theirs+".godwit")))
		source := &turns{
			server:   &Server{log: slog.New(slog.DiscardHandler)},
			settings: Store{Foreign: []string{theirs}, Journal: filepath.Join(theirs+".godwit", "journal")},
		}
		if err := source.goUnlocked(dirlock.ErrReadOnly); (err != nil) != c.refused {
			t.Errorf("case %d: got %v", i, err)
		}
	}
}

func TestAMasterThatHasLostItsLockStopsWritingBeforeItIsClosed(t *testing.T) {
	options := testOptions(t)
	options.Store.Backend = Disk{Locker: Locker{KeepAlive: time.Millisecond}}
	s, err := newServer(options, slog.New(slog.DiscardHandler))
	must(t, err)
	acquired, err := s.source.Acquire(t.Context(), s.stop)
	must(t, err)
	d := storetest.Drive(t, acquired)
	t.Cleanup(func() { _ = d.Close() }) // It ends with the loss of the lock.
	must(t, os.Remove(filepath.Join(options.Store.Foreign[0], "lock")))
	testkit.Await(t, "batches fail", func() bool { return errors.Is(d.Try(&store.Batch{}), store.ErrDeposed) })
}
