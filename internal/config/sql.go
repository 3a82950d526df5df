package config

func (s *storage) sqlRules() []rule {
	return []rule{refused("jdbcPersistenceAdapter journalPersistenceAdapter journaledJDBC",
		"Godwit does not store messages in a database; use <kahaDB>, which selects its journal")}
}

func (s *storage) factoryRule() rule {
	return refused("persistenceFactory", "Godwit has one store for all messages; remove it")
}

func exceptionHandlerRule() rule {
	return refused("ioExceptionHandler", "a full disk refuses sends, and any other failure of the store stops the broker; remove it")
}
