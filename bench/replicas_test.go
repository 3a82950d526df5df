package main

import (
	"os"
	"strings"
	"testing"
	"time"
)

func TestReplicasAreComparedWithOneNode(t *testing.T) {
	rows := filter(workloads, replicas.takesPart)
	if len(rows) != len(replicaRows) {
		t.Fatalf("they run %d rows", len(rows))
	}
	measured := newResults(Sizes{})
	measured.add(replicas, "stomp-persistent/rate", 40)
	if text := report(measured, rows); strings.Contains(text, "over one node") {
		t.Errorf("without one node's rate: %s", text)
	}
	measured.add(godwit, "stomp-persistent/rate", 100)
	if text := report(measured, rows); !strings.Contains(text, "0.40× | 0.5× **missed**") {
		t.Error(text)
	}
	measured.add(relayedReplicas, "stomp-persistent/rate", 30)
	if text := report(measured, rows); !strings.Contains(text, "0.75× | 0.8× **missed**") {
		t.Error(text)
	}
}

func TestALeaderIsNotAwaitedOnceAFollowerHasEnded(t *testing.T) {
	follower := &broker{logPath: "follower.log", exited: make(chan *os.ProcessState, 1)}
	follower.exited <- nil
	// No port can have this number, so nothing is dialled.
	addresses := map[protocol]string{openWire: "127.0.0.1:65536"}
	leader := broker{addresses: addresses, launched: time.Now(), followers: []*broker{follower}}
	if err := leader.awaitListening(); err == nil || !strings.Contains(err.Error(), "see follower.log") {
		t.Errorf("the wait ended with %v", err)
	}
}
