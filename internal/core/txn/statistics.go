package txn

import "github.com/godwit-mq/godwit/internal/destination"

func (m *Manager) countOverlong(to destination.Name) {
	if d := m.broker.Lookup(to); d != nil {
		d.Overlong.Add(1)
	}
	m.Overlong.Add(1)
}
