package jolokia

import (
	"encoding/hex"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/godwit-mq/godwit/internal/admin"
)

const storeName = "Godwit"

func (x *exchange) persistence() []*bean {
	if !x.admin.Has(admin.Monitor) || !x.admin.Health().Ready {
		return nil
	}
	return []*bean{x.newBean(classes.persistence, x, "service", "PersistenceAdapter", "instanceName", storeName)}
}

func persistenceClass() *class {
	return newClass("PersistenceAdapterView", slices.Concat([]attribute{
		always("Name", storeName),
		overall("Size", func(o *admin.Overview) int64 { return o.Store.Bytes }),
		field("Transactions", func(x *exchange) string {
			var prepared []string
			for _, b := range x.transactions() {
				tx := b.subject.(*branch)
				prepared = append(prepared, fmt.Sprintf("%s;+%d,-%d", tx.xid(), tx.Sends, tx.Acks))
			}
			return "[" + strings.Join(prepared, ", ") + "]"
		}),
	}, absent("Data", "Statistics")), []operation{{"resetStatistics", "", javaString, isSoAlready}})
}

// branch is a prepared transaction, with the parts of its id.
type branch struct {
	*admin.Transaction
	format, global, qualifier string
}

func (b *branch) xid() string {
	return "XID:[" + b.format + ",globalId=" + b.global + ",branchId=" + b.qualifier + "]"
}

func (x *exchange) listTransactions() []*bean {
	return beansOf(x.admin.Transactions, func(tx *admin.Transaction) *bean {
		parts := strings.Split(tx.ID, ":")
		b := &branch{tx, parts[0], parts[1], parts[2]}
		return x.newBean(classes.transaction, b, "transactionType", "RecoveredXaTransaction", "xid", b.xid())
	})
}

func transactionClass() *class {
	// The parts of an id are admin's own, and so can be read.
	bytesOf := func(digits string) []int8 {
		data, _ := hex.DecodeString(digits)
		return signed(data)
	}
	return newClass("RecoveredXATransactionView", []attribute{
		field("FormatId", func(b *branch) int {
			format, _ := strconv.Atoi(b.format)
			return format
		}),
		field("GlobalTransactionId", func(b *branch) []int8 { return bytesOf(b.global) }),
		field("BranchQualifier", func(b *branch) []int8 { return bytesOf(b.qualifier) }),
	}, []operation{
		{"heuristicCommit", "", "void", func(c *call) (any, error) { return nil, c.admin.CommitTransaction(c.bean.subject.(*branch).ID) }},
		{"heuristicRollback", "", "void", func(c *call) (any, error) { return nil, c.admin.RollBackTransaction(c.bean.subject.(*branch).ID) }},
	})
}

// signed gives bytes as Java has them.
func signed(data []byte) []int8 {
	numbers := make([]int8, len(data))
	for i, b := range data {
		numbers[i] = int8(b)
	}
	return numbers
}
