package chaos

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/godwit-mq/godwit/internal/admin"
	"github.com/godwit-mq/godwit/internal/testkit/disks"
)

const (
	// patience is how long anything may take that has to happen.
	patience = 2 * time.Minute
	password = "open-sesame"
	// data is the broker's folder within the node's.
	data      = "disk/data"
	diskBytes = 1 << 30
)

// node is a host, and the broker on it. Only the test's goroutine starts and signals that.
type node struct {
	host
	binary, folder string
	// disk is nil if the broker uses the machine's.
	disk *disks.Disk
	// broker is nil while it is meant to be down.
	broker *exec.Cmd
	exited chan struct{}
	paused bool
}

func (n *node) path(name string) string { return filepath.Join(n.folder, name) }

func (n *node) start() {
	broker := n.command(n.binary, "serve", "--config", n.path("activemq.xml"), "--data", n.path(data),
		"--http", n.address+":8161", "--log-level", "debug")
	broker.Env = append(os.Environ(), "GODWIT_ADMIN_PASSWORD="+password)
	n.launch(broker)
}

func (n *node) launch(broker *exec.Cmd) {
	log, err := os.OpenFile(n.path("log"), os.O_CREATE|os.O_APPEND|os.O_WRONLY, 0o600)
	must(n.t, err)
	broker.Stderr = log
	exited := make(chan struct{})
	must(n.t, errors.Join(n.disk.Start(broker), log.Close()))
	go func() {
		defer close(exited)
		_ = broker.Wait() // What counts is whether it was meant to end.
	}()
	n.t.Cleanup(func() { <-exited }) // The context has killed it by then.
	n.broker, n.exited = broker, exited
}

// checkAlive fails the test if the broker has ended by itself.
func (n *node) checkAlive() {
	select {
	case <-n.exited:
		if n.broker != nil {
			n.t.Fatalf("%s has ended by itself: %v", n.address, n.broker.ProcessState)
		}
	default:
	}
}

func (n *node) signal(signal syscall.Signal) {
	n.checkAlive()
	must(n.t, n.broker.Process.Signal(signal))
	n.paused = signal == syscall.SIGSTOP
}

func (n *node) end(signal syscall.Signal) {
	n.signal(signal)
	n.awaitExit()
}

func (n *node) awaitExit() {
	select {
	case <-n.exited:
	case <-time.After(patience):
		n.t.Fatalf("%s does not end", n.address)
	}
	// This is the status of a panic.
	if n.broker.ProcessState.ExitCode() == 2 {
		n.t.Fatalf("%s has crashed while it stopped", n.address)
	}
	n.broker = nil
}

// log returns the whole lines that all brokers on this host have logged.
func (n *node) log() []byte {
	text, err := os.ReadFile(n.path("log"))
	if err != nil {
		n.t.Error(err)
	}
	return text[:bytes.LastIndexByte(text, '\n')+1]
}

// server is the leader that serves a node's clients, in one of its terms.
type server struct {
	address string
	term    uint64
	relayed bool
}

// server is asked once a client is connected. A node logs its election before it opens its connectors, and its route
// to a leader both before it opens them and after it has closed them. So if the answer is outdated, that client is gone.
func (n *node) server() (s server) {
	log := n.log()
	last := func(words string) int { return bytes.LastIndex(log, []byte(words)) }
	if begun := last("relays its clients"); begun > max(last("no longer relays"), last("the replica is open")) {
		route := routePattern.FindSubmatch(log[begun:])
		s.address, s.relayed = string(route[1]), true
		s.term, _ = strconv.ParseUint(string(route[2]), 10, 64) // The pattern has only digits.
		return s
	}
	// Without an election the term is 0, which the check of the history refuses for anything that is confirmed.
	const words = "became leader at term"
	_, _ = fmt.Fscanf(bytes.NewReader(log[max(0, last(words)):]), words+" %d", &s.term)
	s.address = n.address
	return s
}

var routePattern = regexp.MustCompile(`leader=([\d.]+):\d+ term=(\d+)`)

var web = http.Client{Transport: &http.Transport{DisableKeepAlives: true}, Timeout: patience}

func (n *node) isReady() bool {
	response, err := web.Get("http://" + n.address + ":8161/readyz")
	return err == nil && response.Body.Close() == nil && response.StatusCode == http.StatusOK
}

