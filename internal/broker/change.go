package broker

import (
	"errors"
	"sync"

	"github.com/godwit-mq/godwit/internal/message"
	"github.com/godwit-mq/godwit/internal/queue"
	"github.com/godwit-mq/godwit/internal/store"
)

// Done is told the outcome of an operation, exactly once: perhaps before the operation returns, perhaps on another
// goroutine, and perhaps under locks. It must only take note; the turn can defer anything more.
type Done func(t *queue.Turn, err error)

// change is something that happens whole or not at all: messages arrive in backlogs, and others leave them.
// It is built, committed, and applied once the stores have it.
type change struct {
	broker   *Broker
	turn     *queue.Turn // valid until commit
	pipeline *pipeline
	peer     Peer // nil unless a client has asked for the change
	routing

	parcels []parcel
	// settles are the claimed deliveries that end with the change.
	settles []*queue.Delivery
	// defines is stored after edit, and drops is deleted.
	defines, drops *backlog
	edit           func(*definition)
	// sync has the change wait until everything before it is durable, even if it has nothing to store.
	sync bool
	// after is deferred if the change succeeds.
	after []func(*queue.Turn)
	done  Done
	// numbered runs under the sequencer, once the parcels have their numbers. undo runs if the store refuses the change.
	numbered, undo []func()

	stored, spooled store.Batch
	targets         []store.Target
	bytes           int64
	awaited         int // guarded by the pipeline
}

// parcel is one message and the backlogs that get it.
type parcel struct {
	message *message.Message
	origin  message.ID
	puts    []put
	// onStored, unless it is nil, is told the message's key in a backlog without a queue.
	onStored func(store.Key)
	sequence uint64
	add      int // its index in the stored batch, or -1
	// repeated is set if a bridge has sent it before, and it is not stored.
	repeated bool
}

type put struct {
	backlog *backlog
	entry   *queue.Entry
	rank    uint8
}

// errMustWrite asks for a change to be built again with the registry locked for writing.
var errMustWrite = errors.New("the registry has to change")

// makeChange builds a change and commits it, all under one lock of the registry. If building fails, it returns the error
// and does not call done. build may be called twice.
func (b *Broker) makeChange(t *queue.Turn, p *pipeline, done Done, build func(*change) error) error {
	err := b.makeChangeOnce(t, p, false, done, build)
	if errors.Is(err, errMustWrite) {
		err = b.makeChangeOnce(t, p, true, done, build)
	}
	return err
}

func (b *Broker) makeChangeOnce(t *queue.Turn, p *pipeline, write bool, done Done, build func(*change) error) error {
	if write {
		b.mu.Lock()
		defer b.mu.Unlock()
	} else {
		b.mu.RLock()
		defer b.mu.RUnlock()
	}
	ch := b.newChange(t, p)
	ch.mayWrite = write
	if err := ch.build(build); err != nil {
		ch.recycle()
		return err
	}
	ch.commit(done)
	return nil
}

var changes = sync.Pool{New: func() any { return new(change) }}

func (b *Broker) newChange(t *queue.Turn, p *pipeline) *change {
	ch, _ := changes.Get().(*change)
	if ch.broker, ch.turn, ch.pipeline = b, t, p; p != nil {
		ch.peer = p.peer
	}
	return ch
}

// recycle keeps the change's slices for another, unless they have grown large.
func (ch *change) recycle() {
	const keptParcels = 1024
	if len(ch.parcels) > keptParcels {
		return
	}
	for i := range ch.parcels {
		ch.parcels[i] = parcel{puts: emptied(ch.parcels[i].puts)}
	}
	*ch = change{
		parcels: ch.parcels[:0], targets: ch.targets[:0],
		stored:  store.Batch{Adds: emptied(ch.stored.Adds), Removes: ch.stored.Removes[:0]},
		routing: routing{matched: emptied(ch.matched), published: emptied(ch.published), foremost: ch.foremost},
	}
	changes.Put(ch)
}

func emptied[T any](list []T) []T {
	clear(list)
	return list[:0]
}

// addParcel returns the index of a new parcel.
func (ch *change) addParcel(m *message.Message, origin message.ID) int {
	i := len(ch.parcels)
	if i < cap(ch.parcels) {
		ch.parcels = ch.parcels[:i+1]
	} else {
		ch.parcels = append(ch.parcels, parcel{})
	}
	ch.parcels[i].message, ch.parcels[i].origin = m, origin
	return i
}

