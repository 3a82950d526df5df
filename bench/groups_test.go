package main

import (
	"fmt"
	"strings"
	"testing"

	"github.com/godwit-mq/godwit/internal/testkit/netns"
)

func TestEachGroupConsumesAsMuchAsItSends(t *testing.T) {
	for _, m := range []mesh{{1, false}, {2, false}, {2, true}, {mostGroups, false}, {mostGroups, true}} {
		consumed := make([]int, m.groups)
		for group := range m.groups {
			for queue := range queuesPerGroup {
				at := m.consumerOf(group, queue)
				consumed[at]++
				if crosses := at != group; crosses != m.spread {
					t.Errorf("%+v: a queue of group %d is consumed at %d", m, group, at)
				}
			}
		}
		for group, count := range consumed {
			if count != queuesPerGroup {
				t.Errorf("%+v: group %d consumes %d queues", m, group, count)
			}
		}
	}
}

func TestEachGroupHasABridgeToEveryOther(t *testing.T) {
	var model broker
	for i := range mostGroups * groupSize {
		model.tools.hosts = append(model.tools.hosts, netns.Host{Address: fmt.Sprint("host", i)})
	}
	for _, leader := range (mesh{groups: mostGroups}).leaders(&model) {
		bridges := strings.Join(leader.bridges, " ")
		if strings.Count(bridges, "tcp://") != (mostGroups-1)*groupSize || strings.Contains(bridges, leader.hosts[0].Address+":") {
			t.Errorf("%s has the bridges %s", leader.name, bridges)
		}
	}
}
