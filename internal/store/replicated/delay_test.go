package replicated

import (
	"bytes"
	"net"
	"sync/atomic"
	"time"

	"github.com/godwit-mq/godwit/internal/store/journal/folder"
)

// delays are those of a cluster's disks and links.
type delays struct{ sync, link time.Duration }

// delayedConn delivers each write after a latency, in order, and does not hold up the writer meanwhile.
type delayedConn struct {
	net.Conn
	latency time.Duration
	// delivered is closed when the latest write has arrived.
	delivered chan struct{}
}

func withLatency(conn net.Conn, latency time.Duration) net.Conn {
	if latency == 0 {
		return conn
	}
	return &delayedConn{Conn: conn, latency: latency}
}

func (c *delayedConn) Write(data []byte) (int, error) {
	sent, previous, delivered := bytes.Clone(data), c.delivered, make(chan struct{})
	c.delivered = delivered
	time.AfterFunc(c.latency, func() {
		defer close(delivered)
		if previous != nil {
			<-previous
		}
		_, _ = c.Conn.Write(sent) // The reader notices a closed connection.
	})
	return len(data), nil
}

// Close lets what was written arrive first.
func (c *delayedConn) Close() error {
	time.Sleep(2 * c.latency)
	return c.Conn.Close()
}

// slowFolder makes the syncs of the segment in use wait. That is the only file that is synced more than once while it is
// open. Others are synced under a mutex, where a wait would stop a bubble's clock.
type slowFolder struct {
	folder.Folder
	wait func()
}

func (f slowFolder) Open(name string) (folder.File, error) {
	file, err := f.Folder.Open(name)
	return &slowFile{File: file, wait: f.wait}, err
}

func (f slowFolder) Create(name string) (folder.File, error) {
	file, err := f.Folder.Create(name)
	return &slowFile{File: file, wait: f.wait}, err
}

type slowFile struct {
	folder.File
	wait  func()
	syncs atomic.Int64
}

func (f *slowFile) Sync() error {
	if f.syncs.Add(1) > 1 {
		f.wait()
	}
	return f.File.Sync()
}
