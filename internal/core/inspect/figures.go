// Package inspect describes the broker to operators: its figures, its clients, and why a destination's messages do not
// move. It changes nothing, and every result is a copy.
package inspect

import (
	"cmp"
	"math"
	"slices"
	"time"

	"github.com/godwit-mq/godwit/internal/core/broker"
	"github.com/godwit-mq/godwit/internal/core/deadletter"
	"github.com/godwit-mq/godwit/internal/core/policy"
	"github.com/godwit-mq/godwit/internal/core/retain"
	"github.com/godwit-mq/godwit/internal/core/scheduler"
	"github.com/godwit-mq/godwit/internal/core/txn"
	"github.com/godwit-mq/godwit/internal/destination"
	"github.com/godwit-mq/godwit/internal/queue"
)

// Inspector describes one broker. As a broker.Observer it keeps the totals that outlast connections and destinations.
type Inspector struct {
	broker       *broker.Broker
	scheduler    *scheduler.Scheduler
	transactions *txn.Manager
	deadLetters  *deadletter.Handler
	retainer     *retain.Retainer
	since        time.Time

	// The registry guards admitted, the connections since the start, and removed, the traffic of destinations that have gone.
	admitted int64
	removed  Figures
}

// New returns the inspector of a broker and its features.
func New(b *broker.Broker, s *scheduler.Scheduler, transactions *txn.Manager, deadLetters *deadletter.Handler, retainer *retain.Retainer) *Inspector {
	return &Inspector{broker: b, scheduler: s, transactions: transactions, deadLetters: deadLetters, retainer: retainer, since: time.Now()}
}

// Observe implements broker.Observer.
func (in *Inspector) Observe(_ *queue.Turn, e broker.Event) {
	switch e.Kind {
	case broker.ConnectionOpened:
		in.admitted++
	case broker.DestinationRemoved:
		in.removed.addTraffic(e.Destination.Counters())
	}
}

// Figures are the statistics of a destination, or the totals of several.
type Figures struct {
	// Size counts the messages that wait and those in flight.
	Size, InFlight, Cached                     int64
	Enqueued, Dispatched, Dequeued, Expired    int64
	EnqueuedBytes, SmallestBytes, LargestBytes int64
	Consumers, Producers                       int64
	// Forwarded counts those of Dequeued that a bridge has taken.
	Forwarded int64
	// Redelivered is that of queue.Counters.
	Redelivered int64
	// Damaged counts the waiting messages that are known to be unreadable.
	Damaged int64
	// The waits are from arrival to dispatch, in milliseconds.
	TotalWait, ShortestWait, LongestWait int64
}

// Figures returns the totals of the existing destinations that a name, pattern or composite stands for.
func (in *Inspector) Figures(names destination.Name) Figures {
	r := in.broker.RLock()
	defer r.RUnlock()
	return total(r, r.Matching(names)...)
}

