package tally

import (
	"testing"

	"github.com/godwit-mq/godwit/internal/store"
)

// A tally that cannot be read is counted again, so no sample store would show that.
func TestTheSampleOfVersionOneSparesAllReading(t *testing.T) {
	const sample = "\x01" + "\x05\x02\x03\xac\x02" + "\x03\x00\x01\x07"
	var stored store.Keys
	stored.AddMany([]store.Key{5, 6, 7, 10})
	var counted Tally
	if uncounted := counted.Restore([]byte(sample), &stored); !uncounted.IsEmpty() || counted.Size() != (Size{4, 307}) {
		t.Errorf("counted %+v, and left %v", counted.Size(), uncounted)
	}
}
