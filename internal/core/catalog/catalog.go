// Package catalog says what is stored about each kind of backlog. To a store, a definition is only bytes.
//
// A definition is a JSON object with a version, a kind, and the fields of that kind's type. What clients have named is
// kept as bytes, because it need not be valid UTF-8.
package catalog

import (
	"encoding/json"
	"fmt"
	"time"

	"github.com/godwit-mq/godwit/internal/destination"
	"github.com/godwit-mq/godwit/internal/info"
	"github.com/godwit-mq/godwit/internal/security"
	"github.com/godwit-mq/godwit/internal/store"
)

const version = 1

// Definition is a pointer to one of the types below.
type Definition interface {
	// Kind names the type in the store.
	Kind() string
	head() *header
}

type header struct {
	Version    int    `json:"version"`
	StoredKind string `json:"kind"`
}

func (h *header) head() *header { return h }

// Consumed is the part that the definitions of all backlogs with consumers have.
type Consumed struct {
	// MayExpire is set once a message with a time to live has been stored.
	MayExpire bool `json:"mayExpire,omitempty"`
	// Redeliveries has the encoded queue.Counts. It may name messages that have gone since.
	Redeliveries [][]byte `json:"redeliveries,omitempty"`
	// Sizes is a saved tally.Tally. It may be out of date, or missing.
	Sizes []byte `json:"sizes,omitempty"`
	// Held is set if the backlog lasts only while one of Holders does. Those are the backlogs of sessions.
	Held    bool              `json:"held,omitempty"`
	Holders []store.BacklogID `json:"holders,omitempty"`
}

// ConsumedPart returns that part of a Queue or a Subscription, and nil for the other kinds.
func ConsumedPart(d Definition) *Consumed {
	switch d := d.(type) {
	case *Queue:
		return &d.Consumed
	case *Subscription:
		return &d.Consumed
	}
	return nil
}

// Queue is the definition of a queue.
type Queue struct {
	header
	Consumed
	Name []byte `json:"name,omitempty"`
	// Paused is set if an operator has stopped its dispatch.
	Paused bool `json:"paused,omitempty"`
	// Selectors are those of past consumers, which the selector cache of a virtual topic remembers.
	Selectors [][]byte `json:"remembered,omitempty"`
	// User and Groups are those of the client that made it, whose limits it counts towards.
	User   string   `json:"user,omitempty"`
	Groups []string `json:"groups,omitempty"`
}

// NewQueue returns the definition of a queue. creator is nil unless a client with a login makes it.
func NewQueue(name destination.Name, creator *security.Principal) *Queue {
	q := &Queue{Name: []byte(name.Path)}
	if creator != nil {
		q.User, q.Groups = creator.Name, creator.Groups
	}
	return q
}

// Creator returns the one that NewQueue was given, as far as that is stored.
func (q *Queue) Creator() *security.Principal {
	if q.User == "" && q.Groups == nil {
		return nil
	}
	return &security.Principal{Name: q.User, Groups: q.Groups}
}

// Subscription is the definition of a durable subscription.
type Subscription struct {
	header
	Consumed
	Topics   []byte `json:"name,omitempty"`
	ClientID []byte `json:"clientId,omitempty"`
	Name     []byte `json:"subscription,omitempty"`
	Selector []byte `json:"selector,omitempty"`
	NoLocal  bool   `json:"noLocal,omitempty"`
	// NoLocalUnknown is set if it was imported from a store without NoLocal. A consumer with either value then resumes it.
	NoLocalUnknown bool `json:"noLocalUnknown,omitempty"`
	// Shared is how it was made, and is only shown: each consumer says for itself whether it shares.
	Shared bool `json:"shared,omitempty"`
	// User and Groups decide which topics a wildcard subscription collects from while it is offline.
	User     string   `json:"user,omitempty"`
	Groups   []string `json:"groups,omitempty"`
	Matching Matching `json:"matching,omitzero"`
}

// Matching is info.Matching as it is stored.
type Matching struct {
	Precedence   int8 `json:"precedence,omitempty"`
	SkipReserved bool `json:"skipReserved,omitempty"`
	Retired      bool `json:"retired,omitempty"`
}

// Branch is the definition of a prepared XA branch. Its messages are what it has sent.
type Branch struct {
	header
	Format    int32  `json:"format,omitempty"`
	Global    []byte `json:"global,omitempty"`
	Qualifier []byte `json:"branch,omitempty"`
	// User is the one who began it.
	User string `json:"user,omitempty"`
	// Acks lists, as backlog and key, what it has consumed.
	Acks [][2]uint64 `json:"acks,omitempty"`
}

// NewBranch returns the definition of a branch that has consumed nothing.
func NewBranch(id info.Transaction, user string) *Branch {
	return &Branch{Format: id.Format, Global: []byte(id.Global), Qualifier: []byte(id.Branch), User: user}
}

// ID returns the branch's XID.
func (b *Branch) ID() info.Transaction {
	return info.Transaction{XA: true, Format: b.Format, Global: string(b.Global), Branch: string(b.Qualifier)}
}

// Session is the definition of a client's session. Its messages are its notes.
type Session struct {
	header
	ClientID []byte       `json:"clientId,omitempty"`
	User     string       `json:"user,omitempty"`
	State    SessionState `json:"session"`
}

