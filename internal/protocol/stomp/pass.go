package stomp

import (
	"bytes"
	"strconv"

	"github.com/godwit-mq/godwit/internal/destination"
	"github.com/godwit-mq/godwit/internal/message"
	"github.com/godwit-mq/godwit/internal/protocol/stomp/wire"
	"github.com/godwit-mq/godwit/internal/queue"
)

// opening is how the frames of one producer's messages from one destination start: all but the last number of the id.
type opening struct {
	from     destination.Name
	producer message.ClientID
	bytes    []byte
}

// Pass implements queue.Passer.
func (s *subscription) Pass(t *queue.Turn, d queue.Dispatch) bool {
	m := d.Message
	return s.mode == ackAuto && m.Label == "" && s.link.outbox.Pass(t, len(m.Wire), func(data []byte) []byte {
		data = strconv.AppendInt(append(data, s.openingOf(&d)...), m.ID.Sequence, 10)
		w := wire.Resume(append(data, '\n'), s.link.version)
		data, body := s.finishHead(&w, &d)
		return append(append(data, body...), 0, '\n')
	})
}

func (s *subscription) openingOf(d *queue.Dispatch) []byte {
	o, producer := &s.opening, d.Message.ID.Producer
	if o.from != d.Destination || o.producer != producer {
		var room [idBytes]byte
		w := s.begin(o.bytes[:0], d.Destination)
		w.Bytes("message-id", message.ID{Producer: producer}.Append(room[:0]))
		*o = opening{d.Destination, producer, bytes.TrimSuffix(w.Head(), []byte("0\n\n"))}
	}
	return o.bytes
}
