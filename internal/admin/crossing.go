package admin

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/godwit-mq/godwit/internal/core"
	"github.com/godwit-mq/godwit/internal/core/broker"
	"github.com/godwit-mq/godwit/internal/core/inspect"
	"github.com/godwit-mq/godwit/internal/message"
	"github.com/godwit-mq/godwit/internal/network"
	"github.com/godwit-mq/godwit/internal/queue"
)

// Only a message tells where it has been. So Why reads a few of a stranded queue's, and asks about a few of their paths.
const sampledMessages, sampledBytes, sampledPaths = 256, 4 << 20, 8

// crossing is what keeps one destination's messages off the bridges.
type crossing struct {
	bridges []network.Status
	found   []network.Hindrance
	// stranded counts the messages of a queue that no consumer and no bridge takes.
	stranded int64
	// declined is set if there are such messages although the queue has consumers, and all of those are bridges'.
	declined bool
}

// explainBridges adds the findings about the ways to other brokers.
func (e *Explanation) explainBridges(ctx context.Context, around *surroundings, d *inspect.Diagnosis) {
	if len(around.bridges) == 0 {
		return
	}
	b, n := around.broker, around.network
	c := crossing{bridges: around.bridges}
	if !d.Name.Kind.IsTopic() && len(d.Backlogs) > 0 {
		backlog := d.Backlogs[0]
		c.stranded = backlog.Unwanted
		c.declined = c.stranded > 0 && len(backlog.Attached) > 0 && !slices.ContainsFunc(backlog.Attached, func(t queue.ConsumerState) bool { return !isBridge(t) })
	}
	c.found = n.Explain(d.Name, nil)
	if c.stranded > 0 {
		for _, m := range travellers(ctx, b, d) {
			c.found = append(c.found, n.Explain(d.Name, m)...)
		}
	}
	c.found = slices.DeleteFunc(c.found, func(h network.Hindrance) bool { return h.Bridge.LeadsHome() })
	first := len(e.Findings)
	e.explainPaths(&c)
	e.explainLists(&c)
	e.explainPeers(&c, d.Name.Kind.IsTopic())
	if c.declined && len(e.Findings) == first {
		e.add("not-forwarded", true, "Start a consumer here, and check networkTTL and replayWhenNoConsumers.",
			"The bridges have declined %s. The first of those waiting do not show why.", count(c.stranded, "message"))
	}
}

func isBridge(t queue.ConsumerState) bool { return broker.ConsumerOf(t.Consumer).Info().Path != "" }

// travellers returns one message for each path by which the first that wait in a queue have come.
func travellers(ctx context.Context, b *core.Core, d *inspect.Diagnosis) (found []*message.Message) {
	backlog, err := b.Manage.Queue(d.Name)
	if err != nil {
		return nil // It has just been deleted.
	}
	var read, bytes int64
	// What could be read is explained, and the rest is left to the finding not-forwarded.
	_ = each(ctx, backlog, queue.Scope{}, func(l queue.Listed) bool {
		if m := l.Message; m != nil && m.Path != "" && !slices.ContainsFunc(found, func(known *message.Message) bool { return known.Path == m.Path }) {
			found = append(found, m)
		}
		read, bytes = read+1, bytes+sizeOf(l.Message)
		return read < sampledMessages && bytes < sampledBytes && len(found) < sampledPaths
	})
	return found
}

func peerName(s network.Status) string { return fmt.Sprintf("%q", cmp.Or(s.Peer.Name, s.Address)) }

// waysTo counts the bridges that forward to the same broker as this one leads to.
func (c *crossing) waysTo(bridge network.Status) (ways int) {
	for _, other := range c.bridges {
		if other.Forwards && samePeer(other, bridge) {
			ways++
		}
	}
	return ways
}

func samePeer(a, b network.Status) bool {
	return a.Address == b.Address || a.Peer.ID != "" && a.Peer.ID == b.Peer.ID
}

// barredFrom reports whether the lists of all bridges to a peer keep the destination out. Queues and topics often have one each.
func (c *crossing) barredFrom(bridge network.Status) bool {
	barred := map[flowKey]bool{}
	for _, h := range c.found {
		if (h.Cause == network.Excluded || h.Cause == network.NotIncluded) && samePeer(h.Bridge, bridge) {
			barred[flowKey{h.Bridge.Connector, h.Bridge.Address}] = true
		}
	}
	return len(barred) >= c.waysTo(bridge)
}

