package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/godwit-mq/godwit/internal/info"
)

// deepQueueMessages wait on the queue, each with a correlation id of its own.
const deepQueueMessages = 2_000_000

var correlationWorkload = workload{name: "correlation", alone: selectReplies, protocols: []protocol{openWire}, godwitOnly: true, figures: []figure{
	{name: "first", table: costTable, title: "The first JMSCorrelationID selector on a queue of two million (ms)"},
	{name: "later", table: costTable, title: "Each new one after it (ms)", ceiling: 5},
}}

func correlationID(number int) string { return fmt.Sprint("request-", number) }

// selectReplies times new consumers, from subscribing until each has its one message from the end of a deep queue.
func selectReplies(t *turn, record func(int, float64)) error {
	return t.broker.with(func() error {
		ctx, cancel := context.WithCancel(t.broker.ctx)
		defer cancel()
		queue, content := target{name: t.current.name}.destination(), newBodies(smallBodyBytes)
		out, err := newOpenWireSender(ctx, t.broker.addresses[openWire], true, queue)
		if err != nil {
			return err
		}
		if err := fillCorrelated(out, content); err != nil {
			return err
		}
		for run := range t.runs + 1 {
			number, began := deepQueueMessages-1-run, time.Now()
			selector := fmt.Sprintf("JMSCorrelationID = '%s'", correlationID(number))
			in, err := subscribeOpenWire(ctx, out.conn, info.Consumer{Destination: queue, Prefetch: openWirePrefetch, Selector: selector})
			if err != nil {
				return err
			}
			err = content.expect(in, number, 0, 1)
			record(min(run, 1), millisecondsSince(began))
			if err = errors.Join(err, in.consumer.Close()); err != nil {
				return err
			}
		}
		return nil
	})
}

func fillCorrelated(out *openWireSender, content bodies) error {
	const batch = 1000
	var body []byte
	for range deepQueueMessages / batch {
		tx, err := out.conn.Begin()
		for range batch {
			number := out.sent
			body = content.write(body, uint64(number))
			reply := out.next(body)
			reply.CorrelationID = correlationID(number)
			err = cmp.Or(err, tx.Send(reply))
		}
		if err = cmp.Or(err, tx.Commit()); err != nil {
			return err
		}
	}
	return nil
}
