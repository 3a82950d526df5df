// Package soak keeps a broker process under mixed load and faults, and accounts for every message.
//
// A run is a series of rounds. In each, clients of all protocols send a fixed number of messages while others consume,
// dawdle and die, and the broker is reloaded and killed. Then the counters are compared with what can be browsed,
// everything is drained, and the ledger must balance. The ledger forgets all but the last round, so its size is bounded.
//
// A life is the time from one start of the broker to the next. Lives are numbered from 1, and each connection is to one.
package soak

import (
	"bytes"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strconv"
	"sync"
	"time"

	"github.com/godwit-mq/godwit/internal/destination"
)

// What the ledger can find.
var (
	errLost     = errors.New("lost")
	errCorrupt  = errors.New("corrupt")
	errInvented = errors.New("invented")
	errRepeated = errors.New("repeated")
)

// These readers are in no stream's list. The first stands in for a stream's only reader, and the second is owed nothing.
const deadLetters, passerBy = "ActiveMQ.DLQ", "a passer-by"

// stream is a kind of message.
type stream struct {
	to destination.Name
	// share is how often it is chosen, against the others' shares.
	share int
	// readers are the queues and subscriptions that each get a copy.
	readers []string
	// volatile messages are not persistent.
	volatile bool
	// lifetime and delay are the most that a message is given.
	lifetime, delay time.Duration
	// dropsExpired is set if expired messages are only counted.
	dropsExpired bool
	// capped is set if sends fail at a quota.
	capped bool
}

// parcel is a message to send.
type parcel struct {
	number          int64
	to              destination.Name
	body            []byte
	persistent      bool
	lifetime, delay time.Duration
}

// outcome is what is known of a send. The messages of a transaction share one.
type outcome int

const (
	undecided outcome = iota
	// dispatched is for an unanswered send that a consumer has seen, perhaps before it was stored.
	dispatched
	stored
	uncommitted
)

type entry struct {
	stream     *stream
	life       int
	transacted bool
	outcome    *outcome
	copies     []copyState
}

type copyState struct {
	// rejected and acknowledged are set before the broker is told, as it may act on them without an answer.
	rejected, acknowledged bool
	// delivered is the latest life that has delivered it, and confirmed the one that has confirmed its acknowledgement.
	delivered, confirmed int
}

// moment is a point in the run: the life, and the number of the next message.
type moment struct {
	life   int
	number int64
}

// ledger knows what has been sent, and what has become of it.
type ledger struct {
	seed uint64
	// text is what the bodies are cut from.
	text []byte

	mutex sync.Mutex // guards the fields below
	// entries start with the message whose number is first. This round's start with round.
	entries      []entry
	first, round int64
	// listening says since when each plain subscriber has been connected.
	listening map[string]moment
}

const largestBody = 1200 << 10

func newLedger(seed uint64) *ledger {
	l := &ledger{seed: seed, text: make([]byte, 2*largestBody), listening: map[string]moment{}}
	random := rand.NewPCG(seed, 0)
	for i := range l.text {
		l.text[i] = 'a' + byte(random.Uint64()%26)
	}
	return l
}

// filling returns what follows the number in a message's body.
func (l *ledger) filling(number int64) []byte {
	random, most := rand.New(rand.NewPCG(l.seed, uint64(number))), 500
	switch n := random.IntN(1000); {
	case n < 1:
		most = largestBody
	case n < 20:
		most = 128 << 10
	case n < 200:
		most = 16 << 10
	}
	return l.text[random.IntN(largestBody):][:random.IntN(most)]
}

func (l *ledger) next() int64 { return l.first + int64(len(l.entries)) }

// present is next, for when others may be sending.
func (l *ledger) present() int64 {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	return l.next()
}

// hasForgotten reports whether a message is from before the last round.
func (l *ledger) hasForgotten(number int64) bool {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	return number < l.first
}

// issue enters messages that are about to be sent. Those of a transaction may not arrive until it is decided otherwise.
func (l *ledger) issue(s *stream, count, life int, transacted bool) (parcels []parcel) {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	shared := uncommitted
	for range count {
		number, e := l.next(), entry{s, life, transacted, new(outcome), make([]copyState, len(s.readers))}
		if transacted {
			e.outcome = &shared
		}
		part := func(most time.Duration) time.Duration { return most / time.Duration(1+number%50) }
		body := append(fmt.Appendf(nil, "%d ", number), l.filling(number)...)
		l.entries, parcels = append(l.entries, e), append(parcels, parcel{number, s.to, body, !s.volatile, part(s.lifetime), part(s.delay)})
	}
	return parcels
}

func (l *ledger) decide(parcels []parcel, o outcome) {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	for _, p := range parcels {
		*l.entries[p.number-l.first].outcome = o
	}
}

// refuse notes that the broker has refused a message, or the messages of one transaction. None may ever arrive.
func (l *ledger) refuse(parcels []parcel) error {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	o := l.entries[parcels[0].number-l.first].outcome
	if *o == dispatched || *o == stored {
		return fmt.Errorf("%w: message %d was refused, but it has been delivered", errInvented, parcels[0].number)
	}
	*o = uncommitted
	return nil
}

// listen owes a plain subscriber all that is sent from now on, and lets off what it was owed before.
func (l *ledger) listen(reader string, life int) {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	l.listening[reader] = moment{life, l.next()}
}

