package server

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/godwit-mq/godwit/internal/broker"
	"github.com/godwit-mq/godwit/internal/store"
	"github.com/godwit-mq/godwit/internal/store/journal"
	"github.com/godwit-mq/godwit/internal/store/memory"
)

// Backend is the options of a kind of store.
type Backend interface {
	open(s *Server) (store.Source, error)
}

// sole is the source of a store that no other broker shares, and that is never waited for.
type sole struct{ *Server }

// Acquire gives the store no limit: the broker holds senders back by its Usage.
func (s sole) Acquire(ctx context.Context, stopped func(error)) (store.Store, error) {
	if s.options.Store.Memory {
		s.log.Info("messages are kept in memory, and are lost when the broker stops")
		return memory.New(memory.Options{}), nil
	}
	opened, err := s.openJournal(ctx, s.options.Store, stopped)
	if err != nil {
		return nil, err
	}
	return opened, nil
}

func (s sole) Status() store.Status { return store.Status{Master: s.broker.Load() != nil} }

func (sole) Close() error { return nil }

// prepareSpool empties the spool. Only having the store shows that no other broker is using it.
func (s *Server) prepareSpool(parts *broker.Options) error {
	options, limits := s.options.Store, s.options.Broker.Limits
	if options.Memory {
		return nil
	}
	if err := os.RemoveAll(options.Spool); err != nil {
		return fmt.Errorf("empty the spool: %w", err)
	}
	parts.OpenSpool = func() (store.Store, error) {
		spool, err := journal.Open(journal.Options{
			Directory: options.Spool, SegmentBytes: segmentBytes(0, limits.TempBytes), NoSync: true, Logger: s.log,
		})
		if err != nil {
			return nil, err
		}
		return spool, nil
	}
	return nil
}

// journalOptions are those of a journal with these settings, which calls stopped if it fails.
func (s *Server) journalOptions(settings Store, stopped func(error)) journal.Options {
	return journal.Options{
		Directory: settings.Journal, SegmentBytes: segmentBytes(settings.SegmentBytes, s.options.Broker.Limits.StoreBytes),
		NoSync: settings.NoSync, Logger: s.log, OnFailure: stopped,
	}
}

func (s *Server) openJournal(ctx context.Context, settings Store, stopped func(error)) (*journal.Journal, error) {
	options := s.journalOptions(settings, stopped)
	entries, err := os.ReadDir(options.Directory)
	switch {
	case err != nil && !errors.Is(err, fs.ErrNotExist):
	case len(entries) == 0:
		err = settings.mayStartEmpty()
	case settings.Wipe:
		s.log.Warn("deleting all messages", "setting", "deleteAllMessagesOnStartup")
		err = wipe(options)
	}
	if err = cmp.Or(err, ctx.Err()); err != nil {
		return nil, err
	}
	opened, err := journal.Open(options)
	if err == nil {
		s.log.Info("the journal is open", "directory", options.Directory, "sync", !options.NoSync)
	}
	return opened, err
}

// wipe deletes a journal, also a damaged one, unless another process is using it.
func wipe(options journal.Options) error {
	old, err := journal.Open(options)
	if err == nil {
		err = old.Close()
	}
	if damage := new(journal.DamageError); err != nil && !errors.As(err, &damage) {
		return err
	}
	return os.RemoveAll(options.Directory)
}

// segmentBytes keeps segments small beside a limit, since space comes back only a segment at a time.
func segmentBytes(wanted, limit int64) int64 {
	const segmentsInLimit = 8
	size := cmp.Or(wanted, journal.DefaultSegmentBytes)
	if limit > 0 {
		size = min(size, limit/segmentsInLimit)
	}
	return min(max(size, journal.MinSegmentBytes), journal.MaxSegmentBytes)
}

// fitsSegments reports whether the segments that were sized for one limit are small enough for another.
func (s *Server) fitsSegments(wanted, sizedFor, limit int64) bool {
	return s.options.Store.Memory || segmentBytes(wanted, sizedFor) <= segmentBytes(wanted, limit)
}

// mayStartEmpty refuses a new journal that would hide ActiveMQ's messages, or lie outside the volume meant for it.
func (s Store) mayStartEmpty() error {
	if s.Wipe {
		return nil
	}
	for _, folder := range s.Foreign {
		file, err := foreignFile(folder)
		if err != nil {
			return fmt.Errorf("look for ActiveMQ's data: %w", err)
		}
		if file != "" {
			return fmt.Errorf("%s holds ActiveMQ's data (%s), which Godwit cannot import: "+
				"drain it with ActiveMQ and move the folder away, or give Godwit another folder", folder, file)
		}
	}
	if s.Volume != "" && isMountPoint(s.Volume) && !isMountPoint(filepath.Dir(s.Journal)) {
		return fmt.Errorf("%s is on a volume of its own, which the journal %s would be outside: "+
			"set the store's directory to a folder within the volume", s.Volume, s.Journal)
	}
	return nil
}

// foreignFile returns the name of a file in the folder that only a store of ActiveMQ's has, if there is one.
func foreignFile(folder string) (string, error) {
	entries, err := os.ReadDir(folder)
	if errors.Is(err, fs.ErrNotExist) {
		return "", nil
	} else if err != nil {
		return "", err
	}
	// KahaDB, the scheduler's store, mKahaDB, the AMQ store and LevelDB.
	for _, pattern := range []string{"db-*.log", "db.data", "scheduleDB.data", "txStore", "kr-store", "*.index", "0000*.log"} {
		for _, entry := range entries {
			if matches, err := filepath.Match(pattern, entry.Name()); matches || err != nil {
				return entry.Name(), err
			}
		}
	}
	return "", nil
}
