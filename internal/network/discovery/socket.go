package discovery

import (
	"context"
	"fmt"
	"log/slog"
	"net"
	"slices"
	"time"
)

// persist runs an attempt again and again until the context ends, as an interface may come up after the broker.
// It logs each failure that differs from the one before.
func persist(ctx context.Context, log *slog.Logger, problem string, attempt func() error) {
	const pause = time.Second
	for last := ""; ; {
		err := attempt()
		if ctx.Err() != nil {
			return
		}
		// The operation's own text names the socket's port, which differs each time.
		if operation, ok := err.(*net.OpError); ok { //nolint:errorlint // What wraps it has more to say.
			err = operation.Err
		}
		if err.Error() != last {
			last = err.Error()
			log.Error(problem+"; trying again until it works", "error", err)
		}
		select {
		case <-ctx.Done():
			return
		case <-time.After(pause):
		}
	}
}

// findInterface returns the interface with that name or address, or nil for an empty one.
func findInterface(name string) (*net.Interface, error) {
	if name == "" {
		return nil, nil
	}
	all, err := net.Interfaces()
	if err != nil {
		return nil, err
	}
	for _, candidate := range all {
		addresses, _ := candidate.Addrs() // One that has just gone has none.
		if candidate.Name == name || slices.ContainsFunc(addresses, func(address net.Addr) bool {
			network, ok := address.(*net.IPNet)
			return ok && network.IP.String() == name
		}) {
			return &candidate, nil
		}
	}
	return nil, fmt.Errorf("no network interface has the name or address %q", name)
}
