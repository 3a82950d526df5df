package main

import (
	"io"
	"slices"
	"strings"
	"testing"
)

func TestFlagsChooseBrokersAndWorkloads(t *testing.T) {
	chosen, err := parseOptions([]string{"-brokers", "godwit,stock", "-workloads", "^persistent-16"}, io.Discard)
	if err != nil {
		t.Fatal(err)
	}
	if want := []contestant{godwit, stock}; !slices.Equal(chosen.brokers, want) {
		t.Errorf("got brokers %v, want %v", chosen.brokers, want)
	}
	if len(chosen.workloads) != 2 || chosen.workloads[0].name != "persistent-16-4" {
		t.Errorf("got workloads %v", chosen.workloads)
	}
}

func TestBadFlagsAreNamed(t *testing.T) {
	for _, argument := range []string{
		"-brokers=rabbit", "-brokers=", "-workloads=(", "-workloads=nothing", "-size=7", "-duration=0s",
		"-warmup=-1s", "-runs=0", "-godwit-backlog=5", "-secure", "-jdbc=x", "-store=x", "-store=memory",
		"-sync-delay=-1ms", "-limit=0s", "-scale=0", "-baseline=x", "-brokers=baseline", "extra",
	} {
		name, _, _ := strings.Cut(argument, "=")
		if _, err := parseOptions([]string{argument}, io.Discard); err == nil || !strings.Contains(err.Error(), name) {
			t.Errorf("%s gave %v", argument, err)
		}
	}
}
