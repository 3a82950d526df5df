//go:build unix

package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/go-zookeeper/zk"

	"github.com/godwit-mq/godwit/internal/protocol/openwire/client"
)

// spareAddress is on a loopback address of its own where there are several, so that no other test takes its port.
func spareAddress(t *testing.T, host int) string {
	listener, err := net.Listen("tcp", fmt.Sprintf("127.0.0.%d:0", host))
	if err != nil {
		listener, err = net.Listen("tcp", "127.0.0.1:0")
	}
	if err != nil || listener.Close() != nil {
		t.Fatal(err)
	}
	return listener.Addr().String()
}

// replicas are brokers of which any may become the leader at any time, as on a busy machine.
type replicas []*site

func (s *site) useAdapter(adapter string) {
	s.must(os.WriteFile(s.path("activemq.xml"), fmt.Appendf(nil, `<broker><persistenceAdapter>%s</persistenceAdapter>
		<transportConnectors><transportConnector uri="tcp://127.0.0.1:0"/></transportConnectors></broker>`, adapter), 0o600))
}

// connect returns a connection for each role, to the broker that serves.
func (r replicas) connect(roles ...string) (leader *site, conns []*client.Conn) {
	r[0].await("a replica serves", func() bool {
		for _, leader = range r {
			leader.url, conns = "", nil
			for line := range strings.Lines(leader.log()) {
				var record struct{ Msg, URL string }
				if json.Unmarshal([]byte(line), &record) == nil && (record.Msg == "listening" || strings.Contains(record.Msg, "closed its connectors")) {
					leader.url = record.URL
				}
			}
			select {
			case <-leader.exited:
				continue
			default:
			}
			for i := 0; i < len(roles) && leader.url != "" && len(conns) == i; i++ {
				if conn, err := client.Dial(leader.ctx, client.Options{URL: leader.url, ConnectionID: "ID:" + roles[i]}); err == nil {
					leader.Cleanup(conn.Abort)
					conns = append(conns, conn)
				}
			}
			if len(conns) == len(roles) {
				return true
			}
		}
		return false
	})
	return leader, conns
}

// send has the stream confirmed up to a number, and returns the broker that confirmed the last.
func (r replicas) send(s *stream, last int64) *site {
	for {
		leader, conns := r.connect("stream")
		err := s.run(conns[0], last)
		if conns[0].Abort(); err == nil {
			return leader
		}
	}
}

// refill starts a broker that has lost its disk.
func (s *site) refill() {
	s.must(os.RemoveAll(s.path("data")))
	s.standBy()
}

// alone stops the replicas, and starts one as a plain broker on its journal.
func (r replicas) alone(s *site) {
	for _, other := range r {
		if status := other.stop(syscall.SIGTERM); status != 0 {
			other.Logf("a replica stopped with %d:\n%s", status, other.log())
		}
	}
	identities, err := filepath.Glob(s.path("data/kahadb.godwit/journal/replica"))
	s.must(err)
	for _, identity := range identities {
		s.must(os.Remove(identity))
	}
	s.useAdapter(`<kahaDB directory="${activemq.data}/kahadb"/>`)
	s.start()
}

func TestKillingLeadersUnderLoadLosesRepeatsAndReordersNothing(t *testing.T) {
	t.Parallel()
	var group replicas
	peers := []string{"tcp://" + spareAddress(t, 2), "tcp://" + spareAddress(t, 3), "tcp://" + spareAddress(t, 4)}
	orders, moves := &stream{to: "orders"}, &mover{from: reading("orders"), to: [2]string{"billed", "shipped"}}
	for i, peer := range peers {
		s := newSite(t, "256kb", "")
		if group = append(group, s); i == 1 {
			// This one has been a plain broker, and seeds the group.
			s.start()
			s.must(orders.run(s.connect("stream"), 100))
			s.stop(syscall.SIGKILL)
		}
		s.must(os.MkdirAll(s.path("data/kahadb/empty"), 0o700))
		s.useAdapter(fmt.Sprintf(`<replicatedStore directory="${activemq.data}/kahadb" journalMaxFileLength="256kb" bind=%q peers=%q secret="open sesame"/>`,
			peer, strings.Join(peers, ",")))
		s.standBy()
	}
	for round := range *kills / 2 {
		leader, conns := group.connect("stream", fmt.Sprint("mover", round))
		goal, ended := moves.confirmed.Load()+150, make(chan error, 2)
		var load sync.WaitGroup
		load.Go(func() { ended <- orders.run(conns[0], 1<<62) })
		load.Go(func() { ended <- moves.run(leader, conns[1]) })
		leader.await("the load makes progress", func() bool { return len(ended) > 0 || moves.confirmed.Load() >= goal })
		leader.stop(syscall.SIGKILL)
		if load.Wait(); errors.Is(errors.Join(<-ended, <-ended), errBroken) {
			t.Fatalf("round %d: a message came again after its commit", round)
		}
		leader.standBy()
	}
	last := group.send(orders, orders.sent+1)
	group.alone(last)
	last.accountFor(orders, moves)
}

