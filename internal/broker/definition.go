package broker

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/godwit-mq/godwit/internal/destination"
	"github.com/godwit-mq/godwit/internal/queue"
	"github.com/godwit-mq/godwit/internal/security"
	"github.com/godwit-mq/godwit/internal/store"
)

const definitionVersion = 1

// The kinds of backlog.
const (
	kindQueue     = "queue"
	kindDurable   = "durable"
	kindBranch    = "branch"
	kindScheduler = "scheduler"
	kindRetained  = "retained"
	kindSession   = "session"
	kindImport    = "import"
)

// definition is what the store keeps about a backlog, as JSON. What clients have named is kept as bytes, because it need
// not be valid UTF-8.
type definition struct {
	Version int    `json:"version"`
	Kind    string `json:"kind"`
	// Name is that of a queue, or the topics of a durable subscription.
	Name []byte `json:"name,omitempty"`
	// MayExpire is set once a message with a time to live has been stored.
	MayExpire bool `json:"mayExpire,omitempty"`
	// Paused is set for a queue whose dispatch an operator has stopped.
	Paused bool `json:"paused,omitempty"`
	// Remembered has the selectors that a queue remembers.
	Remembered [][]byte `json:"remembered,omitempty"`
	// Redeliveries has the queue.Counts of a queue or subscription. It may name messages that have gone since.
	Redeliveries [][]byte `json:"redeliveries,omitempty"`

	ClientID     []byte `json:"clientId,omitempty"`
	Subscription []byte `json:"subscription,omitempty"`
	Selector     []byte `json:"selector,omitempty"`
	NoLocal      bool   `json:"noLocal,omitempty"`
	// Shared is how it was made, which is only shown: each consumer says for itself whether it shares.
	Shared bool `json:"shared,omitempty"`
	// NoLocalUnknown is set if it was imported from a store without NoLocal. A consumer that differs in that then resumes it.
	NoLocalUnknown bool `json:"noLocalUnknown,omitempty"`
	// User and Groups decide which topics a wildcard subscription collects from while it is offline.
	// The User of a prepared transaction is the one who began it.
	User     string         `json:"user,omitempty"`
	Groups   []string       `json:"groups,omitempty"`
	Matching storedMatching `json:"matching,omitzero"`

	// Held is set for a queue or subscription that lasts only while one of Holders, the backlogs of sessions, does.
	Held    bool              `json:"held,omitempty"`
	Holders []store.BacklogID `json:"holders,omitempty"`
	Session *storedSession    `json:"session,omitempty"`

	// Format, Global and Branch identify a prepared transaction. Acks lists, as backlog and key, what it has consumed.
	Format int32       `json:"format,omitempty"`
	Global []byte      `json:"global,omitempty"`
	Branch []byte      `json:"branch,omitempty"`
	Acks   [][2]uint64 `json:"acks,omitempty"`

	// Imported has the fingerprints of what an import has read, once that has finished. Its backlog holds no message.
	Imported []string `json:"imported,omitempty"`
}

func (d definition) encode(id store.BacklogID) store.Definition {
	d.Version = definitionVersion
	data, _ := json.Marshal(d) //nolint:errchkjson // It has no field that can fail.
	return store.Definition{Backlog: id, Data: data}
}

// NameBacklog tells an operator what a stored definition is of.
func NameBacklog(data []byte) string {
	var d definition
	switch err := json.Unmarshal(data, &d); {
	case err != nil:
		return "an unknown backlog"
	case d.Kind == kindQueue:
		return fmt.Sprintf("the queue %q", d.Name)
	case d.Kind == kindDurable:
		return fmt.Sprintf("the subscription %q of client %q", d.Subscription, d.ClientID)
	default:
		return "the " + d.Kind + " backlog"
	}
}

func (d definition) principal() *security.Principal {
	if d.User == "" && d.Groups == nil {
		return nil
	}
	return &security.Principal{Name: d.User, Groups: d.Groups}
}

// restore rebuilds the registry from the store's contents.
func (b *Broker) restore(t *queue.Turn, contents store.Contents) error {
	b.mu.Lock()
	defer b.mu.Unlock()
	var branches, sessions []*storedBacklog
	// A transaction is restored last, as it refers to the backlogs that it has consumed from.
	for _, id := range slices.Sorted(maps.Keys(contents.Backlogs)) {
		stored := &storedBacklog{id: id, keys: contents.Backlogs[id].Keys}
		err := json.Unmarshal(contents.Backlogs[id].Definition, &stored.definition)
		if err == nil {
			stored.counts, err = queue.DecodeCounts(stored.definition.Redeliveries)
		}
		switch kind := stored.definition.Kind; {
		case err != nil:
		case stored.definition.Version != definitionVersion:
			err = fmt.Errorf("its version is %d, and this Godwit reads only %d", stored.definition.Version, definitionVersion)
		case kind == kindQueue:
			d := b.register(destination.Name{Kind: destination.Queue, Path: string(stored.definition.Name)}, stored)
			d.backlog.queue.Suspend(t, stored.definition.Paused)
			err = d.recall(stored.definition.Remembered)
		case kind == kindDurable:
			err = b.restoreDurable(t, stored)
		case kind == kindScheduler:
			b.scheduler.restore(b, stored)
		case kind == kindRetained:
			err = b.restoreRetained(stored)
		case kind == kindSession && stored.definition.Session != nil:
			sessions = append(sessions, stored)
		case kind == kindBranch:
			branches = append(branches, stored)
		case kind == kindImport && len(stored.definition.Imported) == 0:
			err = errors.New("it marks an import that did not finish")
		case kind == kindImport:
		default:
			err = fmt.Errorf("its kind %q is unknown", kind)
		}
		if err != nil {
			return fmt.Errorf("read the definition of backlog %d: %w", id, err)
		}
	}
	for _, stored := range branches {
		if err := b.restoreBranch(stored); err != nil {
			return fmt.Errorf("read a prepared transaction: %w", err)
		}
	}
	if err := b.restoreSessions(t, sessions); err != nil {
		return fmt.Errorf("read the will of a session: %w", err)
	}
	return nil
}
