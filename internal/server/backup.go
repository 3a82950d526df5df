package server

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"time"

	"github.com/godwit-mq/godwit/internal/store/backup"
	"github.com/godwit-mq/godwit/internal/store/journal"
)

// ErrStandby refuses what only the master can do.
var ErrStandby = errors.New("this broker is not the master")

// restorePatience is how long a restore waits for a store that brokers share.
const restorePatience = 15 * time.Second

// Backup writes a consistent copy of the store, while the broker goes on serving. If it fails before it has written
// anything, the cause may be ErrStandby or backup.ErrBusy. It cannot interrupt a write that blocks, but neither the
// broker nor Close waits for it.
func (s *Server) Backup(ctx context.Context, to io.Writer) error {
	tap := s.tap.Load()
	if tap == nil {
		return ErrStandby
	}
	damaged, err := tap.Backup(ctx, to)
	if damaged > 0 {
		s.log.Warn("a backup has left out damaged messages", "messages", damaged)
	}
	return err
}

// Restore fills the store of a broker that is not running from a backup, which backup.Verify has returned summary for.
func Restore(ctx context.Context, options Options, from io.Reader, summary backup.Summary, progress backup.Progress, log *slog.Logger) error {
	switch {
	case options.Store.Memory:
		return errors.New("this broker keeps its messages in memory, so it has no store to restore into")
	case options.Store.Wipe:
		return errors.New("deleteAllMessagesOnStartup would delete what is restored; take it out of the configuration")
	}
	options.Store.Foreign = nil
	s, err := newServer(options, log)
	if err != nil {
		return err
	}
	s.demand = &demand{restoring: true}
	wait, cancel := context.WithTimeout(ctx, restorePatience)
	defer cancel()
	acquired, err := s.source.Acquire(wait, s.stop)
	switch {
	case err == nil:
		err = errors.Join(backup.Restore(ctx, acquired, from, summary, progress), acquired.Close())
	case errors.Is(err, journal.ErrReplica):
		err = fmt.Errorf("%s is one copy of a replicated store; stop all replicas, move their folders away, and restore on one", options.Store.Journal)
	case errors.Is(wait.Err(), context.DeadlineExceeded):
		err = fmt.Errorf("the store is in use or out of reach (%s); stop the brokers that share it", cmp.Or(s.source.Status().Waiting, err.Error()))
	}
	return errors.Join(err, s.source.Close())
}
