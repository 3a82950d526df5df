package main

import (
	"context"
	"errors"
	"fmt"
	"log"
	"os"
	"os/exec"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/godwit-mq/godwit/internal/testkit/netns"
)

// networked is Godwit as groups of three replicas in a full mesh of bridges. Each broker has a network namespace.
const networked contestant = "groups"

const (
	groupSize, mostGroups = 3, 4
	// queuesPerGroup is how many a group's producers send to. Their consumers can be spread evenly over 1 or 3 other groups.
	queuesPerGroup = 3
	// Each queue is sent queueRate messages a second, in bursts. At full speed, groups that share a few cores would
	// have smaller batches the more of them there are, and seem to cost more for that alone.
	queueRate, queueBurst = 1000, 200
)

var groupWorkloads = []workload{
	mesh{groups: 1}.workload("groups-1", "1 group"),
	mesh{groups: 2}.workload("groups-2-local", "2 groups, local consumers"),
	mesh{groups: 2, spread: true}.workload("groups-2-spread", "2 groups, spread consumers"),
	mesh{groups: mostGroups}.workload("groups-4-local", "4 groups, local consumers"),
	mesh{groups: mostGroups, spread: true}.workload("groups-4-spread", "4 groups, spread consumers"),
}

// mesh is a load on a network, in which every group has the same part.
type mesh struct {
	groups int
	// spread puts each queue's consumer at another group than its producer, so that every message crosses one bridge.
	spread bool
}

func (m mesh) workload(name, title string) workload {
	return workload{
		name: name, protocols: []protocol{stomp}, durable: true, meshed: true, alone: m.measure,
		figures: []figure{
			{name: "rate", table: rateTable, title: title},
			{name: "leader-cpu", table: brokerCPUTable, title: title + ": a leader"},
			{name: "follower-cpu", table: brokerCPUTable, title: title + ": a follower"},
		},
	}
}

// consumerOf returns the group that consumes one of a group's queues.
func (m mesh) consumerOf(group, queue int) int {
	if !m.spread {
		return group
	}
	return (group + 1 + queue%(m.groups-1)) % m.groups
}

func (m mesh) measure(t *turn, record func(figure int, sample float64)) error {
	leaders := m.leaders(t.broker)
	return withAll(leaders, func() error {
		return t.warmedRuns(record, func() ([]float64, error) { return m.run(t, leaders) })
	})
}

// leaders returns a broker for each group, with a bridge to each other group.
func (m mesh) leaders(model *broker) (leaders []*broker) {
	for hosts := range slices.Chunk(model.tools.hosts[:m.groups*groupSize], groupSize) {
		leader := new(*model)
		leader.name, leader.hosts = fmt.Sprint("group-", len(leaders)+1), hosts
		if len(leaders) > 0 {
			leader.logPath = strings.TrimSuffix(model.logPath, ".log") + "-" + leader.name + ".log"
		}
		leaders = append(leaders, leader)
	}
	for _, from := range leaders {
		for _, to := range leaders {
			if from != to {
				from.bridges = append(from.bridges, bridgeTo(to.hosts))
			}
		}
	}
	return leaders
}

func bridgeTo(group []netns.Host) string {
	var urls []string
	for _, host := range group {
		urls = append(urls, "tcp://"+addressesOn(host)[openWire])
	}
	return "masterslave:(" + strings.Join(urls, ",") + ")?maxReconnectDelay=1000"
}

// addressesOn gives the connectors of a broker that has a host to itself.
func addressesOn(host netns.Host) map[protocol]string {
	return map[protocol]string{openWire: host.Address + ":61616", stomp: host.Address + ":61613"}
}

// withAll runs work while all the brokers do.
func withAll(brokers []*broker, work func() error) error {
	if len(brokers) == 0 {
		return work()
	}
	return brokers[0].with(func() error { return withAll(brokers[1:], work) })
}

// run returns the messages a second of the whole network, and the microseconds of CPU that a leader and a follower use for each
// message that their own group's producers send.
func (m mesh) run(t *turn, leaders []*broker) ([]float64, error) {
	ctx, cancel := context.WithTimeout(t.broker.ctx, t.duration+patience)
	defer cancel()
	load := stream{from: stompClient, to: stompClient, durable: true}
	var pairs []pair
	var followers []*broker
	for group, leader := range leaders {
		followers = append(followers, leader.followers...)
		for queue := range queuesPerGroup {
			where := target{entrant: networked, name: fmt.Sprint(leader.name, "-", queue), durable: true}
			opened, err := load.open(ctx, leader, leaders[m.consumerOf(group, queue)], where)
			if err != nil {
				return nil, err
			}
			opened.out = paced(opened.out, queueRate, queueBurst)
			pairs = append(pairs, opened)
		}
	}
	meter := brokersMeter{brokers: slices.Concat(leaders, followers)}
	if err := meter.mark(); err != nil {
		return nil, err
	}
	began := time.Now()
	messages, err := load.move(ctx, cancel, t, pairs, t.duration)
	seconds := time.Since(began).Seconds()
	if err = errors.Join(err, meter.mark()); err != nil {
		return nil, err
	}
	each := meter.microsecondsPer(float64(messages) / float64(m.groups))
	log.Printf("  CPU of each leader %.1f, and of each follower %.1f", each[:m.groups], each[m.groups:])
	return []float64{float64(messages) / seconds, each[:m.groups].mean(), each[m.groups:].mean()}, finishAll(pairs)
}

// isolatedVariable is set for a benchmark that runs in a network namespace of its own.
const isolatedVariable = "GODWIT_BENCH_ISOLATED"

// runIsolated builds what is needed while the network can be reached, and then runs the whole benchmark in a new namespace.
func runIsolated(ctx context.Context, chosen options, tools toolchain) error {
	if err := tools.build(ctx, chosen); err != nil {
		return err
	}
	self, err := os.Executable()
	if err != nil {
		return err
	}
	command := exec.CommandContext(ctx, self, append(os.Args[1:], "-built", "-godwit", tools.godwitBinary)...)
	command.Env = append(os.Environ(), isolatedVariable+"=1")
	command.Stdout, command.Stderr = os.Stdout, os.Stderr
	command.Cancel = func() error { return command.Process.Signal(syscall.SIGTERM) }
	netns.Isolate(command)
	if err := command.Run(); err != nil {
		return fmt.Errorf("in a network namespace: %w", err)
	}
	return nil
}
