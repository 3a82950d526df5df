package main

import (
	"slices"
	"testing"
	"testing/synctest"
	"time"
)

// timedSender notes when each message is written.
type timedSender struct {
	sender
	began    time.Time
	buffered int
	written  []int
}

func (s *timedSender) send([]byte) error {
	s.buffered++
	return nil
}

func (s *timedSender) flush() error {
	for ; s.buffered > 0; s.buffered-- {
		s.written = append(s.written, int(time.Since(s.began).Seconds()))
	}
	return nil
}

func TestAPacedSenderWritesBurstsAndMakesUpForAStall(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		timed := &timedSender{began: time.Now()}
		out := paced(timed, 2, 2)
		for i := range 11 {
			if i == 3 {
				time.Sleep(2 * time.Second)
			}
			if err := out.send(nil); err != nil {
				t.Fatal(err)
			}
		}
		if want := []int{0, 0, 3, 3, 3, 3, 3, 3, 4, 4}; !slices.Equal(timed.written, want) {
			t.Errorf("messages were written in the seconds %d", timed.written)
		}
	})
}
