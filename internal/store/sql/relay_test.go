//go:build unix

package sql_test

import (
	"bytes"
	"net"
	"sync/atomic"
	"testing"

	"github.com/godwit-mq/godwit/internal/store/sql"
)

// relay stands for the network between a broker and its database.
type relay struct {
	cut               atomic.Pointer[cut]
	cuts, connections atomic.Int32
	// silent drops all bytes, and tells neither side that the other has gone.
	silent atomic.Bool
	// target is where new connections go.
	target atomic.Pointer[string]
}

// cut ends the connection that next carries a text: before the server gets it, or in place of the answer.
type cut struct {
	text      string
	delivered bool
}

func (r *relay) cutAt(text string, delivered bool) { r.cut.Store(&cut{text, delivered}) }

func closedAddress(t testing.TB) string {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	must(t, listener.Close())
	return listener.Addr().String()
}

func relayed(t *testing.T, database sql.Database) (sql.Database, *relay) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	t.Cleanup(func() { must(t, listener.Close()) })
	r := new(relay)
	r.target.Store(&database.Addresses[0])
	go func() {
		for {
			client, err := listener.Accept()
			if err != nil {
				return
			}
			r.connections.Add(1)
			server, err := net.Dial("tcp", *r.target.Load())
			if err != nil {
				_ = client.Close()
				continue
			}
			var doomed atomic.Bool
			go r.pass(server, client, func([]byte) bool { return !doomed.Load() })
			go r.pass(client, server, func(data []byte) bool {
				c := r.cut.Load()
				if c == nil || !bytes.Contains(data, []byte(c.text)) || !r.cut.CompareAndSwap(c, nil) {
					return true
				}
				r.cuts.Add(1)
				doomed.Store(true)
				return c.delivered
			})
		}
	}()
	database.Addresses = []string{listener.Addr().String()}
	return database, r
}

func (r *relay) pass(from, to net.Conn, admit func([]byte) bool) {
	for buffer := make([]byte, 64<<10); ; {
		n, err := from.Read(buffer)
		if r.silent.Load() {
			if err != nil {
				_ = from.Close()
				return
			}
			continue
		}
		if err == nil && admit(buffer[:n]) {
			if _, err = to.Write(buffer[:n]); err == nil {
				continue
			}
		}
		_, _ = from.Close(), to.Close()
		return
	}
}
