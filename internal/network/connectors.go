package network

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/godwit-mq/godwit/internal/core/failure"
)

var errStopped = errors.New("an operator has stopped the bridge")

// dialler is a connector at work.
type dialler struct {
	Connector
	// stop ends the tasks. Network.operating guards it.
	stop  context.CancelFunc
	tasks sync.WaitGroup

	// The network guards the rest.
	started, stopped time.Time
	errors           Errors
	failures         int64
}

// ConnectorStatus describes a connector. The caller must not change its settings.
type ConnectorStatus struct {
	Connector
	// Stopped is zero while it runs.
	Started, Stopped time.Time
	// Errors are those of all its bridges. Failures counts those that could not be dialled, or have broken.
	Errors   Errors
	Failures int64
}

// Connectors describes the network connectors that the broker has.
func (n *Network) Connectors() (all []ConnectorStatus) {
	n.mu.Lock()
	defer n.mu.Unlock()
	for _, d := range n.diallers {
		all = append(all, ConnectorStatus{d.Connector, d.started, d.stopped, d.errors, d.failures})
	}
	return all
}

func (n *Network) allDiallers() []*dialler {
	n.mu.Lock()
	defer n.mu.Unlock()
	return slices.Clone(n.diallers)
}

// Add starts a further connector, and returns its name. That is given a number if another connector has it.
// Like the other changes that follow, it must have returned before Close is called.
func (n *Network) Add(c Connector) string {
	n.operating.Lock()
	defer n.operating.Unlock()
	for wanted, number := c.Name, 2; len(n.named(c.Name)) > 0; number++ {
		c.Name = fmt.Sprint(wanted, number)
	}
	n.add(c)
	return c.Name
}

func (n *Network) add(c Connector) {
	d := &dialler{Connector: c}
	n.update(func() { n.diallers = append(n.diallers, d) })
	n.startDialling(d)
}

func (n *Network) startDialling(d *dialler) {
	if d.stop != nil {
		return
	}
	ctx, stop := context.WithCancel(n.life)
	d.stop = stop
	n.update(func() { d.started, d.stopped = time.Now(), time.Time{} })
	for i, addresses := range d.Peers {
		n.maintain(ctx, d, addresses, d.Lists[i])
	}
	if d.Discovery != nil {
		d.tasks.Go(func() { n.discover(ctx, d) })
	}
}

func (n *Network) stopDialling(d *dialler) {
	if d.stop == nil {
		return
	}
	d.stop()
	d.stop = nil
	d.tasks.Wait()
	n.update(func() { d.stopped = time.Now() })
}

// named may return several, as connectors to different brokers can share a name.
func (n *Network) named(name string) []*dialler {
	return slices.DeleteFunc(n.allDiallers(), func(d *dialler) bool { return d.Name != name })
}

func (n *Network) operate(name string, do func(*dialler)) error {
	n.operating.Lock()
	defer n.operating.Unlock()
	found := n.named(name)
	if len(found) == 0 {
		return failure.New(failure.ErrNotFound, "there is no network connector %.200q", name)
	}
	for _, d := range found {
		do(d)
	}
	return nil
}

// StopConnector returns when the connector's bridges have ended. What they had not delivered stays at this broker.
func (n *Network) StopConnector(name string) error { return n.operate(name, n.stopDialling) }

// StartConnector undoes StopConnector.
func (n *Network) StartConnector(name string) error { return n.operate(name, n.startDialling) }

// ChangeConnector changes a connector's settings. Its bridges are dialled again, on the new terms.
func (n *Network) ChangeConnector(name string, change func(*Connector)) error {
	return n.operate(name, func(d *dialler) {
		wasRunning := d.stop != nil
		n.stopDialling(d)
		n.update(func() { change(&d.Connector) })
		if wasRunning {
			n.startDialling(d)
		}
	})
}

// RemoveConnector stops a connector, and forgets it.
func (n *Network) RemoveConnector(name string) error {
	return n.operate(name, func(d *dialler) {
		n.stopDialling(d)
		n.update(func() { n.diallers = slices.DeleteFunc(n.diallers, func(other *dialler) bool { return other == d }) })
	})
}

// StopBridge ends a bridge, and does not wait for that. One that was dialled from here stays down until its connector is
// stopped and started. The peer dials any other again.
func (n *Network) StopBridge(connector, address string) error {
	return n.withRoute(connector, address, func(r *route) {
		if r.dialled() {
			r.stop()
		} else {
			r.bridge.Close(errStopped)
		}
	})
}

// ResetBridge zeroes a bridge's counts.
func (n *Network) ResetBridge(connector, address string) error {
	return n.withRoute(connector, address, func(r *route) {
		r.forwarded.Store(0)
		r.received.Store(0)
		r.errors = Errors{}
	})
}

func (n *Network) withRoute(connector, address string, do func(*route)) error {
	n.mu.Lock()
	defer n.mu.Unlock()
	i := slices.IndexFunc(n.routes, func(r *route) bool { return r.terms.Name == connector && r.address == address })
	if i < 0 {
		return failure.New(failure.ErrNotFound, "the network connector %.200q has no bridge at %.200q", connector, address)
	}
	do(n.routes[i])
	return nil
}

// URI names the peers that the connector dials, without any options. It is empty if they are all discovered.
func (c *Connector) URI() string {
	var peers []string
	for _, addresses := range c.Peers {
		var urls []string
		for _, address := range addresses {
			urls = append(urls, address.String())
		}
		peer := strings.Join(urls, ",")
		if len(urls) != 1 {
			peer = "failover:(" + peer + ")"
		}
		peers = append(peers, peer)
	}
	if peers == nil {
		return ""
	}
	return "static:(" + strings.Join(peers, ",") + ")"
}
