package config

func (s *storage) sqlRules() []rule {
	return []rule{refused("jdbcPersistenceAdapter journalPersistenceAdapter journaledJDBC",
		"Godwit does not store messages in a database; use <kahaDB>, which selects its journal")}
}
