package admin

import (
	"testing"
	"time"

	"github.com/godwit-mq/godwit/internal/network"
)

func TestABridgesRatesAreThoseSinceItsLastSample(t *testing.T) {
	var sampled traffic
	now := time.Now()
	for _, step := range []struct {
		forwarded, received int64
		out, in             float64
	}{{1000, 10, 0, 0}, {1100, 13, 50, 1.5}, {1100, 13, 0, 0}, {4, 0, 0, 0}, {8, 0, 2, 0}} {
		bridge := network.Status{Connector: "a", Address: "b", Forwarded: step.forwarded, Received: step.received}
		now = now.Add(samplePeriod)
		sampled.add([]network.Status{bridge, {Connector: "other", Address: "b"}}, now)
		if out, in := sampled.rates(&bridge); out != step.out || in != step.in {
			t.Errorf("at %+v the rates are %v and %v", step, out, in)
		}
	}
	if sampled.sample(nil); len(sampled.flows) > 0 {
		t.Errorf("a standby keeps %v", sampled.flows)
	}
}
