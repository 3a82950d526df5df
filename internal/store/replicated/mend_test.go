package replicated

import (
	"strings"
	"testing"
	"time"

	"github.com/godwit-mq/godwit/internal/store"
)

// hasIntact reports whether a machine can read the messages from 1 to count without the others.
func hasIntact(m *machine, count uint64) bool {
	var keys []store.Key
	for key := range count {
		keys = append(keys, key+1)
	}
	var right uint64
	err := m.node.log.Read(keys, func(key store.Key, _ []byte, message *store.Add) bool {
		if string(message.Payload) == body(key) {
			right++
		}
		return true
	})
	return err == nil && right == count
}

// expectMended checks that the repair is on the disk, and has cost the machine neither its vote nor a whole copy.
func (c *cluster) expectMended(m *machine, count uint64) {
	c.Helper()
	id := m.node.network.self.Load().ID
	c.await(m.address+" is mended", func() bool { return hasIntact(m, count) })
	time.Sleep(10 * time.Second)
	if !c.log.Has("will be mended from the other replicas") || c.log.Has("godwit repair") {
		c.Error("the log does not say that the replica mends itself, or advises a repair")
	}
	c.crash(m, true, 0)
	c.stop(c.machines...)
	c.start(m)
	if !hasIntact(m, count) || m.node.network.self.Load().ID != id {
		c.Errorf("%s is not as it was after a power cut", m.address)
	}
}

func TestAReplicaMendsItselfFromItsPeers(t *testing.T) {
	for name, damage := range map[string]func(*machine){
		"a message":                 func(m *machine) { spoil(m.disk, "<7>") },
		"one in the segment in use": func(m *machine) { spoil(m.disk, "<50>") },
		"a segment that is cut off": func(m *machine) {
			m.disk.Mutex.Lock()
			defer m.disk.Mutex.Unlock()
			for name, file := range m.disk.Names {
				if strings.HasSuffix(name, ".log") && strings.Contains(string(file.Data), "<20>") {
					file.Data = file.Data[:10]
				}
			}
		},
	} {
		for role, pick := range map[string]func(*cluster, *served) *machine{
			"leader":   func(_ *cluster, s *served) *machine { return s.machine },
			"follower": (*cluster).follower,
		} {
			t.Run(name+" at the "+role, func(t *testing.T) {
				scenario(t, func(c *cluster, _ []*machine) {
					_, s := c.filled(50)
					time.Sleep(10 * time.Second)
					m := pick(c, s)
					damage(m)
					if hasIntact(m, 50) {
						c.Fatal("nothing is damaged")
					}
					c.expectMended(m, 50)
				})
			})
		}
	}
}

func TestAMessageIsMendedOnceTheOnlyGoodCopyIsBack(t *testing.T) {
	scenario(t, func(c *cluster, _ []*machine) {
		_, s := c.filled(50)
		time.Sleep(10 * time.Second)
		good, hurt := c.followers(s)[0], c.followers(s)[1]
		c.stop(good)
		spoil(s.machine.disk, "<7>")
		spoil(hurt.disk, "<7>")
		c.await("it asks in vain", func() bool { return !hasIntact(hurt, 50) && c.log.Has("no replica that answers") })
		c.start(good)
		c.expectMended(hurt, 50)
	})
}
