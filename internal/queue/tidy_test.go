package queue

import (
	"testing"

	"github.com/godwit-mq/godwit/internal/message"
)

func TestAQueueThatHandsEachMessageOverIsNeverTidied(t *testing.T) {
	f := newFixture(nil, Policy{})
	r := f.attach(ConsumerOptions{Prefetch: 5})
	f.put(2, message.Content{})
	r.want(t, 1, 2)
	if queues := f.options.Loader.untidy.queues; len(queues) != 0 {
		t.Fatalf("%d queues wait to be tidied", len(queues))
	}
}

func TestAQueueIsTidiedUntilItsCacheIsDropped(t *testing.T) {
	q := replies(100, 1)
	loader := q.options.Loader
	q.receive(nil)
	for _, wantCache := range []bool{true, true, false} {
		cached := q.Status().Cached > 0
		listed := len(loader.untidy.queues) > 0
		if cached != wantCache || listed != wantCache {
			t.Fatalf("cached is %v and listed is %v, want both %v", cached, listed, wantCache)
		}
		loader.Tidy()
	}
}

func TestAClosedQueueDoesNotWaitToBeTidied(t *testing.T) {
	q := replies(100, 1)
	q.receive(nil)
	q.Close()
	if queues := q.options.Loader.untidy.queues; len(queues) != 0 {
		t.Fatalf("%d queues wait to be tidied", len(queues))
	}
}
