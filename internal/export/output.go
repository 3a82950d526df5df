package export

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"slices"

	"github.com/godwit-mq/godwit/internal/destination"
	"github.com/godwit-mq/godwit/internal/store/kahadb"
)

// unfinishedSuffix is added to the folder's name while it is written.
const unfinishedSuffix = ".unfinished"

// Layout says where and how ActiveMQ keeps its messages under a configuration.
type Layout struct {
	// Data is the folder that the export stands for. A folder that is within it has the same place in the export.
	Data string
	// KahaDB is empty if the configuration has another kind of store.
	KahaDB, Scheduler string
	// Filters are those of an mKahaDB.
	Filters []Filter
	// WireVersion is storeOpenWireVersion, or 0 for its default.
	WireVersion int32
}

// Filter is one of mKahaDB's.
type Filter struct {
	// Pattern is zero for all destinations that no other filter matches.
	Pattern        destination.Name
	PerDestination bool
	// Directory, unless it is empty, takes the place of the mKahaDB's.
	Directory string
}

// Folder is a part of an export.
type Folder struct {
	// Path is relative to the export. Home is where ActiveMQ looks for it, or empty if the configuration does not say.
	Path, Home string
}

// output is the folder that is being written.
type output struct {
	layout            Layout
	final, unfinished string
	folders           []Folder
	writers           map[string]*kahadb.Writer // by their paths in the export
	filters           destination.Tree[*Filter]
	// others has the filter for all other destinations, if there is one.
	others []*Filter
}

func newOutput(folder string, layout Layout) (*output, error) {
	folder = filepath.Clean(folder)
	o := &output{layout: layout, final: folder, unfinished: folder + unfinishedSuffix, writers: map[string]*kahadb.Writer{}}
	if _, err := os.Lstat(folder); err == nil {
		return nil, fmt.Errorf("%s exists, and an export never adds to a folder: name a new one", folder)
	}
	if err := os.Mkdir(o.unfinished, 0o750); errors.Is(err, fs.ErrExist) {
		return nil, fmt.Errorf("%s is from an export that was killed, or is still running: delete it, and export again", o.unfinished)
	} else if err != nil {
		return nil, err
	}
	for i, f := range layout.Filters {
		if f.Pattern.IsZero() {
			o.others = append(o.others, &layout.Filters[i])
		} else {
			o.filters.Add(f.Pattern, &layout.Filters[i])
		}
	}
	// These are listed even if they get nothing, since what ActiveMQ has in them from before must go.
	o.place(layout.KahaDB, "kahadb")
	o.place(layout.Scheduler, "scheduler")
	for _, f := range layout.Filters {
		o.place(cmp.Or(f.Directory, layout.KahaDB), fmt.Sprint("kahadb-", len(o.folders)))
	}
	return o, nil
}

// place gives one of ActiveMQ's folders its path in the export: otherwise, if it is not within the data folder.
func (o *output) place(home, otherwise string) {
	if slices.ContainsFunc(o.folders, func(f Folder) bool { return f.Home == home }) {
		return
	}
	path, err := filepath.Rel(o.layout.Data, home)
	if err != nil || home == "" || !filepath.IsLocal(path) {
		path = otherwise
	}
	o.folders = append(o.folders, Folder{Path: path, Home: home})
}

func (o *output) writer(home, within string) *kahadb.Writer {
	folder := o.folders[slices.IndexFunc(o.folders, func(f Folder) bool { return f.Home == home })]
	path := filepath.Join(folder.Path, within)
	if o.writers[path] == nil {
		o.writers[path] = kahadb.NewWriter(filepath.Join(o.unfinished, path))
	}
	return o.writers[path]
}

func (o *output) scheduler() *kahadb.Writer { return o.writer(o.layout.Scheduler, "") }

// writerFor returns the writer of the KahaDB in which ActiveMQ looks for a destination.
func (o *output) writerFor(name destination.Name) (*kahadb.Writer, error) {
	if len(o.layout.Filters) == 0 {
		return o.writer(o.layout.KahaDB, ""), nil
	}
	matching := append(o.filters.Covering(name), o.others...)
	if len(matching) == 0 {
		return nil, fmt.Errorf("no filter of mKahaDB matches %q, so ActiveMQ could not store it: add a filteredKahaDB for all destinations", name)
	}
	f := matching[0]
	home := cmp.Or(f.Directory, o.layout.KahaDB)
	switch {
	case !f.PerDestination:
		return o.writer(home, kahadb.FilterFolder(stored(f.Pattern))), nil
	case f.Pattern.IsZero():
		return o.writer(home, kahadb.DestinationFolder(stored(name))), nil
	default:
		// ActiveMQ divides only the filter for all destinations. Any other with perDestination uses the folder itself.
		return o.writer(home, ""), nil
	}
}

func stored(name destination.Name) kahadb.Destination {
	return kahadb.Destination{Topic: name.Kind.IsTopic(), Name: name.Path}
}

// finish gives the folder its name, once all in it is durable.
func (o *output) finish() error {
	for _, w := range o.writers {
		if err := w.Close(); err != nil {
			return err
		}
	}
	for _, folder := range o.folders {
		if err := os.MkdirAll(filepath.Join(o.unfinished, folder.Path), 0o750); err != nil {
			return err
		}
	}
	err := filepath.WalkDir(o.unfinished, func(path string, entry fs.DirEntry, err error) error {
		if err != nil || !entry.IsDir() {
			return err
		}
		return syncFolder(path)
	})
	if err == nil {
		err = os.Rename(o.unfinished, o.final)
	}
	if err != nil {
		return err
	}
	return syncFolder(filepath.Dir(o.final))
}

func (o *output) discard() error { return os.RemoveAll(o.unfinished) }

func syncFolder(path string) error {
	if runtime.GOOS == "windows" {
		return nil // A folder cannot be synced there.
	}
	folder, err := os.Open(path)
	if err != nil {
		return err
	}
	return errors.Join(folder.Sync(), folder.Close())
}
