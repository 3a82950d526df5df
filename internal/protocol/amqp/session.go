package amqp

import (
	"cmp"
	"math"
	"sync"
	"sync/atomic"

	"github.com/godwit-mq/godwit/internal/protocol/amqp/wire"
)

// window is the broker's own session window in both directions. Link credit is what holds a sender back.
const window = math.MaxInt32

// session is a channel with its links. Transfer ids count frames and delivery ids count messages; both wrap around.
type session struct {
	*connection
	channel uint16
	// nextIncoming is the id of the next transfer from the client.
	nextIncoming atomic.Uint32
	// windowEnd is the id of the first transfer that the client has no room for.
	windowEnd atomic.Uint32
	// stalled is set while transfers wait for that room.
	stalled atomic.Bool

	mu        sync.Mutex // guards unsettled
	unsettled map[uint32]delivery

	// handles belongs to the reader.
	handles map[uint32]endpoint

	// The rest belongs to the writer.
	nextOutgoing, nextDelivery uint32
	held                       []transmission
	ended                      bool
}

func (c *connection) begin(channel uint16, theirs *wire.Begin) {
	s := &session{connection: c, channel: channel, unsettled: map[uint32]delivery{}, handles: map[uint32]endpoint{}}
	s.nextIncoming.Store(theirs.NextOutgoingID)
	s.windowEnd.Store(min(theirs.Incoming, window))
	c.sessions[channel] = s
	c.push(&c.turn, channel, &wire.Begin{RemoteChannel: wire.Some(uint32(channel)), Window: wire.Window{Incoming: window, Outgoing: window}})
}

func (s *session) end() {
	var failure error
	for _, e := range s.handles {
		failure = cmp.Or(failure, s.remove(e, false))
	}
	delete(s.sessions, s.channel)
	s.reply(&s.turn, output{kind: ending, session: s, body: &wire.End{Error: condition(cmp.Or(failure, s.sync()))}})
}

func (s *session) endpoint(handle uint32) (endpoint, error) {
	if e := s.handles[handle]; e != nil {
		return e, nil
	}
	return nil, refuse(unattachedHandle, "handle %d has no link", handle)
}

func (s *session) flow(flow *wire.Flow) {
	end := flow.NextIncomingID.Value + min(flow.Incoming, window)
	if s.windowEnd.Swap(end) != end && s.stalled.Load() {
		s.reply(&s.turn, output{kind: windowOpened, session: s})
	}
	if !flow.Handle.Set {
		if flow.Echo {
			s.reply(&s.turn, output{kind: sessionState, session: s})
		}
		return
	}
	// go-amqp may top up a link's credit just after it has detached it, which is not worth its whole connection.
	if e := s.handles[flow.Handle.Value]; e != nil {
		e.flow(flow)
	}
}

func (s *session) transfer(transfer *wire.Transfer, payload []byte) error {
	if s.nextIncoming.Add(1)%(window/2) == 0 {
		s.reply(&s.turn, output{kind: sessionState, session: s})
	}
	e, err := s.endpoint(transfer.Handle)
	if err != nil {
		return err
	}
	return e.transfer(transfer, payload)
}
