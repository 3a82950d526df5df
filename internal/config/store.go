package config

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/godwit-mq/godwit/internal/server"
)

const alwaysChecked = "every record has a checksum, and damage stops the start until godwit repair is run"

// storage gathers what the file says about folders, in whatever order it says it.
type storage struct {
	*loader
	// The folders that the file names, each empty if it does not.
	data, adapter, scheduler, temporary string
	// isKahaDB is set if the file has that element, whose default folder is not that of a broker without one.
	isKahaDB bool
	// namesStore is set if the file says which kind of store it wants.
	namesStore bool
	// disk is the backend unless the file names another. isSplit says that it is an mKahaDB.
	disk    server.Disk
	isSplit bool
}

func (l *loader) newStorage() *storage { return &storage{loader: l} }

func (s *storage) rules() []rule {
	store := &s.Options.Store
	var persistent bool
	return []rule{
		folder("dataDirectory dataDirectoryFile", &s.data, "Holds the journal, unless the store names a `directory`.").
			withDefault("${activemq.data}"),
		flag("persistent", &persistent, "With `false`, messages are kept in memory only.").withDefault("true").
			then(func(*node) error {
				store.Memory = store.Memory || !persistent
				return nil
			}),
		flag("deleteAllMessagesOnStartup", &store.Wipe, "Deletes the journal at each start."),
		folder("tmpDataDirectory", &s.temporary, "Holds the spool of non-persistent messages, which is otherwise next to the journal."),
		folder("schedulerDirectory schedulerDirectoryFile", &s.scheduler,
			"Is searched for ActiveMQ's scheduled messages. Godwit keeps its own in the journal."),
		s.namingStore(oneOf("persistenceAdapter", s.adapterRules()...)).lastCounting(),
		s.namingStore(s.factoryRule()),
		oneOf("jobSchedulerStore",
			group("jobSchedulerStoreImpl", "ActiveMQ's store of scheduled messages.",
				folder("directory", &s.scheduler, "Is searched for them."),
				ignored("journal* index* enable* checkpointInterval cleanup* archive* directoryArchive checksumJournalFiles "+
					"checkForCorruptJournalFiles ignoreMissingJournalfiles", "scheduled messages are in the journal")),
			ignored("inMemoryJobSchedulerStore", "scheduled messages are kept with the others")),
		ignored("tempDataStore", "it tunes ActiveMQ's spool; tmpDataDirectory moves Godwit's"),
		exceptionHandlerRule(),
		count("storeOpenWireVersion", &s.Options.ActiveMQ.WireVersion, "The version of OpenWire in which an export stores messages.").withDefault("11"),
	}
}

func (s *storage) adapterRules() []rule {
	store := &s.Options.Store
	return slices.Concat([]rule{
		element("kahaDB kahaDBPersistenceAdapter", "Godwit's journal.", func(*node) scope {
			s.isKahaDB = true
			return scope{rules: slices.Concat(s.journalRules(), kahaDBRules(&store.NoSync, &store.StoreFirst))}
		}),
		element("amqPersistenceAdapter levelDB", "Godwit's journal, by the names of older stores.", func(*node) scope {
			return scope{rules: append(s.journalRules(),
				inverse("sync", &store.NoSync, "With `false`, a send is confirmed before it is synced."),
				ignored("syncOnWrite syncOnTransaction", "every confirmed write is synced"),
				ignored("useNIO persistentIndex indexBinSize indexKeySize indexPageSize indexMaxBinSize indexLoadFactor "+
					"maxCheckpointMessageAddSize maxReferenceFileLength recoverReferenceStore forceRecoverReferenceStore "+
					"indexFactory indexMaxOpenFiles indexBlockRestartInterval indexWriteBufferSize indexBlockSize indexCompression "+
					"logCompression paranoidChecks verifyChecksums flushDelay asyncBufferSize", noTuning),
			)}
		}),
		marker("memoryPersistenceAdapter", "Keeps messages in memory, within `memoryUsage`.",
			func() { store.Memory = true }, ignored("createTransactionStore useExternalMessageReferences directory", noTuning)),
	}, s.sqlRules(), s.shardedRules(), s.replicatedRules())
}

// journalRules are those that all of ActiveMQ's file stores have.
func (s *storage) journalRules() []rule {
	return slices.Concat([]rule{s.directoryRule()}, fileRules(&s.Options.Store.SegmentBytes, &s.disk.Archive), s.lockRules())
}

func (s *storage) directoryRule() rule {
	return folder("directory", &s.adapter, "ActiveMQ's folder. Godwit keeps its files beside it, in the same name with `.godwit` added.")
}

