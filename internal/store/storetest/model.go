package storetest

import (
	"bytes"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"

	"github.com/godwit-mq/godwit/internal/store"
)

// Model is the contract in its plainest form. It shares no logic with the stores, and never refuses or forgets.
type Model struct {
	definitions  map[store.BacklogID]string
	refs         map[store.Ref]bool
	messages     map[uint64]store.Add
	origins      map[store.Origin]bool
	lastSequence uint64
	lastBacklog  store.BacklogID
}

// NewModel returns an empty model.
func NewModel() *Model {
	return &Model{
		definitions: make(map[store.BacklogID]string),
		refs:        make(map[store.Ref]bool),
		messages:    make(map[uint64]store.Add),
		origins:     make(map[store.Origin]bool),
	}
}

// Apply makes a batch's changes, and sets Duplicate as a store should.
func (m *Model) Apply(batch *store.Batch) {
	for _, definition := range batch.Defines {
		m.definitions[definition.Backlog] = string(definition.Data)
		m.lastBacklog = max(m.lastBacklog, definition.Backlog)
	}
	for i, add := range batch.Adds {
		batch.Adds[i].Duplicate = add.Origin != store.Origin{} && m.origins[add.Origin]
	}
	for _, add := range batch.Adds {
		if add.Duplicate {
			continue
		}
		m.origins[add.Origin], m.messages[add.Sequence], m.lastSequence = true, add, add.Sequence
		for _, target := range add.Targets {
			if _, defined := m.definitions[target.Backlog]; defined {
				m.refs[store.Ref{Backlog: target.Backlog, Key: store.KeyOf(target.Rank, add.Sequence)}] = true
			}
		}
	}
	for _, ref := range batch.Removes {
		delete(m.refs, ref)
	}
	for _, id := range batch.Drops {
		delete(m.definitions, id)
		maps.DeleteFunc(m.refs, func(ref store.Ref, _ bool) bool { return ref.Backlog == id })
	}
}

// Contents returns what a store should start with.
func (m *Model) Contents() store.Contents {
	contents := store.Contents{Backlogs: make(map[store.BacklogID]store.Backlog), LastSequence: m.lastSequence, LastBacklog: m.lastBacklog}
	for id, definition := range m.definitions {
		contents.Backlogs[id] = store.Backlog{Definition: []byte(definition), Keys: new(store.Keys)}
	}
	for ref := range m.refs {
		contents.Backlogs[ref.Backlog].Keys.Add(ref.Key)
	}
	return contents
}

// CheckPayloads reads every key of contents from s, and compares it with the message that the model was given.
func (m *Model) CheckPayloads(s store.Store, contents store.Contents) error {
	for id, backlog := range contents.Backlogs {
		keys := backlog.Keys.ToArray()
		err := s.Read(keys, func(key store.Key, format byte, payload []byte) bool {
			want := m.messages[store.SequenceOf(key)]
			if key != keys[0] || format != want.Format || !bytes.Equal(payload, want.Payload) {
				return false
			}
			keys = keys[1:]
			return true
		})
		if err != nil {
			return err
		}
		if len(keys) > 0 {
			return fmt.Errorf("message %d of backlog %d is missing or wrong", store.SequenceOf(keys[0]), id)
		}
	}
	return nil
}

// Describe prints contents, so that equal contents give equal text.
func Describe(contents store.Contents) string {
	var text strings.Builder
	fmt.Fprintf(&text, "last sequence %d, last backlog %d", contents.LastSequence, contents.LastBacklog)
	for _, id := range slices.Sorted(maps.Keys(contents.Backlogs)) {
		fmt.Fprintf(&text, "\n%d %q %x", id, contents.Backlogs[id].Definition, contents.Backlogs[id].Keys.ToArray())
	}
	return text.String()
}

// Step is one call on a store.
type Step struct {
	// Batch has Duplicate set as the store should set it.
	Batch store.Batch
	// Lone says that the batch is one removal, to be made with Remove.
	Lone bool
}

