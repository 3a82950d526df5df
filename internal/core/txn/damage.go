package txn

import (
	"fmt"

	"github.com/godwit-mq/godwit/internal/message"
	"github.com/godwit-mq/godwit/internal/store"
)

// A branch that is restored with damaged sends stays prepared. Its manager's commit fails for as long as the branch
// cannot commit whole, so the manager tries again later. An operator's commit gives up the damaged sends.

// readSends replaces a branch's sends with those of its stored messages that can be read. The branch is busy, or being restored.
func (tx *transaction) readSends(keys []store.Key) error {
	var intact []*message.Message
	b := tx.manager.broker
	err := b.Log.ReadIntact(keys, "a message of a prepared transaction", func(_ store.Key, m *message.Message) {
		intact = append(intact, m)
	})
	if err != nil {
		return err
	}
	tx.mu.Lock()
	defer tx.mu.Unlock()
	b.Quota.Uncommitted.Add(-tx.bytes)
	tx.sends, tx.bytes = nil, 0
	for _, m := range intact {
		tx.hold(m)
	}
	tx.keys, tx.damaged = keys, len(keys)-len(intact)
	return nil
}

// rereadDamaged reads a busy branch again if it has damaged sends, as a disk may recover and a replica mends itself.
// It fails if some stay damaged, unless those may be given up.
func (tx *transaction) rereadDamaged(mayGiveUp bool) error {
	if tx.damaged == 0 {
		return nil
	}
	if err := tx.readSends(tx.keys); err != nil {
		return err
	}
	if tx.damaged == 0 || mayGiveUp {
		return nil
	}
	return fmt.Errorf("%w: %d of the %d messages of transaction '%s' cannot be read, so it stays prepared; an operator can commit the others",
		store.ErrDamaged, tx.damaged, len(tx.keys), tx.id)
}
