package network_test

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"log/slog"
	"net"
	"os"
	"os/exec"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/godwit-mq/godwit/internal/admin"
	"github.com/godwit-mq/godwit/internal/core"
	"github.com/godwit-mq/godwit/internal/message"
	"github.com/godwit-mq/godwit/internal/network"
	"github.com/godwit-mq/godwit/internal/protocol/openwire/client"
	"github.com/godwit-mq/godwit/internal/security/keystore"
	"github.com/godwit-mq/godwit/internal/server"
	"github.com/godwit-mq/godwit/internal/store"
	"github.com/godwit-mq/godwit/internal/testkit"
)

const folderVariable = "NETWORK_TEST_BROKER"

// TestMain is also the broker of spawn, which lasts until its input ends.
func TestMain(m *testing.M) {
	folder := os.Getenv(folderVariable)
	if folder == "" {
		os.Exit(m.Run())
	}
	s := testkit.Must(server.Start(context.Background(), testkit.Must(load(folder)), slog.Default()))
	fmt.Println(s.URLs()[0])
	_, _ = io.Copy(io.Discard, os.Stdin)
}

// spawn runs the node as a process, and returns what kills that.
func (n *node) spawn() (kill func()) {
	n.writeConfig()
	command := exec.Command(testkit.Must(os.Executable()))
	command.Env, command.Stderr = append(os.Environ(), folderVariable+"="+n.folder), n.t.Output()
	testkit.Must(command.StdinPipe())
	output := testkit.Must(command.StdoutPipe())
	must(n.t, command.Start())
	kill = sync.OnceFunc(func() {
		n.door.Switch("")
		must(n.t, command.Process.Kill())
		_ = command.Wait() // It was killed.
	})
	n.t.Cleanup(kill)
	url, err := bufio.NewReader(output).ReadString('\n')
	must(n.t, err)
	n.listensAt(strings.TrimSpace(url))
	return kill
}

func line(t *testing.T, count int, attributes string) []*node {
	all := nodes(t, count)
	for i := range count - 1 {
		all[i].dials(all[i+1], attributes)
	}
	return all
}

func ring(t *testing.T, count int, attributes string) []*node {
	all := line(t, count, attributes)
	all[count-1].dials(all[0], attributes)
	return all
}

func TestWhatWasNotConfirmedIsSentAgainAndGoesToNobodyElse(t *testing.T) {
	t.Parallel()
	for _, mode := range []func(*message.Content){transient, padded(1)} {
		a, b := pair(t)
		a.dials(b, "")
		start(b, a)
		far := b.user().subscribe("q")
		a.awaitDemand("q", 1)
		b.door.Deafen()
		a.user().send("q", 0, 100, mode)
		far.expect(0, 100)
		near := a.user().subscribe("q")
		b.door.Switch("")
		a.expectCause("q", nil, network.Down)
		a.user().send("q", 100, 101, mode)
		near.expect(100, 101)
		near.close()
		b.reconnect()
		a.user().send("q", 101, 102, mode)
		far.expect(101, 102)
	}
}

func TestASenderThatRestartsUnderANewIDRepeatsNothing(t *testing.T) {
	t.Parallel()
	a, b := pair(t)
	a.dials(b, "")
	start(b, a)
	far := b.user().subscribe("q")
	a.awaitDemand("q", 1)
	b.door.Deafen()
	a.user().send("q", 0, 100)
	far.expect(0, 100)
	far.close()
	a.stop()
	b.restart()
	start(a)
	a.user().send("q", 100, 101)
	b.user().subscribe("q").expect(100, 101)
}

func TestNothingRepeatsWhereABridgeGetsOnlySomeOfAProducersMessages(t *testing.T) {
	t.Parallel()
	const count = store.MaxIndexedRanges + 200
	a, b := pair(t)
	a.dials(b, fmt.Sprintf(`prefetchSize="%d"`, count))
	start(b, a)
	far, sender := b.user().subscribe("q"), a.user()
	a.awaitDemand("q", 1)
	b.door.Deafen()
	for number := range count {
		sender.Pipeline(numbered("stays", number))
		sender.send("q", number, number+1)
	}
	far.expect(0, count)
	far.close()
	a.stop()
	b.restart()
	start(a)
	a.user().send("q", count, count+1)
	b.user().subscribe("q").expect(count, count+1)
}

