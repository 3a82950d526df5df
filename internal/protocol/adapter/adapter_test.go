package adapter

import (
	"errors"
	"fmt"
	"io"
	"strings"
	"testing"
	"testing/synctest"

	"github.com/godwit-mq/godwit/internal/queue"
	"github.com/godwit-mq/godwit/internal/usage"
)

func TestAGoodbyeWaitsForEveryAnswer(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var o Outstanding
		o.Add()
		o.Done() // To have none for a while is not the end.
		o.Add()
		answered := make(chan bool, 1)
		go func() { answered <- o.Wait(new(queue.Turn), nil) }()
		synctest.Wait()
		if len(answered) > 0 {
			t.Fatal("it did not wait")
		}
		o.Done()
		if !<-answered {
			t.Error("it reports that the connection has ended")
		}
	})
}

func TestAGoodbyeEndsWithItsConnection(t *testing.T) {
	var o Outstanding
	o.Add()
	ended := make(chan struct{})
	close(ended)
	if o.Wait(new(queue.Turn), ended) {
		t.Error("a request that has no answer counts as answered")
	}
}

func TestAGateKeepsDispatchesInOrderUntilItOpens(t *testing.T) {
	var g Gate
	if !g.Hold(queue.Dispatch{Sequence: 1}) || !g.Hold(queue.Dispatch{Sequence: 2}) {
		t.Fatal("a shut gate let a dispatch pass")
	}
	if held := g.Open(); len(held) != 2 || held[0].Sequence != 1 || g.Hold(queue.Dispatch{}) {
		t.Errorf("it held %v, or goes on holding", held)
	}
}

func TestProducersAreReusedButNeverShared(t *testing.T) {
	var p Producers
	first, second := p.Take(), p.Take()
	first.Sequence = 7
	p.Return(first)
	if again := p.Take(); again != first || second.Producer == first.Producer {
		t.Errorf("got %v and %v, and then %v", first, second, again)
	}
}

func TestARequestStopsReadingWhenAllTogetherHoldTooMuch(t *testing.T) {
	s := Share{Meter: usage.NewMeter(16, nil), Full: errors.New("full")}
	_, err := io.ReadAll(s.Reader(strings.NewReader("four"), 8))
	s.Release()
	if !errors.Is(err, s.Full) || s.Meter.Used() != 0 {
		t.Errorf("got %v, and %d bytes are still counted", err, s.Meter.Used())
	}
}

func TestARefusalHasTheFirstCodeThatFitsAndOneShortLine(t *testing.T) {
	codes := Codes[int]{{io.EOF, 1}, {io.ErrClosedPipe, 2}}
	err := fmt.Errorf("a\n\xffb %w %w", io.ErrClosedPipe, io.EOF)
	if codes.Of(err, 0) != 1 || codes.Of(io.ErrNoProgress, 3) != 3 || Brief(err, 4) != "a ?b" {
		t.Errorf("got the code %d and the text %q", codes.Of(err, 0), Brief(err, 4))
	}
}
