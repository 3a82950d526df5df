package replicated

import (
	"bytes"
	"context"
	"io"
	"net"
	"testing"
	"time"
)

// echoRelayed has each machine that starts from now on send back what is relayed to it. It tells of each connection that ends.
func (c *cluster) echoRelayed() (ended chan struct{}) {
	ended = make(chan struct{}, 10)
	c.options.ServeRelayed = func(_ context.Context, conn net.Conn) {
		_, _ = io.Copy(conn, conn) // It ends with the connection.
		c.must(conn.Close())
		ended <- struct{}{}
	}
	return ended
}

func (c *cluster) awaitRoute(m *machine) (route *Route) {
	c.Helper()
	c.await("it has a route", func() bool {
		route, _ = m.node.Route()
		return route != nil
	})
	return route
}

func echo(route *Route, text string) (net.Conn, error) {
	conn, err := route.Dial()
	if err == nil {
		_, err = conn.Write([]byte(text))
	}
	if err == nil {
		_, err = io.ReadFull(conn, make([]byte, len(text)))
	}
	return conn, err
}

func TestARelayedConnectionIsEncryptedAndEndsWithTheLead(t *testing.T) {
	scenario(t, func(c *cluster, _ []*machine) {
		c.echoRelayed()
		_, s := c.filled(1)
		route := c.awaitRoute(c.follower(s))
		c.fabric.mutex.Lock()
		c.fabric.tap = func(data []byte) {
			if bytes.Contains(data, []byte("a password")) {
				c.Error("it is sent in the clear")
			}
		}
		c.fabric.mutex.Unlock()
		conn, err := echo(route, "a password")
		c.must(err)
		time.Sleep(time.Minute) // A client may be quiet for any time.
		_, err = conn.Write([]byte("x"))
		c.must(err)
		_, err = conn.Read(make([]byte, 1))
		c.must(err)

		began := time.Now()
		s.machine.node.Resign()
		if _, err := conn.Read(make([]byte, 1)); err == nil || time.Since(began) > 0 || route.Context().Err() == nil {
			c.Errorf("it ended after %v with %v", time.Since(began), err)
		}
	})
}

func TestBothEndsOfARelayedConnectionGiveItUpInAPartition(t *testing.T) {
	scenario(t, func(c *cluster, _ []*machine) {
		ended := c.echoRelayed()
		_, s := c.filled(1)
		follower := c.follower(s)
		route := c.awaitRoute(follower)
		_, err := echo(route, "x")
		c.must(err)
		c.isolate(follower, true, true)
		time.Sleep(time.Second)
		if route.Context().Err() == nil {
			c.Error("the follower keeps its route")
		}
		c.await("the leader has ended it", func() bool { return len(ended) == 1 })
	})
}

func TestALeaderTakesRelayedConnectionsOnlyFromItsMembersAndInItsTerm(t *testing.T) {
	scenario(t, func(c *cluster, _ []*machine) {
		c.echoRelayed()
		_, s := c.filled(1)
		route := c.awaitRoute(c.follower(s))
		stale, foreign := *route, *route
		stale.Term--
		c.start(c.machines[3])
		foreign.network = c.machines[3].node.network
		time.Sleep(time.Second)
		for name, refused := range map[string]*Route{"for an earlier term": &stale, "by a node that is no member": &foreign} {
			if _, err := echo(refused, "x"); err == nil {
				c.Error("a connection was relayed", name)
			}
		}
	})
}

func TestThereIsNoRouteToALeaderThatTakesNoRelayedConnections(t *testing.T) {
	scenario(t, func(c *cluster, _ []*machine) {
		_, s := c.filled(1)
		follower := c.follower(s)
		c.awaitFollowing(follower)
		if route, _ := follower.node.Route(); route != nil {
			c.Errorf("it has one to %s", route.Leader)
		}
	})
}