// report calls add once if any bridge has the cause, with the names of their peers and the first such hindrance.
func (c *crossing) report(cause network.Cause, add func(peers string, first network.Hindrance)) {
	var peers []string
	var first network.Hindrance
	for _, h := range slices.Backward(c.found) {
		if h.Cause == cause && (cause != network.Excluded && cause != network.NotIncluded || c.barredFrom(h.Bridge)) {
			peers, first = append(peers, peerName(h.Bridge)), h
		}
	}
	if len(peers) > 0 {
		add(some(peers), first)
	}
}

func (e *Explanation) explainPaths(c *crossing) {
	c.report(network.OutOfHops, func(peers string, h network.Hindrance) {
		e.add("network-ttl", true, "Raise networkTTL or messageTTL on that networkConnector, or consume them here.",
			"Messages have crossed as many bridges as they may, and do not go on to %s: the messageTTL of %q is %d.", peers, h.Bridge.Connector, h.MessageTTL)
	})
	c.report(network.BeenThere, func(peers string, _ network.Hindrance) {
		e.add("no-replay", true, "Set replayWhenNoConsumers in the networkBridgeFilterFactory of the queue's policyEntry, or consume them here.",
			"Messages have come through %s, and do not go back to a broker that they have been to.", peers)
	})
	c.report(network.AwaitsReplay, func(peers string, _ network.Hindrance) {
		e.add("replay-delay", false, "Wait, close the consumers here, or lower replayDelay.",
			"Messages go back to %s once the queue has no consumer here and replayDelay has passed.", peers)
	})
}

func (e *Explanation) explainLists(c *crossing) {
	c.report(network.Excluded, func(peers string, h network.Hindrance) {
		e.add("excluded", c.stranded > 0, "Take it out of excludedDestinations, or for a temporary destination set bridgeTempDestinations; or consume it here.",
			"It is not forwarded to %s: the networkConnector %q excludes it.", peers, h.Bridge.Connector)
	})
	c.report(network.NotIncluded, func(peers string, h network.Hindrance) {
		e.add("not-included", c.stranded > 0, "Add it to dynamicallyIncludedDestinations or staticallyIncludedDestinations, or consume it here.",
			"It is not forwarded to %s: the networkConnector %q includes only other destinations.", peers, h.Bridge.Connector)
	})
}

func (e *Explanation) explainPeers(c *crossing, topic bool) {
	c.report(network.Down, func(peers string, h network.Hindrance) {
		e.add("bridge-down", c.stranded > 0, "Check that the other broker runs and can be reached, and the bridge's login.",
			"There is no bridge to %s now.%s", peers, lastError(h.Bridge))
	})
	c.report(network.Refused, func(peers string, h network.Hindrance) {
		e.add("peer-refuses", true, "Check the rights of the bridge's user, and the limits, at the other broker.",
			"Its messages are refused by %s.%s", peers, lastError(h.Bridge))
	})
	c.report(network.Unanswered, func(peers string, _ network.Hindrance) {
		e.add("peer-busy", false, "Ask why at the other broker, where the destination may be full. On a slow link, raise prefetchSize.",
			"The bridge to %s has as many unconfirmed messages as it may.", peers)
	})
	if c.stranded == 0 && !topic {
		return
	}
	c.report(network.NoDemand, func(peers string, h network.Hindrance) {
		e.add("no-demand", false, "Start a consumer there. For one that is farther away, raise networkTTL or consumerTTL on each networkConnector on the way.",
			"No consumer is known at %s or beyond: the consumerTTL of %q is %d.", peers, h.Bridge.Connector, h.ConsumerTTL)
	})
	var senders []string
	for _, bridge := range c.bridges {
		if c.stranded > 0 && c.waysTo(bridge) == 0 {
			senders = append(senders, peerName(bridge))
		}
	}
	if len(senders) > 0 {
		e.add("one-way", false, "If the consumers are there, make that networkConnector duplex, or add one here.",
			"Bridges come in from %s, and none leads back.", some(senders))
	}
}

func lastError(s network.Status) string {
	const shownBytes = 300
	if s.LastError == "" {
		return ""
	}
	return fmt.Sprintf(" The last error was %q.", cut(s.LastError, shownBytes))
}
