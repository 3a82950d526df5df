package replicated

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"net"
	"slices"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/godwit-mq/godwit/internal/store"
	"github.com/godwit-mq/godwit/internal/store/journal"
	"github.com/godwit-mq/godwit/internal/store/journal/simulated"
	"github.com/godwit-mq/godwit/internal/store/storetest"
	"github.com/godwit-mq/godwit/internal/testkit"
)

// fabric is a network in memory, for a synctest bubble.
type fabric struct {
	mutex     sync.Mutex // guards the fields below
	listeners map[string]*listener
	// cut has the directions in which nothing arrives.
	cut map[[2]string]bool
	// tap, if set, sees all that is written.
	tap          func([]byte)
	delayPerByte time.Duration
	// latency is set before any node starts.
	latency time.Duration
}

// listener is one life of a node. Once it is dead, nothing more leaves it.
type listener struct {
	fabric  *fabric
	address string
	conns   chan net.Conn
	closed  chan struct{}
	once    sync.Once
	// The fabric's mutex guards these.
	dead  bool
	pipes []net.Conn
}

func (f *fabric) listen(address string) *listener {
	f.mutex.Lock()
	defer f.mutex.Unlock()
	f.listeners[address] = &listener{fabric: f, address: address, conns: make(chan net.Conn), closed: make(chan struct{})}
	return f.listeners[address]
}

func (l *listener) Addr() net.Addr { return nil }

func (l *listener) Accept() (net.Conn, error) {
	select {
	case conn := <-l.conns:
		return conn, nil
	case <-l.closed:
		return nil, net.ErrClosed
	}
}

func (l *listener) Close() error {
	l.once.Do(func() { close(l.closed) })
	return nil
}

// die silences a node. The others notice at once if only its process has ended.
func (l *listener) die(noticed bool) {
	l.fabric.mutex.Lock()
	defer l.fabric.mutex.Unlock()
	if l.dead = true; noticed {
		l.fabric.listeners[l.address] = nil
		for _, pipe := range l.pipes {
			_ = pipe.Close()
		}
	}
}

func (l *listener) dial(ctx context.Context, address string) (net.Conn, error) {
	f := l.fabric
	f.mutex.Lock()
	far := f.listeners[address]
	silent := l.dead || far != nil && far.dead || f.cut[[2]string{l.address, address}] || f.cut[[2]string{address, l.address}]
	near, other := net.Pipe()
	if !silent && far != nil {
		l.pipes, far.pipes = append(l.pipes, near), append(far.pipes, other)
	}
	f.mutex.Unlock()
	if silent {
		<-ctx.Done()
		return nil, ctx.Err()
	}
	if far != nil {
		select {
		case far.conns <- withLatency(&pipe{Conn: other, from: far, to: l}, f.latency):
			return withLatency(&pipe{Conn: near, from: l, to: far}, f.latency), nil
		case <-far.closed:
		}
	}
	return nil, syscall.ECONNREFUSED
}

// pipe swallows all that is written once any of it could not arrive.
type pipe struct {
	net.Conn
	from, to *listener
	broken   bool
}

func (p *pipe) Write(data []byte) (int, error) {
	f := p.from.fabric
	f.mutex.Lock()
	p.broken = p.broken || p.from.dead || p.to.dead || f.cut[[2]string{p.from.address, p.to.address}]
	broken, delay := p.broken, f.delayPerByte
	if f.tap != nil {
		f.tap(data)
	}
	f.mutex.Unlock()
	if time.Sleep(delay * time.Duration(len(data))); broken {
		return len(data), nil
	}
	return p.Conn.Write(data)
}

// cluster is machines with simulated disks on a fabric.
type cluster struct {
	*testing.T
	fabric   *fabric
	machines []*machine
	options  Options
	random   *rand.Rand
	// serve, if set, is given each leadership, and returns when it has ended.
	serve       func(*machine, *served)
	leaderships chan *served
	log         testkit.Log
}

