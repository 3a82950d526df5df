package discovery

import (
	"context"
	"log/slog"
	"net"
	"time"
)

// Announce tells the group about a connector's URL until the context ends, and then that the connector has closed.
func Announce(ctx context.Context, options Options, url string, log *slog.Logger) {
	if options.Registry != "" {
		options.register(ctx, url, log.With("registry", options.String()))
		return
	}
	log = log.With("multicast", options.Address, "group", options.Group)
	persist(ctx, log, "cannot announce the connector", func() error {
		socket, err := net.ListenUDP(options.network(), nil)
		if err != nil {
			return err
		}
		defer func() { _ = socket.Close() }()
		if err := options.aim(socket); err != nil {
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