func TestEachCopyOfAMessageCrossesOnceAndRepeatsAreCounted(t *testing.T) {
	t.Parallel()
	a, b := pair(t)
	a.dials(b, "")
	start(b, a)
	here, there := a.Join(), b.Join()
	defer here.Leave()
	defer there.Leave()
	service := admin.New(admin.Options{Broker: func() *core.Core { return here.Broker }})
	defer service.Close()
	operator := service.As(admin.Caller{Role: admin.Administrator})
	far := b.user().subscribe("q")
	a.awaitDemand("q", 1)
	b.door.Deafen()
	a.user().send("source", 0, 1)
	for range 2 {
		_, err := operator.Copy(t.Context(), admin.Backlog{Queue: named("source")}, admin.Selection{All: true}, named("q"), nil)
		must(t, err)
		far.expect(0, 1)
	}
	b.reconnect()
	a.user().send("q", 1, 2)
	far.expect(1, 2)
	if dropped := there.Broker.Discards.ByName()["duplicate"]; dropped != 2 {
		t.Errorf("the peer has counted %d duplicates", dropped)
	}
}

func TestThePausesBetweenAttemptsGrowUpToTheirLimit(t *testing.T) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		c := network.DefaultConnector()
		// No socket is opened for a port that cannot exist.
		c.Peers, c.Backoff.MaxAttempts = [][]network.Address{{{Host: "127.0.0.1", Port: "65536", Secure: true}}}, 7
		var pauses []time.Duration
		last := time.Now()
		n := network.Start(nil, network.Options{Connectors: []network.Connector{c}, Logger: slog.New(slog.DiscardHandler),
			Keys: func(string) *keystore.Keys {
				pauses, last = append(pauses, time.Since(last)), time.Now()
				return nil
			}})
		time.Sleep(time.Hour)
		state := n.Status()[0].State
		if n.Close(); fmt.Sprint(pauses) != "[0s 1s 2s 4s 8s 16s 30s 30s]" || state != network.Abandoned {
			t.Errorf("it is %s after pauses of %v", state, pauses)
		}
	})
}

func TestALineKeepsEveryMessageInOrderWhileItsMiddleIsKilled(t *testing.T) {
	t.Parallel()
	const rounds, each = 3, 1500
	all := line(t, 3, duplex+`networkTTL="2"`)
	start(all[2], all[0])
	sender, far := all[0].user(), all[2].user().subscribe("q")
	sender.send("q", 0, (rounds+1)*each)
	for round := range rounds {
		kill := all[1].spawn()
		far.expect(round*each, (round+1)*each)
		kill()
	}
	all[1].spawn()
	sender.send("q", (rounds+1)*each, (rounds+1)*each+1)
	far.expect(rounds*each, (rounds+1)*each+1)
}

func TestALineOfEightKeepsEveryMessageInOrderThroughCutsAndRestarts(t *testing.T) {
	t.Parallel()
	const each = 200
	all := line(t, 8, duplex+`networkTTL="7" prefetchSize="50"`)
	start(all...)
	east, west := all[7].user().subscribe("east"), all[0].user().subscribe("west")
	eastwards, westwards := all[0].user(), all[7].user()
	for round, n := range all[1:7] {
		eastwards.send("east", round*each, (round+1)*each)
		westwards.send("west", round*each, (round+1)*each)
		if all[7-round].reconnect(); round%2 == 0 {
			n.restart()
		}
		east.expect(round*each, (round+1)*each)
		west.expect(round*each, (round+1)*each)
	}
}

func TestRingsNeitherLoopNorRepeatAndFindTheOtherWayRound(t *testing.T) {
	t.Parallel()
	for _, size := range []int{3, 8} {
		all := ring(t, size, duplex+`networkTTL="-1"`)
		start(all...)
		var subscribers []receiver
		for _, n := range all {
			subscribers = append(subscribers, n.user().subscribe("topic://t"))
		}
		far, sender := all[1].user().subscribe("q"), all[0].user()
		for _, n := range all {
			n.awaitDemand("topic://t", 2)
		}
		sender.send("topic://t", 0, 50, transient)
		for _, subscriber := range subscribers {
			subscriber.expectSet(0, 50)
		}
		sender.send("q", 0, 50)
		far.expectSet(0, 50)
		testkit.Await(t, "all are confirmed", func() bool {
			_, sum := all[0].demand("q")
			return sum.Unconfirmed == 0
		})

		all[1].door.Switch("")
		all[0].expectCause("q", nil, network.Down)
		sender.send("q", 50, 100)
		far.expectSet(50, 100)
		sender.send("topic://t", 50, 51, transient)
		for _, subscriber := range subscribers {
			subscriber.expect(50, 51)
		}

		all[1].reconnect()
		for _, r := range append(subscribers, far) {
			r.close()
		}
		for _, n := range all {
			n.awaitDemand("topic://t", 0)
			n.awaitDemand("q", 0)
		}
	}
}

