package chaos

import (
	"context"
	"math/rand/v2"
	"os"
	"sync/atomic"
	"time"

	"github.com/godwit-mq/godwit/internal/destination"
	"github.com/godwit-mq/godwit/internal/info"
)

// A journal has space in hand when its disk fills: the rest of its segment, and spare segments. The producers would take
// longer than a fault lasts to use that up, so a further client sends large messages meanwhile, and consumes them afterwards.
const (
	ballastQueue = "ballast"
	ballastBytes = 32 << 10
	diskIsFull   = "disk is full"
)

// space is what the faults and the clients tell each other of full disks.
type space struct {
	wantsBallast atomic.Bool
	// refusedSends counts those that found no space. ballastSent numbers the large messages.
	refusedSends atomic.Int64
	ballastSent  int64
	// disksFilled counts the faults, and disksFelt those at which a broker logged a full disk or refused a send.
	disksFilled, disksFelt int
}

// fillDisk leaves one broker, or now and then all, no space beyond its reserve. An earlier release need not outlast that,
// nor a new journal that has yet to take its reserve, so those are spared.
func fillDisk(g *group, victim *node, random *rand.Rand) {
	victims := []*node{victim}
	if random.IntN(3) == 0 {
		victims = g.nodes
	}
	signs := func() int64 { return int64(g.logged(diskIsFull)) + g.refusedSends.Load() }
	before, filled := signs(), false
	for _, n := range victims {
		if n.binary == g.current && n.hasReserve() {
			n.disk.Fill()
			filled = true
		}
	}
	if !filled {
		return
	}
	g.disksFilled++
	g.wantsBallast.Store(true)
	defer g.wantsBallast.Store(false)
	for deadline := time.Now().Add(long); time.Now().Before(deadline); time.Sleep(5 * rest) {
		if signs() > before {
			g.disksFelt++
			return
		}
	}
}

func (n *node) hasReserve() bool {
	reserve, err := os.Stat(n.path(data + "/store/godwit/journal/reserve"))
	return err == nil && reserve.Size() > 0
}

// carryBallast sends or consumes, as the faults want. These messages are not in the history.
func (s *session) carryBallast() (err error) {
	for err == nil {
		if s.wantsBallast.Load() {
			err = s.sendBallast()
		} else {
			err = s.consumeBallast()
		}
	}
	return err
}

func (s *session) sendBallast() error {
	s.ballastSent++
	content := s.content(ballastQueue, s.ballastSent, Label{})
	content.Body.Bytes = make([]byte, ballastBytes)
	time.Sleep(rest / 2)
	if err := s.conn.Send(content); err != nil && !s.lacksSpace(err) {
		return err
	}
	s.heard()
	return nil
}

func (s *session) consumeBallast() error {
	consumer, err := s.conn.Subscribe(info.Consumer{Destination: destination.Parse(ballastQueue, destination.Queue), Prefetch: 10})
	for err == nil && !s.wantsBallast.Load() {
		s.heard()
		waiting, cancel := context.WithTimeout(s.ctx, 5*rest)
		d, failure := consumer.Receive(waiting)
		if d != nil {
			err = s.conn.Acknowledge(d)
		} else if waiting.Err() == nil || s.ctx.Err() != nil {
			err = failure
		}
		cancel()
	}
	if err != nil {
		return err
	}
	return consumer.Close()
}

// lacksSpace reports whether a send was refused for that reason, and counts it if so.
func (s *session) lacksSpace(err error) bool {
	refused := isRefusal(err, "ResourceAllocationException")
	if refused {
		s.refusedSends.Add(1)
	}
	return refused
}
