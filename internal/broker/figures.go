package broker

import (
	"cmp"
	"time"

	"github.com/godwit-mq/godwit/internal/destination"
	"github.com/godwit-mq/godwit/internal/queue"
)

// Figures are the statistics of a destination, or the totals of several.
type Figures struct {
	// Size counts the messages that wait and those in flight.
	Size, InFlight, Cached                     int64
	Enqueued, Dispatched, Dequeued, Expired    int64
	EnqueuedBytes, SmallestBytes, LargestBytes int64
	Consumers, Producers                       int64
	// Damaged counts the waiting messages that are known to be unreadable.
	Damaged int64
	// The waits are from arrival to dispatch, in milliseconds.
	TotalWait, ShortestWait, LongestWait int64
}

// Figures returns the totals of the existing destinations that a name, pattern or composite stands for.
func (b *Broker) Figures(names destination.Name) Figures {
	b.mu.RLock()
	defer b.mu.RUnlock()
	return b.figures(b.matching(names))
}

func (b *Broker) figures(targets []*target) (f Figures) {
	for _, d := range targets {
		f.add(d.counters())
		f.Consumers += int64(d.consumers())
		if f.Producers += int64(b.producerCounts[d.name]); d.backlog != nil {
			f.Cached += int64(d.backlog.queue.Status().Cached)
		}
	}
	return f
}

func (f *Figures) add(c *queue.Counters) {
	f.Size += c.Size.Load()
	f.InFlight += c.InFlight.Load()
	f.Damaged += c.Damaged.Load()
	f.addTraffic(c)
}

// addTraffic adds the figures that outlast the messages.
func (f *Figures) addTraffic(c *queue.Counters) {
	if enqueued := c.Enqueued.Load(); enqueued > 0 {
		if smallest := c.SmallestBytes.Load(); f.Enqueued == 0 || smallest < f.SmallestBytes {
			f.SmallestBytes = smallest
		}
		f.Enqueued += enqueued
	}
	if dispatched := c.Dispatched.Load(); dispatched > 0 {
		if shortest := c.ShortestWait.Load(); f.Dispatched == 0 || shortest < f.ShortestWait {
			f.ShortestWait = shortest
		}
		f.Dispatched += dispatched
	}
	f.Dequeued += c.Dequeued.Load()
	f.Expired += c.Expired.Load()
	f.EnqueuedBytes += c.EnqueuedBytes.Load()
	f.TotalWait += c.TotalWait.Load()
	f.LargestBytes, f.LongestWait = max(f.LargestBytes, c.LargestBytes.Load()), max(f.LongestWait, c.LongestWait.Load())
}

// Usage is how much of a resource is in use. A limit of 0 is none.
type Usage struct{ Bytes, LimitBytes int64 }

// Percent is 0 without a limit.
func (u Usage) Percent() int {
	if u.LimitBytes == 0 {
		return 0
	}
	return int(u.Bytes * 100 / u.LimitBytes)
}

// Resources are the broker's usages.
type Resources struct{ Memory, Store, Temp Usage }

// Resources takes no lock of the broker's.
func (b *Broker) Resources() Resources {
	limits := b.rules.Load().Limits
	return Resources{Usage{b.memory.Used(), limits.MemoryBytes}, Usage{b.store.Usage(), limits.StoreBytes}, Usage{b.spool.usage(), limits.TempBytes}}
}

// Summary is the state of the whole broker.
type Summary struct {
	// Figures include the traffic of destinations that have been removed. Size covers queues and subscriptions.
	Figures
	Since                                    time.Time
	Queues, Topics, Durables, Jobs, Branches int
	Connections, Admitted                    int64
	Resources
	DataDirectory string
	ConnectorURLs []string
}

