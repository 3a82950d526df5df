package queue

// GroupOwners returns the consumers of at most limit message groups, by the group's id. An id of over 64 bytes is
// known only by its digest.
func (q *Queue) GroupOwners(limit int) map[string]*Consumer {
	q.mu.Lock()
	defer q.mu.Unlock()
	owners := map[string]*Consumer{}
	for id, g := range q.groups {
		if len(owners) == limit {
			break
		}
		owners[id] = g.owner.consumer
	}
	return owners
}

// FreeGroup lets the next message of a group go to any consumer, even while earlier ones are in flight.
func (q *Queue) FreeGroup(t *Turn, groupID string) {
	q.mu.Lock()
	defer q.mu.Unlock()
	id := groupKey(groupID)
	g := q.groups[id]
	if g == nil {
		return
	}
	q.forgetGroup(id, g)
	// The parked view does not tell its groups apart. So all its messages are offered again, and those of the owner's
	// other groups are parked anew.
	s := g.owner
	if s.parked != nil {
		s.withheld.edit().Or(s.parked.candidates.all())
		s.parked.candidates = candidates{}
	}
	for _, other := range s.owned {
		other.parked = 0
	}
	if q.releaseWithheld(s) {
		q.dispatchAll(t)
	}
}

// FreeGroups is FreeGroup for every group.
func (q *Queue) FreeGroups(t *Turn) {
	q.mu.Lock()
	defer q.mu.Unlock()
	for s := range q.subscriptions.Keys() {
		q.releaseGroups(s)
	}
	q.dispatchAll(t)
}

// ResetStatistics zeroes the consumer's counts of deliveries and acknowledgements.
func (c *Consumer) ResetStatistics() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.health.Dispatched, c.health.Dequeued = 0, 0
}
