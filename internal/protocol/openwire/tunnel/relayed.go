package tunnel

import "net"

// Carry implements transport.Carrier. A tunnel's requests may so come through different replicas.
func (l *listener) Carry(relayed net.Listener) {
	l.running.Go(func() {
		_ = l.server.Serve(relayed) // It fails only by being closed.
	})
}
