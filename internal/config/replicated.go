package config

func (s *storage) replicatedRules() []rule {
	return []rule{refused("replicatedLevelDB replicatedStore", "Godwit does not replicate its store; use <kahaDB> on one broker")}
}
