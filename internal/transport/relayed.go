package transport

import "net"

// Socket returns what the connection reads and writes, above any TLS. It is for a handler that passes the bytes on, and
// does not read or write through the Conn.
func (c *Conn) Socket() net.Conn { return c.socket }

// Carrier is a port that makes each of its connections out of several sockets, as an HTTP tunnel does.
type Carrier interface {
	// Carry takes sockets from a further listener, until either is closed.
	Carry(net.Listener)
}

// ServeRelayed also serves the sockets that other brokers have accepted for this port, within its MaxConnections.
// TLS has ended at those brokers. It is called after Serve, and relayed has to be closed before the listener is.
func (l *Listener) ServeRelayed(relayed net.Listener, handle func(*Conn)) {
	if carrier, ok := l.socket.(Carrier); ok {
		carrier.Carry(relayed)
		return
	}
	l.connections.Go(func() {
		for {
			socket, err := relayed.Accept()
			if err != nil {
				return
			}
			conn := NewConn(socket)
			conn.listener = l
			if !l.admit(conn) {
				conn.Close(ErrStopping)
				continue
			}
			l.connections.Add(1)
			go l.run(conn, func() { handle(conn) })
		}
	})
}