// Fresh returns a copy of the batch for a store to have.
func (s Step) Fresh() *store.Batch {
	batch := s.Batch
	batch.Adds = slices.Clone(batch.Adds)
	for i := range batch.Adds {
		batch.Adds[i].Duplicate = false
	}
	return &batch
}

// Workload makes random steps: sends, resends, transactions and removals, which leave a few messages to linger.
type Workload struct {
	// Model has had all the steps so far.
	Model *Model

	random   *rand.Rand
	sequence uint64
	backlogs []store.BacklogID
	waiting  []store.Ref
}

// NewWorkload returns the workload that seed stands for.
func NewWorkload(seed uint64) *Workload {
	return &Workload{Model: NewModel(), random: rand.New(rand.NewPCG(seed, 0))}
}

// Next returns another step.
func (w *Workload) Next() (step Step) {
	batch := &step.Batch
	switch choice := w.random.IntN(100); {
	case len(w.backlogs) < 2 || choice < 3:
		w.backlogs = append(w.backlogs, w.Model.lastBacklog+1)
		batch.Defines = []store.Definition{{Backlog: w.Model.lastBacklog + 1, Data: w.bytes(20)}}
		w.add(batch, w.random.IntN(2))
	case choice < 5:
		batch.Defines = []store.Definition{{Backlog: w.backlog(), Data: w.bytes(20)}}
	case choice < 7:
		dropped := w.backlog()
		w.add(batch, w.random.IntN(2))
		w.backlogs = slices.DeleteFunc(w.backlogs, func(id store.BacklogID) bool { return id == dropped })
		batch.Drops = []store.BacklogID{dropped}
	case choice < 9:
	case choice < 40:
		w.add(batch, 1)
	case choice < 55:
		w.add(batch, w.random.IntN(4))
		w.remove(batch, w.random.IntN(16))
	default:
		w.remove(batch, 1)
		step.Lone = len(batch.Removes) == 1
	}
	batch.Admit, batch.Unhurried = w.sequence%4 > 0, w.sequence%3 > 0
	w.Model.Apply(batch)
	return step
}

func (w *Workload) backlog() store.BacklogID { return w.backlogs[w.random.IntN(len(w.backlogs))] }

func (w *Workload) bytes(limit int) []byte {
	data := make([]byte, w.random.IntN(limit))
	for i := range data {
		data[i] = byte(w.random.Uint32())
	}
	return data
}

func (w *Workload) add(batch *store.Batch, count int) {
	for range count {
		w.sequence += 1 + w.random.Uint64N(3)
		add := store.Add{Sequence: w.sequence, Format: byte(w.random.Uint32()), Payload: w.bytes(300)}
		if w.random.IntN(50) == 0 {
			add.Payload = w.bytes(6000)
		}
		if w.random.IntN(4) > 0 {
			add.Origin = Origin(fmt.Sprint("producer-", w.random.IntN(3)), w.random.Int64N(10+int64(w.sequence)/2))
			if add.Origin.Sequence%3 == 0 {
				add.Origin = store.ScopedOrigin(add.Origin.Flatten(), "login", "queue")
			}
		}
		for range 1 + w.random.IntN(2) {
			target := store.Target{Backlog: w.backlog(), Rank: uint8(w.random.IntN(2) * store.MaxRank)}
			add.Targets = append(add.Targets, target)
			if w.random.IntN(15) > 0 {
				w.waiting = append(w.waiting, store.Ref{Backlog: target.Backlog, Key: store.KeyOf(target.Rank, add.Sequence)})
			}
		}
		batch.Adds = append(batch.Adds, add)
	}
}

func (w *Workload) remove(batch *store.Batch, count int) {
	for ; count > 0 && len(w.waiting) > 0; count-- {
		at := w.random.IntN(min(len(w.waiting), 5))
		batch.Removes = append(batch.Removes, w.waiting[at])
		w.waiting = slices.Delete(w.waiting, at, at+1)
	}
}
