package config

func (s *storage) shardedRules() []rule {
	return []rule{refused("mKahaDB", "Godwit keeps all destinations in one journal; use one <kahaDB>")}
}
