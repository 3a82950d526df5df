package stomp

import (
	"cmp"
	"fmt"
	"hash/maphash"
	"strconv"
	"strings"

	"github.com/godwit-mq/godwit/internal/protocol/stomp/wire"
	"github.com/godwit-mq/godwit/internal/queue"
)

// acknowledge carries out an ACK or a NACK. A NACK gives up on one message, whatever the ack mode.
func (l *link) acknowledge(f *wire.Frame) error {
	refused := f.Command == "NACK"
	if refused && l.version == wire.V10 {
		return fmt.Errorf("NACK needs STOMP 1.1 or later, and the connection has %s", l.version)
	}
	tx, err := l.transactionOf(f)
	if err != nil {
		return err
	}
	var few [4]unacked
	s, taken, err := l.takeNamed(f, few[:0])
	if err != nil {
		return err
	}
	if tx != nil {
		tx.note(s, taken, refused)
	}
	for _, u := range taken {
		if !refused {
			err = cmp.Or(err, s.core.Acknowledge(&l.turn, queue.One(u.tag), tx.identity()))
		} else if tx == nil {
			s.reject(&l.turn, u)
		}
	}
	if err == nil {
		l.confirmDurably()
	}
	return err
}

const nackCause = "A STOMP client sent NACK"

func (s *subscription) reject(t *queue.Turn, u unacked) {
	s.core.Reject(t, queue.One(u.tag), nackCause)
}

// takeNamed takes the messages that a frame names from their subscription.
func (l *link) takeNamed(f *wire.Frame, into []unacked) (s *subscription, taken []unacked, err error) {
	header := "message-id"
	if l.version == wire.V12 {
		header = "id"
	}
	id, found := f.Lookup(header)
	if !found {
		return nil, nil, missing(f, header)
	}
	try := func(candidate *subscription, key uint64) bool {
		s = candidate
		if s != nil {
			taken = s.take(key, s.mode == ackClient && f.Command == "ACK", into)
		}
		return len(taken) > 0
	}
	switch name, named := f.Lookup("subscription"); {
	case l.version == wire.V12:
		// Text that is no number gives 0, which nothing has.
		before, after, _ := strings.Cut(id, "-")
		number, _ := strconv.ParseInt(before, 10, 64)
		order, _ := strconv.ParseUint(after, 10, 64)
		try(l.numbered[number], order)
	case named:
		try(l.subscriptions[subscriptionKey{id: name}], maphash.String(idSeed, id))
	case l.version == wire.V11:
		return nil, nil, missing(f, "subscription")
	default:
		for _, candidate := range l.subscriptions {
			if try(candidate, maphash.String(idSeed, id)) {
				break
			}
		}
	}
	if len(taken) == 0 {
		return nil, nil, fmt.Errorf("unexpected %s received for %s [%.100s]", f.Command, header, id)
	}
	return s, taken, nil
}
