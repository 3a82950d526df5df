package main

import (
	"crypto/rand"
	"errors"
	"maps"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
)

// replicas is Godwit as a group of three on this machine. The broker that is measured is the leader.
const replicas contestant = "replicated"

// replicaRows are the workloads that it runs: those with many persistent sends in flight.
var replicaRows = []string{"persistent-16-4", "persistent-16-0", "stomp-persistent"}

// replicaTarget is the share of one node's rate that it should reach.
const replicaTarget = 1.0 / 3

// startFollowers launches two replicas, and makes the broker's next process the third. That one has the first address,
// so it bootstraps the group and leads it.
func (b *broker) startFollowers() (stop func() error, err error) {
	free, err := freeAddresses([]protocol{"first", "second", "third"})
	if err != nil {
		return nil, err
	}
	peers := slices.Sorted(maps.Values(free))
	shared := slices.Concat(b.environment, []string{"REPLICA_PEERS=" + strings.Join(peers, ","), "REPLICA_SECRET=" + rand.Text()})
	environmentAt := func(address string) []string { return slices.Concat(shared, []string{"REPLICA_BIND=" + address}) }
	b.environment = environmentAt(peers[0])

	var running []*exec.Cmd
	stop = func() (err error) {
		for _, command := range running {
			err = errors.Join(err, command.Process.Kill())
			_ = command.Wait() // It reports the kill.
		}
		return err
	}
	for i, address := range peers[1:] {
		follower := broker{entrant: replicas, tools: b.tools, home: filepath.Join(b.home, "follower-"+strconv.Itoa(i))}
		line := godwitCommand(b.tools, follower.home)
		command := exec.CommandContext(b.ctx, line[0], line[1:]...)
		command.Stdout, command.Stderr, command.Env = b.log, b.log, environmentAt(address)
		if err = follower.configure(); err == nil {
			err = b.launch(command)
		}
		if err != nil {
			return nil, errors.Join(err, stop())
		}
		running = append(running, command)
	}
	return stop, nil
}

// replicaTable compares the rates of three replicas and of one node. It is empty unless both were measured.
func (r *results) replicaTable(chosen []workload) string {
	var rows [][]string
	for _, w := range chosen {
		rate := r.row(w, w.figures[0])
		if three, one := rate.samples[replicas], rate.samples[godwit]; len(three) > 0 && len(one) > 0 {
			share := three.median() / one.median()
			rows = append(rows, []string{rate.title, strconv.FormatFloat(share, 'f', 2, 64), "a third" + verdict(share >= replicaTarget)})
		}
	}
	if len(rows) == 0 {
		return ""
	}
	return "\n### Three replicas on one machine\n\n" + markdownTable([]string{"Workload", "Share of one node's rate", "Target"}, rows)
}
