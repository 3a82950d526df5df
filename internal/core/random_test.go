package core

import (
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/godwit-mq/godwit/internal/core/policy"
	"github.com/godwit-mq/godwit/internal/info"
	"github.com/godwit-mq/godwit/internal/message"
	"github.com/godwit-mq/godwit/internal/queue"
)

var seeds = flag.Uint64("seeds", 40, "how many seeds the model test runs")

const (
	modelSweep = time.Second
	modelTopic = "topic://VirtualTopic.T"
	fedQueue   = "Consumer.A.VirtualTopic.T"
)

var modelQueues = []string{"work.plain", "work.ranked", fedQueue}

// actor is a client with at most one consumer and one transaction.
type actor struct {
	*client
	name   string
	reader *reader
	deal   *deal
}

// play drives the broker and the model with the same random operations.
type play struct {
	model
	*rand.Rand
}

func TestDispatchFollowsTheModel(t *testing.T) {
	for seed := range *seeds {
		t.Run(fmt.Sprint("seed=", seed), func(t *testing.T) {
			scenario(t, func(r *rig) { prepareModel(r, seed) }, func(t *testing.T, r *rig) {
				p := &play{model{t: t, rig: r, heaps: map[string]*heap{}}, rand.New(rand.NewPCG(seed, 0))}
				p.run()
			})
		})
	}
}

func prepareModel(r *rig, seed uint64) {
	if seed%10 == 9 {
		r.useJournal()
	}
	usual := &r.settings.DefaultPolicy
	usual.MemoryBytes, usual.ExpirePeriod, usual.Dispatch.StrictOrder = 4<<10, modelSweep, seed%4 == 3
	r.setPolicy("work.ranked", func(p *policy.Policy) { *p = *usual; p.Prioritized = true })
	for _, name := range modelQueues {
		r.settings.Destinations = append(r.settings.Destinations, named(name))
	}
}

func pick[T any](p *play, choices ...T) T { return choices[p.IntN(len(choices))] }

func (p *play) newHeap(name string) *heap {
	p.heaps[name] = &heap{name: name, prioritized: name == "work.ranked", items: map[int64]*item{}, owners: map[string]ownership{}}
	return p.heaps[name]
}

func (p *play) run() {
	for _, name := range modelQueues {
		p.newHeap(name)
	}
	p.connectAll()
	// Half a millisecond off the sweeps, and on no expiry, keeps the test clear of ties.
	time.Sleep(modelSweep/2 + time.Millisecond/2)
	var operations []func(*actor)
	for _, weighted := range []struct {
		weight    int
		operation func(*actor)
	}{
		{40, p.send}, {40, p.open}, {80, p.acknowledge}, {15, p.see}, {10, p.poison}, {15, p.pull}, {10, p.congest},
		{12, p.begin}, {25, p.complete}, {6, p.resolve}, {12, p.closeReader}, {4, p.reconnect}, {2, p.unsubscribe},
		{4, func(*actor) { p.checkContents(p.heaps[pick(p, modelQueues...)]) }},
		{3, func(*actor) { time.Sleep(6 * modelSweep) }}, {1, p.restart},
	} {
		operations = append(operations, slices.Repeat([]func(*actor){weighted.operation}, weighted.weight)...)
	}
	for range 600 {
		a := pick(p, p.actors...)
		pick(p, operations...)(a)
		a.turn.Finish()
		p.rest()
	}
	p.finish()
}

func (p *play) connectAll() {
	p.rig.Quota.Cached.SetLimit(pick[int64](p, 1, 8<<10, 1<<20))
	p.actors = nil
	for _, name := range []string{"ann", "bob", "cat", "dan", "eve", "fay"} {
		p.actors = append(p.actors, &actor{client: p.rig.connect(name), name: name})
	}
}

func (p *play) send(a *actor) {
	to := pick(p, "work.plain", "work.plain", "work.ranked", modelTopic, "work.plain,work.ranked,"+modelTopic)
	var answers []*answer
	for range 1 + p.IntN(8) {
		m := p.rig.message(to, with("colour", 1+p.Int32N(2)), sized(p.IntN(2000)), func(c *message.Content) {
			c.Persistent, c.Priority = p.IntN(2) == 0, pick[uint8](p, 0, 4, 4, 9)
			c.GroupID, c.GroupSequence = pick(p, "", "", "", "x", "y", "z"), pick[int32](p, 0, 0, 0, 0, 0, -1)
			if p.IntN(6) == 0 {
				c.Expiration = time.Now().Add(5*modelSweep).UnixMilli() - 100
			}
		})
		if a.deal != nil {
			answers, a.deal.sends = append(answers, a.post(m, a.deal.id)), append(a.deal.sends, m)
		} else {
			answers = append(answers, a.post(m, noTransaction))
			p.arrive(m)
		}
	}
	a.rest()
	for _, answer := range answers {
		must(p.t, answer.err())
	}
}