func fileRules(segmentBytes *int64, archive *server.Archive) []rule {
	return []rule{
		size("journalMaxFileLength maxFileLength logSize", segmentBytes,
			"The size of a journal file, kept between 1 KiB and 1 GiB and to an eighth of `storeUsage`.").withDefault("64 MiB"),
		flag("archiveDataLogs", &archive.On, "Keeps each journal file that is no longer needed, for ever."),
		folder("directoryArchive", &archive.Folder, "Where they are kept, in place of `archive` in Godwit's folder."),
		ignored("checkpointInterval cleanupInterval indexCacheSize", noTuning),
	}
}

func kahaDBRules(noSync, storeFirst *bool) []rule {
	strategy := "always"
	return []rule{
		choice("journalDiskSyncStrategy", &strategy, []string{"always", "periodic", "never"},
			"Unless they are `always` and `true`, a send is confirmed [before it is synced](storage.md#settings).").
			then(func(*node) error {
				*noSync = strategy != "always"
				return nil
			}),
		inverse("enableJournalDiskSyncs", noSync, likewise),
		inverse("concurrentStoreAndDispatchQueues", storeFirst, "Dispatches a queue's message [while it is stored](storage.md#dispatch-while-storing)."),
		only("purgeRecoveredXATransactionStrategy", "NEVER", "a prepared transaction waits for its transaction manager"),
		only("purgeRecoveredXATransactions", "false", "a prepared transaction waits for its transaction manager"),
		refused("transactionIdTransformer dataFileFactory", noJavaCode),
		ignored("checksumJournalFiles checkForCorruptJournalFiles ignoreMissingJournalfiles", alwaysChecked),
		ignored("maxFailoverProducersToTrack failoverProducersAuditDepth", "the journal's duplicate index has fixed limits"),
		ignored("journalDiskSyncInterval journalMaxWriteBatchSize preallocationScope preallocationStrategy maxAsyncJobs "+
			"concurrentStoreAndDispatchTopics cleanupOnStop enableSubscriptionStatistics "+
			"enableAckCompaction compactAcksAfterNoGC compactAcksIgnoresStoreGrowth", noTuning),
		ignored("indexDirectory indexWriteBatchSize enableIndexWriteAsync forceRecoverIndex archiveCorruptedIndex "+
			"indexLFUEvictionFactor useIndexLFRUEviction enableIndexDiskSyncs enableIndexRecoveryFile enableIndexPageCaching",
			"it tunes KahaDB's index, which the journal does not have"),
	}
}

// brokerFolder is the one in the data folder that is named after the broker, as any file system allows.
func (s *storage) brokerFolder() string {
	return filepath.Join(s.Options.DataDirectory, strings.ReplaceAll(s.Options.Broker.Name, ":", "_"))
}

// settle works out the folders once all settings are known.
func (s *storage) settle() {
	store := &s.Options.Store
	s.Options.DataDirectory = cmp.Or(s.data, s.defines["activemq.data"])
	if store.Memory {
		*store = server.Store{Memory: true}
		return
	}
	s.locateActiveMQ()
	name := s.Options.Broker.Name
	own := filepath.Join(s.Options.DataDirectory, name)
	home := filepath.Join(s.brokerFolder(), "godwit")
	store.Foreign = []string{cmp.Or(s.adapter, filepath.Join(own, "KahaDB")), cmp.Or(s.scheduler, filepath.Join(own, "scheduler"))}
	if s.isSplit && s.adapter == "" {
		store.Foreign = append(store.Foreign, filepath.Join(s.Options.DataDirectory, "mKahaDB"), filepath.Join("activemq-data", "mKahaDB"))
	}
	if store.Backend == nil {
		// Without a file, a second broker on the same data is a mistake and not a standby.
		s.disk.Locker.FailIfLocked = s.disk.Locker.FailIfLocked || s.files == 0
		store.Backend = s.disk
	}
	switch s.adapter {
	case "":
		// A data folder that ActiveMQ's own sample configuration has filled, and the defaults of its older stores.
		store.Foreign = append(store.Foreign, filepath.Join(s.Options.DataDirectory, "kahadb"), own, filepath.Join(own, "LevelDB"))
		if s.data == "" {
			store.Foreign = append(store.Foreign, filepath.Join("activemq-data", name, "KahaDB"))
		}
		if s.isKahaDB {
			store.Foreign = append(store.Foreign, "KahaDB")
		}
	case s.Options.DataDirectory, s.defines["activemq.data"]:
		// A sibling would be outside the data folder.
		home = filepath.Join(s.adapter, "godwit")
	default:
		home, store.Volume = s.adapter+".godwit", s.adapter
	}
	if s.data == "" && s.scheduler == "" {
		store.Foreign = append(store.Foreign, filepath.Join("activemq-data", name, "scheduler"))
	}
	store.Journal, store.Spool = filepath.Join(home, "journal"), filepath.Join(home, "spool")
	if s.temporary != "" {
		// Brokers may share a temporary folder, but never a journal.
		store.Spool = filepath.Join(s.temporary, fmt.Sprintf("godwit-spool-%.8x", sha256.Sum256([]byte(store.Journal))))
	}
}
