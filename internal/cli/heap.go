package cli

import (
	"os"
	"runtime/debug"
)

// paceCollector lets the heap grow between collections by 32 MiB and a third of what is live, unless GOGC is set.
// Go's default of doubling suits a broker at neither end: a tiny heap would be collected for each few thousand messages,
// and a full one would take twice its memory limit.
//
// The ballast gives the fixed part. It is never touched, so it takes no memory; the caller keeps it alive.
func paceCollector() (ballast []byte) {
	const percent, ballastBytes = 33, 96 << 20
	if os.Getenv("GOGC") != "" {
		return nil
	}
	debug.SetGCPercent(percent)
	return make([]byte, ballastBytes)
}
