package metrics

func (s *scrape) collectMirror(c *collection) {
	c.begin("godwit_mirror_connected", gauge, "1 while changes flow between the two sites.", "role")
	if s.mirror.Role != "" {
		c.sample(flag(s.mirror.Connected), s.mirror.Role)
	}
	c.begin("godwit_mirror_lag_seconds", gauge, "How long ago the source had what this mirror has.")
	if lag := s.mirror.LagSeconds; lag != nil {
		c.sample(*lag)
	}
}
