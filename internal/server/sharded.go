package server

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/godwit-mq/godwit/internal/core/catalog"
	"github.com/godwit-mq/godwit/internal/destination"
	"github.com/godwit-mq/godwit/internal/store"
	"github.com/godwit-mq/godwit/internal/store/journal"
	"github.com/godwit-mq/godwit/internal/store/sharded"
)

// shardsFolder is beside the main journal of every store that has had filters.
const shardsFolder = "stores"

// perDestinationSegmentBytes is small, since each journal reserves most of a segment.
const perDestinationSegmentBytes = 8 << 20

// Filter gives the destinations that match it a journal, or each of them one.
type Filter struct {
	// Pattern is zero for all destinations that no other filter matches.
	Pattern        destination.Name
	PerDestination bool
	// Directory, unless it is empty, holds the journals in place of the store's own folder.
	Directory                string
	SegmentBytes, LimitBytes int64
	NoSync, StoreFirst       bool
	Archive                  Archive
}

// A shard's name is its folder: relative to the store's own, unless its filter has a Directory.
func (f *Filter) parent() string {
	if f.Directory == "" {
		return shardsFolder
	}
	return filepath.Join(f.Directory, "godwit")
}

func (f *Filter) shard() string { return filepath.Join(f.parent(), label(f.Pattern)) }

func (s Store) folderOf(shard string) string {
	switch {
	case shard == sharded.Main:
		return s.Journal
	case filepath.IsAbs(shard):
		return shard
	}
	return filepath.Join(s.home(), shard)
}

// label is a short file name that no other destination has, even where case is ignored.
func label(name destination.Name) string {
	if name.IsZero() {
		return "all"
	}
	plain := strings.Map(func(c rune) rune {
		if 'a' <= c && c <= 'z' || 'A' <= c && c <= 'Z' || '0' <= c && c <= '9' || c == '.' || c == '-' {
			return c
		}
		return '_'
	}, strings.Replace(name.String(), "://", "-", 1))
	return fmt.Sprintf("%.60s-%.6x", plain, sha256.Sum256([]byte(name.String())))
}

// placer returns the function that names the shard for a backlog.
func (d Disk) placer() func(store.Definition) string {
	var patterns destination.Tree[*Filter]
	var others []*Filter
	for _, f := range d.Filters {
		if f.Pattern.IsZero() {
			others = append(others, f)
		} else {
			patterns.Add(f.Pattern, f)
		}
	}
	return func(definition store.Definition) string {
		name := catalog.DestinationOf(definition.Data)
		if name.IsZero() {
			return sharded.Main
		}
		switch matching := append(patterns.Covering(name), others...); {
		case len(matching) == 0:
			return sharded.Main
		case matching[0].PerDestination:
			return matching[0].shard() + "+" + label(name)
		default:
			return matching[0].shard()
		}
	}
}

// filterOf returns the settings of a shard, which are the defaults if its filter has gone.
func (d Disk) filterOf(shard string) *Filter {
	for _, f := range d.Filters {
		if shard == f.shard() || strings.HasPrefix(shard, f.shard()+"+") {
			return f
		}
	}
	return &Filter{PerDestination: strings.Contains(filepath.Base(shard), "+")}
}

// findShards lists those in the folders that the settings name. isSplit reports whether the store has or had filters.
func (d Disk) findShards(settings Store) (shards []string, isSplit bool, _ error) {
	for _, f := range append([]*Filter{{}}, d.Filters...) {
		entries, err := os.ReadDir(settings.folderOf(f.parent()))
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return nil, false, err
		}
		isSplit = isSplit || err == nil
		for _, entry := range entries {
			if name := entry.Name(); name == "all" || slices.ContainsFunc([]string{"all+", "queue-", "topic-"},
				func(prefix string) bool { return strings.HasPrefix(name, prefix) }) {
				shards = append(shards, filepath.Join(f.parent(), name))
			}
		}
	}
	slices.Sort(shards)
	return slices.Compact(shards), isSplit || len(d.Filters) > 0, nil
}