func total(r *broker.Registry, destinations ...*broker.Destination) (f Figures) {
	for _, d := range destinations {
		f.add(d.Counters())
		f.Consumers += int64(d.Consumers())
		f.Producers += int64(r.ProducerCount(d.Name))
		if d.Backlog != nil {
			f.Cached += int64(d.Backlog.Queue.Status().Cached)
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
	f.Forwarded += c.Forwarded.Load()
	f.Redelivered += c.Redelivered.Load()
	f.Expired += c.Expired.Load()
	f.EnqueuedBytes += c.EnqueuedBytes.Load()
	f.TotalWait += c.TotalWait.Load()
	f.LargestBytes = max(f.LargestBytes, c.LargestBytes.Load())
	f.LongestWait = max(f.LongestWait, c.LongestWait.Load())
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
func (in *Inspector) Resources() Resources {
	b, limits := in.broker, in.broker.Rules().Limits
	return Resources{
		Memory: Usage{b.Quota.Memory.Used(), limits.MemoryBytes},
		Store:  Usage{b.Log.StoreUsage(), limits.StoreBytes},
		Temp:   Usage{b.Log.SpoolUsage(), limits.TempBytes},
	}
}

// Accounts returns, by name, the usage of the memory that is limited beside the backlogs' own. It takes no lock of the broker's.
func (in *Inspector) Accounts() map[string]Usage {
	type account interface {
		Used() int64
		Limit() int64
	}
	q, usages := in.broker.Quota, map[string]Usage{}
	for name, a := range map[string]account{
		"transactions": q.Uncommitted, "reading": &q.Transit.Reading, "accepted": &q.Transit.Accepted,
		"leaving": &q.Transit.Leaving, "copies": &q.Transit.Copies, "output": &q.Transit.Queued,
		"unacknowledged": &q.Queues.InFlight, "objects": q.Objects, "topics": q.Topics, "groups": q.Queues.Groups,
		"indexes": &q.Queues.Indexes, "retroactive": q.Recovery, "cache": q.Cached, "unwritten": q.Unwritten,
		"waiting_sends": q.Blocked,
	} {
		usages[name] = Usage{a.Used(), a.Limit()}
	}
	return usages
}

// StoreHeadroom returns how much more may be stored before some destination's senders are held back. share is the usage
// and limit of the part of the store that is asked about. It takes no lock of the broker's.
func (in *Inspector) StoreHeadroom(share Usage) int64 {
	bytes := int64(math.MaxInt64)
	for _, p := range in.broker.Rules().AllPolicies() {
		for _, usage := range [...]Usage{share, in.Resources().Store} {
			if limit := p.StoreBytes(usage.LimitBytes); limit > 0 {
				bytes = min(bytes, limit-usage.Bytes)
			}
		}
	}
	return bytes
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
func (in *Inspector) Summary() Summary {
	b := in.broker
	s := Summary{
		Since: in.since, DataDirectory: b.Options.DataDirectory, ConnectorURLs: b.Options.ConnectorURLs,
		Resources: in.Resources(), Jobs: in.scheduler.Count(), Branches: in.transactions.PreparedCount(),
	}
	r := b.RLock()
	s.Figures, s.Admitted = in.removed, in.admitted
	for c := range r.Connections() {
		s.Connections++
		s.Consumers += int64(c.Consumers.Len())
		s.Producers += int64(len(c.Producers))
	}
	backlogs, destinations := r.Backlogs(), r.Destinations()
	r.RUnlock()
	s.Damaged = in.scheduler.Damaged() + in.retainer.Damaged + in.transactions.Damaged()
	for _, bl := range backlogs {
		if bl.Subscription != nil && !bl.Name.IsAdvisory() {
			s.Size += bl.Queue.Counters.Size.Load()
			s.Damaged += bl.Queue.Counters.Damaged.Load()
			if bl.Durable {
				s.Durables++
			}
		}
	}
	for _, d := range destinations {
		s.add(d.Counters())
		if d.Backlog != nil {
			s.Queues++
		} else {
			s.Topics++
		}
	}
	return s
}

// DestinationState describes a destination. A topic's Size is that of the subscriptions that name only it.
type DestinationState struct {
	Name destination.Name
	Figures
	Memory Usage
	// DiskBytes covers the same backlogs as Size.
	DiskBytes
	Paused bool
	// DeadLetters is set if the name is one that a dead-letter strategy gives.
	DeadLetters bool
	// BlockedSends counts those that have had to wait for a limit, and BlockedMillis adds up their waits.
	BlockedSends, BlockedMillis int64
	// Overlong counts the sends that have taken a transaction past maxUncommittedCount.
	Overlong int64
	Policy   *policy.Policy
}

// Destinations describes all destinations, in no order. It locks the registry for only a few at a time, so that no
// client waits long to connect or subscribe.
func (in *Inspector) Destinations() []DestinationState {
	const perLock = 128
	r := in.broker.RLock()
	all := r.Destinations()
	r.RUnlock()
	states := make([]DestinationState, 0, len(all))
	for some := range slices.Chunk(all, perLock) {
		r := in.broker.RLock()
		for _, d := range some {
			states = append(states, in.stateOf(r, d))
		}
		r.RUnlock()
	}
	return states
}

// Destination describes one destination.
func (in *Inspector) Destination(name destination.Name) (DestinationState, error) {
	r := in.broker.RLock()
	defer r.RUnlock()
	d, err := r.Existing(name)
	if err != nil {
		return DestinationState{}, err
	}
	return in.stateOf(r, d), nil
}

func (in *Inspector) memoryOf(d *broker.Destination) Usage {
	return Usage{d.Memory.Used(), cmp.Or(d.Memory.Limit(), in.broker.Quota.Memory.Limit())}
}

func (in *Inspector) stateOf(r *broker.Registry, d *broker.Destination) DestinationState {
	s := DestinationState{Name: d.Name, Figures: total(r, d), Memory: in.memoryOf(d), Policy: d.Policy(), Overlong: d.Overlong.Load()}
	s.BlockedSends, s.BlockedMillis = d.BlockedSends.Load(), d.BlockedMillis.Load()
	if d.Backlog == nil {
		for _, bl := range d.OwnBacklogs() {
			s.Size += bl.Queue.Counters.Size.Load()
			s.Damaged += bl.Queue.Counters.Damaged.Load()
			s.addBacklog(bl.Backlog)
		}
		return s
	}
	s.addBacklog(d.Backlog.Backlog)
	status := d.Backlog.Queue.Status()
	s.Size, s.InFlight, s.Paused = status.Size, status.Size-status.Waiting, status.Suspended
	s.DeadLetters = in.broker.Rules().NamesDeadLetters(d.Name)
	return s
}
