package journal

import "testing"

func TestAStartAfterAKillReadsNoMoreForTenTimesTheMessages(t *testing.T) {
	const segmentBytes = 64 << 10
	for _, count := range []int{400, 4000} {
		simulate(t, simulatedOptions(segmentBytes), func(t *testing.T, r *rig) {
			keys := r.sendMany(count, 1)
			r.rest()
			keys = append(keys, r.sendMany(10, 1)...)
			d := r.kill()
			r = start(t, d, simulatedOptions(segmentBytes))
			d.Mutex.Lock()
			read := d.BytesRead
			if d.Mutex.Unlock(); read > 4*segmentBytes {
				t.Errorf("with %d messages, the start read %d bytes", count, read)
			}
			r.expectKeys(1, keys)
		})
	}
}
