package manage

import (
	"github.com/godwit-mq/godwit/internal/core/broker"
	"github.com/godwit-mq/godwit/internal/destination"
	"github.com/godwit-mq/godwit/internal/queue"
)

// Groups returns the id of the consumer that has each of a queue's message groups, for at most limit of them.
func (o *Operator) Groups(name destination.Name, limit int) (map[string]string, error) {
	r := o.broker.RLock()
	defer r.RUnlock()
	bl, err := existingQueue(r, name)
	if err != nil {
		return nil, err
	}
	owners := map[string]string{}
	for group, c := range bl.Queue.GroupOwners(limit) {
		owners[group] = broker.ConsumerOf(c).Info().ID.String()
	}
	return owners, nil
}

// FreeGroups takes some of a queue's message groups from their consumers, or all if none is named.
func (o *Operator) FreeGroups(name destination.Name, groups ...string) error {
	return o.alter(func(t *queue.Turn, r *broker.Registry) error {
		bl, err := existingQueue(r, name)
		if err != nil {
			return err
		}
		if len(groups) == 0 {
			bl.Queue.FreeGroups(t)
		}
		for _, group := range groups {
			bl.Queue.FreeGroup(t, group)
		}
		return nil
	})
}
