package openwire

import (
	"slices"
	"strings"
	"sync"

	"github.com/godwit-mq/godwit/internal/protocol/openwire/wire"
	"github.com/godwit-mq/godwit/internal/queue"
)

// Cluster tells the failover clients of one connector which brokers they can use. A nil one tells them nothing.
type Cluster struct {
	rebalance bool

	mu      sync.Mutex // guards what follows, and is taken before an outbox's
	urls    []string
	clients map[*link]struct{}
	// turns counts the clients that were asked to choose again. Each finds the next broker at the head of its list.
	turns int
}

// NewCluster returns a cluster of one broker. With rebalance, clients choose among the brokers when they first connect,
// and again whenever the list changes.
func NewCluster(url string, rebalance bool) *Cluster {
	return &Cluster{rebalance: rebalance, urls: []string{url}, clients: map[*link]struct{}{}}
}

// Update replaces the list, which must not be empty, and sends it to the clients if it differs. No URL may hold a comma.
func (c *Cluster) Update(urls []string) {
	queue.InTurn(func(t *queue.Turn) {
		c.mu.Lock()
		defer c.mu.Unlock()
		if slices.Equal(urls, c.urls) {
			return
		}
		c.urls = slices.Clone(urls)
		for l := range c.clients {
			c.tell(t, l, c.rebalance)
		}
	})
}

// admit takes in a client that has logged in. One that has failed over stays where it is, or it would move for ever.
func (c *Cluster) admit(l *link, login *wire.ConnectionInfo) {
	if c == nil || !login.FaultTolerant {
		return
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.clients[l] = struct{}{}
	c.tell(&l.turn, l, c.rebalance && !login.FailoverReconnect)
}

func (c *Cluster) dismiss(l *link) {
	if c == nil {
		return
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	delete(c.clients, l)
}

func (c *Cluster) tell(t *queue.Turn, l *link, rebalance bool) {
	first := 0
	if rebalance {
		first = c.turns % len(c.urls)
		c.turns++
	}
	list := strings.Join(slices.Concat(c.urls[first:], c.urls[:first]), ",")
	l.outbox.Push(t, output{command: &wire.ConnectionControl{ConnectedBrokers: list, Rebalance: rebalance}}, replyBytes+len(list))
}
