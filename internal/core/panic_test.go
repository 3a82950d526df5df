package core

import (
	"testing"

	"github.com/godwit-mq/godwit/internal/message"
	"github.com/godwit-mq/godwit/internal/protocol/openwire/wire"
)

// failsOnSecond panics when it parses the message with the number 2.
type failsOnSecond struct{ message.Format }

func (f failsOnSecond) Parse(data []byte) (*message.Message, error) {
	m, err := f.Format.Parse(data)
	if err == nil && m.ID.Sequence == 2 {
		panic("a fault in the format")
	}
	return m, err
}

func TestAPanicOverAStoredMessageCostsOnlyThatOneAndLeavesItStored(t *testing.T) {
	scenario(t, nil, func(t *testing.T, r *rig) {
		r.connect("c").send(3, "q")
		r.restart()
		r.Options.Formats[0] = failsOnSecond{wire.Format}
		sameList(t, "messages", r.connect("c").consume("q", 9).drain(), 1, 3)
		r.restart()
		sameList(t, "messages once the fault is mended", r.connect("c").consume("q", 9).drain(), 2)
	})
}