type machine struct {
	address string
	disk    *simulated.Disk
	// syncDelay is a time.Duration.
	syncDelay atomic.Int64
	// node is nil while the machine is down.
	node     *Node
	listener *listener
	cancel   context.CancelFunc
	serving  sync.WaitGroup
	// failure is why Acquire has failed.
	failure chan error
}

// served is a leadership that has been acquired.
type served struct {
	store.Store
	machine *machine
	stopped chan error
	// ctx ends when the machine is going down.
	ctx context.Context
}

// newCluster has so many machines, of which the first few are the peers. None is running.
func newCluster(t *testing.T, machines, peers int) *cluster {
	c := &cluster{
		T: t, fabric: &fabric{listeners: map[string]*listener{}, cut: map[[2]string]bool{}},
		random: rand.New(rand.NewPCG(1, 1)), leaderships: make(chan *served, 100),
		options: Options{Key: []byte("the key of the test"), Journal: journal.Options{SegmentBytes: 8 << 10}, cacheBytes: 16 << 10},
	}
	for i := range machines {
		c.machines = append(c.machines, &machine{address: fmt.Sprintf("%c:1", 'a'+i), disk: simulated.New()})
		if i < peers {
			c.options.Peers = append(c.options.Peers, c.machines[i].address)
		}
	}
	t.Cleanup(func() {
		c.stop(c.machines...)
		time.Sleep(4 * c.fabric.latency) // A bubble cannot end while connections are closing.
		if t.Failed() {
			text := c.log.String()
			t.Log(text[max(0, len(text)-8000):])
		}
	})
	return c
}

// setDelays is called before any machine starts.
func (c *cluster) setDelays(slow delays) {
	c.fabric.latency = slow.link
	for _, m := range c.machines {
		m.syncDelay.Store(int64(slow.sync))
	}
}

func (c *cluster) must(err error) {
	c.Helper()
	if err != nil {
		c.Fatal(err)
	}
}

func (c *cluster) journalOf(m *machine) journal.Options {
	options := c.options.Journal
	options.Directory = m.address
	options.Folder = slowFolder{m.disk, func() { time.Sleep(time.Duration(m.syncDelay.Load())) }}
	options.Logger = slog.New(slog.NewTextHandler(&c.log, nil)).With("node", m.address)
	return options
}

func (c *cluster) start(machines ...*machine) {
	c.Helper()
	for _, m := range machines {
		if m.node != nil {
			continue
		}
		options := c.options
		m.listener = c.fabric.listen(m.address)
		options.Journal, options.Address, options.Listener, options.Dial = c.journalOf(m), m.address, m.listener, m.listener.dial
		node, err := Open(options)
		c.must(err)
		ctx, cancel := context.WithCancel(context.Background())
		m.node, m.cancel, m.failure = node, cancel, make(chan error, 1)
		m.serving.Go(func() { m.failure <- c.acquire(ctx, m, node) })
	}
}

// acquire does what a server does with its source.
func (c *cluster) acquire(ctx context.Context, m *machine, node *Node) error {
	for ctx.Err() == nil {
		s, ended := &served{machine: m, stopped: make(chan error, 1), ctx: ctx}, make(chan struct{})
		var err error
		if s.Store, err = node.Acquire(ctx, func(err error) { s.stopped <- err; close(ended) }); err != nil {
			return err
		}
		if c.serve != nil {
			c.serve(m, s)
		} else {
			c.leaderships <- s
			select {
			case <-ended:
				time.Sleep(time.Millisecond) // A server ends its connections now.
			case <-ctx.Done():
			}
		}
		_ = s.Close() // The tests that care call it themselves.
	}
	return nil
}

// stop is a clean one.
func (c *cluster) stop(machines ...*machine) {
	for _, m := range machines {
		if m.node != nil {
			if err := m.shutDown(); err != nil {
				c.Errorf("%s: %v", m.address, err)
			}
		}
	}
}