func (p *play) open(a *actor) {
	if a.reader != nil {
		return
	}
	r := &reader{model: &p.model, colour: pick[int32](p, 0, 0, 0, 1, 2)}
	from := pick(p, "work.plain", "work.plain", "work.ranked", "work.*", "work.plain,work.ranked", fedQueue, modelTopic, "topic://VirtualTopic.>")
	r.described = info.Consumer{Destination: named(from), Prefetch: pick[int32](p, 0, 1, 2, 5, 20), Priority: pick[int8](p, 0, 0, 5)}
	colour := r.colour
	switch h := p.heaps[a.name]; {
	case r.described.Destination.Kind.IsTopic():
		if h == nil {
			h = p.newHeap(a.name)
			h.topic, h.durable, h.colour = true, p.IntN(2) == 0, colour
		}
		if colour, r.colour, r.heaps = h.colour, 0, []*heap{h}; h.durable {
			r.described.Subscription, r.described.Destination = a.name, named([]string{modelTopic, "topic://VirtualTopic.*"}[a.name[0]%2])
		}
	case p.heaps[from] != nil:
		r.heaps, r.described.Exclusive = []*heap{p.heaps[from]}, p.IntN(10) == 0
	default:
		r.heaps = []*heap{p.heaps["work.plain"], p.heaps["work.ranked"]}
	}
	if colour != 0 {
		r.described.Selector = fmt.Sprintf(pick(p, "colour = %d", "colour + 0 = %d"), colour)
		if r.heaps[0].durable {
			r.described.Selector = fmt.Sprint("colour = ", colour)
		}
	}
	for _, h := range r.heaps {
		if h.readers = append(h.readers, r); h.exclusive() == r {
			clear(h.owners)
		}
	}
	var err error
	r.Consumer, err = a.Subscribe(&a.turn, r.described, r)
	must(p.t, err)
	a.reader = r
}

// choose picks a run of the messages that the actor holds and has not acknowledged.
func (p *play) choose(a *actor) (run []*item, span queue.Range) {
	if a.reader == nil {
		return nil, span
	}
	run = slices.DeleteFunc(slices.Clone(a.reader.held), func(i *item) bool { return i.claimed })
	if len(run) == 0 {
		return nil, span
	}
	run = run[:1+p.IntN(len(run))]
	if p.IntN(3) == 0 {
		run = run[p.IntN(len(run)):]
	}
	return run, queue.Range{First: run[0].mark, Last: run[len(run)-1].mark, Count: len(run)}
}

func (p *play) acknowledge(a *actor) {
	run, span := p.choose(a)
	if run == nil {
		return
	}
	// A subscription that is not durable has no use for transactions: it cannot take a message back.
	id := noTransaction
	if h := run[0].heap; a.deal != nil && (!h.topic || h.durable) {
		id, a.deal.acks = a.deal.id, append(a.deal.acks, run...)
	}
	for _, i := range run {
		if i.seen, i.claimed = true, true; id.IsZero() {
			i.remove()
		}
	}
	must(p.t, a.reader.Acknowledge(&a.turn, span, id))
}

func (p *play) see(a *actor) {
	if run, span := p.choose(a); run != nil {
		for _, i := range a.reader.held[:slices.Index(a.reader.held, run[len(run)-1])+1] {
			i.seen = true
		}
		a.reader.MarkDelivered(&a.turn, span.Last)
	}
}

func (p *play) poison(a *actor) {
	run, span := p.choose(a)
	for _, i := range run {
		if i.remove(); !i.heap.topic || i.heap.durable && i.Persistent {
			p.dead = append(p.dead, i.ID.Sequence)
		}
	}
	if run != nil {
		a.reader.Reject(&a.turn, span, "poison")
	}
}

func (p *play) pull(a *actor) {
	r := a.reader
	if r == nil || r.described.Prefetch > 0 || r.Congested() {
		return
	}
	r.credit = 1 + p.IntN(3)
	wait, drains := pick(p, 0, queue.Forever), r.drains.Load()
	r.Grant(&a.turn, r.credit, wait)
	a.turn.Finish()
	if p.rest(); wait == 0 {
		same(p.t, "ends of a pull", r.drains.Load()-drains, int64(min(r.credit, 1)))
		r.credit = 0
	}
}

func (p *play) congest(a *actor) {
	if a.reader != nil && a.reader.congested.Swap(!a.reader.Congested() && p.IntN(2) == 0) {
		a.Resume(&a.turn)
	}
}

