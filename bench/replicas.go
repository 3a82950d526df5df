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
	"time"

	"github.com/godwit-mq/godwit/internal/network/networktest"
)

const (
	// replicas is Godwit as a group of three on this machine. The broker that is measured is the leader.
	replicas contestant = "replicated"
	// distantReplicas is the same, with proxies that hold the bytes between them for replicaDelay each way.
	distantReplicas contestant = "replicated-1ms"
	replicaDelay               = time.Millisecond
)

// replicaRows are the workloads that they run: those with many persistent sends in flight.
var replicaRows = []string{"persistent-16-4", "persistent-16-0", "stomp-persistent"}

// replicaTarget is the share of one node's rate that they should reach.
const replicaTarget = 0.5

func (c contestant) isReplicated() bool { return c == replicas || c == distantReplicas }

// replicaAddresses gives, for each address by which a replica is known, the one that it listens on.
// A replica is known by the port that it listens on, so one behind a proxy has that port at another loopback address.
func (b *broker) replicaAddresses() (binds map[string]string, proxies []*networktest.Proxy, err error) {
	free, err := freeAddresses([]protocol{"first", "second", "third"})
	binds = map[string]string{}
	for _, address := range free {
		if b.entrant == replicas {
			binds[address] = address
			continue
		}
		proxy, err := networktest.NewProxy(replicaDelay)
		if err != nil {
			return nil, proxies, err
		}
		proxies = append(proxies, proxy)
		address = strings.TrimPrefix(proxy.URL(), "tcp://")
		binds[address] = strings.Replace(address, "127.0.0.1", "127.0.0.2", 1)
		proxy.Switch(binds[address])
	}
	return binds, proxies, err
}

// startFollowers launches two replicas, and makes the broker's next process the third. That one has the first address,
// so it bootstraps the group and leads it.
func (b *broker) startFollowers() (stop func() error, err error) {
	binds, proxies, err := b.replicaAddresses()
	var running []*exec.Cmd
	stop = func() (err error) {
		for _, command := range running {
			err = errors.Join(err, command.Process.Kill())
			_ = command.Wait() // It reports the kill.
		}
		for _, proxy := range proxies {
			err = errors.Join(err, proxy.Close())
		}
		return err
	}
	if err != nil {
		return nil, errors.Join(err, stop())
	}
	peers := slices.Sorted(maps.Keys(binds))
	shared := slices.Concat(b.environment, []string{"REPLICA_HOST=127.0.0.1", "REPLICA_PEERS=" + strings.Join(peers, ","), "REPLICA_SECRET=" + rand.Text()})
	environmentAt := func(address string) []string {
		return slices.Concat(shared, []string{"REPLICA_BIND=" + binds[address]})
	}
	b.environment = environmentAt(peers[0])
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
