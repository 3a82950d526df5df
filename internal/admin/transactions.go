package admin

import (
	"fmt"
	"slices"

	"github.com/godwit-mq/godwit/internal/core"
	"github.com/godwit-mq/godwit/internal/core/txn"
	"github.com/godwit-mq/godwit/internal/destination"
	"github.com/godwit-mq/godwit/internal/info"
)

// Transaction is a prepared XA branch, which waits for its transaction manager.
type Transaction struct {
	// ID is the format, the global id and the branch id, joined by colons. The last two are in hexadecimal.
	ID string `json:"id"`
	// Sends and Acks count the messages that it would add and remove, and Destinations are where.
	Sends        int      `json:"sends"`
	Acks         int      `json:"acks"`
	Destinations []string `json:"destinations"`
	// Damaged counts further sends, which cannot be read. CommitTransaction gives them up.
	Damaged int `json:"damaged"`
}

func branchID(id info.Transaction) string {
	return fmt.Sprintf("%d:%x:%x", id.Format, id.Global, id.Branch)
}

// Transactions lists the prepared XA branches, by id unless the query sorts them.
func (a *Admin) Transactions(q Query) (List[Transaction], error) {
	b, err := a.broker("list transactions", role(Monitor))
	if err != nil {
		return List[Transaction]{}, err
	}
	return list(q, b.Transactions.Branches(), unrestricted, func(s *txn.BranchState) Transaction {
		tx := Transaction{ID: branchID(s.ID), Destinations: []string{}, Damaged: s.Damaged}
		sum := func(counts map[destination.Name]int) (total int) {
			for name, count := range counts {
				tx.Destinations, total = append(tx.Destinations, name.String()), total+count
			}
			return total
		}
		tx.Sends, tx.Acks = sum(s.Sends), sum(s.Acks)
		slices.Sort(tx.Destinations)
		tx.Destinations = slices.Compact(tx.Destinations)
		return tx
	}, func(tx *Transaction, filter string) bool {
		return finds(filter, tx.ID) || finds(filter, tx.Destinations...)
	}, func(tx *Transaction) string { return tx.ID })
}

// CommitTransaction commits a prepared branch in place of its transaction manager.
func (a *Admin) CommitTransaction(id string) error {
	return a.resolve("commit transaction", id, true)
}

// RollBackTransaction rolls back a prepared branch in place of its transaction manager.
func (a *Admin) RollBackTransaction(id string) error {
	return a.resolve("roll back transaction", id, false)
}

func (a *Admin) resolve(operation, id string, commit bool) error {
	return a.change(operation, id, role(Administrator), func(b *core.Core) error {
		for _, branch := range b.Transactions.Branches() {
			if branchID(branch.ID) == id {
				return b.Transactions.ResolveBranch(branch.ID, commit)
			}
		}
		return fail(ErrNotFound, "there is no prepared transaction %.300q", id)
	})
}
