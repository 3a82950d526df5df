package chaos

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/godwit-mq/godwit/internal/admin"
)

const (
	// patience is how long anything may take that has to happen.
	patience = 2 * time.Minute
	password = "open-sesame"
)

// node is a host, and the broker on it. Only the test's goroutine starts and signals that.
type node struct {
	host
	binary, folder string
	// broker is nil while it is meant to be down.
	broker *exec.Cmd
	exited chan struct{}
	paused bool
}

func (n *node) path(name string) string { return filepath.Join(n.folder, name) }

func (n *node) start() {
	log, err := os.OpenFile(n.path("log"), os.O_CREATE|os.O_APPEND|os.O_WRONLY, 0o600)
	must(n.t, err)
	broker, exited := n.command(n.binary, "serve", "--config", n.path("activemq.xml"), "--data", n.path("data"),
		"--http", n.address+":8161", "--log-level", "debug"), make(chan struct{})
	broker.Env, broker.Stderr = append(os.Environ(), "GODWIT_ADMIN_PASSWORD="+password), log
	must(n.t, errors.Join(broker.Start(), log.Close()))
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

// term returns the latest in which the node was elected. Raft logs that before the broker opens its connectors.
func (n *node) term() (term uint64) {
	const words = "became leader at term"
	log := n.log()
	if _, err := fmt.Fscanf(bytes.NewReader(log[max(0, bytes.LastIndex(log, []byte(words))):]), words+" %d", &term); err != nil {
		n.t.Errorf("%s serves, but has logged no election: %v", n.address, err)
	}
	return term
}

// seesAllVoting reports whether the node knows of a leader, and of so many voters with itself among them.
func (n *node) seesAllVoting(count int) bool {
	web := http.Client{Transport: &http.Transport{DisableKeepAlives: true}, Timeout: patience}
	response, err := web.Get("http://admin:" + password + "@" + n.address + ":8161/api/v1/members")
	if err != nil {
		return false
	}
	var cluster admin.Cluster
	if errors.Join(json.NewDecoder(response.Body).Decode(&cluster), response.Body.Close()) != nil {
		return false
	}
	leads := strings.HasPrefix(cluster.Leader, n.address+":")
	return cluster.Leader != "" && len(cluster.Members) == count &&
		slices.ContainsFunc(cluster.Members, func(m admin.Member) bool { return m.Self }) &&
		!slices.ContainsFunc(cluster.Members, func(m admin.Member) bool { return !m.Voting || leads && !m.Reachable })
}

// group is the brokers of one replicated store.
type group struct {
	t      *testing.T
	folder string
	nodes  []*node
	// damaged is the node, if any, that has had bytes flipped and has not been emptied since.
	damaged *node
}

// newGroup gives the attributes to each replicatedStore. A test that fails keeps the group's files.
func newGroup(t *testing.T, binary, attributes string) *group {
	folder, err := os.MkdirTemp("", "godwit-chaos")
	must(t, err)
	g := &group{t: t, folder: folder}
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
		n := &node{host: h, binary: binary, folder: filepath.Join(folder, h.address)}
		must(t, os.Mkdir(n.folder, 0o700))
		must(t, os.WriteFile(n.path("activemq.xml"), fmt.Appendf(nil, `<broker>
			<persistenceAdapter><replicatedStore directory="${activemq.data}/store" bind=%q peers=%q secret=%q %s/></persistenceAdapter>
			<transportConnectors>
				<transportConnector name="openwire" uri="tcp://%[5]s:61616"/>
				<transportConnector name="amqp" uri="amqp://%[5]s:5672"/>
			</transportConnectors></broker>`, peers[i], strings.Join(peers, ","), password, attributes, h.address), 0o600))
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
		return !slices.ContainsFunc(g.nodes, func(n *node) bool { return !n.seesAllVoting(len(g.nodes)) })
	})
}

// heal ends all partitions and pauses, and starts the brokers that are down.
func (g *group) heal() {
	for _, n := range g.nodes {
		if n.dropNothing(); n.broker == nil {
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
