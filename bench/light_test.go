package main

import (
	"bytes"
	"context"
	"strings"
	"testing"
	"time"
)

// relay is a sender and a receiver joined by a channel. Its spoil may alter what passes, or drop it by returning nil.
type relay struct {
	ctx    context.Context
	passed chan []byte
	spoil  func(count int, body []byte) []byte
	count  int
}

func (r *relay) flush() error                { return nil }
func (r *relay) finish() error               { return nil }
func (r *relay) confirmations() (int, error) { return 1, nil }

func (r *relay) send(body []byte) error {
	r.count++
	if body = r.spoil(r.count, bytes.Clone(body)); body != nil {
		r.passed <- body
	}
	return nil
}

func (r *relay) receive() ([]byte, error) {
	select {
	case body := <-r.passed:
		return body, nil
	case <-r.ctx.Done():
		return nil, r.ctx.Err()
	}
}

func relayed(t *testing.T, duration time.Duration, spoil func(int, []byte) []byte) (sent, received int, err error) {
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	between := &relay{ctx: ctx, passed: make(chan []byte, leadMessages), spoil: spoil}
	received, err = newTransfer(64, true).run(ctx, cancel, between, between, duration)
	return between.count, received, err
}

func TestATransferCountsWhatWasSent(t *testing.T) {
	sent, received, err := relayed(t, 20*time.Millisecond, func(_ int, body []byte) []byte { return body })
	if err != nil || sent == 0 || received != sent {
		t.Errorf("sent %d, received %d, error %v", sent, received, err)
	}
}

func TestATransferFailsOnALostShortOrDamagedMessage(t *testing.T) {
	for want, fault := range map[string]func([]byte) []byte{
		"in place of": func([]byte) []byte { return nil },
		"bytes, not":  func(body []byte) []byte { return body[1:] },
		"damaged":     func(body []byte) []byte { body[20]++; return body },
	} {
		_, _, err := relayed(t, time.Minute, func(count int, body []byte) []byte {
			if count == 3 {
				return fault(body)
			}
			return body
		})
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestATransferInAnyOrderStillFailsOnARepeat(t *testing.T) {
	content := newBodies(64)
	for want, numbers := range map[bool][]uint64{true: {1, 0, 3 | lastBit, 2}, false: {1, 1, 0, 2 | lastBit}} {
		between := &relay{ctx: t.Context(), passed: make(chan []byte, len(numbers))}
		for _, number := range numbers {
			between.passed <- content.write(nil, number)
		}
		x := newTransfer(content.size, true)
		x.anyOrder = true
		if count, err := x.consume(between); (err == nil && count == len(numbers)) != want {
			t.Errorf("%v gave %d and %v", numbers, count, err)
		}
	}
}
