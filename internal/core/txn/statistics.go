package txn

import (
	"maps"
	"slices"
	"time"

	"github.com/godwit-mq/godwit/internal/destination"
)

// Open counts the transactions that a connection has begun, and has not yet asked to prepare, commit or roll back.
// oldest is when the first of them began. Any goroutine may call it.
func (c *Client) Open() (count int, oldest time.Time) {
	c.mu.Lock()
	open := slices.Collect(maps.Values(c.open))
	c.mu.Unlock()
	for _, tx := range open {
		if !tx.is(active) {
			continue
		}
		count++
		if count == 1 || tx.since.Before(oldest) {
			oldest = tx.since
		}
	}
	return count, oldest
}

func (m *Manager) countOverlong(to destination.Name) {
	if d := m.broker.Lookup(to); d != nil {
		d.Overlong.Add(1)
	}
	m.Overlong.Add(1)
}
