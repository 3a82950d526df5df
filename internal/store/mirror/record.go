package mirror

import (
	"bytes"
	"encoding/json"
	"fmt"
	"time"

	"github.com/godwit-mq/godwit/internal/store"
)

const recordVersion = 1

// storeFormat is the first store.NewestFormat that has records.
const storeFormat = 2

// The kinds of a record. A broker that runs without a Site passes over the first, and refuses to start on the second.
const wholeKind, partialKind = "site", "mirror"

// record is what a site keeps about itself. It is the definition, in JSON, of a backlog that holds no message.
type record struct {
	Version int    `json:"version"`
	Kind    string `json:"kind"`
	Role    Role   `json:"role"`
	lineage

	// ServedAt is renewed while a source serves.
	ServedAt time.Time `json:"servedAt,omitzero"`

	// CompleteAt and LastSequence are those of a mirror's last point. Later messages are not part of its copy yet, and
	// nor are the backlogs in Staged.
	CompleteAt   time.Time `json:"completeAt,omitzero"`
	LastSequence uint64    `json:"lastSequence,omitempty"`
	Staged       bitmap    `json:"staged,omitzero"`
	Missing      uint64    `json:"missing,omitempty"`
	// Removing has keys that count as removed, but were too many for the batch that stored this record.
	Removing map[store.BacklogID]bitmap `json:"removing,omitempty"`
}

// lineage tells which messages a store's sequence numbers stand for. A mirror has its source's.
type lineage struct {
	// History is made up when a store first serves as a source. Epoch goes up with each promotion.
	History string `json:"history,omitempty"`
	Epoch   uint64 `json:"epoch,omitempty"`
	// Backlog has the record, at both sites.
	Backlog store.BacklogID `json:"backlog,omitempty"`
}

func (l lineage) supersedes(other lineage) bool {
	return l.History == other.History && l.Epoch > other.Epoch
}

func (r record) definition() store.Definition {
	r.Version, r.Kind = recordVersion, wholeKind
	if r.Role == Mirror || len(r.Removing) > 0 {
		r.Kind = partialKind
	}
	data, _ := json.Marshal(r) //nolint:errchkjson // No field can fail: a time from the other site has been checked.
	return store.Definition{Backlog: r.Backlog, Data: data}
}

// recordOf returns the zero record if the contents have none.
func recordOf(contents store.Contents) (found record, _ error) {
	for _, backlog := range contents.Backlogs {
		if !isRecord(backlog.Definition) {
			continue
		}
		if err := json.Unmarshal(backlog.Definition, &found); err != nil {
			return record{}, fmt.Errorf("read the record of this site's role: %w", err)
		}
		if found.Version != recordVersion {
			return record{}, fmt.Errorf("the record of this site's role has version %d, and this Godwit reads only %d", found.Version, recordVersion)
		}
	}
	return found, nil
}

// isRecord looks only at the field after the version, as there may be a million definitions.
func isRecord(definition []byte) bool {
	_, rest, _ := bytes.Cut(definition, []byte(","))
	return bytes.HasPrefix(rest, []byte(`"kind":"`+wholeKind+`"`)) || bytes.HasPrefix(rest, []byte(`"kind":"`+partialKind+`"`))
}

// bitmap is a set in JSON. It does not change once it is in a record.
type bitmap struct{ *store.Keys }

func (b bitmap) MarshalText() ([]byte, error) {
	text, err := b.ToBase64()
	return []byte(text), err
}

func (b *bitmap) UnmarshalText(text []byte) error {
	b.Keys = new(store.Keys)
	_, err := b.FromBase64(string(text))
	return err
}
