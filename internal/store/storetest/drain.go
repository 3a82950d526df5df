package storetest

import (
	"errors"
	"testing/synctest"
	"time"

	"github.com/godwit-mq/godwit/internal/store"
)

// FillEachPurpose adds messages to backlogs for one purpose after another, each until the store refuses it. Before
// the purpose restBefore, it leaves the store a minute for its housekeeping, so it needs a simulated clock. It fails the
// test unless every purpose after Sending still finds room, and returns the keys.
func (d *Driver) FillEachPurpose(restBefore store.Purpose, payload string, backlogs ...store.BacklogID) (keys []store.Key) {
	d.t.Helper()
	for purpose := store.Sending; purpose <= store.Completing; purpose++ {
		if purpose == restBefore {
			time.Sleep(time.Minute)
			synctest.Wait()
		}
		before := len(keys)
		for {
			add := d.Message(payload, backlogs...)
			err := d.Try(&store.Batch{Adds: []store.Add{add}, Purpose: purpose})
			if errors.Is(err, store.ErrFull) {
				break
			}
			if err != nil {
				d.t.Fatalf("purpose %d ended with %v", purpose, err)
			}
			keys = append(keys, add.Sequence)
		}
		if purpose != store.Sending && len(keys) == before {
			d.t.Fatalf("no room was left for purpose %d", purpose)
		}
	}
	return keys
}
