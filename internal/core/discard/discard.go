// Package discard counts the messages that the broker drops, so that none vanishes quietly.
package discard

import (
	"sync/atomic"

	"github.com/godwit-mq/godwit/internal/info"
)

// Reason is why a message was dropped.
type Reason int

// The reasons.
const (
	Expired Reason = iota
	Evicted
	Poisoned
	Duplicate
	Unrouted
	AtLimit
	WithDestination
	Deleted
	reasons
)

var names = [reasons]string{"expired", "evicted", "poisoned", "duplicate", "unrouted", "at_limit", "with_destination", "deleted"}

func (r Reason) String() string { return names[r] }

var handlings = func() (all [reasons]info.Handling) {
	for reason, name := range names {
		all[reason] = info.Handling{Action: info.Discarded, Detail: name}
	}
	all[Expired] = info.Handling{Action: info.Expired}
	return all
}()

// Handling describes the dropping of a message for the reason. All callers share it.
func (r Reason) Handling() *info.Handling { return &handlings[r] }

// Counts has a count for each reason. The zero value is ready for use.
type Counts struct{ counts [reasons]atomic.Int64 }

// Add counts messages.
func (c *Counts) Add(reason Reason, messages int64) { c.counts[reason].Add(messages) }

// ByName returns the counts by the names of their reasons.
func (c *Counts) ByName() map[string]int64 {
	byName := map[string]int64{}
	for reason, name := range names {
		byName[name] = c.counts[reason].Load()
	}
	return byName
}
