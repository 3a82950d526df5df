package core

import (
	"errors"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/godwit-mq/godwit/internal/store"
	"github.com/godwit-mq/godwit/internal/store/memory"
)

var errPowerCut = errors.New("the power has failed")

// disk is a store that can be started again, and that can stall, fill up or lose power.
// It keeps no more than a store promises: whole batches, and the removals that came before one.
type disk struct {
	*memory.Store
	completer *store.Completer
	reads     atomic.Int64

	mu      sync.Mutex // guards what follows
	durable []store.Batch
	removes []store.Ref
	// cutIn, unless it is 0, counts down to the batch at which the power fails. With cutLate that batch is durable.
	cutIn         int
	cutLate, dead bool
	full, stalled bool
	waiting       []*store.Batch
	readErr       error
	// admits lets batches be dispatched early. synced is how much of durable is older than the stall.
	admits bool
	synced int
	// hurried counts the batches that have asked for a sync.
	hurried int
}

func (d *disk) set(edit func(*disk)) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if edit(d); !d.stalled {
		for _, batch := range d.waiting {
			d.completer.Complete(batch)
		}
		d.waiting, d.synced = nil, len(d.durable)
	}
}

func (d *disk) Start(completed func([]*store.Batch)) store.Contents {
	ignore := func([]*store.Batch) {}
	d.Store, d.completer = memory.New(memory.Options{}), store.NewCompleter(completed)
	d.dead, d.removes = false, nil
	d.Store.Start(ignore)
	for _, batch := range d.durable {
		d.Store.Append(&batch)
	}
	return d.Store.Start(ignore)
}

func (d *disk) Append(batch *store.Batch) {
	d.set(func(d *disk) {
		cut := d.cutIn == 1
		d.cutIn, d.waiting = max(d.cutIn-1, 0), append(d.waiting, batch)
		if d.full && len(batch.Adds) > 0 {
			batch.Err = store.ErrFull
		} else if !d.dead && (!cut || d.cutLate) {
			d.write(batch)
		}
		if d.dead = d.dead || cut; d.dead {
			batch.Err = errPowerCut
		}
		if d.admits && batch.Admit && batch.Err == nil && !slices.ContainsFunc(batch.Adds, func(a store.Add) bool { return a.Duplicate }) {
			batch.Admitted = true
		}
		if !batch.Admitted || !batch.Unhurried {
			d.hurried++
		}
	})
}

// sync completes what a stalled disk has been given, and leaves it stalled.
func (d *disk) sync() {
	d.set(func(d *disk) { d.stalled = false })
	d.set(func(d *disk) { d.stalled = true })
}

// cutPower loses what a stalled disk has been given since its last sync.
func (d *disk) cutPower() {
	d.set(func(d *disk) {
		d.durable, d.dead, d.stalled = d.durable[:d.synced], true, false
		for _, batch := range d.waiting {
			batch.Err = errPowerCut
		}
	})
}

func (d *disk) write(batch *store.Batch) {
	if d.Store.Append(batch); batch.Err != nil {
		return
	}
	kept := store.Batch{Defines: slices.Clone(batch.Defines), Adds: slices.Clone(batch.Adds),
		Removes: append(d.removes, batch.Removes...), Drops: slices.Clone(batch.Drops)}
	for i := range kept.Adds {
		kept.Adds[i].Targets = slices.Clone(kept.Adds[i].Targets)
	}
	d.durable, d.removes = append(d.durable, kept), nil
}

func (d *disk) Remove(ref store.Ref) {
	d.set(func(d *disk) {
		d.removes = append(d.removes, ref)
		d.Store.Remove(ref)
	})
}

func (d *disk) Read(keys []store.Key, visit func(store.Key, byte, []byte) bool) (err error) {
	d.reads.Add(1)
	if d.set(func(d *disk) { err = d.readErr }); err != nil {
		return err
	}
	return d.Store.Read(keys, visit)
}

func (d *disk) Close() error {
	d.set(func(d *disk) {
		if d.stalled = false; !d.dead {
			d.write(new(store.Batch))
		}
	})
	err := d.Store.Close()
	d.completer.Wait()
	return err
}

// writes counts the batches that have been written.
func (d *disk) writes() int {
	d.mu.Lock()
	defer d.mu.Unlock()
	return len(d.durable)
}
