package main

import (
	"bytes"
	"crypto/rand"
	"errors"
	"maps"
	"net"
	"os"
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
	// relayedReplicas is the group on this machine, with all clients connected to one of its followers.
	relayedReplicas contestant = "relayed"
)

// replicaRows are the workloads that they run: those with many persistent sends in flight.
var replicaRows = []string{"persistent-16-4", "persistent-16-0", "stomp-persistent"}

// replicaTarget is the share of one node's rate that they should reach.
const replicaTarget = 0.5

// relayTarget is the share of the group's rate that relayed clients should reach.
const relayTarget = 0.8

func (c contestant) isReplicated() bool {
	return c == replicas || c == distantReplicas || c == relayedReplicas || c == networked
}

// hiddenHost is where replicas behind proxies listen. No client of the benchmark connects from it, so none has left
// its ports in TIME_WAIT.
const hiddenHost = "127.255.0.1"

// replicaAddresses gives, for each address by which a replica is known, the one that it listens on.
func (b *broker) replicaAddresses() (binds map[string]string, proxies []*networktest.Proxy, err error) {
	binds = map[string]string{}
	if b.hosts != nil {
		for _, host := range b.hosts {
			binds[host.Address+":61619"] = host.Address + ":61619"
		}
		return binds, nil, nil
	}
	free, err := freeAddresses([]protocol{"first", "second", "third"})
	for _, address := range free {
		if b.entrant != distantReplicas {
			binds[address] = address
			continue
		}
		proxy, bind, err := newReplicaProxy()
		if err != nil {
			return nil, proxies, err
		}
		proxies = append(proxies, proxy)
		binds[strings.TrimPrefix(proxy.URL(), "tcp://")] = bind
	}
	return binds, proxies, err
}

// newReplicaProxy returns a proxy, and the free address that it leads to. A replica is known by the port that it listens
// on, so that address has the proxy's port.
func newReplicaProxy() (_ *networktest.Proxy, bind string, err error) {
	const attempts = 10
	for range attempts {
		proxy, failure := networktest.NewProxy(replicaDelay)
		if failure != nil {
			return nil, "", failure
		}
		bind = strings.Replace(proxy.URL(), "tcp://127.0.0.1", hiddenHost, 1)
		listener, failure := net.Listen("tcp", bind)
		if failure == nil {
			proxy.Switch(bind)
			return proxy, bind, listener.Close()
		}
		err = errors.Join(failure, proxy.Close())
	}
	return nil, "", err
}

// startFollowers launches two replicas, and makes the broker's next process the third. That one has the first address,
// so it bootstraps the group and leads it.
func (b *broker) startFollowers() (stop func() error, err error) {
	binds, proxies, err := b.replicaAddresses()
	stop = func() (err error) {
		for _, follower := range b.followers {
			err = errors.Join(err, follower.end(os.Kill), follower.log.Close())
		}
		b.followers = nil
		for _, proxy := range proxies {
			err = errors.Join(err, proxy.Close())
		}
		return err
	}
	if err != nil {
		return nil, errors.Join(err, stop())
	}
	peers := slices.Sorted(maps.Keys(binds))
	shared := slices.Concat(b.environment, []string{"REPLICA_PEERS=" + strings.Join(peers, ","), "REPLICA_SECRET=" + rand.Text()})
	environmentAt := func(address string) []string {
		host, _, _ := strings.Cut(address, ":")
		return slices.Concat(shared, []string{"REPLICA_HOST=" + host, "REPLICA_BIND=" + binds[address]})
	}
	b.environment = environmentAt(peers[0])
	for i, address := range peers[1:] {
		name := "follower-" + strconv.Itoa(i)
		follower := &broker{
			ctx: b.ctx, entrant: b.entrant, tools: b.tools, sizes: b.sizes, protocols: b.protocols, environment: environmentAt(address),
			home: filepath.Join(b.home, name), logPath: strings.TrimSuffix(b.logPath, ".log") + "-" + name + ".log",
			name: b.name, bridges: b.bridges,
		}
		if b.hosts != nil {
			follower.hosts = b.hosts[i+1 : i+2]
		}
		if follower.log, err = os.Create(follower.logPath); err == nil {
			b.followers = append(b.followers, follower)
			err = follower.spawn()
		}
		if err != nil {
			return nil, errors.Join(err, stop())
		}
	}
	return stop, nil
}

// joinFollowers is called when the leader listens. It waits for the followers, and points relayed clients at one.
func (b *broker) joinFollowers() error {
	log, err := os.ReadFile(b.logPath)
	if err != nil {
		return err
	}
	if bytes.Contains(log, []byte("relays its clients")) {
		return errors.New("the broker that is measured has lost the election; run it again")
	}
	for _, follower := range b.followers {
		if err := follower.awaitListening(); err != nil {
			return err
		}
	}
	if b.entrant == relayedReplicas {
		b.addresses = b.followers[0].addresses
	}
	return nil
}