// addHidden stores a message in a backlog without a queue.
func (ch *change) addHidden(bl *backlog, m *message.Message, origin message.ID, onStored func(store.Key)) {
	p := &ch.parcels[ch.addParcel(m, origin)]
	p.puts, p.onStored = append(p.puts, put{backlog: bl, entry: &queue.Entry{Message: m, Tier: queue.InStore}}), onStored
}

// commit numbers the messages and hands the change to the stores. The caller must not touch it afterwards.
func (ch *change) commit(done Done) {
	ch.done = done
	ch.retain()
	for _, d := range ch.settles {
		if d.Stored() {
			ch.stored.Removes = append(ch.stored.Removes, store.Ref{Backlog: backlogOf(d).id, Key: d.Key()})
		}
	}
	if !ch.handToStores() {
		ch.pipeline.arrive(ch.turn, ch)
	}
}

// handToStores reports whether a store has the change, and so will complete it.
func (ch *change) handToStores() bool {
	b := ch.broker
	b.sequencer.Lock()
	defer b.sequencer.Unlock()
	ch.writeDefinitions()
	for i := range ch.parcels {
		b.lastSequence++
		ch.write(&ch.parcels[i], b.lastSequence)
	}
	if ch.sender != nil && ch.sender.isBridge() {
		ch.auditUnstored()
		ch.keepOrder()
	}
	for _, step := range ch.numbered {
		step()
	}
	toStore, toSpool := ch.sync || !isEmpty(&ch.stored), !isEmpty(&ch.spooled)
	if ch.awaited = 1; toStore && toSpool {
		ch.awaited++
	}
	b.unwritten.Add(ch.bytes)
	ch.stored.Owner, ch.spooled.Owner = ch, ch
	ch.pipeline.enter(ch)
	if toStore {
		b.store.Append(&ch.stored)
	}
	if toSpool {
		b.spool.get().Append(&ch.spooled)
	}
	return toStore || toSpool
}

func isEmpty(batch *store.Batch) bool {
	return len(batch.Adds)+len(batch.Removes)+len(batch.Defines)+len(batch.Drops) == 0
}

func (ch *change) writeDefinitions() {
	if bl := ch.defines; bl != nil && !bl.dropped {
		if ch.edit != nil {
			ch.edit(&bl.definition)
		}
		ch.stored.Defines = append(ch.stored.Defines, bl.definition.encode(bl.id))
	}
	if bl := ch.drops; bl != nil {
		if bl.dropped = true; bl.durable {
			ch.stored.Drops = append(ch.stored.Drops, bl.id)
		}
		if bl.inSpool {
			ch.spooled.Drops = append(ch.spooled.Drops, bl.id)
		}
	}
}

// write adds a parcel to the batches of the homes that it has.
func (ch *change) write(p *parcel, sequence uint64) {
	p.sequence, p.add = sequence, -1
	// A message that is not stored counts too, as it may have to wait behind one that is.
	ch.bytes += p.message.Size()
	for _, put := range p.puts {
		put.backlog.expected.Add(1)
	}
	if targets := ch.targetsOf(p, queue.InStore); len(targets) > 0 {
		p.add = len(ch.stored.Adds)
		ch.add(&ch.stored, p, targets, p.origin)
	}
	if targets := ch.targetsOf(p, queue.InSpool); len(targets) > 0 {
		ch.add(&ch.spooled, p, targets, message.ID{})
	}
}

func (ch *change) add(batch *store.Batch, p *parcel, targets []store.Target, origin message.ID) {
	m := p.message
	batch.Adds = append(batch.Adds, store.Add{Sequence: p.sequence, Format: m.Format.Code(), Payload: m.Wire, Targets: targets, Origin: origin})
}

// targetsOf lists the backlogs that keep the parcel in a home, and defines what the home has to know of them first.
// A definition is a batch of its own, so that it holds even if this change is refused.
func (ch *change) targetsOf(p *parcel, home queue.Tier) []store.Target {
	b, start := ch.broker, len(ch.targets)
	for _, put := range p.puts {
		bl := put.backlog
		if put.entry.Tier != home || bl.dropped {
			continue
		}
		ch.targets = append(ch.targets, store.Target{Backlog: bl.id, Rank: put.rank})
		if home == queue.InSpool && !bl.inSpool {
			bl.inSpool = true
			b.spool.get().Append(&store.Batch{Defines: []store.Definition{{Backlog: bl.id}}})
		}
		if home == queue.InStore && p.message.Expiration > 0 && !bl.definition.MayExpire && bl.queue != nil {
			bl.definition.MayExpire = true
			b.store.Append(&store.Batch{Defines: []store.Definition{bl.definition.encode(bl.id)}})
		}
	}
	return ch.targets[start:]
}
