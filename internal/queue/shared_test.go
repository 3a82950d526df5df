package queue

import (
	"reflect"
	"testing"

	"github.com/godwit-mq/godwit/internal/message"
)

func TestQueueHasNoBacklogOfItsOwnUntilAMessageWaits(t *testing.T) {
	f := newFixture(nil, Policy{})
	InTurn(func(turn *Turn) {
		c := NewConsumer(turn, ConsumerOptions{Sink: nullSink{}, Prefetch: 1})
		f.Attach(turn, c, Filter{})
	})
	f.put(1, message.Content{})
	f.Status()
	f.Inspect()
	for range f.Sweep() {
		t.Error("the sweep has read a page")
	}
	if f.backlog != &noBacklog {
		t.Error("a message that went straight to its consumer has made a backlog")
	}
	f.put(1, message.Content{})
	if f.backlog == &noBacklog || f.Status().Waiting != 1 {
		t.Error("a message that waits is not in the queue's own backlog")
	}
	f.Close()
	if !reflect.DeepEqual(noBacklog, backlog{}) {
		t.Errorf("the shared backlog has changed: %+v", noBacklog)
	}
}

type nullSink struct{}

func (nullSink) Deliver(*Turn, Dispatch) {}
func (nullSink) Drained(*Turn)           {}
func (nullSink) Congested() bool         { return false }
