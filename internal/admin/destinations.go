package admin

import (
	"strings"

	"github.com/godwit-mq/godwit/internal/core"
	"github.com/godwit-mq/godwit/internal/core/inspect"
	"github.com/godwit-mq/godwit/internal/destination"
	"github.com/godwit-mq/godwit/internal/store"
)

// AuditedProducers is of how many producers the store recognises a message that is sent again.
const AuditedProducers = store.MaxIndexedProducers

// Figures are the statistics of a destination, or of the broker. Counts start at 0 when the broker does, Size aside.
type Figures struct {
	// Size counts the messages that wait and those in flight. A topic's is that of the subscriptions that name only it.
	Size       int64 `json:"size"`
	InFlight   int64 `json:"inFlight"`
	Enqueued   int64 `json:"enqueued"`
	Dispatched int64 `json:"dispatched"`
	Dequeued   int64 `json:"dequeued"`
	Expired    int64 `json:"expired"`
	Consumers  int64 `json:"consumers"`
	Producers  int64 `json:"producers"`
	// Forwarded counts those of Dequeued that a bridge has taken.
	Forwarded int64 `json:"forwarded"`
	// Damaged counts those of Size that the store is known to be unable to read.
	Damaged int64 `json:"damaged"`

	EnqueuedBytes       int64 `json:"enqueuedBytes"`
	MinMessageBytes     int64 `json:"minMessageBytes"`
	MaxMessageBytes     int64 `json:"maxMessageBytes"`
	AverageMessageBytes int64 `json:"averageMessageBytes"`
	// The waits are from arrival to dispatch: ActiveMQ's enqueue times.
	MinWaitMillis     int64   `json:"minWaitMillis"`
	MaxWaitMillis     int64   `json:"maxWaitMillis"`
	AverageWaitMillis float64 `json:"averageWaitMillis"`
}

func figuresOf(f *inspect.Figures) Figures {
	return Figures{
		Size: f.Size, InFlight: f.InFlight, Enqueued: f.Enqueued, Dispatched: f.Dispatched, Dequeued: f.Dequeued, Expired: f.Expired,
		Consumers: f.Consumers, Producers: f.Producers, Forwarded: f.Forwarded, Damaged: f.Damaged, EnqueuedBytes: f.EnqueuedBytes,
		MinMessageBytes: f.SmallestBytes, MaxMessageBytes: f.LargestBytes, AverageMessageBytes: f.EnqueuedBytes / max(f.Enqueued, 1),
		MinWaitMillis: f.ShortestWait, MaxWaitMillis: f.LongestWait, AverageWaitMillis: float64(f.TotalWait) / float64(max(f.Dispatched, 1)),
	}
}

// Destination is a queue or a topic. Advisory topics are not destinations.
type Destination struct {
	// Name has no prefix. Kind is "queue", "topic", "temp-queue" or "temp-topic".
	Name string `json:"name"`
	Kind string `json:"kind"`
	Figures
	// MemoryLimitBytes is its own limit, or else the broker's.
	MemoryBytes      int64 `json:"memoryBytes"`
	MemoryLimitBytes int64 `json:"memoryLimitBytes"`
	MemoryPercent    int   `json:"memoryPercent"`
	// StoredBytes and SpooledBytes are what the messages that Size counts hold on disk.
	StoredBytes  int64 `json:"storedBytes"`
	SpooledBytes int64 `json:"spooledBytes"`
	Paused       bool  `json:"paused"`
	// DeadLetters is set for a queue that a dead-letter strategy names.
	DeadLetters bool `json:"deadLetters"`
	// Cached counts the waiting messages of a queue that are in memory.
	Cached int64 `json:"cached"`
	// BlockedSends counts those that have had to wait for a limit, and BlockedMillis adds up the waits that have ended.
	BlockedSends  int64 `json:"blockedSends"`
	BlockedMillis int64 `json:"blockedMillis"`
	// These are its policy's prioritizedMessages, producerFlowControl and alwaysRetroactive.
	Prioritized       bool `json:"prioritized"`
	FlowControl       bool `json:"flowControl"`
	AlwaysRetroactive bool `json:"alwaysRetroactive"`
	// OverlongTransactions have passed maxUncommittedCount with a send to it.
	OverlongTransactions int64 `json:"overlongTransactions,omitempty"`
	// SlowStrategy names its strategy against slow consumers, if it has one.
	SlowStrategy string `json:"slowStrategy,omitempty"`
}

