package tracing

import "testing"

func TestDeliveriesThatNeverEndTakeBoundedMemory(t *testing.T) {
	var f inFlight
	const last = 2 * maxInFlight
	for sequence := range uint64(last + 1) {
		f.add(deliveryKey{1, sequence}, new(delivery))
	}
	if len(f.deliveries) != maxInFlight || f.take(deliveryKey{1, last}) == nil || f.take(deliveryKey{1, last}) != nil {
		t.Errorf("%d deliveries are remembered, or the newest is not, or it is taken twice", len(f.deliveries))
	}
}
