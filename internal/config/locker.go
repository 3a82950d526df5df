package config

import (
	"cmp"
	"errors"
	"slices"
)

// lockRules are those of a store in a folder that brokers may share.
func (s *storage) lockRules() []rule {
	locker := &s.disk.Locker
	poll := func(name string) rule {
		return period(name, &locker.Poll, "The time between a standby's attempts to get the lock.").withDefault("250")
	}
	impatience := flag("failIfLocked", &locker.FailIfLocked, "Ends a broker that finds the lock taken when it starts.")
	return []rule{
		inverse("useLock", &locker.Off, "With `false`, ActiveMQ is not kept out, and a second broker ends instead of [standing by](../guides/shared-disk.md)."),
		millis("lockKeepAlivePeriod", &locker.KeepAlive, "The time between a master's checks of its lock; 0 is the default.").withDefault("1000"),
		poll("databaseLockedWaitDelay"),
		flag("failIfDatabaseIsLocked", &locker.FailIfLocked, "The same as the locker's `failIfLocked`."),
		oneOf("locker",
			marker("shared-file-locker sharedFileLocker", "The lock on the file `lock` in `directory`. It is the default.",
				func() { locker.Required = true },
				poll("lockAcquireSleepInterval"),
				impatience,
				ignored("directory", "the lock is in the store's directory"),
				ignored("name", "it changes only ActiveMQ's log")),
			element("lease-database-locker leaseDatabaseLocker database-locker defaultDatabaseLocker",
				"That lock, and [a lease in a database](../guides/shared-disk.md#a-lock-in-a-database).",
				func(at *node) scope { return s.leaseScope(at, impatience) }),
			refused("transact-database-locker", "it is for a kind of database that Godwit cannot use; write <shared-file-locker>")),
	}
}

// leaseScope is that of either database locker on a folder. A session's lock would be free at once when the database
// restarts, while its master still writes, so both are leases.
func (s *storage) leaseScope(at *node, impatience rule) scope {
	j := &jdbc{storage: s}
	j.NoCreate = true
	return scope{rules: slices.Concat([]rule{
		j.dataSourceRule("dataSource", &j.source, "The database."),
		j.statementsRule(),
		inverse("createTablesOnStartup", &j.NoCreate, "Creates the lock's table if it is missing."),
		period("lockAcquireSleepInterval", &j.Locker.Timeout, "The length of a `lease-database-locker`'s lease.").withDefault("10000"),
		impatience,
	}, j.leaseRules(), ignoredLockerRules()), finish: func() error {
		if j.source == nil {
			return errors.New("it needs a dataSource")
		}
		if at.name == "database-locker" || at.name == "defaultDatabaseLocker" {
			// There the setting is only the time between a standby's attempts.
			j.Locker.Timeout = max(j.Locker.Timeout, defaultLease)
		}
		j.Locker.Timeout = max(cmp.Or(j.Locker.Timeout, defaultLease), minLockTimeout)
		j.Database, j.TLS = j.source.Database, j.source.tls
		s.disk.Locker.Database, s.disk.Locker.Required = &j.SQL, true
		return nil
	}}
}
