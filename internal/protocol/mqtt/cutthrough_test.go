package mqtt_test

import (
	"strconv"
	"sync"
	"testing"

	"github.com/eclipse/paho.golang/packets"

	"github.com/godwit-mq/godwit/internal/protocol/mqtt/mqtttest"
)

// A topic's first message takes the long way. Those of QoS 0 that follow may be cut through.

func TestAMessageOfQoS0WaitsBehindOneThatTheWindowHoldsBack(t *testing.T) {
	f := start(t)
	c := f.subscriber("narrow", "t", 1, with(func(p *packets.Properties) { p.ReceiveMaximum = new(uint16(1)) }))
	f.publish(text("t", "open", 1), text("t", "held", 1))
	f.publish(text("t", "behind", 0))
	c.Receive("open")
	c.Receive("held")
	c.Expect("behind")
}

func TestNoLocalHoldsForAStreamOfQoS0(t *testing.T) {
	f := start(t)
	c := f.connect("echo")
	c.SubscribeWith(packets.SubOptions{Topic: "t", NoLocal: true}, nil)
	for range 3 {
		c.Publish(text("t", "own", 0))
		c.Ping()
	}
	f.expectNothing(c, "t")
}

func TestStreamsOfMixedQoSFromSeveralSendersArriveIntactAndInOrder(t *testing.T) {
	const senders, count = 3, 300
	f := start(t)
	narrow := with(func(p *packets.Properties) { p.ReceiveMaximum = new(uint16(2)) })
	plain, acknowledging := f.subscriber("plain", "+", 0), f.subscriber("acknowledging", "+", 1, narrow)
	var sending sync.WaitGroup
	defer sending.Wait()
	for sender := range senders {
		c, topic := f.connect(""), strconv.Itoa(sender)
		sending.Go(func() {
			for i := range count {
				p := text(topic, topic+":"+strconv.Itoa(i), 0)
				if i%20 == 19 {
					p.QoS = 1
				}
				c.Publish(p)
			}
		})
	}
	for _, c := range []*mqtttest.Client{acknowledging, plain} {
		next := map[string]int{}
		for range senders * count {
			p := mqtttest.Next[*packets.Publish](c)
			f.equal("the payload", string(p.Payload), p.Topic+":"+strconv.Itoa(next[p.Topic]))
			next[p.Topic]++
			c.Acknowledge(p)
		}
	}
}
