package config

import (
	"cmp"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/godwit-mq/godwit/internal/server"
)

const (
	defaultLease     = 10 * time.Second
	defaultKeepAlive = 10 * time.Second
	// missedKeepAlives cost a master the database locker's lock.
	missedKeepAlives = 3
	minLockTimeout   = time.Second
	ownStatements    = "Godwit has its own tables and statements"
)

// jdbc gathers the settings of a JDBC store.
type jdbc struct {
	*storage
	server.SQL
	// source and lockSource are nil unless they are given.
	source, lockSource *dataSource
	// folder holds ActiveMQ's journal, if the store is journalled.
	folder     string
	journalled bool
}

func (s *storage) sqlRules() []rule {
	return []rule{
		s.jdbcRule(false),
		s.journalledRule("journaledJDBC"),
		element("journalPersistenceAdapter", "The JDBC store within it, without a journal in front.", func(*node) scope {
			found := false
			inner := s.jdbcRule(true)
			open := inner.open
			inner.open = func(at *node) scope {
				found = true
				return open(at)
			}
			return scope{rules: []rule{
				oneOf("persistenceAdapter longTermPersistence", inner),
				ignored("journal taskRunnerFactory maxCheckpointWorkers maxCheckpointMessageAddSize checkpointInterval directory", noJournal),
			}, finish: func() error {
				if !found {
					return errors.New("it needs a jdbcPersistenceAdapter within its persistenceAdapter")
				}
				return nil
			}}
		}),
	}
}

const noJournal = "sends share the database's commits, and need no journal in front of it"

func (s *storage) factoryRule() rule {
	return oneOf("persistenceFactory", s.journalledRule("journalPersistenceAdapterFactory"),
		refused("amqPersistenceAdapterFactory", "name the store in <persistenceAdapter> instead"))
}

func exceptionHandlerRule() rule {
	return oneOf("ioExceptionHandler",
		ignored("leaseLockerIOExceptionHandler jDBCIOExceptionHandler",
			"a master waits for its database while its lock lasts, and then closes its connectors and stands by"),
		ignored("defaultIOExceptionHandler", "a full disk holds or refuses sends, and any other failure of the store stops the broker"))
}

func (s *storage) jdbcRule(journalled bool) rule {
	return element("jdbcPersistenceAdapter", "Keeps messages in PostgreSQL, MariaDB or MySQL.", func(at *node) scope {
		j := &jdbc{storage: s, journalled: journalled}
		return j.scope(at)
	})
}

func (s *storage) journalledRule(names string) rule {
	return element(names, "The JDBC store, without a journal in front.", func(at *node) scope {
		j := &jdbc{storage: s, journalled: true}
		return j.scope(at, flag("useJournal", &j.journalled, "With `false`, ActiveMQ's journal is not looked for."),
			ignored("journalLogFiles journalLogFileSize journalArchiveDirectory journalThreadPriority useQuickJournal "+
				"useDedicatedTaskRunner taskRunnerFactory checkpointInterval", noJournal))
	})
}

func (j *jdbc) scope(at *node, more ...rule) scope {
	return scope{rules: slices.Concat([]rule{
		j.dataSourceRule("dataSource ds", &j.source, "The database."),
		j.dataSourceRule("lockDataSource", &j.lockSource, "Must be the same database."),
		inverse("createTablesOnStartup", &j.NoCreate, "Creates Godwit's two tables if they are missing."),
		inverse("requireDurableCommits", &j.AllowUnsynced,
			"With `false`, a database that answers before it has synced is accepted, and a power cut there may lose confirmed messages."),
		j.statementsRule(),
		oneOf("locker databaseLocker", j.lockerRules()...),
		millis("lockKeepAlivePeriod", &j.Locker.KeepAlive,
			"The most time between a master's signs of life. The database locker's lock lapses after three of these.").withDefault("10000"),
		j.sleepRule(),
		folder("dataDirectory dataDirectoryFile directory", &j.folder, "Is searched for the journal of a journalled store."),
		ignored("useLock useDatabaseLock", "the lock is always taken, so that a second broker on the same tables stands by"),
		ignored("adapter", "the kind of database is told by the data source"),
		ignored("cleanupPeriod", "a message is deleted as soon as all have consumed it"),
		ignored("enableAudit maxProducersToAudit maxAuditDepth auditRecoveryDepth", "the audit of duplicates is always on, and has fixed limits"),
		ignored("queryTimeout networkTimeout", "a master waits for the database as long as its lock lasts"),
		ignored("transactionIsolation changeAutoCommitAllowed maxRows", ownStatements),
		ignored("brokerName", jvmOnly),
		only("useExternalMessageReferences", "false", "ActiveMQ cannot store or recover a message with it either"),
		refused("wireFormat", noJavaCode),
	}, more), finish: func() error { return j.finish(at) }}
}

func (j *jdbc) sleepRule() rule {
	return period("lockAcquireSleepInterval", &j.Locker.Poll, "The length of a lease, and the most time between a standby's attempts.").
		withDefault("10000")
}

