package main

import (
	"context"
	"fmt"
	"log"
	"net"
	"sync/atomic"
	"syscall"
	"time"

	"golang.org/x/sync/errgroup"
)

const (
	// crowdClients is how many MQTT clients there are, each with a connection and a topic of its own.
	crowdClients = 10_000
	// crowdJoining of them log in at once, which no broker's accept queue is too short for.
	crowdJoining     = 32
	crowdBufferBytes = 2 << 10
	// mostIdleClients is how many are held idle, if the limit of open files allows.
	mostIdleClients = 100_000
	// clientsPerAddress stays well within the ephemeral ports of one loopback address.
	clientsPerAddress = 5000
)

var crowdFigures = append(throughputFigures("10,000 MQTT clients on their own topics, QoS 0", 3, 5),
	figure{name: "connect", table: costTable, title: "Connect and subscribe 10,000 MQTT clients (ms)"},
	figure{name: "memory", table: costTable, title: "Memory with 10,000 idle MQTT clients (MiB)"},
)

// crowd has each client send to its own topic and wait for the message, again and again. It connects them once.
func crowd(t *turn, record func(int, float64)) error {
	const connectFigure, memoryFigure = 3, 4
	return t.broker.with(func() error {
		warmUp := t.warmUp / 2
		ctx, cancel := context.WithTimeout(t.broker.ctx, 5*patience+warmUp+time.Duration(t.runs)*t.duration)
		defer cancel()
		began := time.Now()
		members, err := gather(ctx, t.broker.addresses[mqtt], crowdClients)
		if err != nil {
			return err
		}
		record(connectFigure, millisecondsSince(began))
		if err := recordIdleMemory(t, record, memoryFigure); err != nil {
			return err
		}
		log.Printf("  warming for %v", warmUp)
		if _, err := chatter(members, t.BodyBytes, warmUp); err != nil {
			return err
		}
		for range t.runs {
			samples, err := t.timed(func() (int, error) { return chatter(members, t.BodyBytes, t.duration) })
			if err != nil {
				return err
			}
			recordAll(record, samples)
		}
		return nil
	})
}

var idleCrowdFigures = []figure{
	{name: "clients", table: estimateTable, title: "Idle, subscribed MQTT clients that were held"},
	{name: "each", table: costTable, title: "Memory for each idle, subscribed MQTT client (KiB)", ceiling: 6},
}

// idleCrowd measures what many idle clients add to a broker's memory. Each must then still get a message.
func idleCrowd(t *turn, record func(int, float64)) error {
	const otherFiles = 1000
	var files syscall.Rlimit
	if err := syscall.Getrlimit(syscall.RLIMIT_NOFILE, &files); err != nil {
		return err
	}
	clients := int(min(max(files.Cur, 2*otherFiles)-otherFiles, mostIdleClients))
	return t.broker.with(func() error {
		ctx, cancel := context.WithTimeout(t.broker.ctx, 5*patience)
		defer cancel()
		var memory []float64
		note := func(_ int, mebibytes float64) { memory = append(memory, mebibytes) }
		if err := recordIdleMemory(t, note, 0); err != nil {
			return err
		}
		members, err := gather(ctx, t.broker.addresses[mqtt], clients)
		if err != nil {
			return err
		}
		if err := recordIdleMemory(t, note, 0); err != nil {
			return err
		}
		recordAll(record, []float64{float64(clients), (memory[1] - memory[0]) * 1024 / float64(clients)})
		_, err = chatter(members, smallBodyBytes, 0)
		return err
	})
}

func gather(ctx context.Context, address string, clients int) ([]*mqttLink, error) {
	members := make([]*mqttLink, clients)
	var joining errgroup.Group
	joining.SetLimit(crowdJoining)
	for i := range members {
		joining.Go(func() (err error) {
			where := target{name: fmt.Sprintf("crowd/%d", i), topic: true}
			members[i], err = fromAddress(net.IPv4(127, 0, 0, byte(1+i/clientsPerAddress)), func(socket net.Conn, where target) (*mqttLink, error) {
				return newMQTTLink(socket, where, fmt.Sprintf("crowd-%d", i), false, crowdBufferBytes)
			})(ctx, address, where)
			if err != nil {
				return fmt.Errorf("client %d: %w", i, err)
			}
			return members[i].subscribe()
		})
	}
	return members, joining.Wait()
}

// chatter returns how many messages have gone round, at least one for each client. Their numbers differ between clients,
// so one that strays is noticed.
func chatter(members []*mqttLink, size int, duration time.Duration) (int, error) {
	content, until := newBodies(size), time.Now().Add(duration)
	var count atomic.Int64
	var talking errgroup.Group
	for i, l := range members {
		talking.Go(func() error {
			var body []byte
			for number := uint64(i); number == uint64(i) || time.Now().Before(until); number += uint64(len(members)) {
				body = content.write(body, number)
				if err := l.send(body); err != nil {
					return err
				}
				echo, err := l.receive()
				if err == nil {
					_, err = content.check(echo, number)
				}
				if err != nil {
					return fmt.Errorf("client %d: %w", i, err)
				}
				count.Add(1)
			}
			return nil
		})
	}
	err := talking.Wait()
	return int(count.Load()), err
}