// SessionState has a session's terms. OfflineSince is 0 while it has a connection.
type SessionState struct {
	Linger        time.Duration `json:"linger,omitempty"`
	Will          []byte        `json:"will,omitempty"`
	WillFormat    byte          `json:"willFormat,omitempty"`
	WillDelay     time.Duration `json:"willDelay,omitempty"`
	OfflineSince  int64         `json:"offlineSince,omitempty"`
	InterruptedAt int64         `json:"interruptedAt,omitempty"`
}

// Scheduler is the definition of the backlog of scheduled jobs.
type Scheduler struct{ header }

// Retained is the definition of the backlog that has the retained messages of all topics.
type Retained struct{ header }

// History is the definition of one backlog of the history of a policy entry.
type History struct {
	header
	Entry []byte      `json:"entry,omitempty"`
	Part  HistoryPart `json:"part"`
	// Name is that of the destination, with its prefix, for HistoryMessages.
	Name []byte `json:"name,omitempty"`
	// Period and LimitBytes are the entry's last, for HistorySteps.
	Period     time.Duration `json:"period,omitempty"`
	LimitBytes int64         `json:"limitBytes,omitempty"`
	// Sizes is as in Consumed.
	Sizes []byte `json:"sizes,omitempty"`
}

// HistoryPart tells what a backlog of history holds.
type HistoryPart string

// The parts.
const (
	HistoryMessages HistoryPart = "messages"
	HistorySteps    HistoryPart = "steps"
	HistoryIndex    HistoryPart = "index"
	HistoryWaiting  HistoryPart = "waiting"
)

// IsHistory reports whether a definition, which may be nil, is a History.
func IsHistory(d Definition) bool {
	_, is := d.(*History)
	return is
}

// Destination returns the one whose messages it has, or the zero name.
func (h *History) Destination() destination.Name {
	if h.Part != HistoryMessages {
		return destination.Name{}
	}
	return destination.Parse(string(h.Name), destination.Queue)
}

// Kind implements Definition.
func (*History) Kind() string { return "history" }

// SavedSizes returns the field in which a definition has a tally.Tally, or nil if its kind has none.
func SavedSizes(d Definition) *[]byte {
	if history, ok := d.(*History); ok {
		return &history.Sizes
	}
	if consumed := ConsumedPart(d); consumed != nil {
		return &consumed.Sizes
	}
	return nil
}

// Site has the role of a store that has been mirrored. Only store/mirror reads its fields, and its backlog holds no message.
type Site struct{ header }

// Import records an import. Its backlog holds no message.
type Import struct {
	header
	// Fingerprints are those of what was read. There are none until the import has finished.
	Fingerprints []string `json:"imported,omitempty"`
}

// Kind implements Definition.
func (*Queue) Kind() string { return "queue" }

// Kind implements Definition.
func (*Subscription) Kind() string { return "durable" }

// Kind implements Definition.
func (*Branch) Kind() string { return "branch" }

// Kind implements Definition.
func (*Session) Kind() string { return "session" }

// Kind implements Definition.
func (*Scheduler) Kind() string { return "scheduler" }

// Kind implements Definition.
func (*Retained) Kind() string { return "retained" }

// Kind implements Definition.
func (*Import) Kind() string { return "import" }

// Kind implements Definition.
func (*Site) Kind() string { return "site" }

// Encode returns a definition as a store takes it.
func Encode(id store.BacklogID, d Definition) store.Definition {
	*d.head() = header{version, d.Kind()}
	data, _ := json.Marshal(d) //nolint:errchkjson // No kind has a field that can fail.
	return store.Definition{Backlog: id, Data: data}
}

// Decode undoes Encode.
func Decode(data []byte) (Definition, error) {
	// Most backlogs are queues, which are so read only once.
	queue := new(Queue)
	switch err := json.Unmarshal(data, queue); {
	case err != nil:
		return nil, err
	case queue.Version != version:
		return nil, fmt.Errorf("its version is %d, and this Godwit reads only %d", queue.Version, version)
	case queue.StoredKind == queue.Kind():
		return queue, nil
	}
	for _, d := range []Definition{new(Subscription), new(Branch), new(Session), new(Scheduler), new(Retained), new(Import), new(Site), new(History)} {
		if queue.StoredKind == d.Kind() {
			return d, json.Unmarshal(data, d)
		}
	}
	return nil, fmt.Errorf("its kind %q is unknown", queue.StoredKind)
}

// Destination returns the queue's name.
func (q *Queue) Destination() destination.Name {
	return destination.Name{Kind: destination.Queue, Path: string(q.Name)}
}

// Destination returns the subscription's topics.
func (s *Subscription) Destination() destination.Name {
	return destination.Name{Kind: destination.Topic, Path: string(s.Topics)}
}

// DestinationOf returns the queue that a stored definition is of, or the topics of its subscription. For the other
// kinds it returns the zero name.
func DestinationOf(data []byte) destination.Name {
	d, _ := Decode(data) // What cannot be read has no destination.
	if named, ok := d.(interface{ Destination() destination.Name }); ok {
		return named.Destination()
	}
	return destination.Name{}
}

// Describe tells an operator what a stored definition is of.
func Describe(data []byte) string {
	decoded, _ := Decode(data) // What cannot be read is unknown.
	switch d := decoded.(type) {
	case nil:
		return "an unknown backlog"
	case *Queue:
		return fmt.Sprintf("the queue %q", d.Name)
	case *Subscription:
		return fmt.Sprintf("the subscription %q of client %q", d.Name, d.ClientID)
	default:
		return "the " + d.Kind() + " backlog"
	}
}
