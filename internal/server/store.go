package server

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"math"
	"os"
	"path/filepath"

	"github.com/godwit-mq/godwit/internal/core/broker"
	"github.com/godwit-mq/godwit/internal/core/inspect"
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
	return s.adoptJournal(ctx, stopped)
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
			Headroom: s.spoolHeadroom,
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
		NoSync: settings.NoSync, Admit: !settings.StoreFirst,
		Logger: s.log, OnFailure: stopped, OnDamage: s.noteDamage, Headroom: s.storeHeadroom(0),
	}
}

func (s *Server) noteDamage(sequences []store.Key) {
	if b := s.broker.Load(); b != nil {
		b.Manage.NoteDamage(sequences)
	}
}

// storeHeadroom is the Headroom of a journal that has this limit, or 0, beside the broker's. A standby holds nobody back.
func (s *Server) storeHeadroom(limitBytes int64) func(int64) int64 {
	return func(usageBytes int64) int64 {
		b := s.broker.Load()
		if b == nil {
			return math.MaxInt64
		}
		return b.Inspect.StoreHeadroom(inspect.Usage{Bytes: usageBytes, LimitBytes: limitBytes})
	}
}

func (s *Server) spoolHeadroom(usageBytes int64) int64 {
	b := s.broker.Load()
	if b == nil {
		return math.MaxInt64
	}
	return cmp.Or(b.Inspect.Resources().Temp.LimitBytes, math.MaxInt64) - usageBytes
}

// openJournal returns the main journal, not yet started, with what ActiveMQ has left in the Foreign folders.
func (s *Server) openJournal(ctx context.Context) (*journal.Journal, error) {
	settings := s.options.Store
	parts, err := folders(settings.Foreign).parts(ctx)
	if err == nil && len(parts) > 0 {
		var adopted store.Store
		if adopted, err = s.adoptJournal(ctx, nil); err == nil {
			err = adopted.Close()
		}
	}
	if err != nil && !settings.Wipe {
		return nil, err
	}
	return s.recoverJournal(ctx, settings, s.journalOptions(settings, nil))
}

func (s *Server) adoptJournal(ctx context.Context, stopped func(error)) (store.Store, error) {
	settings := s.options.Store
	opened, err := s.recoverJournal(ctx, settings, s.journalOptions(settings, stopped))
	if err != nil {
		return nil, err
	}
	return s.adopt(ctx, opened, settings.Journal, folders(settings.Foreign))
}

// recoverJournal opens the main journal, after making or wiping it as the settings say.
func (s *Server) recoverJournal(ctx context.Context, settings Store, options journal.Options) (*journal.Journal, error) {
	entries, err := os.ReadDir(options.Directory)
	switch {
	case err != nil && !errors.Is(err, fs.ErrNotExist):
	case len(entries) == 0:
		err = settings.mayBeMade(ctx)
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

// mayBeMade refuses a new journal if it would pass over a replica's, if ActiveMQ's data cannot be imported now, or if it
// would lie outside the volume meant for it. A volume that is mounted read-only is meant only for the import.
func (s Store) mayBeMade(ctx context.Context) error {
	if s.Wipe {
		return nil
	}
	// A replicated store keeps its journal within the directory, and any other store beside it.
	within := filepath.Join(s.Volume, "godwit", "journal")
	if entries, _ := os.ReadDir(within); s.Volume != "" && len(entries) > 0 {
		return fmt.Errorf("%s holds the journal of a replicated store, which this broker would pass over: "+
			"configure that store again, or move it to %s to go on alone with its messages", within, s.Journal)
	}
	parts, err := folders(s.Foreign).parts(ctx)
	if err != nil || s.Volume == "" || !isMountPoint(s.Volume) || isMountPoint(filepath.Dir(s.Journal)) || isReadOnly(s.Volume) {
		return err
	}
	remedy := "set the store's directory to a folder within the volume"
	if len(parts) > 0 {
		remedy += ", and move ActiveMQ's files into that folder"
	}
	return fmt.Errorf("%s is on a volume of its own, which the journal %s would be outside: %s", s.Volume, s.Journal, remedy)
}
