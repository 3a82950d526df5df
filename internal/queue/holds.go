package queue

// Holds reports whether a message is in flight to the consumer, claimed or not.
func (c *Consumer) Holds(tag Tag) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.find(tag) != nil
}