// openStore returns one journal, unless the store has or had filters.
func (l *leadership) openStore(ctx context.Context) (store.Store, error) {
	s, d, settings := l.turns.server, l.turns.Disk, l.turns.settings
	found, isSplit, err := d.findShards(settings)
	if err != nil {
		return nil, err
	}
	options := s.journalOptions(settings, l.stop)
	options.ArchiveDirectory = d.Archive.folder(settings.home(), "")
	main, err := s.recoverJournal(ctx, settings, options)
	if err != nil {
		return nil, err
	}
	if l.keep(main); !isSplit {
		return s.adopt(ctx, main, settings.Journal, folders(settings.Foreign))
	}
	remove := func(shard string) error { return removeShard(settings.folderOf(shard)) }
	if err = os.MkdirAll(settings.folderOf(shardsFolder), 0o750); settings.Wipe {
		for _, shard := range found {
			err = errors.Join(err, remove(shard))
		}
		found = nil
	}
	if err != nil {
		return nil, errors.Join(err, main.Close())
	}
	split, err := sharded.Open(sharded.Options{
		Place: d.placer(), Found: found, Delete: remove, Logger: s.log, OnFailure: l.stop,
		Open: func(shard string) (*journal.Journal, int64, error) {
			if shard == sharded.Main {
				return main, 0, nil
			}
			return l.openShard(shard)
		},
	})
	if err != nil {
		return nil, fmt.Errorf("the store in %s: %w", settings.home(), err)
	}
	l.divided = split
	return s.adopt(ctx, split, settings.home(), folders(settings.Foreign))
}

// removeShard renames the folder first, so that a crash leaves no half of a journal to be found.
func removeShard(folder string) error {
	doomed := filepath.Join(filepath.Dir(folder), "deleted")
	if err := cmp.Or(os.RemoveAll(doomed), os.Rename(folder, doomed)); err != nil {
		return err
	}
	return os.RemoveAll(doomed)
}

func (l *leadership) openShard(shard string) (*journal.Journal, int64, error) {
	settings, f := l.turns.settings, l.turns.filterOf(shard)
	own := Store{Journal: settings.folderOf(shard), SegmentBytes: f.SegmentBytes, NoSync: f.NoSync, StoreFirst: f.StoreFirst}
	if f.PerDestination {
		own.SegmentBytes = cmp.Or(own.SegmentBytes, perDestinationSegmentBytes)
	}
	options := l.turns.server.journalOptions(own, l.stop)
	options.SegmentBytes = segmentBytes(options.SegmentBytes, f.LimitBytes)
	options.Headroom = l.turns.server.storeHeadroom(f.LimitBytes)
	options.ArchiveDirectory = f.Archive.folder(settings.home(), filepath.Base(shard))
	opened, err := journal.Open(options)
	if err == nil {
		l.keep(opened)
	}
	return opened, f.LimitBytes, err
}

func (l *leadership) keep(opened *journal.Journal) {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	l.journals = append(l.journals, opened)
}

// OtherJournals returns the folders of a stopped broker's journals beside the main one, which has to be sound.
func OtherJournals(settings Store) (folders []string, _ error) {
	d, _ := settings.Backend.(Disk)
	found, isSplit, err := d.findShards(settings)
	if err != nil || !isSplit {
		return nil, err
	}
	main, err := journal.Open(journal.Options{Directory: settings.Journal, SegmentBytes: segmentBytes(settings.SegmentBytes, 0)})
	if err != nil {
		return nil, err
	}
	listed, err := sharded.Shards(main.Start(func([]*store.Batch) {}))
	for _, shard := range slices.Compact(slices.Sorted(slices.Values(append(found, listed...)))) {
		folders = append(folders, settings.folderOf(shard))
	}
	return folders, errors.Join(err, main.Close())
}
