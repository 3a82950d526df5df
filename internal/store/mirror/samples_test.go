package mirror

import (
	"reflect"
	"testing"
	"time"

	"github.com/godwit-mq/godwit/internal/store"
)

// These are records of version 1, which must never change. Both sets have just the number 7.
const (
	sourceSample = `{"version":1,"kind":"site","role":"source","history":"h","epoch":2,"backlog":3,"servedAt":"2027-01-02T03:04:05Z"}`
	mirrorSample = `{"version":1,"kind":"mirror","role":"mirror","history":"h","epoch":2,"backlog":3,"completeAt":"2027-01-02T03:04:05Z",` +
		`"lastSequence":9,"staged":"AQAAAAAAAAAAAAAAOjAAAAEAAAAAAAAAEAAAAAcA","missing":1,"removing":{"4":"AQAAAAAAAAAAAAAAOjAAAAEAAAAAAAAAEAAAAAcA"}}`
)

func TestTheSamplesOfASitesRecordAreRead(t *testing.T) {
	at, from, seven := time.Date(2027, 1, 2, 3, 4, 5, 0, time.UTC), lineage{History: "h", Epoch: 2, Backlog: 3}, bitmap{new(store.Keys)}
	seven.Add(7)
	for sample, want := range map[string]record{
		sourceSample: {Version: 1, Kind: wholeKind, Role: Source, lineage: from, ServedAt: at},
		mirrorSample: {
			Version: 1, Kind: partialKind, Role: Mirror, lineage: from, CompleteAt: at, LastSequence: 9, Missing: 1,
			Staged: seven, Removing: map[store.BacklogID]bitmap{4: seven},
		},
	} {
		got, err := recordOf(store.Contents{Backlogs: map[store.BacklogID]store.Backlog{3: {Definition: []byte(sample)}}})
		if err != nil || !reflect.DeepEqual(got, want) {
			t.Errorf("%s gave %+v and %v", sample, got, err)
		}
	}
}
