package admin

import (
	"github.com/godwit-mq/godwit/internal/core"
	"github.com/godwit-mq/godwit/internal/destination"
)

// MessageGroups has the id of the consumer that each message group of a queue goes to.
type MessageGroups struct {
	// Owners has up to 1,024 groups, as many as ActiveMQ keeps.
	Owners map[string]string `json:"owners"`
}

// MessageGroups needs the right to read messages, as a group's id comes from them.
func (a *Admin) MessageGroups(name destination.Name) (MessageGroups, error) {
	const listed = 1024
	b, err := a.broker("list message groups", on(Browse, name))
	if err != nil {
		return MessageGroups{}, err
	}
	owners, err := b.Manage.Groups(name, listed)
	return MessageGroups{owners}, classify(err)
}

// FreeMessageGroups lets some groups of a queue, or all if none is named, go to any consumer. Their next messages may
// then be handled before those that are in flight.
func (a *Admin) FreeMessageGroups(name destination.Name, groups ...string) error {
	return a.change("free message groups", name.String(), on(Manage, name), func(b *core.Core) error {
		return b.Manage.FreeGroups(name, groups...)
	})
}
