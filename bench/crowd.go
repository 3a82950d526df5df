package main

import (
	"context"
	"fmt"
	"log"
	"net"
	"os"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"
)

const (
	// crowdClients is how many MQTT clients there are, each with a connection and a topic of its own.
	crowdClients = 10_000
	// crowdJoining of them log in at once, which no broker's accept queue is too short for.
	crowdJoining     = 32
	crowdBufferBytes = 2 << 10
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
		members, err := gather(ctx, t.broker.addresses[mqtt])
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
		// ActiveMQ takes minutes to close so many connections in good order.
		return t.broker.end(os.Kill)
	})
}

func gather(ctx context.Context, address string) ([]*mqttLink, error) {
	members := make([]*mqttLink, crowdClients)
	var joining errgroup.Group
	joining.SetLimit(crowdJoining)
	for i := range members {
		joining.Go(func() (err error) {
			where := target{name: fmt.Sprintf("crowd/%d", i), topic: true}
			members[i], err = onSocket(func(socket net.Conn, where target) (*mqttLink, error) {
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

// chatter returns how many messages have gone round. Their numbers differ between clients, so one that strays is noticed.
func chatter(members []*mqttLink, size int, duration time.Duration) (int, error) {
	content, until := newBodies(size), time.Now().Add(duration)
	var count atomic.Int64
	var talking errgroup.Group
	for i, l := range members {
		talking.Go(func() error {
			var body []byte
			for number := uint64(i); time.Now().Before(until); number += crowdClients {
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
