package replicated

import (
	"bufio"
	"crypto/tls"
	"net"
	"os"
	"sync"
	"time"
)

// TLS moves one record of 16 KiB at a time. On a relayed connection that would cut a client's burst into pieces, each with
// its own system call and wake-up, and at the leader with its own entry in the log. So a Write is one system call here, and a
// Read takes all the records that have arrived. An idle connection holds no buffer for that.

var relayWriters = sync.Pool{New: func() any { return bufio.NewWriterSize(nil, socketBufferBytes) }}

// stream returns a channel that is not open as a plain connection, without time limits.
func (c *channel) stream() net.Conn {
	_ = c.socket.SetDeadline(time.Time{}) // It fails only on a closed connection, as reading then does.
	beneath := &relayedSocket{Conn: c.socket.Conn}
	c.socket.Conn = beneath
	return &relayedConn{Conn: c.session, session: c.session, socket: beneath, close: c.close}
}

// relayedConn does not show that it is TLS, since what it carries may not have been.
type relayedConn struct {
	net.Conn
	session *tls.Conn
	socket  *relayedSocket
	close   func()
	// reading and writing are held through each Read and each Write.
	reading, writing sync.Mutex
}

func (c *relayedConn) Read(data []byte) (int, error) {
	c.reading.Lock()
	n, err := c.session.Read(data)
	c.reading.Unlock()
	if err != nil {
		return n, err
	}
	return n + c.ReadArrived(data[n:]), nil
}

// ReadArrived is a Read that does not wait. An error is left for the next Read.
func (c *relayedConn) ReadArrived(data []byte) (count int) {
	c.reading.Lock()
	defer c.reading.Unlock()
	c.socket.mustNotWait = true
	for err := error(nil); err == nil && count < len(data); {
		var n int
		n, err = c.session.Read(data[count:])
		count += n
	}
	c.socket.mustNotWait = false
	return count
}

func (c *relayedConn) Write(data []byte) (int, error) {
	c.writing.Lock()
	defer c.writing.Unlock()
	c.socket.gather()
	n, err := c.session.Write(data)
	if flushErr := c.socket.flush(); flushErr != nil {
		return 0, flushErr
	}
	return n, err
}

func (c *relayedConn) CloseWrite() error {
	c.writing.Lock()
	defer c.writing.Unlock()
	return c.session.CloseWrite()
}

// Close does not block, as a TLS goodbye could.
func (c *relayedConn) Close() error {
	c.close()
	return nil
}

// relayedSocket is beneath the TLS of a relayedConn.
type relayedSocket struct {
	net.Conn
	// mustNotWait makes a Read time out at once, after which TLS can go on.
	mustNotWait bool
	// mayHaveMore is set if the last read filled its buffer.
	mayHaveMore bool

	mutex sync.Mutex // guards out, to which TLS writes its alerts while it reads
	// out is nil except from gather to flush.
	out *bufio.Writer
}

func (s *relayedSocket) Read(data []byte) (n int, err error) {
	switch {
	case !s.mustNotWait:
		n, err = s.Conn.Read(data)
	case s.mayHaveMore:
		n, err = readWithoutWaiting(s.Conn, data)
	default:
		err = os.ErrDeadlineExceeded
	}
	s.mayHaveMore = n == len(data)
	return n, err
}

func (s *relayedSocket) Write(data []byte) (int, error) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	if s.out == nil {
		return s.Conn.Write(data)
	}
	return s.out.Write(data)
}

func (s *relayedSocket) gather() {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	s.out = relayWriters.Get().(*bufio.Writer)
	s.out.Reset(s.Conn)
}

func (s *relayedSocket) flush() error {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	err := s.out.Flush()
	s.out.Reset(nil)
	relayWriters.Put(s.out)
	s.out = nil
	return err
}