// Summary adds up the broker's figures. It takes no queue's lock.
func (b *Broker) Summary() Summary {
	s := Summary{
		Since: b.since, DataDirectory: b.options.DataDirectory, ConnectorURLs: b.options.ConnectorURLs,
		Resources: b.Resources(), Jobs: b.scheduler.count(),
	}
	b.branches.eachPrepared(func(*transaction) { s.Branches++ })
	b.mu.RLock()
	s.Figures, s.Connections, s.Admitted = b.retired, int64(len(b.connections)), b.admitted
	for _, c := range b.connections {
		s.Consumers += int64(len(c.consumers))
		s.Producers += int64(len(c.producers))
	}
	for _, bl := range b.backlogs {
		if bl.subscriber != nil && !isAdvisory(bl.describe()) {
			s.Damaged += bl.queue.Counters.Damaged.Load()
			if s.Size += bl.queue.Counters.Size.Load(); bl.durable {
				s.Durables++
			}
		}
	}
	targets := b.allTargets()
	b.mu.RUnlock()
	s.Damaged += b.scheduler.countDamaged() + b.retainer.damaged
	for _, d := range targets {
		if s.add(d.counters()); d.backlog != nil {
			s.Queues++
		} else {
			s.Topics++
		}
	}
	return s
}

// allTargets lists the destinations. The registry is locked.
func (b *Broker) allTargets() []*target {
	targets := make([]*target, 0, len(b.destinations))
	for _, d := range b.destinations {
		targets = append(targets, d)
	}
	return targets
}

// DestinationState describes a destination. A topic's Size is that of the subscriptions that name only it.
type DestinationState struct {
	Name destination.Name
	Figures
	Memory Usage
	Paused bool
	// DeadLetters is set if the name is one that a dead-letter strategy gives.
	DeadLetters bool
}

// Destinations describes all destinations, in no order. It holds the registry for only a few at a time, so that it
// never keeps a writer waiting, and the senders behind that.
func (b *Broker) Destinations() []DestinationState {
	const perLock = 128
	b.mu.RLock()
	targets := b.allTargets()
	b.mu.RUnlock()
	states := make([]DestinationState, len(targets))
	for start := 0; start < len(targets); start += perLock {
		b.mu.RLock()
		for i := start; i < min(start+perLock, len(targets)); i++ {
			states[i] = b.stateOf(targets[i])
		}
		b.mu.RUnlock()
	}
	return states
}

// Destination describes one destination.
func (b *Broker) Destination(name destination.Name) (DestinationState, error) {
	b.mu.RLock()
	defer b.mu.RUnlock()
	d, err := b.existing(name)
	if err != nil {
		return DestinationState{}, err
	}
	return b.stateOf(d), nil
}

// existing finds a destination by the name that an operator gives. The registry is locked.
func (b *Broker) existing(name destination.Name) (*target, error) {
	if d := b.destinations[b.rules.Load().canonical(name)]; d != nil {
		return d, nil
	}
	return nil, fail(ErrNoDestination, "%s does not exist", name)
}

func (b *Broker) memoryOf(d *target) Usage {
	return Usage{d.memory.Used(), cmp.Or(d.memory.Limit(), b.memory.Limit())}
}

func (b *Broker) stateOf(d *target) DestinationState {
	s := DestinationState{Name: d.name, Memory: b.memoryOf(d)}
	s.add(d.counters())
	if s.Producers = int64(b.producerCounts[d.name]); d.backlog != nil {
		status := d.backlog.queue.Status()
		s.Size, s.InFlight = status.Size, status.Size-status.Waiting
		s.Cached, s.Consumers, s.Paused = int64(status.Cached), int64(status.Consumers), status.Suspended
		s.DeadLetters = b.rules.Load().namesDeadLetters(d.name)
		return s
	}
	for subscriber := range d.subscribers {
		if s.Consumers += int64(subscriber.consumers); subscriber.exact {
			s.Size += subscriber.backlog.queue.Counters.Size.Load()
			s.Damaged += subscriber.backlog.queue.Counters.Damaged.Load()
		}
	}
	return s
}
