package mqtt

import (
	"cmp"
	"time"

	"github.com/godwit-mq/godwit/internal/message"
	"github.com/godwit-mq/godwit/internal/protocol/mqtt/wire"
)

// Unacknowledged returns the message in a stored note, if that is of one which the client has been sent and may not
// have received. The message has no id.
func (o *Options) Unacknowledged(note *message.Message) (_ message.Content, found bool, _ error) {
	body, err := note.Body()
	if err != nil {
		return message.Content{}, false, err
	}
	packet, err := decodeNote(body.Bytes)
	p, found := packet.(*wire.Publish)
	if !found {
		return message.Content{}, false, err
	}
	name, err := o.destinationOf(p.Topic)
	if err != nil {
		return message.Content{}, false, err
	}
	p.Retain = false // In a packet for a subscriber, it does not ask for the message to be retained.
	var content message.Content
	err = o.fillContent(&content, p, name, cmp.Or(note.Timestamp, time.Now().UnixMilli()))
	return content, true, err
}
