// Package broker is the core: connections, producers, consumers, transactions and the registry of destinations.
// It knows no protocol and no concrete store.
//
// A protocol's reader calls a Connection directly, and passes its queue.Turn. Whatever must be stored becomes a change:
// one atomic batch for the store, and what follows from it. The reader goes on reading; the store's goroutine applies the
// change once it is durable, which puts its messages in their queues and answers the client.
//
// Lock order: registry, sequencer, pipeline, queue, consumer, outbox.
package broker

import (
	"cmp"
	"crypto/rand"
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"github.com/godwit-mq/godwit/internal/destination"
	"github.com/godwit-mq/godwit/internal/message"
	"github.com/godwit-mq/godwit/internal/panics"
	"github.com/godwit-mq/godwit/internal/queue"
	"github.com/godwit-mq/godwit/internal/store"
	"github.com/godwit-mq/godwit/internal/usage"
)

// These apply to a broker with ample memory. Limits.Scale lowers them for one with less.
const (
	// cacheBytes is the memory that queues share for messages that are also on disk.
	cacheBytes = 32 << 20
	// unwrittenBytes is how much may wait for the disk before senders pause.
	unwrittenBytes = 16 << 20
	// parkedBytes is how much the sends that wait for a limit may hold, for one connection and for all,
	// before their connections are no longer read.
	parkedBytes, allParkedBytes = 16 << 20, 128 << 20
)

// Options are the parts that a broker is made of.
type Options struct {
	Settings Settings
	// Store has not been started. The broker closes it, also if New fails.
	Store store.Store
	// ShareOf, unless it is nil, returns the part of the store that limits a backlog, or nil. It must not block.
	ShareOf func(store.BacklogID) *store.Share
	// OpenSpool, unless it is nil, is called when memory first runs short, for an empty store that need not be durable.
	OpenSpool func() (store.Store, error)
	// Formats are those of all protocols. The broker writes its own messages in the first.
	Formats []message.Format
	Logger  *slog.Logger
	// DataDirectory, ConnectorURLs and URL are only reported to clients. Without a URL, the first connector's is the broker's.
	DataDirectory string
	ConnectorURLs []string
	URL           string
}

// Broker routes, stores and dispatches messages.
type Broker struct {
	options Options
	id      string
	since   time.Time
	log     *slog.Logger
	rules   atomic.Pointer[rules]

	store         store.Store
	spool         spool
	loader        *queue.Loader
	cached        *usage.Meter
	accounts      *accounts
	scheduler     scheduler
	branches      branches
	interruptions interruptions
	unburied      unburied
	// sequencer makes sequence numbers rise in the order in which the stores get them.
	sequencer    sync.Mutex
	lastSequence uint64
	// arrivals, which it guards too, remembers the messages from bridges that were not stored.
	arrivals    store.DuplicateIndex
	lastBacklog atomic.Uint64
	// strict orders the changes to topics with StrictOrder. Advisories have a pipeline apart from the broker's other
	// changes, so that they never wait for the disk.
	strict, advisories, own pipeline
	// ownID and ownSequence make the ids of the broker's own messages.
	ownID       message.ClientID
	ownSequence atomic.Int64

	memory, uncommitted, unwritten, parked, retained, retainedByDefault *usage.Meter
	discards                                                            [discardReasons]atomic.Int64
	droppedByPlugin                                                     atomic.Int64

	registry

	changedCounts   changedCounts
	dispatchStopped atomic.Bool

	stopping chan struct{}
	tasksMu  sync.Mutex // orders the start of tasks before Close
	tasks    sync.WaitGroup
}

