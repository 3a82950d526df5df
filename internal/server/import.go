package server

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"time"

	"github.com/godwit-mq/godwit/internal/core/migrate"
	"github.com/godwit-mq/godwit/internal/protocol/openwire/wire"
	"github.com/godwit-mq/godwit/internal/store"
)

// legacy is data that a stopped ActiveMQ has left: its folders, or its tables.
type legacy interface {
	// parts returns those that are present, and none if ActiveMQ has left nothing.
	parts(ctx context.Context) ([]legacyPart, error)
	// copyTo reads all parts.
	copyTo(ctx context.Context, in *intake) error
}

// legacyPart is something that an operator could delete by itself.
type legacyPart struct {
	name string
	// fingerprint changes when ActiveMQ uses the part, and not when that is copied or moved.
	fingerprint string
}

// wiped is a legacy under deleteAllMessagesOnStartup. It counts as imported, so that it does not return once that is unset.
type wiped struct{ legacy }

func (w wiped) parts(ctx context.Context) ([]legacyPart, error) {
	parts, _ := w.legacy.parts(ctx) // What cannot be imported cannot return either.
	return parts, nil
}

func (wiped) copyTo(_ context.Context, in *intake) error {
	in.log.Warn("leaving out all of ActiveMQ's messages", "setting", "deleteAllMessagesOnStartup")
	return nil
}

// ImportOptions are those of an import on demand.
type ImportOptions struct {
	// SkipDamaged logs what cannot be read, and goes on.
	SkipDamaged bool
	// Folders, unless it is empty, takes the place of the store's Foreign ones. Each has to hold something.
	Folders []string
}

// ImportReport says what an import on demand has done.
type ImportReport struct {
	// From names ActiveMQ's data. Before is set if an earlier import has brought that.
	From   []string
	Before bool
	Counts []migrate.Count
	// Skipped counts the damage that was logged.
	Skipped int
}

// demand is what a command wants of the store that it acquires, and what it learns.
type demand struct {
	ImportOptions
	ImportReport
	// restoring leaves the store as it is: a backup is to be all that it holds, whatever ActiveMQ has left beside it.
	restoring bool
}

// Import does what a start does about ActiveMQ's data, and opens no port.
func Import(ctx context.Context, options Options, how ImportOptions, log *slog.Logger) (ImportReport, error) {
	switch {
	case options.Store.Memory:
		return ImportReport{}, errors.New("this broker keeps its messages in memory, so it has no store to import into")
	case options.Store.Wipe:
		return ImportReport{}, errors.New("this broker deletes all messages as it starts: remove deleteAllMessagesOnStartup")
	}
	for _, folder := range how.Folders {
		if parts, err := (folders{folder}).parts(ctx); err != nil {
			return ImportReport{}, err
		} else if len(parts) == 0 {
			return ImportReport{}, cmp.Or(refuseArchive(folder),
				fmt.Errorf("there is no data of ActiveMQ's in %s: name the folder that has its db-*.log files", folder))
		}
		options.Store.Foreign = how.Folders
	}
	s, err := newServer(options, log)
	if err != nil {
		return ImportReport{}, err
	}
	s.demand = &demand{ImportOptions: how}
	acquired, err := s.source.Acquire(ctx, s.stop)
	if err == nil {
		err = acquired.Close()
	}
	return s.demand.ImportReport, errors.Join(err, s.source.Close())
}

// adopt is for a Backend's Acquire. It makes sure that a store, which has not been started, has what ActiveMQ has left:
// it imports that into a new store, and refuses a store that lacks some of it. where names the store for an operator.
// It returns the store for the broker, or else closes it.
func (s *Server) adopt(ctx context.Context, acquired store.Store, where string, from legacy) (store.Store, error) {
	if s.demand != nil && s.demand.restoring {
		return acquired, nil
	}
	if s.options.Store.Wipe {
		from = wiped{from}
	}
	filling := migrate.NewTarget(acquired)
	if err := s.reconcile(ctx, filling, where, from); err != nil {
		return nil, errors.Join(err, filling.Close())
	}
	return filling, nil
}

func (s *Server) reconcile(ctx context.Context, filling *migrate.Target, where string, from legacy) error {
	imported, unfinished := filling.Imported()
	parts, err := from.parts(ctx)
	if err == nil && len(parts) == 0 && unfinished {
		return fmt.Errorf("an import did not finish, and ActiveMQ's data has gone: put that back, or move %s away to start empty", where)
	}
	if err != nil || len(parts) == 0 {
		return err
	}
	demanded, onDemand := s.demand, s.demand != nil
	if !onDemand {
		demanded = new(demand)
	}
	vacant := unfinished || filling.IsEmpty()
	for _, part := range parts {
		if demanded.From = slices.Compact(append(demanded.From, part.name)); vacant || slices.Contains(imported, part.fingerprint) {
			continue
		}
		problem := "has changed since it was imported, or was left out then"
		if imported == nil {
			problem = "was never imported"
		}
		return fmt.Errorf("the data of ActiveMQ in %s %s, and Godwit's store is not empty: to go on with Godwit's messages, "+
			"move ActiveMQ's data away; to start again from ActiveMQ's, move %s away", part.name, problem, where)
	}
	if demanded.Before = !vacant; demanded.Before {
		return nil
	}
	if err := s.importFrom(ctx, filling, from, parts, demanded); err != nil {
		return fmt.Errorf("import ActiveMQ's data: %w", err)
	}
	if !onDemand {
		for _, count := range demanded.Counts {
			s.log.Info("imported", "into", count.Name, "messages", count.Messages)
		}
	}
	return nil
}

func (s *Server) importFrom(ctx context.Context, filling *migrate.Target, from legacy, parts []legacyPart, demanded *demand) (err error) {
	if err := readRights(s.inForce); err != nil {
		return err
	}
	started, in := time.Now(), &intake{ctx: ctx, log: s.log, demand: demanded}
	s.log.Info("importing ActiveMQ's data", "from", demanded.From)
	if in.importer, err = migrate.NewImporter(filling, s.inForce, wire.Format); err != nil {
		return err
	}
	stop := in.showProgress()
	err = from.copyTo(ctx, in)
	if stop(); err != nil {
		return err
	}
	if now, err := from.parts(ctx); err != nil {
		return err
	} else if !slices.Equal(now, parts) {
		return errors.New("it changed while it was read: stop ActiveMQ, and its standby too")
	}
	var fingerprints []string
	for _, part := range parts {
		fingerprints = append(fingerprints, part.fingerprint)
	}
	if demanded.Counts, err = in.importer.Finish(fingerprints); err == nil {
		s.log.Info("the import is complete", "messages", in.messages.Load(), "took", time.Since(started).Round(time.Millisecond))
	}
	return err
}