func (p *play) begin(a *actor) {
	if a.deal == nil {
		a.deal = &deal{id: a.begin(p.IntN(2) == 0)}
	}
}

func (p *play) complete(a *actor) {
	d := a.deal
	switch a.deal = nil; {
	case d == nil:
	case d.id.XA && p.IntN(2) == 0:
		if must(p.t, a.do(prepare, d.id)); len(d.sends)+len(d.acks) > 0 {
			p.prepared = append(p.prepared, d)
		}
	default:
		p.end(a, d, commitNow, p.IntN(3) > 0)
	}
}

func (p *play) resolve(a *actor) {
	same(p.t, "prepared branches", len(a.inDoubt()), len(p.prepared))
	if len(p.prepared) > 0 {
		p.end(a, p.prepared[0], commitPrepared, p.IntN(3) > 0)
		p.prepared = p.prepared[1:]
	}
}

func (p *play) end(a *actor, d *deal, request step, commits bool) {
	if !commits {
		d.undo()
		must(p.t, a.do(rollback, d.id))
		return
	}
	for _, m := range d.sends {
		p.arrive(m)
	}
	for _, i := range d.acks {
		i.remove()
	}
	must(p.t, a.do(request, d.id))
}

func (d *deal) undo() {
	for _, i := range d.acks {
		if i.claimed = false; i.holder == nil || i.holder.closed {
			i.release()
		}
	}
}

// forgetReader closes the actor's consumer in the model.
func (p *play) forgetReader(a *actor) {
	r := a.reader
	if a.reader = nil; r == nil {
		return
	}
	r.closed = true
	for _, h := range r.heaps {
		h.readers = slices.DeleteFunc(h.readers, func(other *reader) bool { return other == r })
		maps.DeleteFunc(h.owners, func(_ string, owner ownership) bool { return owner.reader == r })
		if h.topic && !h.durable {
			delete(p.heaps, h.name)
		}
	}
	for _, i := range slices.Clone(r.held) {
		if !i.claimed {
			i.release()
		}
	}
}

func (p *play) closeReader(a *actor) {
	if r := a.reader; r != nil {
		p.forgetReader(a)
		r.Close(&a.turn, queue.Delivered{})
	}
}

func (p *play) reconnect(a *actor) {
	if a.deal != nil {
		// The rollback comes first, and could hand the consumer a message that an earlier one left in the transaction.
		if slices.ContainsFunc(a.deal.acks, func(i *item) bool { return i.holder != a.reader }) {
			p.closeReader(a)
			a.turn.Finish()
			p.rest()
		}
		a.deal.undo()
	}
	p.forgetReader(a)
	a.disconnect()
	a.client, a.deal = p.rig.connect(a.name), nil
}

func (p *play) unsubscribe(a *actor) {
	if h := p.heaps[a.name]; h != nil && len(h.readers) == 0 {
		delete(p.heaps, a.name)
		must(p.t, a.Unsubscribe(&a.turn, a.name, info.Sharing{}))
	}
}

func (p *play) restart(*actor) {
	for _, a := range p.actors {
		if p.forgetReader(a); a.deal != nil {
			a.deal.undo()
		}
	}
	p.rig.stop()
	synctest.Wait()
	p.log = nil
	for _, h := range p.heaps {
		maps.DeleteFunc(h.items, func(_ int64, i *item) bool {
			i.holder, i.overtaken = nil, false
			return !i.Persistent
		})
	}
	for _, d := range p.prepared {
		d.sends = slices.DeleteFunc(d.sends, func(m *message.Message) bool { return !m.Persistent })
	}
	time.Sleep(modelSweep / 2)
	p.rig.start()
	time.Sleep(modelSweep / 2)
	p.connectAll()
}

// finish consumes all that is left, after which the broker must hold nothing.
func (p *play) finish() {
	for _, a := range p.actors {
		p.reconnect(a)
		p.rest()
		p.unsubscribe(a)
	}
	for a := p.actors[0]; len(p.prepared) > 0; p.rest() {
		p.resolve(a)
	}
	c := p.rig.connect("last")
	for _, name := range modelQueues {
		p.checkContents(p.heaps[name])
		same(p.t, "left in "+name, len(c.consume(name, 7).drain()), len(p.heaps[name].items))
		same(p.t, "the size of "+name, p.rig.size(name), 0)
	}
	dead := c.consume(deadLetterQueue, 50).drain()
	sameList(p.t, "dead letters", slices.Sorted(slices.Values(dead)), slices.Sorted(slices.Values(p.dead))...)
	if p.rig.wantNothingHeld(); p.rig.disk.Store != nil {
		same(p.t, "bytes in the store", p.rig.disk.Usage(), 0)
	}
}
