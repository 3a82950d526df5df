// Package broker has the destinations, connections, producers and consumers, and routes messages between them.
// It knows no protocol and no concrete store. The features above it plug in through Features.
//
// A protocol's reader calls a Connection directly, and passes its queue.Turn. A send is routed into a commit.Batch, and
// the reader goes on reading; the answer comes through a commit.Done.
//
// The Registry has all that exists, under one lock, for opening and closing things. Sends do not take that lock: they
// read a snapshot of each destination, as snapshot.go explains.
//
// Lock order: registry, sequencer, pipeline or queue, consumer, outbox.
package broker

import (
	"cmp"
	"log/slog"
	"sync"
	"sync/atomic"

	"github.com/godwit-mq/godwit/internal/audit"
	"github.com/godwit-mq/godwit/internal/core/commit"
	"github.com/godwit-mq/godwit/internal/core/discard"
	"github.com/godwit-mq/godwit/internal/core/failure"
	"github.com/godwit-mq/godwit/internal/core/flow"
	"github.com/godwit-mq/godwit/internal/core/policy"
	"github.com/godwit-mq/godwit/internal/core/quota"
	"github.com/godwit-mq/godwit/internal/core/task"
	"github.com/godwit-mq/godwit/internal/destination"
	"github.com/godwit-mq/godwit/internal/message"
	"github.com/godwit-mq/godwit/internal/queue"
	"github.com/godwit-mq/godwit/internal/security/login"
	"github.com/godwit-mq/godwit/internal/store"
)

// Options are the parts that a broker is made of.
type Options struct {
	Settings policy.Settings
	// Store has not been started. The broker closes it.
	Store store.Store
	// ShareOf, unless it is nil, returns the part of the store that limits a backlog, or nil. It must not block.
	ShareOf func(store.BacklogID) *store.Share
	// FreeBytes, unless it is nil, measures the store's disk. GroupFormat, unless it is nil, returns store.Status.Format.
	FreeBytes   func() (int64, error)
	GroupFormat func() int
	// OpenSpool, unless it is nil, is called when memory first runs short, for an empty store that need not be durable.
	OpenSpool func() (store.Store, error)
	// Formats are those of all protocols. The broker writes its own messages in the first.
	Formats []message.Format
	Logger  *slog.Logger
	// Audit and Logins are shared with the server's other parts. If they are nil, the broker has its own.
	Audit  *audit.Log
	Logins *login.Checker
	// DataDirectory, ConnectorURLs and URL are only reported to clients. Without a URL, the first connector's is the broker's.
	DataDirectory string
	ConnectorURLs []string
	URL           string
}

// Broker routes, stores and dispatches messages.
type Broker struct {
	Options  Options
	Logger   *slog.Logger
	Audit    *audit.Log
	Log      *commit.Log
	Quota    *quota.Quota
	Tasks    *task.Group
	Discards discard.Counts
	// Features are set once, before the first call to Configure.
	Features Features

	// ownID and ownSequence make the ids of the broker's own messages.
	ownID       message.ClientID
	ownSequence atomic.Int64
	rules       atomic.Pointer[rules]
	registry    Registry
	// byName has the registry's destinations, for senders. It is written with the registry locked.
	byName   map[destination.Name]*Destination
	byNameMu sync.RWMutex

	// strictOrder orders the batches that reach topics with policy.StrictOrder.
	strictOrder     commit.Pipeline
	flow            *flow.Control
	loader          *queue.Loader
	changedCounts   task.Pending[*Backlog]
	dispatchStopped atomic.Bool
	// watchesDeliveries is set while Dispatched or Returned is observed.
	watchesDeliveries atomic.Bool
}

// Open starts the store, and returns a broker that has nothing in it yet, with what the store holds.
// The caller closes the broker, also after an error.
func Open(options Options) (b *Broker, stored []commit.Stored, err error) {
	meters := quota.NewMeters()
	b = &Broker{
		Options: options, Logger: options.Logger, Tasks: task.NewGroup(), ownID: message.ClientID{Connection: message.NewID()},
		byName: map[destination.Name]*Destination{}, loader: queue.NewLoader(meters.Cached, &meters.Queues),
	}
	b.Audit = cmp.Or(options.Audit, audit.New(b.Logger))
	b.Options.Logins = cmp.Or(options.Logins, login.NewChecker(b.Audit))
	b.registry.init(b)
	b.Log, stored, err = commit.Open(commit.Options{
		Store: options.Store, OpenSpool: options.OpenSpool, Formats: options.Formats,
		Unwritten: meters.Unwritten, Memory: meters.Memory, Discards: &b.Discards, Logger: b.Logger,
	})
	b.Quota = quota.New(meters, b.Log, b.Tasks, options.ShareOf)
	b.flow = &flow.Control{Quota: b.Quota, Log: b.Log, Tasks: b.Tasks, Discards: &b.Discards, Logger: b.Logger}
	return b, stored, err
}

// StopDispatch is called before the connections are closed, so that what one hands back is not given to the next.
func (b *Broker) StopDispatch() { b.dispatchStopped.Store(true) }

// TidyQueues frees memory that queues hold in vain, as queue.Loader.Tidy does.
func (b *Broker) TidyQueues() { b.loader.Tidy() }

// Close stops the broker and its stores. Its connections must have been closed.
func (b *Broker) Close() error {
	b.Tasks.Stop()
	b.loader.Close()
	queue.InTurn(b.storeChangedCounts)
	return b.Log.Close()
}

// Name returns the broker's name.
func (b *Broker) Name() string { return b.Options.Settings.Name }

// ID returns the broker's id.
func (b *Broker) ID() string { return cmp.Or(b.Options.Settings.ID, b.ownID.Connection) }

// Format returns the format of the broker's own messages, for protocols that have none.
func (b *Broker) Format() message.Format { return b.Options.Formats[0] }

// URL returns the address of the broker's first connector.
func (b *Broker) URL() string {
	if len(b.Options.ConnectorURLs) == 0 {
		return "vm://" + b.Name()
	}
	return cmp.Or(b.Options.URL, b.Options.ConnectorURLs[0])
}

// NextID returns an id for a message of the broker's own, which no earlier run has used.
func (b *Broker) NextID() message.ID {
	return message.ID{Producer: b.ownID, Sequence: b.ownSequence.Add(1)}
}

// Compose makes a message of the broker's own.
func (b *Broker) Compose(t *queue.Turn, content message.Content) (*message.Message, error) {
	content.ID, content.InTime = b.NextID(), t.Now()
	return b.Format().Compose(content)
}

// LogFailure returns a Done for an action that nobody waits for.
func (b *Broker) LogFailure(action string) commit.Done {
	return func(_ *queue.Turn, err error) {
		if err != nil {
			b.Logger.Error("cannot "+action, "error", err)
		}
	}
}

// Wait starts an operation and blocks until that calls done. Close waits for it too.
func (b *Broker) Wait(start func(t *queue.Turn, done commit.Done)) error {
	if !b.Tasks.Enter() {
		return failure.ErrStopped
	}
	defer b.Tasks.Leave()
	outcome := make(chan error, 1)
	queue.InTurn(func(t *queue.Turn) { start(t, func(_ *queue.Turn, err error) { outcome <- err }) })
	return <-outcome
}
