package config

import (
	"errors"
	"fmt"
	"slices"

	"github.com/godwit-mq/godwit/internal/destination"
	"github.com/godwit-mq/godwit/internal/server"
)

func (s *storage) shardedRules() []rule {
	return []rule{element("mKahaDB", "Gives destinations [journals of their own](sharding.md).", func(*node) scope {
		s.isSplit = true
		return scope{rules: append(s.lockRules(),
			s.directoryRule(),
			size("journalMaxFileLength", &s.Options.Store.SegmentBytes,
				"The size of a file of the main journal, which has what no filter matches.").withDefault("64 MiB"),
			listOf("filteredPersistenceAdapters", element("filteredKahaDB", "A journal for the destinations that match.", s.filterScope)),
			ignored("journalWriteBatchSize journalCleanupInterval", noTuning),
			ignored("checkForCorruption", alwaysChecked),
			refused("transactionStore", noJavaCode),
		)}
	})}
}

func (s *storage) filterScope(*node) scope {
	f, disk := new(server.Filter), new(string)
	var temporary bool
	s.later(&node{}, always(func() {
		if *disk = f.Directory; f.Directory == "" || f.Directory == s.adapter {
			*disk, f.Directory = s.Options.Store.Journal, ""
		} else if store := &s.Options.Store; !store.Memory && !slices.Contains(store.Foreign, f.Directory) {
			store.Foreign = append(store.Foreign, f.Directory)
		}
	}))
	return scope{rules: []rule{
		destinationName("queue", &f.Pattern, destination.Queue, "The destinations, with wildcards. A filter with neither takes all that the others leave."),
		destinationName("topic", &f.Pattern, destination.Topic, likewise),
		patternRule(&f.Pattern),
		flag("tempQueue tempTopic", &temporary, "Makes it a filter that takes nothing, as temporary destinations are in no journal."),
		refused("adapter template", noJavaCode),
		flag("perDestination", &f.PerDestination, "Gives each destination that matches a journal of its own."),
		oneOf("usage", s.diskRule("storeUsage", &f.LimitBytes, disk, "Bounds each of the filter's journals, and holds senders back.")),
		oneOf("persistenceAdapter", group("kahaDB kahaDBPersistenceAdapter", "The settings of the filter's journals.", slices.Concat(
			fileRules(&f.SegmentBytes, &f.Archive), kahaDBRules(&f.NoSync, &f.StoreFirst), []rule{
				folder("directory", &f.Directory, "Holds them, in the folder `godwit`, in place of mKahaDB's own."),
				ignored("useLock locker lockKeepAlivePeriod databaseLockedWaitDelay", "the lock of mKahaDB covers all its journals"),
			})...)),
	}, finish: func() error {
		if temporary || f.Pattern.Kind.IsTemporary() {
			return nil
		}
		if f.Pattern.IsComposite() {
			return errors.New("it lists several names; give each a filter of its own")
		}
		if slices.ContainsFunc(s.disk.Filters, func(other *server.Filter) bool { return other.Pattern == f.Pattern }) {
			return fmt.Errorf("an earlier filter has the same destinations (%q); keep one of the two", f.Pattern.Path)
		}
		s.disk.Filters = append(s.disk.Filters, f)
		return nil
	}}
}
