package queue

// noteIfSlow marks the consumer as slow if its prefetch is full while messages of a subscription wait for it. The consumer
// and the queue are locked.
func (c *Consumer) noteIfSlow(t *Turn, s *subscription) {
	q := s.queue
	if c.options.Prefetch == 0 || c.room() > 0 || c.health.SlowSince != 0 || q.browsing {
		return
	}
	if q.options.AllowsLag && (c.options.Prefetch == 1 || q.ready.GetCardinality() <= uint64(c.options.Prefetch)) {
		return
	}
	c.health.SlowSince = t.Now()
	c.health.SlowCount++
	if !s.lagging {
		t.report(Event{Kind: Slow, Queue: q, Consumer: c})
	}
	s.lagging = q.options.AllowsLag
}

// checkLag is called when a message has had to wait. A consumer that is full is not asked again, but may be slow by now.
func (q *Queue) checkLag(t *Turn) {
	if !q.options.AllowsLag {
		return
	}
	for s := range q.subscriptions.Keys() {
		if !s.hasCredit() {
			s.consumer.mu.Lock()
			s.consumer.noteIfSlow(t, s)
			s.consumer.mu.Unlock()
		}
	}
}
