package server

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/godwit-mq/godwit/internal/broker"
	"github.com/godwit-mq/godwit/internal/store/journal"
	"github.com/godwit-mq/godwit/internal/store/memory"
)

// openStores fills in the store and the spool. Neither is given a limit: the broker holds senders back by their Usage.
func (s *Server) openStores(parts *broker.Options) error {
	options, limits := s.options.Store, parts.Settings.Limits
	if options.Memory {
		s.log.Info("messages are kept in memory, and are lost when the broker stops")
		parts.Store = memory.New(memory.Options{})
		return nil
	}
	opened, err := s.openJournal(journal.Options{
		Directory: options.Journal, SegmentBytes: segmentBytes(options.SegmentBytes, limits.StoreBytes),
		NoSync: options.NoSync, Logger: s.log, OnFailure: func(err error) { s.failed <- err },
	})
	if err != nil {
		return err
	}
	// Only the journal's lock shows that no other broker is using the spool.
	if err := os.RemoveAll(options.Spool); err != nil {
		return errors.Join(fmt.Errorf("empty the spool: %w", err), opened.Close())
	}
	s.log.Info("the journal is open", "directory", options.Journal, "sync", !options.NoSync)
	parts.Store = opened
	parts.OpenSpool = func() (broker.Store, error) {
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

func (s *Server) openJournal(options journal.Options) (*journal.Journal, error) {
	entries, err := os.ReadDir(options.Directory)
	switch {
	case err != nil && !errors.Is(err, fs.ErrNotExist):
	case len(entries) == 0:
		err = s.options.Store.mayStartEmpty()
	case s.options.Store.Wipe:
		s.log.Warn("deleting all messages", "setting", "deleteAllMessagesOnStartup")
		err = wipe(options)
	}
	if err != nil {
		return nil, err
	}
	return journal.Open(options)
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
