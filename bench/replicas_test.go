package main

import (
	"strings"
	"testing"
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
}