// receipt is a reader's copy of a message, as one life has delivered it.
type receipt struct {
	reader string
	number int64
	life   int
}

// find returns a state that belongs to nobody for a passer-by. The mutex is held.
func (l *ledger) find(r receipt) (*entry, *copyState) {
	e := &l.entries[r.number-l.first]
	switch i := slices.Index(e.stream.readers, r.reader); {
	case i >= 0:
		return e, &e.copies[i]
	case r.reader == passerBy:
		return e, new(copyState)
	case r.reader == deadLetters && len(e.copies) == 1 && (e.copies[0].rejected || e.stream.lifetime > 0 && !e.stream.dropsExpired):
		return e, &e.copies[0]
	}
	return e, nil
}

// receive checks a delivery. The reader's connection must not have been closed yet, or another may have had the message since.
func (l *ledger) receive(reader string, life int, body []byte) (r receipt, err error) {
	label, filling, _ := bytes.Cut(body, []byte(" "))
	r = receipt{reader: reader, life: life}
	if r.number, err = strconv.ParseInt(string(label), 10, 64); err != nil || !bytes.Equal(filling, l.filling(r.number)) {
		return r, fmt.Errorf("%w: %s got %d bytes that start with %.60q", errCorrupt, reader, len(body), body)
	}
	l.mutex.Lock()
	defer l.mutex.Unlock()
	if r.number < l.first {
		return r, fmt.Errorf("%w: %s got message %d of a round that was drained long ago", errRepeated, reader, r.number)
	} else if r.number >= l.next() {
		return r, fmt.Errorf("%w: %s got message %d, which nobody has sent", errInvented, reader, r.number)
	}
	e, c := l.find(r)
	switch {
	case c == nil:
		return r, fmt.Errorf("%w: %s got message %d, which was for %s", errInvented, reader, r.number, e.stream.to)
	case *e.outcome == uncommitted:
		return r, fmt.Errorf("%w: %s got message %d, which was never committed", errInvented, reader, r.number)
	case c.confirmed != 0 && c.confirmed <= life:
		return r, r.repeated(c.confirmed, life)
	}
	// A send is stored for all of its readers or none, and so is a transaction.
	if e.transacted || life != e.life {
		*e.outcome = stored
	} else if *e.outcome == undecided {
		*e.outcome = dispatched
	}
	c.delivered = max(c.delivered, life)
	return r, nil
}

func (r receipt) repeated(confirmed, delivered int) error {
	return fmt.Errorf("%w: life %d confirmed that %s had acknowledged message %d, and life %d delivered it again",
		errRepeated, confirmed, r.reader, r.number, delivered)
}

// settle notes an acknowledgement or a rejection that is about to take effect.
func (l *ledger) settle(r receipt, reject bool) {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	_, c := l.find(r)
	c.rejected, c.acknowledged = c.rejected || reject, c.acknowledged || !reject
}

// confirm notes that the broker has confirmed acknowledgements.
func (l *ledger) confirm(receipts []receipt) error {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	for _, r := range receipts {
		_, c := l.find(r)
		if c.confirmed != 0 || c.delivered > r.life {
			return r.repeated(r.life, c.delivered)
		}
		c.confirmed = r.life
	}
	return nil
}

// expiries are the least and the most that the broker may have counted.
type expiries struct{ least, most int64 }

// balance returns an error if a reader is still owed a message of this round. Otherwise it says how many were dropped
// as expired in the present life.
func (l *ledger) balance(life int) (expired expiries, _ error) {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	var owed []string
	for number := l.round; number < l.next(); number++ {
		e := &l.entries[number-l.first]
		for i, c := range e.copies {
			if e.stream.dropsExpired && c.confirmed == 0 && *e.outcome != uncommitted {
				expired.most++
			}
			since, plain := l.listening[e.stream.readers[i]]
			switch {
			case c.acknowledged || *e.outcome == undecided || *e.outcome == uncommitted:
			case *e.outcome == dispatched && e.life != life:
			case plain && (since.life != life || number < since.number):
			case e.life != life && (e.stream.volatile || e.stream.dropsExpired): // The message, or its count, ended with that life.
			case e.stream.dropsExpired:
				expired.least++
			default:
				owed = append(owed, fmt.Sprintf("message %d of life %d for %s %+v", number, e.life, e.stream.readers[i], c))
			}
		}
	}
	if len(owed) > 0 {
		return expired, fmt.Errorf("%w: %d in all, such as %q", errLost, len(owed), owed[:min(len(owed), 5)])
	}
	return expired, nil
}

// arrivals returns the least and the most messages of a stream that the broker may have stored in this round.
func (l *ledger) arrivals(s *stream) (least, most int64) {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	for i, e := range l.entries {
		isOfRound := l.first+int64(i) >= l.round
		switch {
		case e.stream != s || *e.outcome == uncommitted:
		case *e.outcome != stored:
			most++
		case isOfRound:
			least, most = least+1, most+1
		}
	}
	return least, most
}

// endRound keeps this round's entries for one more, since a send that was never answered may yet arrive.
func (l *ledger) endRound() {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	l.entries = slices.Delete(l.entries, 0, int(l.round-l.first))
	l.first = l.round
	l.round = l.next()
	for reader := range l.listening {
		l.listening[reader] = moment{}
	}
}
