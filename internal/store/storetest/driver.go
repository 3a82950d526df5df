package storetest

import (
	"errors"
	"slices"
	"testing"

	"github.com/godwit-mq/godwit/internal/message"
	"github.com/godwit-mq/godwit/internal/store"
)

// Origin returns the id of a message from the named connection's producer.
func Origin(connection string, sequence int64) store.Origin {
	return store.OriginOf(message.ID{Producer: message.ClientID{Connection: connection, Session: 1, Value: 1}, Sequence: sequence})
}

// Driver runs a store for a test.
type Driver struct {
	store.Store
	// Contents is what the store started with.
	Contents store.Contents
	// Admissions counts the steps that were admitted.
	Admissions int

	t        testing.TB
	sequence uint64
}

// Drive starts s. The Owner of each batch must be a func(), which is called when the batch completes.
func Drive(t testing.TB, s store.Store) *Driver {
	contents := s.Start(func(batches []*store.Batch) {
		for _, batch := range batches {
			batch.Owner.(func())()
		}
	})
	return &Driver{Store: s, Contents: contents, t: t, sequence: contents.LastSequence}
}

// Try appends a batch, and returns its outcome.
func (d *Driver) Try(batch *store.Batch) error {
	return d.Begin(batch).Wait()
}

// Do appends a batch that must succeed, and waits for it.
func (d *Driver) Do(batch *store.Batch) *store.Batch {
	d.t.Helper()
	if err := d.Try(batch); err != nil {
		d.t.Fatal(err)
	}
	return batch
}

// Define creates backlogs.
func (d *Driver) Define(ids ...store.BacklogID) {
	d.t.Helper()
	var batch store.Batch
	for _, id := range ids {
		batch.Defines = append(batch.Defines, store.Definition{Backlog: id, Data: []byte("backlog")})
	}
	d.Do(&batch)
}

// Message returns the next message, of rank 0, so that its sequence number is its key.
func (d *Driver) Message(payload string, backlogs ...store.BacklogID) store.Add {
	d.sequence++
	add := store.Add{Sequence: d.sequence, Payload: []byte(payload)}
	for _, id := range backlogs {
		add.Targets = append(add.Targets, store.Target{Backlog: id})
	}
	return add
}

// Send stores a message and returns its key.
func (d *Driver) Send(payload string, backlogs ...store.BacklogID) store.Key {
	d.t.Helper()
	return d.Do(&store.Batch{Adds: []store.Add{d.Message(payload, backlogs...)}}).Adds[0].Sequence
}

// IsDuplicate sends a message from origin to no backlog, and reports whether the store had seen it.
func (d *Driver) IsDuplicate(origin store.Origin) bool {
	d.t.Helper()
	add := d.Message("")
	add.Origin = origin
	return d.Do(&store.Batch{Adds: []store.Add{add}}).Adds[0].Duplicate
}

// Fill sends payload to backlog 1 until the store is full, and returns the keys that it took.
func (d *Driver) Fill(payload string) (keys []store.Key) {
	d.t.Helper()
	for range 100_000 {
		add := d.Message(payload, 1)
		if err := d.Try(&store.Batch{Adds: []store.Add{add}}); errors.Is(err, store.ErrFull) {
			return keys
		} else if err != nil {
			d.t.Fatal(err)
		}
		keys = append(keys, add.Sequence)
	}
	d.t.Fatal("the store never filled")
	return nil
}

// Payloads reads keys.
func (d *Driver) Payloads(keys ...store.Key) (payloads []string) {
	d.t.Helper()
	err := d.Read(keys, func(_ store.Key, _ byte, payload []byte) bool {
		payloads = append(payloads, string(payload))
		return true
	})
	if err != nil {
		d.t.Fatal(err)
	}
	return payloads
}

// Play makes a step without waiting for it. When a batch completes as the model says, it calls done.
func (d *Driver) Play(step Step, done func()) {
	if step.Lone {
		d.Remove(step.Batch.Removes[0])
		return
	}
	batch := step.Fresh()
	batch.Prepare()
	batch.Owner = func() {
		if batch.Err != nil {
			d.t.Error(batch.Err)
			return
		}
		for i, add := range batch.Adds {
			if add.Duplicate != step.Batch.Adds[i].Duplicate {
				d.t.Errorf("message %d has Duplicate %t", add.Sequence, add.Duplicate)
			}
		}
		done()
	}
	d.Append(batch)
	if batch.Admitted {
		d.Admissions++
		d.checkAdmitted(step.Batch)
	}
}

// checkAdmitted is given the model's copy of a batch that may not be written yet.
func (d *Driver) checkAdmitted(batch store.Batch) {
	for _, add := range batch.Adds {
		if add.Duplicate {
			d.t.Errorf("message %d was admitted, but is a duplicate", add.Sequence)
		}
		mayBeGone := len(batch.Removes)+len(batch.Drops) > 0
		if !mayBeGone && !slices.Equal(d.Payloads(add.Sequence), []string{string(add.Payload)}) {
			d.t.Errorf("message %d was admitted, but cannot be read", add.Sequence)
		}
	}
}

// Stop closes the store, which must succeed.
func (d *Driver) Stop() {
	d.t.Helper()
	if err := d.Close(); err != nil {
		d.t.Fatal(err)
	}
}
