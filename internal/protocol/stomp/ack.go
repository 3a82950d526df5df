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
	s, taken, err := l.takeNamed(f, tx, few[:0])
	if err != nil {
		return err
	}
	if tx != nil && len(taken) > 0 {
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

// takeNamed takes the messages that a frame names from their subscription. It takes none for an ACK of a message that
// its transaction has acknowledged already, as when a later message's ACK has covered it.
func (l *link) takeNamed(f *wire.Frame, tx *transaction, into []unacked) (s *subscription, taken []unacked, err error) {
	header := "message-id"
	if l.version == wire.V12 {
		header = "id"
	}
	id, found := f.Lookup(header)
	if !found {
		return nil, nil, missing(f, header)
	}
	repeated := false
	try := func(candidate *subscription, key uint64) bool {
		s = candidate
		if s != nil {
			taken = s.take(key, s.mode == ackClient && f.Command == "ACK", into)
		}
		if len(taken) == 0 && f.Command == "ACK" {
			repeated = repeated || tx.hasAcked(s, key)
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
		for _, candidate := range l.subscriptions[subscriptionKey{id: name}] {
			if try(candidate, maphash.String(idSeed, id)) {
				break
			}
		}
	case l.version == wire.V11:
		return nil, nil, missing(f, "subscription")
	default:
		for _, candidate := range l.numbered {
			if try(candidate, maphash.String(idSeed, id)) {
				break
			}
		}
	}
	if len(taken) == 0 && !repeated {
		return nil, nil, fmt.Errorf("unexpected %s received for %s [%.100s]", f.Command, header, id)
	}
	return s, taken, nil
}
