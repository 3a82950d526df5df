package server

import (
	"context"
	"errors"
	"fmt"
	"io/fs"

	"github.com/godwit-mq/godwit/internal/export"
	"github.com/godwit-mq/godwit/internal/store"
	"github.com/godwit-mq/godwit/internal/store/journal"
	"github.com/godwit-mq/godwit/internal/store/sharded"
	"github.com/godwit-mq/godwit/internal/store/sql"
)

// Export writes a stopped broker's store as an ActiveMQ's data folder. It fills in what how has to know of the broker.
func Export(ctx context.Context, options Options, how export.Options) (report export.Report, err error) {
	if options.Store.Memory {
		return report, errors.New("this broker keeps its messages in memory, so it has no store to export")
	}
	if tables, ok := options.Store.Backend.(SQL); ok {
		tables.Database.Create = false // An export only reads.
		options.Store.Backend = tables
	}
	s, err := newServer(options, how.Logger)
	if err != nil {
		return report, err
	}
	defer func() { err = errors.Join(err, s.source.Close()) }()
	from, err := s.openReader(ctx)
	if errors.Is(err, fs.ErrNotExist) {
		return report, fmt.Errorf("there is no store of Godwit's in %s: give the flags that serve gets", options.Store.Journal)
	} else if err != nil {
		return report, err
	}
	how.Layout, how.Settings, how.Formats = options.ActiveMQ, s.inForce, formats
	if report, err = export.Write(ctx, from, how); err != nil {
		return report, err
	}
	if replica, ok := from.(*journal.Reader); ok && journal.IsReplica(options.Store.Journal) {
		report.Remarks = append(report.Remarks, fmt.Sprintf(
			"This replica has the entries up to %d of term %d. It has all confirmed messages if it was the last leader.",
			replica.Last().Index, replica.Last().Term))
	}
	return report, nil
}

func (s *Server) openReader(ctx context.Context) (store.Reader, error) {
	if database, ok := s.source.(*sql.Source); ok {
		return database.OpenReader(ctx)
	}
	settings := s.options.Store
	open := func(shard string) (store.Reader, error) {
		return journal.OpenReader(journal.Options{Directory: settings.folderOf(shard), Logger: s.log})
	}
	d, _ := settings.Backend.(Disk)
	switch found, isSplit, err := d.findShards(settings); {
	case err != nil:
		return nil, err
	case isSplit:
		return sharded.OpenReader(found, open)
	default:
		return open(sharded.Main)
	}
}
