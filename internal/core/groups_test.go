package core

import (
	"testing"

	"github.com/godwit-mq/godwit/internal/info"
)

func TestNewGroupsGoToTheConsumerThatHasTheFewest(t *testing.T) {
	for _, selector := range []string{"", "JMSPriority >= 0"} {
		scenario(t, nil, func(t *testing.T, r *rig) {
			c := r.connect("ann")
			send := func(groups string) {
				for _, group := range groups {
					c.send(1, "q", inGroup(string(group)))
				}
			}
			old := c.consume("q", 100)
			send("abc")
			joined := c.subscribe(info.Consumer{Destination: named("q"), Prefetch: 100, Selector: selector})
			humble := c.subscribe(info.Consumer{Destination: named("q"), Prefetch: 100, Priority: -1})
			send("defghia")
			sameList(t, "the old consumer", old.drain(), 1, 2, 3, 7, 9, 10)
			sameList(t, "the new one", joined.drain(), 4, 5, 6, 8)
			sameList(t, "one of a lower priority", humble.drain())
		})
	}
}

func TestGroupsThatHaveWaitedGoToTheConsumerThatHasTheFewest(t *testing.T) {
	scenario(t, nil, func(t *testing.T, r *rig) {
		c := r.connect("ann")
		old := c.consume("q", 100)
		c.send(1, "q", inGroup("a"))
		c.send(1, "q", inGroup("b"))
		joined := c.consume("q", 100)
		backlog := r.Lookup(named("q")).Backlog.Queue
		backlog.Pause()
		c.send(1, "q", inGroup("c"))
		c.send(1, "q", inGroup("d"))
		backlog.Resume(&c.turn)
		c.rest()
		sameList(t, "the old consumer", old.drain(), 1, 2)
		sameList(t, "the new one", joined.drain(), 3, 4)
	})
}
