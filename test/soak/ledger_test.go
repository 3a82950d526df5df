package soak

import (
	"errors"
	"testing"
)

func TestTheLedgerFindsEachKindOfFault(t *testing.T) {
	l := newLedger(1)
	send := func(count int, transacted bool, o outcome) []parcel {
		parcels := l.issue(&stream{readers: []string{"q"}}, count, 1, transacted)
		l.decide(parcels, o)
		return parcels
	}
	receive := func(reader string, life int, body []byte) error {
		_, err := l.receive(reader, life, body)
		return err
	}
	consume := func(life int, p parcel) error {
		r, err := l.receive("q", life, p.body)
		l.settle(r, false)
		return errors.Join(err, l.confirm([]receipt{r}))
	}
	balance := func() error {
		_, err := l.balance(2)
		return err
	}
	for _, c := range []struct {
		name string
		want error
		play func(sent parcel) error
	}{
		{"consumed", nil, func(p parcel) error { return errors.Join(consume(1, p), balance()) }},
		{"read late from a dead connection", nil, func(p parcel) error { return errors.Join(consume(2, p), receive("q", 1, p.body)) }},
		{"held, and never seen again", errLost, func(p parcel) error { return errors.Join(receive("q", 1, p.body), balance()) }},
		{"half a transaction", errLost, func(p parcel) error {
			return errors.Join(consume(1, p), consume(2, send(2, true, undecided)[0]), balance())
		}},
		{"dispatched, and killed before it was stored", nil, func(p parcel) error {
			return errors.Join(consume(1, p), receive("q", 1, send(1, false, undecided)[0].body), balance())
		}},
		{"unanswered, but seen after a restart", errLost, func(p parcel) error {
			return errors.Join(consume(1, p), receive("q", 2, send(1, false, undecided)[0].body), balance())
		}},
		{"a byte too long", errCorrupt, func(p parcel) error { return receive("q", 1, append(p.body, 'a')) }},
		{"in another queue", errInvented, func(p parcel) error { return receive("r", 1, p.body) }},
		{"dead for no reason", errInvented, func(p parcel) error { return receive(deadLetters, 1, p.body) }},
		{"rolled back", errInvented, func(parcel) error { return receive("q", 1, send(1, true, uncommitted)[0].body) }},
		{"refused, and then delivered", errInvented, func(parcel) error {
			p := send(1, false, undecided)
			return errors.Join(l.refuse(p), receive("q", 1, p[0].body))
		}},
		{"delivered, and then refused", errInvented, func(parcel) error {
			p := send(1, false, undecided)
			return errors.Join(receive("q", 1, p[0].body), l.refuse(p))
		}},
		{"again after a restart", errRepeated, func(p parcel) error { return errors.Join(consume(1, p), receive("q", 2, p.body)) }},
		{"again, before the confirmation was read", errRepeated, func(p parcel) error { return errors.Join(receive("q", 2, p.body), consume(1, p)) }},
		{"from a forgotten round", errRepeated, func(p parcel) error {
			l.endRound()
			l.endRound()
			return receive("q", 1, p.body)
		}},
	} {
		l.endRound()
		if err := c.play(send(1, false, stored)[0]); !errors.Is(err, c.want) {
			t.Errorf("%s: expected %v, and got %v", c.name, c.want, err)
		}
	}
}
