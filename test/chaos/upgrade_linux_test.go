//go:build !race

package chaos

import (
	"net"
	"slices"
	"syscall"
	"testing"
)

// firstRelease is the one before this. Its leader takes no relayed clients.
const firstRelease = "610f0cc"

func TestARollingUpgradeUnderLoadLosesNothing(t *testing.T) {
	old := release(t, firstRelease)
	binary := isolate(t)
	if binary == "" {
		return
	}
	w := newWorkload(newGroup(t, setup{first: old, current: binary, attributes: smallSegments}))
	stop := w.start()
	w.restore()
	replace := func(n *node, program string) {
		n.end(syscall.SIGTERM)
		n.binary = program
		w.restore()
		w.awaitWhole()
	}

	leader := w.leader()
	for _, follower := range w.except(leader) {
		replace(follower, binary)
		conn, err := net.Dial("tcp", follower.address+":61616")
		if err == nil {
			must(t, conn.Close())
		}
		// A busy machine can cause an election at any time, after which the port is rightly open.
		if err == nil && w.logged("became leader") == 1 {
			t.Errorf("%s takes clients for a leader that cannot serve them", follower.address)
		}
	}
	// The new release leads the old one for a while.
	for replace(leader, old); w.leader() == leader; {
		replace(leader, old)
	}
	replace(leader, binary)
	upgraded := w.now()
	w.await("a relayed client is served", func() bool {
		return slices.ContainsFunc(w.operations(), func(o Operation) bool { return o.Confirmed && o.Relayed && o.Began > upgraded })
	})

	stop()
	history := w.conclude()
	t.Logf("%d messages in the end, after %v", len(history.Final), w.now())
	expectNone(t, "the group", history.Check())
}
