package core

import (
	"testing"

	"github.com/godwit-mq/godwit/internal/core/failure"
	"github.com/godwit-mq/godwit/internal/core/policy"
	"github.com/godwit-mq/godwit/internal/destination"
	"github.com/godwit-mq/godwit/internal/info"
	"github.com/godwit-mq/godwit/internal/message"
)

// large makes a message that is left to a worker.
var large = sized(1 << 20)

// consumeSlowly opens a consumer whose deliveries each take until they are released.
func (c *client) consumeSlowly(from string) *stuck {
	sink := &stuck{released: make(chan struct{})}
	_, err := c.Subscribe(&c.turn, info.Consumer{Destination: named(from), Prefetch: 9}, sink)
	must(c.rig.tb, err)
	c.rest()
	return sink
}

// postAheadOfDisk returns before the store has the message. Otherwise the sender might deliver it itself.
func (c *client) postAheadOfDisk(m *message.Message) *answer {
	c.rig.disk.set(func(d *disk) { d.stalled = true })
	sent := c.post(m, noTransaction)
	c.rig.disk.set(func(d *disk) { d.stalled = false })
	c.rest()
	return sent
}

func strictTopic(r *rig) {
	r.setPolicy("topic://strict", func(p *policy.Policy) { p.TopicOrder = policy.StrictOrder })
}

func TestASyncWaitsForAnEarlierSendToAStrictTopic(t *testing.T) {
	scenario(t, strictTopic, func(t *testing.T, r *rig) {
		ann, sink := r.connect("ann"), r.connect("bob").consumeSlowly("topic://strict")
		sent := ann.postAheadOfDisk(r.message("q,topic://strict", large))
		var synced answer
		ann.Sync(&ann.turn, synced.done)
		ann.rest()
		before := []error{sent.err(), synced.err()}
		close(sink.released)
		ann.rest()
		sameList(t, "answers while the send is being delivered", before, errUnanswered, errUnanswered)
		sameList(t, "answers afterwards", []error{sent.err(), synced.err()}, nil, nil)
	})
}

func TestASenderToAStrictTopicIsCutOffOnlyIfTheOutcomeIsUnknown(t *testing.T) {
	scenario(t, strictTopic, func(t *testing.T, r *rig) {
		c := r.connect("ann")
		c.send(1, "q,topic://strict")
		r.disk.set(func(d *disk) { d.full = true })
		wantError(t, c.try(r.message("q,topic://strict")), failure.ErrLimit)
		must(t, c.reason)
		r.disk.set(func(d *disk) { d.full, d.cutIn = false, 1 })
		wantError(t, c.try(r.message("q,topic://strict")), errPowerCut)
		wantError(t, c.reason, errPowerCut)
	})
}

func TestASendAfterAFailoverDoesNotPassThoseBeforeIt(t *testing.T) {
	scenario(t, nil, func(t *testing.T, r *rig) {
		ann, bob := r.connect("ann"), r.connect("bob")
		sink, consumer := bob.consumeSlowly("slow"), bob.consume("q", 9)
		ann.postAheadOfDisk(r.message("slow", large))
		ann.post(r.message("q"), noTransaction)
		ann.disconnect()
		r.connect("ann").post(r.message("q"), noTransaction)
		bob.rest()
		close(sink.released)
		bob.rest()
		sameList(t, "messages", numbersOf(consumer.take()), 2, 3)
	})
}

func TestATemporaryQueueIsAnnouncedAheadOfSlowAdvisories(t *testing.T) {
	scenario(t, func(r *rig) {
		r.settings.DefaultPolicy.Advise.Delivered, r.settings.DefaultPolicy.Advise.WithBody = true, true
	}, func(t *testing.T, r *rig) {
		ann, bob, cat := r.connect("ann"), r.connect("bob"), r.connect("cat")
		ann.send(1, "q")
		sink := cat.consumeSlowly("topic://ActiveMQ.Advisory.MessageDelivered.>")
		announcements := cat.consume("topic://ActiveMQ.Advisory.TempQueue", 9)
		// The second advisory comes while the first is being delivered, and so goes to a worker.
		go ann.post(r.message("q", transient), noTransaction)
		bob.rest()
		bob.post(r.message("q", transient, large), noTransaction)
		sink.released <- struct{}{}
		bob.rest()
		must(t, bob.ChangeDestination(&bob.turn, info.Destination{Name: destination.Name{Kind: destination.TempQueue, Path: "ID:bob:1"}}))
		announced := len(announcements.take())
		close(sink.released)
		bob.rest()
		same(t, "announcements", announced, 1)
	})
}

func TestBrowsingAQueueThatStaysInMemoryConfirmsNoSend(t *testing.T) {
	scenario(t, func(r *rig) {
		slowDisk(r)
		r.settings.DefaultPolicy.InMemory.Queue = true
	}, func(t *testing.T, r *rig) {
		ann := r.connect("ann")
		sent := ann.post(r.message("q"), noTransaction)
		browser := r.connect("bob").subscribe(info.Consumer{Destination: named("q"), Prefetch: 1, Browser: true, ClientAcknowledges: true})
		browser.acknowledge(noTransaction, browser.take()...)
		wantError(t, sent.err(), errUnanswered)
		ann.sync()
		must(t, sent.err())
	})
}
