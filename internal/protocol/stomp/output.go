package stomp

import (
	"errors"
	"strings"

	"github.com/godwit-mq/godwit/internal/core/broker"
	"github.com/godwit-mq/godwit/internal/core/commit"
	"github.com/godwit-mq/godwit/internal/protocol/adapter"
	"github.com/godwit-mq/godwit/internal/protocol/stomp/wire"
	"github.com/godwit-mq/godwit/internal/queue"
)

// replyBytes is about the size of a frame that carries no message.
const replyBytes = 32

// output waits to be written: a frame, a dispatch to a subscription, a receipt, or else a heart-beat.
type output struct {
	frame        *wire.Frame
	subscription *subscription
	dispatch     queue.Dispatch
	// order counts the subscription's messages.
	order uint64
	// unlabelled shows the broker's id in place of the sender's.
	unlabelled bool
	receipt    string
}

// answer gives a receipt, unless that is empty. A failure is reported either way.
func (l *link) answer(t *queue.Turn, receipt string, err error) {
	if err == nil {
		if receipt != "" {
			l.outbox.Reply(t, output{receipt: receipt}, replyBytes+len(receipt))
		}
		return
	}
	text := brief(err)
	headers := []wire.Header{{Name: "message", Value: text}, {Name: "content-type", Value: "text/plain"}}
	if receipt != "" {
		headers = append(headers, wire.Header{Name: "receipt-id", Value: receipt})
	}
	if errors.Is(err, errNoVersion) {
		headers = append(headers, wire.Header{Name: "version", Value: "1.0,1.1,1.2"})
	}
	l.outbox.Reply(t, output{frame: &wire.Frame{Command: "ERROR", Headers: headers, Body: []byte(text)}}, replyBytes+2*len(text)+len(receipt))
}

// brief returns an error's text as a header can hold it.
func brief(err error) string { return strings.ReplaceAll(adapter.Brief(err, 500), "\x00", "?") }

// whenDone returns what answers a request that has been counted as outstanding.
func (l *link) whenDone(receipt string) commit.Done {
	return func(t *queue.Turn, err error) {
		l.answer(t, receipt, err)
		l.outstanding.Done()
	}
}

// pending counts the frame under way as outstanding, and returns what answers it.
func (l *link) pending() commit.Done {
	l.outstanding.Add()
	if l.receipt == "" {
		return l.reportFailure
	}
	return l.whenDone(l.receipt)
}

// confirmDurably gives the receipt of the frame under way once it, and all before it, would survive a crash.
func (l *link) confirmDurably() {
	if l.receipt != "" {
		l.connection.Sync(&l.turn, l.pending())
	}
}

// Encode implements transport.Encoder.
func (l *link) Encode(data []byte, item *output) []byte {
	switch {
	case item.subscription != nil:
		data = append(l.outbox.Splice(item.subscription.appendHead(data, item)), 0)
	case item.receipt != "":
		w := wire.Begin(data, l.version, "RECEIPT")
		w.Joined("receipt-id", item.receipt)
		data = w.End(nil)
	case item.frame != nil:
		data = item.frame.Append(data, l.version)
	default:
		return append(data, '\n')
	}
	if l.IsFramed() {
		return data
	}
	// Clients that read by the line need one more to see the frame's end.
	return append(data, '\n')
}

// Failed implements transport.Encoder. An auto subscription goes on, as what follows in the outbox is acknowledged already.
func (l *link) Failed(item *output, cause error) {
	queue.InTurn(func(t *queue.Turn) { broker.Undeliverable(t, item.dispatch, cause) })
	if item.subscription == nil || item.subscription.mode != ackAuto {
		l.Close(cause)
	}
}

// Relieved implements transport.Encoder.
func (l *link) Relieved() { adapter.Resume(l.connection) }
