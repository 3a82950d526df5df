//go:build unix

package main

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"slices"
	"syscall"
	"testing"
	"time"

	"github.com/godwit-mq/godwit/internal/store/sql/sqltest"
)

var failovers = flag.Int("failovers", 0, "how many failovers of each kind are timed")

// The time runs from the kill of the master until the standby has confirmed a send, with default settings. Package chaos
// times the replicated store.
func TestFailoverTime(t *testing.T) {
	if *failovers == 0 {
		t.Skip("this test needs -failovers")
	}
	t.Run("disk", func(t *testing.T) {
		timeFailovers(t, time.Second, func(t *testing.T) replicas {
			pair, _ := sharing(t, `<kahaDB directory=%q/>`)
			return pair
		})
	})
	t.Cleanup(sqltest.Stop)
	for _, locker := range []struct {
		name   string
		spread time.Duration
	}{{"database-locker", time.Second}, {"lease-database-locker", 5 * time.Second}} {
		t.Run(locker.name, func(t *testing.T) {
			sqltest.Each(t, func(t *testing.T, server *sqltest.Server) {
				timeFailovers(t, locker.spread, func(t *testing.T) replicas {
					url, element := server.NewDatabase(t).URL, "<locker><"+locker.name+"/></locker>"
					pair := replicas{newSQLSite(t, url, element), newSQLSite(t, url, element)}
					pair[0].start()
					pair[1].standBy()
					pair[1].awaitLockRole(false)
					return pair
				})
			})
		})
	}
}

// timeFailovers kills the first of each new pair at any time within the spread, so as not to keep step with its lock's timers.
func timeFailovers(t *testing.T, spread time.Duration, newPair func(*testing.T) replicas) {
	var times []time.Duration
	for i := range *failovers {
		t.Run(fmt.Sprint(i+1), func(t *testing.T) {
			pair, orders := newPair(t), &stream{to: "orders"}
			pair[:1].send(orders, 1000)
			time.Sleep(rand.N(spread))
			began := time.Now()
			pair[0].stop(syscall.SIGKILL)
			pair[1:].send(orders, orders.sent+1)
			times = append(times, time.Since(began).Round(time.Millisecond))
		})
	}
	if slices.Sort(times); len(times) > 0 {
		t.Logf("median %v, worst %v of %v", times[len(times)/2], slices.Max(times), times)
	}
}