func TestAMeshOfEightDeliversEachMessageOnceThroughCuts(t *testing.T) {
	t.Parallel()
	const each = 100
	all := nodes(t, 8)
	for _, n := range all {
		for _, peer := range all {
			if peer != n {
				n.dials(peer, "")
			}
		}
	}
	start(all...)
	var queues, topics []receiver
	for _, n := range all {
		queues = append(queues, n.user().subscribe("for."+n.name))
		topics = append(topics, n.connect(client.Options{ClientID: "c"}).subscribe("topic://t", durable))
	}
	for _, n := range all {
		n.awaitDemand("topic://t", len(all)-1)
	}
	for i, n := range all {
		sender := n.user()
		for _, peer := range all {
			sender.send("for."+peer.name, i*each, (i+1)*each)
		}
		sender.send("topic://t", i*each, (i+1)*each)
		all[(i+3)%len(all)].reconnect()
	}
	for i := range all {
		queues[i].expectSet(0, len(all)*each)
		topics[i].expectSet(0, len(all)*each)
	}
}

func TestAFullDestinationHoldsUpNoOtherAndLosesNothing(t *testing.T) {
	t.Parallel()
	const count = 150
	a, b := pair(t)
	a.dials(b, "", list("staticallyIncluded", "queue://>"))
	b.policy(`<policyEntry queue="full" memoryLimit="128kb" sendFailIfNoSpace="true">
		<pendingQueuePolicy><vmQueueCursor/></pendingQueuePolicy></policyEntry>`)
	start(b, a)
	other := b.user().subscribe("other")
	a.user().send("full", 0, count, padded(32<<10))
	for round := range 2 {
		a.expectCause("full", nil, network.Unanswered)
		a.user().send("other", round*50, (round+1)*50)
		other.expect(round*50, (round+1)*50)
		b.reconnect()
	}
	b.user().subscribe("full").expect(0, count)
}

// group is three replicas of one broker.
type group struct {
	replicas []*node
	leaders  chan *node
	// reserved keeps the replicas' ports from other tests until they start.
	reserved []net.Listener
}

func newGroup(t *testing.T, name string) *group {
	g := &group{replicas: nodes(t, 3), leaders: make(chan *node, 3)}
	var peers []string
	for range g.replicas {
		listener := testkit.Must(net.Listen("tcp", "127.0.0.1:0"))
		g.reserved = append(g.reserved, listener)
		peers = append(peers, "tcp://"+listener.Addr().String())
	}
	for i, n := range g.replicas {
		n.name, n.elements = name, fmt.Sprintf(`<persistenceAdapter><replicatedStore directory="%s/replica" bind="%s" peers="%s"
			secret="a secret of sufficient length"/></persistenceAdapter>`, n.folder, peers[i], strings.Join(peers, ","))
	}
	return g
}

func (g *group) start(t *testing.T) {
	ctx, cancel := context.WithCancel(context.Background())
	var waiting sync.WaitGroup
	for i, n := range g.replicas {
		options := n.options()
		waiting.Go(func() {
			_ = g.reserved[i].Close() // If the port stays taken, the start fails.
			if s, err := server.Start(ctx, options, n.logger()); err == nil {
				n.Server = s
				n.listensAt(s.URLs()[0])
				g.leaders <- n
			} else if ctx.Err() == nil {
				t.Error(err)
			}
		})
	}
	t.Cleanup(func() {
		cancel()
		waiting.Wait()
		for _, n := range g.replicas {
			if n.Server != nil {
				t.Log("closed without a majority:", n.Close())
				n.Server = nil
			}
		}
	})
}

func TestANetworkOfReplicatedGroupsOutlivesBothLeaders(t *testing.T) {
	t.Parallel()
	west, east := newGroup(t, "west"), newGroup(t, "east")
	var doors []string
	for _, n := range east.replicas {
		doors = append(doors, n.door.URL())
	}
	for _, n := range west.replicas {
		n.bridges = fmt.Sprintf(`<networkConnector uri="masterslave:(%s)%s"/>`, strings.Join(doors, ","), quickly)
	}
	west.start(t)
	east.start(t)
	from, to := <-west.leaders, <-east.leaders
	far := to.user().subscribe("q")
	from.awaitDemand("q", 1)
	to.door.Deafen()
	from.user().send("q", 0, 300)
	far.expect(0, 100)
	far.close()
	from.stop()
	to.stop()
	from, to = <-west.leaders, <-east.leaders
	from.user().send("q", 300, 400)
	to.user().subscribe("q").expect(100, 400)
}