// seesAllVoting reports whether the node, or the leader that answers for it, knows of a leader and of so many voters.
func (n *node) seesAllVoting(count int) bool {
	response, err := web.Get("http://admin:" + password + "@" + n.address + ":8161/api/v1/members")
	if err != nil {
		return false
	}
	var cluster admin.Cluster
	if errors.Join(json.NewDecoder(response.Body).Decode(&cluster), response.Body.Close()) != nil {
		return false
	}
	leads := slices.ContainsFunc(cluster.Members, func(m admin.Member) bool { return m.Self && m.Address == cluster.Leader })
	return cluster.Leader != "" && len(cluster.Members) == count &&
		slices.ContainsFunc(cluster.Members, func(m admin.Member) bool { return m.Self }) &&
		!slices.ContainsFunc(cluster.Members, func(m admin.Member) bool { return !m.Voting || leads && !m.Reachable })
}

// group is the brokers of one replicated store.
type group struct {
	setup
	t      *testing.T
	folder string
	nodes  []*node
	// damaged is the node, if any, that has had bytes flipped and has not been emptied since.
	damaged       *node
	stoppedBySync int
	space
}

type setup struct {
	// current is the program under test. first, unless it is empty, is an earlier release on which the brokers start.
	current, first string
	// attributes are given to each replicatedStore.
	attributes  string
	faultyDisks bool
}

// newGroup returns when all replicas vote. A test that fails keeps the group's files.
func newGroup(t *testing.T, chosen setup) *group {
	folder, err := os.MkdirTemp("", "godwit-chaos")
	must(t, err)
	g := &group{setup: chosen, t: t, folder: folder}
	t.Cleanup(func() {
		if !t.Failed() {
			must(t, os.RemoveAll(folder))
			return
		}
		for _, n := range g.nodes {
			log := n.log()
			t.Logf("the log in %s ends:\n%s", n.folder, log[max(0, len(log)-3000):])
		}
	})
	hosts := newHosts(t, *nodes)
	var peers []string
	for _, h := range hosts {
		peers = append(peers, "tcp://"+h.address+":61619")
	}
	for i, h := range hosts {
		n := &node{host: h, binary: cmp.Or(g.first, g.current), folder: filepath.Join(folder, h.address)}
		must(t, os.MkdirAll(n.path("disk"), 0o700))
		if g.faultyDisks {
			n.disk = disks.Mount(t, n.path("disk"), diskBytes)
		}
		must(t, os.WriteFile(n.path("activemq.xml"), fmt.Appendf(nil, `<broker>
			<persistenceAdapter><replicatedStore directory="${activemq.data}/store" bind=%q peers=%q secret=%q %s/></persistenceAdapter>
			<transportConnectors>
				<transportConnector name="openwire" uri="tcp://%[5]s:61616"/>
				<transportConnector name="amqp" uri="amqp://%[5]s:5672"/>
			</transportConnectors></broker>`, peers[i], strings.Join(peers, ","), password, g.attributes, h.address), 0o600))
		n.start()
		g.nodes = append(g.nodes, n)
	}
	g.awaitWhole()
	return g
}

func (g *group) await(what string, holds func() bool) {
	g.t.Helper()
	for deadline := time.Now().Add(patience); !holds(); time.Sleep(20 * time.Millisecond) {
		for _, n := range g.nodes {
			n.checkAlive()
		}
		if time.Now().After(deadline) {
			g.t.Fatalf("this never happened: %s", what)
		}
	}
}

// awaitWhole waits until the group can spare any one disk.
func (g *group) awaitWhole() {
	g.t.Helper()
	g.await("all replicas vote", func() bool {
		return !slices.ContainsFunc(g.nodes, func(n *node) bool {
			// The first release answers for itself, and is ready only as the leader.
			return !n.seesAllVoting(len(g.nodes)) || n.binary == g.current && !n.isReady()
		})
	})
}

// heal ends all partitions and pauses, makes room on the disks, and starts the brokers that are down.
func (g *group) heal() {
	for _, n := range g.nodes {
		n.dropNothing()
		n.disk.MakeRoom()
		if n.broker == nil {
			n.start()
		} else if n.paused {
			n.signal(syscall.SIGCONT)
		}
	}
}

func (g *group) running() []*node {
	return slices.DeleteFunc(slices.Clone(g.nodes), func(n *node) bool { return n.broker == nil || n.paused })
}

func (g *group) except(some ...*node) []*node {
	return slices.DeleteFunc(slices.Clone(g.nodes), func(n *node) bool { return slices.Contains(some, n) })
}

// logged counts some words in all logs.
func (g *group) logged(words string) (count int) {
	for _, n := range g.nodes {
		count += bytes.Count(n.log(), []byte(words))
	}
	return count
}