func (m *machine) shutDown() error {
	m.cancel()
	m.serving.Wait()
	defer func() { m.node = nil }()
	return m.node.Close()
}

// crash kills a machine's process, or cuts its power, before one of the next few changes to its disk. A power cut
// that comes at once loses all that is not synced.
func (c *cluster) crash(m *machine, power bool, changes int) {
	if m.node == nil {
		return
	}
	var left *simulated.Disk
	disk, random, crashed := m.disk, rand.New(rand.NewPCG(c.random.Uint64(), 0)), make(chan struct{})
	worst := changes == 0
	now := func() {
		if left != nil {
			return
		}
		switch {
		case !power:
			left = disk.AfterKill()
		case worst:
			left = disk.AfterWorstPowerCut()
		default:
			left = disk.AfterPowerCut(random)
		}
		m.listener.die(!power)
		close(crashed)
	}
	disk.Mutex.Lock()
	disk.Before = func(string, string) error {
		if changes--; changes >= 0 && left == nil {
			return nil
		}
		now()
		return errors.New("the machine has crashed")
	}
	wait := time.Duration(min(changes, 1)) * time.Second
	disk.Mutex.Unlock()
	select {
	case <-crashed:
	case <-time.After(wait):
	}
	disk.Mutex.Lock()
	now()
	disk.Mutex.Unlock()
	m.node.do(func(c *core) { c.fail(errors.New("the machine has crashed")) })
	_ = m.shutDown() // It reports the crash.
	m.disk = left
}

func (c *cluster) wipe(m *machine) {
	c.crash(m, false, 0)
	m.disk = simulated.New()
}

// isolate cuts what a machine sends, what it is sent, or both.
func (c *cluster) isolate(m *machine, out, in bool) {
	for _, other := range c.machines {
		c.cut(m, other, out, in)
	}
}

func (c *cluster) cut(m, other *machine, out, in bool) {
	c.fabric.mutex.Lock()
	defer c.fabric.mutex.Unlock()
	c.fabric.cut[[2]string{m.address, other.address}], c.fabric.cut[[2]string{other.address, m.address}] = out, in
}

func (c *cluster) heal() {
	c.fabric.mutex.Lock()
	defer c.fabric.mutex.Unlock()
	clear(c.fabric.cut)
}

func (c *cluster) await(what string, holds func() bool) {
	c.Helper()
	for start := time.Now(); !holds(); time.Sleep(10 * time.Millisecond) {
		if time.Since(start) > time.Minute {
			for _, m := range c.machines {
				if m.node != nil {
					c.Logf("%s: %+v", m.address, m.node.Status())
				}
			}
			c.Fatalf("this never happened: %s", what)
		}
	}
}

// lead returns the next leadership, started.
func (c *cluster) lead() (*storetest.Driver, *served) {
	c.Helper()
	s := c.nextLeadership()
	return storetest.Drive(c.T, s), s
}

func (c *cluster) nextLeadership() *served {
	c.Helper()
	c.await("a leader serves", func() bool { return len(c.leaderships) > 0 })
	return <-c.leaderships
}

func (c *cluster) others(than ...*machine) []*machine {
	return slices.DeleteFunc(slices.Clone(c.machines), func(m *machine) bool { return slices.Contains(than, m) })
}

// master returns a machine that serves, or nil.
func (c *cluster) master() *machine {
	for _, m := range c.machines {
		if m.node != nil && m.node.Status().Master {
			return m
		}
	}
	return nil
}

// whole reports whether there is a master, and all its members vote and answer.
func (c *cluster) whole() bool {
	master := c.master()
	if master == nil {
		return false
	}
	for _, member := range master.node.Status().Members {
		m := c.machines[member.Address[0]-'a']
		if !member.Voting || !member.Reachable || m.node == nil ||
			!slices.ContainsFunc(m.node.Status().Members, func(own store.Member) bool { return own.Self && own.Voting }) {
			return false
		}
	}
	return true
}
