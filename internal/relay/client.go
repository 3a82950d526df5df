package relay

import (
	"crypto/tls"
	"crypto/x509"
	"net"
	"net/netip"
)

// Client is what a follower knows of one.
type Client struct {
	// Remote is where it connects from, and Local where to.
	Remote netip.AddrPort `json:"remote"`
	Local  netip.AddrPort `json:"local"`
	// TLS is nil if it speaks none.
	TLS *Handshake `json:"tls,omitempty"`
}

// Handshake is the outcome of one with a client.
type Handshake struct {
	Version    uint16 `json:"version"`
	Suite      uint16 `json:"suite"`
	ServerName string `json:"serverName,omitempty"`
	// Certificates are those that the client has shown, in DER. It has proved that it has the key of the first.
	Certificates [][]byte `json:"certificates,omitempty"`
}

// describe takes addresses as HOST:PORT. The state is nil without TLS.
func describe(remote, local string, state *tls.ConnectionState) (*Client, error) {
	var c Client
	var err error
	if c.Remote, err = netip.ParseAddrPort(remote); err != nil {
		return nil, err
	}
	if c.Local, err = netip.ParseAddrPort(local); err != nil {
		return nil, err
	}
	if state != nil {
		c.TLS = &Handshake{Version: state.Version, Suite: state.CipherSuite, ServerName: state.ServerName}
		for _, certificate := range state.PeerCertificates {
			c.TLS.Certificates = append(c.TLS.Certificates, certificate.Raw)
		}
	}
	return &c, nil
}

// state has certificates that are yet to be checked.
func (h *Handshake) state() (tls.ConnectionState, error) {
	state := tls.ConnectionState{HandshakeComplete: true, Version: h.Version, CipherSuite: h.Suite, ServerName: h.ServerName}
	for _, raw := range h.Certificates {
		certificate, err := x509.ParseCertificate(raw)
		if err != nil {
			return state, err
		}
		state.PeerCertificates = append(state.PeerCertificates, certificate)
	}
	return state, nil
}

type halfCloser interface{ CloseWrite() error }

// socket is a connection from a follower, which stands for its client's.
type socket struct {
	net.Conn
	remote, local net.Addr
}

func newSocket(conn net.Conn, client *Client) *socket {
	return &socket{Conn: conn, remote: net.TCPAddrFromAddrPort(client.Remote), local: net.TCPAddrFromAddrPort(client.Local)}
}

// Relayed marks the socket as one that a member has vouched for.
func (*socket) Relayed() {}

func (s *socket) RemoteAddr() net.Addr { return s.remote }
func (s *socket) LocalAddr() net.Addr  { return s.local }
func (s *socket) CloseWrite() error    { return s.Conn.(halfCloser).CloseWrite() }

// ReadArrived passes on that of the route's connection, if it has one. Package transport goes by it.
func (s *socket) ReadArrived(data []byte) int {
	if eager, ok := s.Conn.(interface{ ReadArrived([]byte) int }); ok {
		return eager.ReadArrived(data)
	}
	return 0
}

// secureSocket stands for a connection over TLS. Packages transport and http both go by ConnectionState.
type secureSocket struct {
	*socket
	state tls.ConnectionState
}

func (s *secureSocket) ConnectionState() tls.ConnectionState { return s.state }
