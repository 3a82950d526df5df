package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"syscall"
	"time"

	"github.com/godwit-mq/godwit/internal/store/mirror"
	"github.com/godwit-mq/godwit/internal/testkit/netns"
)

const (
	// patience is how long a broker may take to start or stop, and the driver to say something.
	patience = 2 * time.Minute
	// stockConnections is the connection limit that ActiveMQ ships with.
	stockConnections = 1000
)

// configure chooses a free port for each connector, and writes the configuration.
func (b *broker) configure() (err error) {
	p := products[b.entrant]
	wanted := filter(p.speaks, func(scheme protocol) bool {
		return scheme == openWire || scheme == natsProtocol || slices.Contains(b.protocols, scheme)
	})
	if b.hosts != nil {
		b.addresses = addressesOn(b.hosts[0])
	} else if b.addresses, err = freeAddresses(wanted); err != nil {
		return err
	}
	byName := map[string]string{}
	for scheme, address := range b.addresses {
		if scheme != httpAPI {
			byName[string(scheme)] = address
		}
	}
	return p.writeFiles(b.home, map[string]any{
		"Tuned": b.entrant == tuned, "MaximumConnections": stockConnections*b.sizes.Scale + max(b.sizes.Connections, mostIdleClients),
		"Addresses": byName, "Home": b.home, "StoreFirst": b.entrant == storeFirst, "Blocking": b.entrant.isGodwit(), "Guarded": b.entrant == guarded,
		"History": b.entrant == withHistory, "Site": b.site, "Name": cmp.Or(b.name, "localhost"),
		"Keys": b.tools.keys, "Password": password, "Bridges": b.bridges, "Replicated": b.entrant.isReplicated(), "JDBC": b.sizes.JDBC, "Store": b.sizes.Store,
	})
}

// broker starts and stops one contestant's process.
type broker struct {
	ctx     context.Context // its end kills the process
	entrant contestant
	tools   toolchain
	sizes   Sizes
	logPath string
	// protocols are those that the next process opens a connector for, beside OpenWire.
	protocols []protocol
	// name is its brokerName in a network, and bridges has the URIs of its network connectors.
	name    string
	bridges []string
	// site is zero unless it is one of two.
	site site
	// hosts is nil on loopback. Otherwise it has the broker's own, and then those of its followers.
	hosts []netns.Host

	// While with runs.
	home        string
	log         *os.File
	environment []string
	// followers are the other replicas of its group.
	followers []*broker

	// Of the latest process.
	process   *os.Process // nil once it has been waited for
	exited    chan *os.ProcessState
	addresses map[protocol]string
	launched  time.Time
}

func newBroker(ctx context.Context, entrant contestant, tools toolchain, chosen options) *broker {
	logPath := filepath.Join(tools.out, string(entrant)+".log")
	if entrant == baseline {
		tools.godwitBinary = chosen.baseline
	}
	return &broker{ctx: ctx, entrant: entrant, tools: tools, sizes: chosen.Sizes, logPath: logPath}
}

// with runs work against a new process on an empty store, and then removes both.
func (b *broker) with(work func() error) (err error) {
	if b.home, err = os.MkdirTemp(b.tools.out, "broker-"); err != nil {
		return err
	}
	defer func() { err = errors.Join(err, os.RemoveAll(b.home)) }()
	if b.log, err = os.Create(b.logPath); err != nil {
		return err
	}
	if b.environment = os.Environ(); products[b.entrant].needsNameServer {
		variable, stop, failure := startNameServer(b.ctx)
		if failure != nil {
			return errors.Join(failure, b.log.Close())
		}
		defer func() { err = errors.Join(err, stop()) }()
		b.environment = append(b.environment, variable)
	}
	if b.entrant.isReplicated() {
		stop, failure := b.startFollowers()
		if failure != nil {
			return errors.Join(failure, b.log.Close())
		}
		defer func() { err = errors.Join(err, stop()) }()
	}
	// The store is thrown away, and ActiveMQ takes minutes to close many connections in good order.
	signal := os.Kill
	if !b.entrant.isJVM() {
		signal = syscall.SIGTERM
	}
	defer func() { err = errors.Join(err, b.end(signal), b.log.Close()) }()
	// What the last broker left unwritten must not be charged to this one's syncs.
	syscall.Sync()
	if err := b.start(); err != nil {
		return err
	}
	return work()
}

// start launches a process on the current store and returns when its ports accept connections.
func (b *broker) start() error {
	if err := b.spawn(); err != nil {
		return err
	}
	if err := b.awaitListening(); err != nil || b.followers == nil {
		return err
	}
	return b.joinFollowers()
}

func (b *broker) spawn() error {
	if err := b.configure(); err != nil {
		return err
	}
	line := products[b.entrant].command(b.tools, b.home)
	if address := b.addresses[httpAPI]; address != "" {
		line = append(line, "--http", address)
	}
	if b.hosts != nil {
		line = b.hosts[0].Enter(line...)
	}
	command := exec.CommandContext(b.ctx, line[0], line[1:]...)
	command.Stdout, command.Stderr, command.Env = b.log, b.log, b.environment
	b.launched = time.Now()
	if err := b.launch(command); err != nil {
		return err
	}
	exited := make(chan *os.ProcessState, 1)
	go func() {
		_ = command.Wait() // The state tells all.
		exited <- command.ProcessState
	}()
	b.process, b.exited = command.Process, exited
	return nil
}

// awaitListening gives up as soon as the broker or one of its followers has ended.
func (b *broker) awaitListening() error {
	for ; time.Since(b.launched) < patience; time.Sleep(time.Millisecond) {
		if b.listening() {
			return nil
		}
		for _, member := range append([]*broker{b}, b.followers...) {
			select {
			case state := <-member.exited:
				member.process = nil
				return fmt.Errorf("the broker ended as it started: %v; see %s", state, member.logPath)
			default:
			}
		}
	}
	return fmt.Errorf("the broker did not listen within %v", patience)
}

func (b *broker) launch(command *exec.Cmd) error {
	if b.sizes.SyncDelay > 0 {
		return startWithSlowSyncs(command, b.sizes.SyncDelay)
	}
	return command.Start()
}

// end signals the process and waits for it. The exit status says nothing: a JVM reports even SIGTERM as a failure.
func (b *broker) end(signal os.Signal) error {
	process := b.process
	if process == nil {
		return nil
	}
	b.process = nil
	if err := process.Signal(signal); err != nil {
		return fmt.Errorf("the broker had already ended: %v", <-b.exited)
	}
	select {
	case <-b.exited:
		return nil
	case <-time.After(patience):
		return errors.Join(process.Kill(), fmt.Errorf("the broker did not stop within %v: %v", patience, <-b.exited))
	}
}

// freeAddresses holds each port until it has them all, so that they differ.
func freeAddresses(protocols []protocol) (addresses map[protocol]string, err error) {
	addresses = map[protocol]string{}
	for _, scheme := range protocols {
		listener, failure := net.Listen("tcp", "127.0.0.1:0")
		if failure != nil {
			return nil, failure
		}
		defer func() { err = errors.Join(err, listener.Close()) }()
		addresses[scheme] = listener.Addr().String()
	}
	return addresses, nil
}

// listening reports whether every connector accepts connections. A mirror opens only its HTTP port.
func (b *broker) listening() bool {
	for scheme, address := range b.addresses {
		if b.site.Role == mirror.Mirror && scheme != httpAPI {
			continue
		}
		if connection, err := net.Dial("tcp", address); err != nil || connection.Close() != nil {
			return false
		}
	}
	return true
}
