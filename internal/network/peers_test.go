package network_test

import (
	"fmt"
	"net"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/godwit-mq/godwit/internal/info"
	"github.com/godwit-mq/godwit/internal/message"
	"github.com/godwit-mq/godwit/internal/network"
	"github.com/godwit-mq/godwit/internal/protocol/openwire"
	"github.com/godwit-mq/godwit/internal/protocol/openwire/wire"
	"github.com/godwit-mq/godwit/internal/queue"
	"github.com/godwit-mq/godwit/internal/testkit"
	"github.com/godwit-mq/godwit/internal/transport"
)

func TestOnlyAPeerThatWasDialledOrAdministersAllQueuesIsTrustedWithClients(t *testing.T) {
	t.Parallel()
	all := nodes(t, 4)
	a, b, c, d := all[0], all[1], all[2], all[3]
	a.elements = guarded
	b.dials(a, `userName="root" password="root"`)
	c.dials(a, `userName="bridge" password="p = q"`)
	a.dials(d, `userName="bridge" password="p = q"`)
	start(all...)
	names := func(peers []network.Peer) (found []string) {
		for _, peer := range peers {
			found = append(found, peer.Name)
		}
		return slices.Sorted(slices.Values(found))
	}
	testkit.Await(t, "only c is not trusted", func() bool {
		trusted, others := a.Network().Peers()
		return fmt.Sprint(names(trusted), names(others)) == "[b d] [c]"
	})
}

func TestBridgesAreAnnouncedWhereTheyForward(t *testing.T) {
	t.Parallel()
	a, b := pair(t)
	a.dials(b, duplex)
	start(b, a)
	expect := func(r receiver, peer string, started, accepted bool) {
		t.Helper()
		d, err := r.Receive(t.Context())
		must(t, err)
		subject, _ := wire.SubjectOf(d.Message).(info.Bridge)
		if subject.Name != peer || d.Message.Property("started") != message.ValueOf(started) ||
			started && d.Message.Property("createdByDuplex") != message.ValueOf(accepted) {
			t.Fatalf("it tells of %+v with %v", subject, d.Message.Properties())
		}
	}
	const topic = "topic://ActiveMQ.Advisory.NetworkBridge"
	a.await("it is up", func(s network.Status) bool { return s.State == network.Up })
	atA, atB := a.user().subscribe(topic), b.user().subscribe(topic)
	expect(atA, "b", true, false)
	expect(atB, "a", true, true)
	b.reconnect()
	expect(atA, "b", false, false)
	expect(atA, "b", true, false)
}

// lister is a peer that sends one list of new durable subscriptions after another, all with one origin.
type lister struct {
	openwire.Link
	lists  int
	wanted string
}

func (l lister) Handle(t *queue.Turn, command wire.Command) (bool, error) {
	if _, greeted := command.(*wire.BrokerInfo); !greeted {
		return true, nil
	}
	l.Post(t, &wire.BrokerInfo{BrokerID: "lister", Name: "lister", Network: true, Duplex: true,
		NetworkProperties: "syncDurableSubs=true\nsuppressDuplicateQueueSubscriptions=true"})
	l.Post(t, &wire.ConnectionInfo{Connection: info.Connection{ID: "c", ClientID: "c"}})
	for list := range l.lists {
		durables := make([]info.Consumer, wire.MaxSubscriptions)
		for i := range durables {
			durables[i] = info.Consumer{ID: message.ClientID{Connection: "c"}, Destination: named(l.wanted), Subscription: fmt.Sprint(list, " ", i)}
		}
		l.Post(t, &wire.BrokerSubscriptionInfo{BrokerID: "lister", Subscriptions: durables})
	}
	return true, nil
}

func (lister) End(*queue.Turn, error) {}

func TestAPeerCannotListDurablesWithoutBound(t *testing.T) {
	t.Parallel()
	a := nodes(t, 1)[0]
	start(a)
	conn, options := transport.NewConn(testkit.Must(net.Dial("tcp", a.address))), openwire.DefaultOptions()
	options.MaxInactivity = 0
	timeout := time.AfterFunc(5*patience, func() { conn.Close(net.ErrClosed) })
	err := openwire.Dial(conn, nil, options, a.logger(), func(link openwire.Link) openwire.Bridge { return lister{link, 9, "topic://t"} })
	if !timeout.Stop() || !transport.HungUp(err) {
		t.Errorf("the bridge has ended with %v", err)
	}
}

func TestOnlySoManyWaysToOneConsumerAreCompared(t *testing.T) {
	t.Parallel()
	const compared = 64
	a := nodes(t, 1)[0]
	start(a)
	conn := transport.NewConn(testkit.Must(net.Dial("tcp", a.address)))
	var peer sync.WaitGroup
	defer peer.Wait()
	defer conn.Close(net.ErrClosed)
	peer.Go(func() {
		t.Log(openwire.Dial(conn, nil, openwire.DefaultOptions(), a.logger(), func(link openwire.Link) openwire.Bridge { return lister{link, 1, "q"} }))
	})
	a.awaitDemand("q", 1)
	if _, sum := a.demand("q"); sum.Consumers != 1+wire.MaxSubscriptions-compared {
		t.Errorf("%d are served", sum.Consumers)
	}
}
