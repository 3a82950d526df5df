package discovery

import (
	"context"
	"errors"
	"log/slog"
	"net"
	"time"

	"golang.org/x/net/ipv4"
)

// Announce tells the group about a connector's URL until the context ends, and then that the connector has closed.
func Announce(ctx context.Context, options Options, url string, log *slog.Logger) {
	log = log.With("multicast", options.Address, "group", options.Group)
	persist(ctx, log, "cannot announce the connector", func() error {
		socket, err := net.ListenUDP("udp4", nil)
		if err != nil {
			return err
		}
		defer func() { _ = socket.Close() }()
		if err := options.aim(ipv4.NewPacketConn(socket)); err != nil {
			return err
		}
		for first := true; ; first = false {
			alive := ctx.Err() == nil
			if _, err := socket.WriteToUDPAddrPort(announcement{url, alive}.encode(options.Group), options.Address); err != nil || !alive {
				return err
			}
			if first {
				log.Info("announcing the connector", "url", url)
			}
			select {
			case <-ctx.Done():
			case <-time.After(options.KeepAlive):
			}
		}
	})
}

// aim says where a socket's datagrams go.
func (o Options) aim(socket *ipv4.PacketConn) error {
	through, err := findInterface(o.Interface)
	if through != nil {
		err = socket.SetMulticastInterface(through)
	}
	return errors.Join(err, socket.SetMulticastTTL(o.TimeToLive), socket.SetMulticastLoopback(!o.NoLoopback))
}