// startZooKeeper skips the test without Debian's zookeeper, unless GODWIT_REQUIRE_ZOOKEEPER is 1.
func startZooKeeper(t *testing.T) (address string, stop func()) {
	const jar = "/usr/share/java/zookeeper.jar"
	_, noJava := exec.LookPath("java")
	if _, err := os.Stat(jar); errors.Join(err, noJava) != nil && os.Getenv("GODWIT_REQUIRE_ZOOKEEPER") != "1" {
		t.Skip("this test needs Java and Debian's zookeeper")
	}
	address, folder := spareAddress(t, 5), t.TempDir()
	host, port, _ := net.SplitHostPort(address)
	config := filepath.Join(folder, "zoo.cfg")
	server := exec.CommandContext(t.Context(), "java", "-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC", "-Xmx64m", "-cp", jar,
		"org.apache.zookeeper.server.ZooKeeperServerMain", config)
	settings := fmt.Appendf(nil, "dataDir=%s\nclientPortAddress=%s\nclientPort=%s\ntickTime=500\nadmin.enableServer=false\npreAllocSize=64\n", folder, host, port)
	if err := errors.Join(os.WriteFile(config, settings, 0o600), server.Start()); err != nil {
		t.Fatal(err)
	}
	// Both only report that the process has been killed.
	stop = sync.OnceFunc(func() { _, _ = server.Process.Kill(), server.Wait() })
	t.Cleanup(stop)
	return address, stop
}

func TestReplicatedLevelDBNeedsZooKeeperOnlyToFindItsPeers(t *testing.T) {
	t.Parallel()
	zooKeeper, stopZooKeeper := startZooKeeper(t)
	// No name server is asked for a name with an empty label.
	const unresolvable = "no..such.invalid:2181"
	var group replicas
	for range 3 {
		s := newSite(t, "256kb", "")
		s.useAdapter(`<replicatedLevelDB directory="${activemq.data}/kahadb" replicas="3" bind="tcp://127.0.0.1:0" zkAddress="` + unresolvable + "," + zooKeeper +
			`" zkPath="/activemq/leveldb-stores" zkPassword="password" zkSessionTimeout="2s"/>`)
		s.standBy()
		group = append(group, s)
	}
	orders := &stream{to: "orders"}
	// votes reports whether a broker has seen a roster in which it votes at its present address.
	votes := func(s *site) bool {
		_, address, _ := strings.Cut(s.log(), `"address":`)
		address, _, _ = strings.Cut(address, "}")
		return address != "" && strings.Contains(s.log(), `"address":`+address+`,"voting":true`)
	}
	// The path is opened to all, as brokers without a password would have left it.
	const path = "/activemq/leveldb-stores.godwit"
	group.send(orders, 1)
	owner, _, err := zk.Connect([]string{zooKeeper}, time.Minute, zk.WithLogger(slog.NewLogLogger(slog.DiscardHandler, slog.LevelDebug)))
	group[0].must(err)
	defer owner.Close()
	group[0].await("the path is open", func() bool {
		loginErr := owner.AddAuth("digest", []byte("godwit:password"))
		_, err := owner.SetACL(path, zk.WorldACL(zk.PermAll), -1)
		return loginErr == nil && err == nil
	})
	// Each comes back on another port: the first with its disk, the second without.
	for round, comeBack := range []func(*site){(*site).standBy, (*site).refill} {
		leader := group.send(orders, 100*int64(round+1))
		leader.stop(syscall.SIGKILL)
		comeBack(leader)
		leader.await("it votes again", func() bool { return votes(leader) })
	}
	group[0].await("the password keeps others out again", func() bool {
		rights, _, err := owner.GetACL(path)
		return err == nil && len(rights) == 1 && rights[0].Scheme == "digest"
	})
	stopZooKeeper()
	leader := group.send(orders, 300)
	leader.stop(syscall.SIGTERM)
	group = slices.DeleteFunc(group, func(s *site) bool { return s == leader })
	last := group.send(orders, 400)
	group.alone(last)
	if end := last.drain(last.connect("reader"), reading("orders"), 1) - 1; end != 400 {
		t.Errorf("the orders end at %d", end)
	}
}