func (j *jdbc) lockerRules() []rule {
	common := append([]rule{
		j.sleepRule(),
		flag("failIfLocked", &j.Locker.FailIfLocked, "Ends a broker that finds the lock taken when it starts."),
		j.dataSourceRule("dataSource", &j.lockSource, "Must be the store's database."),
		j.statementsRule(),
		ignored("createTablesOnStartup", "the lock is in the store's own table"),
	}, ignoredLockerRules()...)
	return []rule{
		group("database-locker defaultDatabaseLocker", "A lock that a session of the database holds. It is the default.", common...),
		marker("lease-database-locker leaseDatabaseLocker", "A lease that the master renews.", func() { j.Locker.Lease = true },
			slices.Concat(common, j.leaseRules())...),
		refused("shared-file-locker sharedFileLocker transact-database-locker", "only a lock in the database can stop an old master's writes to it; use <lease-database-locker>"),
	}
}

func ignoredLockerRules() []rule {
	return []rule{
		ignored("queryTimeout", "a master waits for the database as long as its lock lasts"),
		ignored("name", "the log names the master instead"),
		ignored("exceptionHandler", "a master waits for its database while its lock lasts"),
	}
}

func (j *jdbc) leaseRules() []rule {
	return []rule{
		text("leaseHolderId", &j.Locker.Holder, "This broker's name in the table and in the others' logs. It need not be unique."),
		ignored("maxAllowableDiffFromDBTime", "a lease is measured by the database's clock alone"),
		ignored("handleStartException", "a broker waits for a database that is away, and ends if that refuses its login"),
	}
}

func (j *jdbc) statementsRule() rule {
	name := func(names string, field *string, about string) rule {
		return value(names, field, "text", func(text string) (string, error) {
			if text = strings.TrimSpace(text); !madeOf(text, "_.") {
				return "", errors.New("it may hold only letters, digits, _ and the . after a schema")
			}
			return text, nil
		}, about)
	}
	return oneOf("statements", group("statements", "The names of ActiveMQ's tables.",
		name("tablePrefix", &j.Tables.Prefix, "Goes before the names of ActiveMQ's tables and Godwit's."),
		name("messageTableName", &j.Tables.Messages, "ActiveMQ's tables. A `messageTableName` other than the default goes before the names of Godwit's.").
			withDefault("ACTIVEMQ_MSGS"),
		name("durableSubAcksTableName", &j.Tables.Acks, likewise).withDefault("ACTIVEMQ_ACKS"),
		name("lockTableName", &j.Tables.Lock, likewise).withDefault("ACTIVEMQ_LOCK"),
		ignored("useExternalMessageReferences", "it does nothing in ActiveMQ either, where the store's own setting replaces it"),
		ignored("binaryDataType containerNameDataType msgIdDataType sequenceDataType longDataType stringIdDataType useLockCreateWhereClause "+
			"add* clear* create* current* delete* destination* drop* durableSubscriber* find* insert* last* lease* lockCreateStatement "+
			"lockUpdateStatement next* remove* select* update*", ownStatements),
	))
}

// madeOf reports whether a text has only ASCII letters, digits and the other characters.
func madeOf(text, others string) bool {
	return !strings.ContainsFunc(text, func(c rune) bool {
		return (c < 'a' || c > 'z') && (c < 'A' || c > 'Z') && (c < '0' || c > '9') && !strings.ContainsRune(others, c)
	})
}

func (j *jdbc) finish(at *node) error {
	const longestName = 63
	if j.source == nil {
		return errors.New("without a dataSource it is an embedded Derby database, which Godwit cannot read; " + otherDatabase)
	}
	j.Database, j.TLS = j.source.Database, j.source.tls
	if lock := j.lockSource; lock != nil && !lock.sharesTablesWith(j.source) {
		return errors.New("the lock has a database of its own, and only one in the store's can stop an old master's writes; " +
			"stop ActiveMQ, and remove the lock's data source")
	}
	if _, records := j.Tables.Own(); len(records[strings.LastIndex(records, ".")+1:]) > longestName {
		return fmt.Errorf("the name of Godwit's table %s has more than %d characters; shorten tablePrefix", records, longestName)
	}
	locker := &j.Locker
	locker.Timeout = missedKeepAlives * max(cmp.Or(locker.KeepAlive, defaultKeepAlive), minLockTimeout)
	if locker.Lease {
		locker.Timeout = max(cmp.Or(locker.Poll, defaultLease), minLockTimeout)
	}
	// By then the folders are settled.
	j.later(at, func() error {
		if store := &j.Options.Store; !store.Memory {
			if j.journalled {
				j.Journal = filepath.Join(cmp.Or(j.folder, j.Options.DataDirectory), "journal")
			}
			store.Backend, store.Foreign = j.SQL, []string{cmp.Or(j.scheduler, filepath.Join(j.brokerFolder(), "scheduler"))}
		}
		return nil
	})
	return nil
}
