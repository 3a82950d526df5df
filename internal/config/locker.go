package config

// lockRules are those of a store in a folder that brokers may share.
func (s *storage) lockRules() []rule {
	locker := &s.disk.Locker
	poll := func(name string) rule {
		return period(name, &locker.Poll, "The time between a standby's attempts to get the lock.").withDefault("250")
	}
	return []rule{
		inverse("useLock", &locker.Off, "With `false`, ActiveMQ is not kept out, and a second broker ends instead of [standing by](../guides/shared-disk.md)."),
		millis("lockKeepAlivePeriod", &locker.KeepAlive, "The time between a master's checks of its lock; 0 is the default.").withDefault("1000"),
		poll("databaseLockedWaitDelay"),
		flag("failIfDatabaseIsLocked", &locker.FailIfLocked, "The same as the locker's `failIfLocked`."),
		oneOf("locker",
			marker("shared-file-locker sharedFileLocker", "The lock on the file `lock` in `directory`. It is the default.",
				func() { locker.Required = true },
				poll("lockAcquireSleepInterval"),
				flag("failIfLocked", &locker.FailIfLocked, "Ends a broker that finds the lock taken when it starts."),
				ignored("directory", "the lock is in the store's directory"),
				ignored("name", "it changes only ActiveMQ's log")),
			refused("lease-database-locker leaseDatabaseLocker database-locker defaultDatabaseLocker transact-database-locker",
				"a lock in a database cannot stop an old master's writes to a folder; "+
					"use <shared-file-locker>, or keep the messages in that database with <jdbcPersistenceAdapter>")),
	}
}
