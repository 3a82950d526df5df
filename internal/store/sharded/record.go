package sharded

import (
	"bytes"
	"encoding/gob"
	"errors"
	"fmt"
	"slices"

	"github.com/godwit-mq/godwit/internal/message"
	"github.com/godwit-mq/godwit/internal/store"
)

// recordID is the backlog whose definition is a shard's record. No broker gives it out, and none can read it, so none
// serves a shard as if it were a whole store.
const recordID store.BacklogID = 0

// recordPrefix has the version of the format. A record in encoding/gob follows it.
const recordPrefix = "one of several journals, format 1\n"

// record is what a shard holds beside its backlogs. Only the main shard's has more than Round.
type record struct {
	// Round numbers the last round of several parts that the shard has stored.
	Round uint64
	// Shards lists the others. LastSequence and LastBacklog cover those that have been deleted.
	Shards       []string
	LastSequence uint64
	LastBacklog  store.BacklogID
	// Parts are the others' parts of that round. The payloads of their messages are in Payloads, by sequence number.
	Parts    map[string]part
	Payloads map[uint64][]byte
}

type part struct {
	// First says that the shard was made for this round.
	First   bool
	Defines []store.Definition
	Adds    []partAdd
	Removes []store.Ref
	Drops   []store.BacklogID
}

// partAdd is a store.Add without its payload. The names of its fields are those of the format.
type partAdd struct {
	Sequence uint64
	Format   byte
	Targets  []store.Target
	Origin   message.ID
}

func (r *record) include(parts map[*shard]*store.Batch, created []*shard) {
	r.Parts, r.Payloads = map[string]part{}, map[uint64][]byte{}
	for owner, batch := range parts {
		adds := make([]partAdd, len(batch.Adds))
		for i, add := range batch.Adds {
			adds[i] = partAdd{add.Sequence, add.Format, add.Targets, add.Origin.Flatten()}
			r.Payloads[add.Sequence] = add.Payload
		}
		r.Parts[owner.name] = part{slices.Contains(created, owner), batch.Defines, adds, batch.Removes, batch.Drops}
	}
}

// owedTo returns a shard's part of the round, or nil unless the shard's contents lack that.
func (r *record) owedTo(shard string, contents store.Contents) (*store.Batch, error) {
	own, err := recordIn(contents)
	if err != nil {
		return nil, err
	}
	p, involved := r.Parts[shard]
	switch {
	case isNew(contents) && !p.First && slices.Contains(r.Shards, shard):
		return nil, errors.New("its files are missing; mount its disk or put them back, or restore a backup into a new store")
	case isNew(contents) && !involved: // A crash came between its making and its listing.
	case !involved || own.Round >= r.Round:
		return nil, nil
	}
	return r.batch(p, contents.LastSequence), nil
}

// batch returns a part as its shard is to store it. After a repair, that may have some of the messages already.
func (r *record) batch(p part, lastSequence uint64) *store.Batch {
	batch := &store.Batch{Defines: p.Defines, Removes: p.Removes, Drops: p.Drops, Purpose: store.Accepted}
	for _, add := range p.Adds {
		if add.Sequence > lastSequence {
			batch.Adds = append(batch.Adds, store.Add{
				Sequence: add.Sequence, Format: add.Format, Payload: r.Payloads[add.Sequence], Targets: add.Targets, Origin: store.OriginOf(add.Origin),
			})
		}
	}
	return batch
}

func (r record) encode() store.Definition {
	data := bytes.NewBufferString(recordPrefix)
	_ = gob.NewEncoder(data).Encode(r) // Neither its fields nor the buffer can fail.
	return store.Definition{Backlog: recordID, Data: data.Bytes()}
}

// recordIn returns the zero record for a shard that has none.
func recordIn(contents store.Contents) (r record, _ error) {
	held, found := contents.Backlogs[recordID]
	if !found {
		return r, nil
	}
	data, known := bytes.CutPrefix(held.Definition, []byte(recordPrefix))
	if !known {
		return r, errors.New("it was written by another version of Godwit")
	}
	if err := gob.NewDecoder(bytes.NewReader(data)).Decode(&r); err != nil {
		return r, fmt.Errorf("read its record: %w", err)
	}
	return r, nil
}

// Shards returns those that the contents of a main shard list.
func Shards(main store.Contents) ([]string, error) {
	r, err := recordIn(main)
	return r.Shards, err
}
