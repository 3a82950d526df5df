package openwire

import (
	"time"

	"github.com/godwit-mq/godwit/internal/core"
	"github.com/godwit-mq/godwit/internal/core/broker"
	"github.com/godwit-mq/godwit/internal/core/commit"
	"github.com/godwit-mq/godwit/internal/protocol/adapter"
	"github.com/godwit-mq/godwit/internal/protocol/openwire/wire"
	"github.com/godwit-mq/godwit/internal/queue"
)

// replyBytes is about the size of a frame that carries no message, and branchBytes of the id of an XA branch.
const replyBytes, branchBytes = 16, 128

// output is a frame that waits to be written: a command, a dispatch to a consumer, or else a plain response.
type output struct {
	command     wire.Command
	consumer    *consumer
	dispatch    queue.Dispatch
	correlation int32
}

// encoding belongs to whoever is writing. Its commands are reused, so that the usual frames cost no allocation.
type encoding struct {
	encoder  wire.Encoder
	dispatch wire.MessageDispatch
	response wire.Response
	forward  wire.Forward
}

func (l *link) push(t *queue.Turn, command wire.Command) {
	bytes := replyBytes
	switch command := command.(type) {
	case *wire.ExceptionResponse:
		bytes += len(command.Exception.Message)
	case *wire.ConnectionError:
		bytes += len(command.Exception.Message)
	case *wire.DataArrayResponse:
		bytes += branchBytes * len(command.Transactions)
	}
	l.outbox.Reply(t, output{command: command}, bytes)
}

// respond answers a command if it wants that. A failure is reported either way.
func (l *link) respond(t *queue.Turn, head wire.Base, err error) {
	switch {
	case head.ResponseRequired && err == nil:
		l.outbox.Push(t, output{correlation: head.CommandID}, replyBytes)
	case head.ResponseRequired:
		l.push(t, &wire.ExceptionResponse{Response: wire.Response{Correlation: head.CommandID}, Exception: l.exception(err)})
	case err != nil:
		l.push(t, &wire.ConnectionError{Exception: l.exception(err)})
	}
}

func (l *link) responder(head wire.Base) commit.Done {
	if !head.ResponseRequired {
		return l.reportFailure
	}
	return func(t *queue.Turn, err error) { l.respond(t, head, err) }
}

// respondDurably confirms a command only once it, and all before it, would survive a crash.
func (l *link) respondDurably(c *core.Connection, head wire.Base, err error) {
	if head.ResponseRequired && err == nil {
		c.Sync(&l.turn, l.responder(head))
	} else {
		l.respond(&l.turn, head, err)
	}
}

// Encode implements transport.Encoder.
func (l *link) Encode(data []byte, item *output) []byte {
	e, command := &l.encoding, item.command
	switch d := &item.dispatch; {
	case command != nil:
		switch command := command.(type) {
		case *Forward:
			return l.encodeForward(data, command)
		case tightGreeting:
			return l.encodeTightGreeting(data, command)
		}
	case item.consumer != nil:
		if err := convert(d); err != nil {
			l.Failed(item, err)
			return data
		}
		e.dispatch = wire.MessageDispatch{
			Consumer: item.consumer.id, Destination: d.Destination, Redeliveries: d.Redeliveries, Message: d.Message,
			Copy: d.Message != nil && d.Destination != d.Message.Destination, BrokerSequence: int64(d.Sequence),
			OutTimeMillis: time.Now().UnixMilli(), FirstOfGroup: d.FirstOfGroup,
		}
		command = &e.dispatch
	default:
		e.response.Correlation = item.correlation
		command = &e.response
	}
	data, err := e.encoder.Append(data, command, l.version.Load())
	e.dispatch.Message = nil
	if err != nil {
		l.Close(err)
	}
	return data
}

// convert brings a message from another protocol into OpenWire's format. Each protocol refuses at the send what that
// format cannot hold.
func convert(d *queue.Dispatch) error {
	if d.Message == nil {
		return nil
	}
	converted, err := d.Message.In(wire.Format)
	if err == nil {
		d.Message = converted
	}
	return err
}

// Failed implements transport.Encoder. A bridge goes on. A client may be waiting for the item, so its connection ends.
func (l *link) Failed(item *output, cause error) {
	if f, ok := item.command.(*Forward); ok {
		queue.InTurn(func(t *queue.Turn) { f.Failure.Unsendable(t, f.CommandID, cause) })
		return
	}
	queue.InTurn(func(t *queue.Turn) { broker.Undeliverable(t, item.dispatch, cause) })
	l.Close(cause)
}

// Relieved implements transport.Encoder.
func (l *link) Relieved() {
	adapter.Resume(l.connection.Load())
	adapter.Resume(l.forwarder.Load())
}
