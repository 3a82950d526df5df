package usage

import (
	"sync"
	"testing"
	"testing/synctest"
)

func isClosed(room <-chan struct{}) bool {
	select {
	case <-room:
		return true
	default:
		return false
	}
}

func TestRoomOpensWhenAChildGivesBytesBackOrTheLimitRises(t *testing.T) {
	for name, relieve := range map[string]func(parent, child *Meter){
		"bytes": func(_, child *Meter) { child.Add(-1) },
		"limit": func(parent, _ *Meter) { parent.SetLimit(11) },
	} {
		parent := NewMeter(10, nil)
		child := NewMeter(0, parent)
		child.Add(10)
		room := parent.Room()
		if child.Full() || !parent.Full() || isClosed(room) {
			t.Fatalf("%s: only the parent should be full", name)
		}
		if relieve(parent, child); !isClosed(room) {
			t.Fatalf("%s: the waiter was not woken", name)
		}
	}
}

// A lost wake-up leaves the bubble deadlocked, which fails the test.
func TestNoWaiterIsLeftBehind(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		meter := NewMeter(1, nil)
		var users sync.WaitGroup
		for range 8 {
			users.Go(func() {
				for range 5000 {
					<-meter.Room()
					meter.Add(1)
					meter.Add(-1)
				}
			})
		}
		if users.Wait(); meter.Used() != 0 {
			t.Fatalf("%d bytes are left", meter.Used())
		}
	})
}
