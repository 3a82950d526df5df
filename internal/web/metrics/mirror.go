package metrics

func (s *scrape) collectMirror(c *collection) {
	if s.mirror.Role == "" {
		return
	}
	c.begin("godwit_mirror_connected", gauge, "1 while changes flow between the two sites.", "role")
	c.sample(flag(s.mirror.Connected), s.mirror.Role)
	if lag := s.mirror.LagSeconds; lag != nil {
		c.single("godwit_mirror_lag_seconds", gauge, "How long ago the source had what this mirror has.", *lag)
	}
}
