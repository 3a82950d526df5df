package queue

import (
	"time"

	"github.com/godwit-mq/godwit/internal/message"
	"github.com/godwit-mq/godwit/internal/selector"
)

// BridgeFilter is which messages the consumers of one bridge may forward to another broker.
type BridgeFilter struct {
	// Peer is that broker's id.
	Peer string
	// MaxHops is how many bridges a message may cross in all. A negative number is any.
	MaxHops int
}

// Admits reports whether a message has hops left, and has not been to the peer.
func (c *BridgeFilter) Admits(m *message.Message) bool {
	return m.Path.Within(c.MaxHops) && !m.Path.Contains(c.Peer)
}

// Replay lets a message go back to a broker that it has been to, if the queue has only the consumers of bridges.
type Replay struct {
	Allowed bool
	// Delay is how long the message must have been here.
	Delay time.Duration
	// SelectorAware counts only the consumers whose selector matches the message.
	SelectorAware bool
}

// admits applies all of a view's filter but its selector.
func (q *Queue) admits(v *view, m *message.Message) bool {
	return v.Admits(m) || v.Bridge != nil && q.replays(v.Bridge, m)
}

func (q *Queue) replays(bridge *BridgeFilter, m *message.Message) bool {
	replay := q.policy.Replay
	if !replay.Allowed || !m.Path.Contains(bridge.Peer) || !m.Path.Within(-1) {
		return false
	}
	for v := range q.views.Values() {
		if v.Bridge == nil && (!replay.SelectorAware || v.Selector.Matches(selector.Candidate{Message: m, Destination: q.options.Name})) {
			return false
		}
	}
	if time.Since(time.UnixMilli(m.InTime)) >= replay.Delay {
		return true
	}
	if !q.replayDue {
		q.replayDue = true
		time.AfterFunc(replay.Delay, func() { InTurn(q.replayLater) })
	}
	return false
}

func (q *Queue) replayLater(t *Turn) {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.replayDue = false
	if q.offerForReplay() {
		q.dispatchAll(t)
	}
}

// offerForReplay has the views of bridges look at the whole backlog again, and reports whether there are any.
func (q *Queue) offerForReplay() (offered bool) {
	for v := range q.views.Values() {
		if v.Bridge != nil {
			v.candidates.addAll(&q.ready)
			offered = true
		}
	}
	return offered
}
