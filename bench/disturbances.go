package main

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"strings"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/godwit-mq/godwit/internal/destination"
	"github.com/godwit-mq/godwit/internal/info"
	"github.com/godwit-mq/godwit/internal/message"
)

var bystanderWorkloads = []workload{
	beside("xpath", "XPath on bodies of 200 KB", costlySelector),
	beside("fan-out", "a fan-out to 10,000 queues", fanOut),
	beside("purge", "a purge of 500,000", purge),
	beside("storm", "a connection storm", connectionStorm),
	beside("checkpoint", "a checkpoint of 20,000 queues", checkpoint),
}

// smallBodyBytes is for the messages whose number matters, and not their size.
const smallBodyBytes = 64

// costlySelector sends one persistent document at a time to a consumer whose XPath matches its last element.
func costlySelector(ctx context.Context, t *turn) (disturb, error) {
	const documentBytes, item = 200_000, `<item kind="usual">some text</item>`
	document := []byte("<items>" + strings.Repeat(item, documentBytes/len(item)) + `<item kind="wanted"/></items>`)
	conn, err := dialOpenWire(ctx, t.broker.addresses[openWire], "")
	if err != nil {
		return nil, err
	}
	queue := target{name: "documents"}.destination()
	in, err := subscribeOpenWire(ctx, conn, info.Consumer{Destination: queue, Prefetch: openWirePrefetch, Selector: `XPATH '//item[@kind="wanted"]'`})
	content := message.Content{Header: message.Header{Destination: queue, Persistent: true}, Body: message.Body{Kind: message.TextBody, Bytes: document}}
	return repeating(t.duration, func() error {
		if err := conn.Send(content); err != nil {
			return err
		}
		body, err := in.receive()
		if err == nil && !bytes.Equal(body, document) {
			return errors.New("a document arrived damaged")
		}
		return err
	}), err
}

// fanOut sends one persistent message at a time to a virtual topic, and waits for it on each of its queues.
func fanOut(ctx context.Context, t *turn) (disturb, error) {
	const connections, queuesEach, topic = 100, 100, "VirtualTopic.wide"
	address, content := t.broker.addresses[stomp], newBodies(smallBodyBytes)
	var links []*stompLink
	for connection := range connections {
		link, err := onSocket(newStompLink)(ctx, address, target{durable: true})
		for queue := 0; err == nil && queue < queuesEach; queue++ {
			err = link.subscribe(queue, target{name: fmt.Sprintf("Consumer.%d-%d.%s", connection, queue, topic), durable: true})
		}
		if err != nil {
			return nil, err
		}
		links = append(links, link)
	}
	out, err := stompClient.sender(ctx, address, target{name: topic, topic: true, durable: true})
	number := 0
	return repeating(t.duration, func() error {
		number++
		err := sendConfirmed(out, content.write(nil, uint64(number)))
		for i := 0; err == nil && i < connections; i++ {
			err = errors.Join(content.expect(links[i], number, 0, queuesEach), links[i].flush())
		}
		return err
	}), err
}

// purge fills a queue, and has the purge command empty it.
func purge(ctx context.Context, t *turn) (disturb, error) {
	const messages, batch, queue = 500_000, 1000, "purged"
	eachBatch := make([]destination.Name, batch)
	for i := range eachBatch {
		eachBatch[i] = target{name: queue}.destination()
	}
	b := t.broker
	return func() (time.Time, error) {
		began := time.Now()
		return began, b.tools.run(ctx, b.tools.godwitBinary, "purge", queue, "--yes", "--http", b.addresses[httpAPI], "--data", filepath.Join(b.home, "data"))
	}, interleave(b, newBodies(smallBodyBytes), eachBatch, messages/batch)
}

// connectionStorm has several clients connect, subscribe to a new queue and leave, as fast as they can.
func connectionStorm(ctx context.Context, t *turn) (disturb, error) {
	const clients = 4
	var visits atomic.Int64
	visiting := repeating(t.duration, func() error {
		ctx, hangUp := context.WithCancel(ctx)
		defer hangUp()
		in, err := stompClient.receiver(ctx, t.broker.addresses[stomp], target{name: fmt.Sprint("storm-", visits.Add(1))})
		if err != nil {
			return err
		}
		return in.finish()
	})
	return func() (time.Time, error) {
		began := time.Now()
		var storm errgroup.Group
		for range clients {
			storm.Go(func() error {
				_, err := visiting()
				return err
			})
		}
		return began, storm.Wait()
	}, nil
}

// checkpoint gives many queues a backlog, and waits for the journal's next checkpoint. The broker does not say when it
// begins one, so the time just before the file is replaced stands for it.
func checkpoint(ctx context.Context, t *turn) (disturb, error) {
	const queues, messagesEach, writing = 20_000, 2, 200 * time.Millisecond
	names := make([]destination.Name, queues)
	for i := range names {
		names[i] = target{name: fmt.Sprint("kept-", i)}.destination()
	}
	if err := interleave(t.broker, newBodies(smallBodyBytes), names, messagesEach); err != nil {
		return nil, err
	}
	file := filepath.Join(t.broker.home, "data", "kahadb.godwit", "journal", "checkpoint")
	return func() (time.Time, error) {
		err := awaitFile(ctx, file, time.Now().Add(writing))
		return time.Now().Add(-writing), err
	}, nil
}
