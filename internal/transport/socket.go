package transport

import (
	"crypto/tls"
	"errors"
	"net"
	"syscall"
)

// SocketOptions tune a TCP socket. The zero value changes nothing.
type SocketOptions struct {
	// ReceiveBytes and SendBytes are 0 for buffers that the system sizes as it goes.
	ReceiveBytes, SendBytes int
	// Delay lets the system gather small writes, and NoProbes turns TCP's own keep-alives off.
	Delay, NoProbes bool
}

// Prepare is the Control of a net.Dialer or a net.ListenConfig. A receive buffer that is sized only after the handshake
// may be smaller than the window that this has promised, and the connection then crawls.
func (o SocketOptions) Prepare(_, _ string, socket syscall.RawConn) error {
	if o.ReceiveBytes == 0 {
		return nil
	}
	return socket.Control(func(fd uintptr) { sizeReceiveBuffer(fd, o.ReceiveBytes) })
}

// Tune sets the options on a socket of TCP, or of TLS over it.
func (o SocketOptions) Tune(socket net.Conn) (err error) {
	if secure, ok := socket.(*tls.Conn); ok {
		socket = secure.NetConn()
	}
	tcp := socket.(*net.TCPConn)
	if o.ReceiveBytes > 0 {
		err = tcp.SetReadBuffer(o.ReceiveBytes)
	}
	if o.SendBytes > 0 {
		err = errors.Join(err, tcp.SetWriteBuffer(o.SendBytes))
	}
	if o.Delay {
		err = errors.Join(err, tcp.SetNoDelay(false))
	}
	if o.NoProbes {
		err = errors.Join(err, tcp.SetKeepAlive(false))
	}
	return err
}

// tunedPort tunes each socket that it accepts.
type tunedPort struct {
	net.Listener
	options SocketOptions
}

func (p tunedPort) Accept() (net.Conn, error) {
	socket, err := p.Listener.Accept()
	if err == nil {
		_ = p.options.Tune(socket) // As in ActiveMQ, a client is served also if the system refuses an option.
	}
	return socket, err
}
