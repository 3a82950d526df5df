package discovery

import (
	"errors"
	"net"

	"golang.org/x/net/ipv4"
	"golang.org/x/net/ipv6"
)

// network names UDP in the version of IP that the address has.
func (o Options) network() string {
	if o.Address.Addr().Is4() {
		return "udp4"
	}
	return "udp6"
}

// aim says where a socket's datagrams go.
func (o Options) aim(socket *net.UDPConn) error {
	four, six := ipv4.NewPacketConn(socket), ipv6.NewPacketConn(socket)
	setInterface, setHops, setLoopback := four.SetMulticastInterface, four.SetMulticastTTL, four.SetMulticastLoopback
	if o.Address.Addr().Is6() {
		setInterface, setHops, setLoopback = six.SetMulticastInterface, six.SetMulticastHopLimit, six.SetMulticastLoopback
	}
	through, err := findInterface(o.Interface)
	if through != nil {
		err = setInterface(through)
	}
	return errors.Join(err, setHops(o.TimeToLive), setLoopback(!o.NoLoopback))
}

// reader returns what reads a datagram, and tells whether that was sent to the group. The port also gets what is sent
// to it directly, from however far away. Windows cannot tell the two apart.
func reader(socket *net.UDPConn, group net.IP) func(datagram []byte) (size int, toGroup bool, _ error) {
	if group.To4() != nil {
		packets := ipv4.NewPacketConn(socket)
		_ = packets.SetControlMessage(ipv4.FlagDst, true)
		return func(datagram []byte) (int, bool, error) {
			size, control, _, err := packets.ReadFrom(datagram)
			return size, control == nil || control.Dst.Equal(group), err
		}
	}
	packets := ipv6.NewPacketConn(socket)
	_ = packets.SetControlMessage(ipv6.FlagDst, true)
	return func(datagram []byte) (int, bool, error) {
		size, control, _, err := packets.ReadFrom(datagram)
		return size, control == nil || control.Dst.Equal(group), err
	}
}
