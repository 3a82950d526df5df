package core

import (
	"fmt"
	"testing"

	"github.com/godwit-mq/godwit/internal/info"
)

func TestOfAClientsOverlappingSubscriptionsOnlyTheForemostGetsAMessage(t *testing.T) {
	scenario(t, nil, func(t *testing.T, r *rig) {
		c := r.connect("ann")
		wide, narrow := c.subscribe(durableOn("a.>", "wide")), c.consume("topic://a.b", 10)
		for _, each := range []struct {
			wide, narrow     info.Matching
			toWide, toNarrow int
		}{
			{info.Matching{}, info.Matching{}, 1, 1},
			{info.Matching{Precedence: 1}, info.Matching{Precedence: 2}, 0, 1},
			{info.Matching{Precedence: 1}, info.Matching{Precedence: 1}, 1, 0},
			{info.Matching{Precedence: 2, Retired: true}, info.Matching{Precedence: 1}, 1, 0},
			{info.Matching{Precedence: 2, Retired: true}, info.Matching{}, 0, 1},
		} {
			wide.Rematch(&c.turn, each.wide)
			narrow.Rematch(&c.turn, each.narrow)
			c.send(1, "topic://a.b")
			sameList(t, fmt.Sprint(each), []int{len(wide.drain()), len(narrow.drain())}, each.toWide, each.toNarrow)
		}
		same(t, "overlaps a.c", wide.Overlaps(named("topic://a.c")), true)
		same(t, "overlaps b.*", wide.Overlaps(named("topic://b.*")), false)
	})
}

func TestAWildcardCanSkipReservedTopicsAndStopsOnlyWhenEmpty(t *testing.T) {
	scenario(t, nil, func(t *testing.T, r *rig) {
		c := r.connect("ann")
		all := c.subscribe(info.Consumer{Destination: named("topic://>"), Prefetch: 10, Releases: true, Matching: info.Matching{SkipReserved: true}})
		c.send(1, "topic://$SYS.load")
		c.send(1, "topic://news")
		same(t, "stopped with a message", all.StopIfEmpty(), false)
		sameList(t, "got", all.drain(), 2)
		same(t, "stopped when empty", all.StopIfEmpty(), true)
		c.send(1, "topic://news")
		sameList(t, "got afterwards", all.drain())
	})
}