// New starts a broker on what its store holds.
func New(options Options) (*Broker, error) {
	started, cached := "ID:"+rand.Text(), usage.NewMeter(0, nil)
	accounts := newAccounts()
	b := &Broker{
		options: options, id: cmp.Or(options.Settings.ID, started), since: time.Now(), log: options.Logger, store: options.Store,
		ownID: message.ClientID{Connection: started}, cached: cached, stopping: make(chan struct{}),
		accounts: accounts, loader: queue.NewLoader(cached, &accounts.queues),
		memory: usage.NewMeter(0, nil), uncommitted: usage.NewMeter(0, nil), retained: usage.NewMeter(0, nil),
		unwritten: usage.NewMeter(0, &accounts.transit.Accepted), parked: usage.NewMeter(0, nil), retainedByDefault: usage.NewMeter(0, nil),
		registry: registry{
			destinations: map[destination.Name]*target{}, durables: map[durableKey]*subscriber{},
			connections: map[string]*Connection{}, clientIDs: map[string]*Connection{},
			backlogs: map[store.BacklogID]*backlog{}, producerCounts: map[destination.Name]int{},
		},
	}
	contents := b.store.Start(b.completer())
	// Starting from the clock keeps the numbers of non-persistent messages from being used again after a restart.
	b.lastSequence = max(contents.LastSequence, uint64(time.Now().UnixMicro()))
	b.lastBacklog.Store(uint64(contents.LastBacklog))
	var t queue.Turn
	err := b.setRules(options.Settings)
	if err == nil {
		err = b.restore(&t, contents)
	}
	if err == nil {
		err = b.Reload(options.Settings)
	}
	if t.Finish(); err != nil {
		return nil, errors.Join(err, b.Close())
	}
	b.startHousekeeping()
	return b, nil
}

// Name returns the broker's name.
func (b *Broker) Name() string { return b.options.Settings.Name }

// ID returns the broker's id.
func (b *Broker) ID() string { return b.id }

// Format returns the format of the broker's own messages, for protocols that have none.
func (b *Broker) Format() message.Format { return b.options.Formats[0] }

// URL returns the address of the broker's first connector.
func (b *Broker) URL() string {
	if len(b.options.ConnectorURLs) == 0 {
		return "vm://" + b.Name()
	}
	return cmp.Or(b.options.URL, b.options.ConnectorURLs[0])
}

// StopDispatch is called before the connections are closed, so that what one hands back is not given to the next.
func (b *Broker) StopDispatch() { b.dispatchStopped.Store(true) }

// Close stops the broker and its stores. Its connections must have been closed.
func (b *Broker) Close() error {
	b.tasksMu.Lock()
	close(b.stopping)
	b.tasksMu.Unlock()
	b.tasks.Wait()
	b.loader.Close()
	queue.InTurn(b.storeChangedCounts)
	return errors.Join(b.store.Close(), b.spool.close())
}

// start runs a task that Close waits for, unless the broker is stopping.
func (b *Broker) start(task func()) {
	b.tasksMu.Lock()
	defer b.tasksMu.Unlock()
	if !b.isStopping() {
		b.tasks.Go(task)
	}
}

// after runs work when the delay has passed, unless the broker has stopped by then.
func (b *Broker) after(delay time.Duration, work func(*queue.Turn)) *time.Timer {
	return time.AfterFunc(delay, func() { b.start(func() { queue.InTurn(work) }) })
}

// nextID returns an id for a message of the broker's own, which no earlier run has used.
func (b *Broker) nextID() message.ID {
	return message.ID{Producer: b.ownID, Sequence: b.ownSequence.Add(1)}
}

// compose makes a message of the broker's own.
func (b *Broker) compose(t *queue.Turn, content message.Content) (*message.Message, error) {
	content.ID, content.InTime = b.nextID(), t.Now()
	return b.options.Formats[0].Compose(content)
}

// read visits stored messages.
func (b *Broker) read(from store.Store, keys []store.Key, visit func(store.Key, *message.Message) bool) error {
	var parseErr error
	err := from.Read(keys, func(key store.Key, code byte, payload []byte) bool {
		var m *message.Message
		if m, parseErr = b.parse(code, payload); parseErr != nil {
			parseErr = fmt.Errorf("%w: message %d: %w", store.ErrDamaged, store.SequenceOf(key), parseErr)
			return false
		}
		return visit(key, m)
	})
	return cmp.Or(err, parseErr)
}

func (b *Broker) parse(code byte, payload []byte) (_ *message.Message, err error) {
	defer panics.Recover("parse a stored message", &err)
	for _, format := range b.options.Formats {
		if format.Code() == code {
			return format.Parse(append([]byte(nil), payload...))
		}
	}
	return nil, fmt.Errorf("no protocol reads format %d", code)
}