var kindNames = [...]string{
	destination.Queue: "queue", destination.Topic: "topic", destination.TempQueue: "temp-queue", destination.TempTopic: "temp-topic",
}

// FullName returns the name by which the operations know the destination.
func (d *Destination) FullName() destination.Name {
	return destination.Parse(d.Kind+"://"+d.Name, destination.Queue)
}

func destinationOf(s *inspect.DestinationState) Destination {
	memory := usageOf(s.Memory)
	return Destination{Name: s.Name.Path, Kind: kindNames[s.Name.Kind], Figures: figuresOf(&s.Figures), Paused: s.Paused,
		MemoryBytes: memory.Bytes, MemoryLimitBytes: memory.LimitBytes, MemoryPercent: memory.Percent, DeadLetters: s.DeadLetters,
		Cached: s.Cached, BlockedSends: s.BlockedSends, BlockedMillis: s.BlockedMillis,
		Prioritized: s.Policy.Prioritized, FlowControl: s.Policy.FlowControl, AlwaysRetroactive: s.Policy.AlwaysRetroactive,
		StoredBytes: s.StoredBytes, SpooledBytes: s.SpooledBytes, OverlongTransactions: s.Overlong, SlowStrategy: strategyName(s.Policy.AbortSlow)}
}

// Destinations lists queues and topics, by name unless the query sorts them.
func (a *Admin) Destinations(q Query) (List[Destination], error) {
	b, err := a.broker("list destinations", filtered)
	if err != nil {
		return List[Destination]{}, err
	}
	return list(q, b.Inspect.Destinations(), a.sees, destinationOf, q.keeps, namesOf)
}

func (q *Query) keeps(d *Destination, filter string) bool {
	return (q.Kind == 0 || d.Kind == kindNames[q.Kind]) && (!q.DeadLetters || d.DeadLetters) && (filter == "" || finds(filter, d.Kind+"://"+d.Name))
}

func namesOf(d *Destination) string { return d.Name + "\x00" + d.Kind }

// Trimmed reads the name that a person has given for a destination that may have to be made. Spaces around it would make
// a second one that looks like the first, so they are dropped, unless a client has made one with just that name.
func (a *Admin) Trimmed(text string) destination.Name {
	exact, trimmed := destination.Parse(text, destination.Queue), destination.Parse(strings.TrimSpace(text), destination.Queue)
	trimmed.Path = strings.TrimSpace(trimmed.Path)
	if exact != trimmed && a.May(See, exact) {
		if _, err := a.Destination(exact); err == nil {
			return exact
		}
	}
	return trimmed
}

func (a *Admin) sees(s *inspect.DestinationState) bool { return a.May(See, s.Name) }

// Destination describes one destination, at a cost that does not depend on how many there are.
func (a *Admin) Destination(name destination.Name) (Destination, error) {
	b, err := a.broker("show destination", on(See, name))
	if err != nil {
		return Destination{}, err
	}
	state, err := b.Inspect.Destination(name)
	if err != nil {
		return Destination{}, classify(err)
	}
	return destinationOf(&state), nil
}

// CreateDestination makes a queue or a topic. One that exists already is left as it is.
func (a *Admin) CreateDestination(name destination.Name) error {
	return a.change("create destination", name.String(), on(Manage, name), func(b *core.Core) error {
		return b.Manage.For(a.asClient()).CreateDestination(name)
	})
}

// DeleteDestination deletes a destination with its messages, and a topic with the durable subscriptions that name only it.
// It is ErrConflict while there are consumers.
func (a *Admin) DeleteDestination(name destination.Name) error {
	var messages int64
	return a.change("delete destination", name.String(), on(Manage, name), func(b *core.Core) (err error) {
		messages, err = b.Manage.DeleteDestination(name)
		return err
	}, "messages", &messages)
}

// Pause stops a queue's dispatch until Resume, even across a restart. Sending and browsing go on.
func (a *Admin) Pause(name destination.Name) error {
	return a.change("pause", name.String(), on(Manage, name), func(b *core.Core) error { return b.Manage.SetPaused(name, true) })
}

// Resume undoes Pause.
func (a *Admin) Resume(name destination.Name) error {
	return a.change("resume", name.String(), on(Manage, name), func(b *core.Core) error { return b.Manage.SetPaused(name, false) })
}
