package replicated

import (
	"context"
	"math/rand/v2"
	"net"
	"slices"
	"sync"
	"time"
)

const lookupTimeout = 3 * time.Second

// ensemble is a zk.HostProvider that looks each name up by itself, and again for each round of attempts. The library's
// own gives up on all servers if one name does not resolve, and never learns a new address.
type ensemble struct {
	ctx    context.Context
	lookup func(ctx context.Context, host string) ([]string, error)
	// unresolved is told of each failed lookup, on any goroutine.
	unresolved func(server string, err error)

	servers []string
	// untried are the addresses left in this round. failing says that a round has begun since the last connection.
	untried []string
	failing bool
}

// Init implements zk.HostProvider.
func (e *ensemble) Init(servers []string) error {
	e.servers = servers
	return nil
}

// Len implements zk.HostProvider.
func (e *ensemble) Len() int { return len(e.servers) }

// Next implements zk.HostProvider.
func (e *ensemble) Next() (address string, allHaveFailed bool) {
	if len(e.untried) == 0 {
		allHaveFailed = e.failing
		e.untried, e.failing = e.resolve(), true
	}
	// The library has to be given something, and fails to dial this.
	if len(e.untried) == 0 {
		return "", allHaveFailed
	}
	address, e.untried = e.untried[0], e.untried[1:]
	return address, allHaveFailed
}

// Connected implements zk.HostProvider.
func (e *ensemble) Connected() { e.untried, e.failing = nil, false }

// resolve returns the addresses of all servers that have any, shuffled to spread the brokers over them.
func (e *ensemble) resolve() []string {
	ctx, cancel := context.WithTimeout(e.ctx, lookupTimeout)
	defer cancel()
	found := make([][]string, len(e.servers))
	var lookups sync.WaitGroup
	for i, server := range e.servers {
		lookups.Go(func() {
			var err error
			if found[i], err = e.addressesOf(ctx, server); err != nil {
				e.unresolved(server, err)
			}
		})
	}
	lookups.Wait()
	addresses := slices.Concat(found...)
	rand.Shuffle(len(addresses), func(i, j int) { addresses[i], addresses[j] = addresses[j], addresses[i] })
	return addresses
}

func (e *ensemble) addressesOf(ctx context.Context, server string) (addresses []string, _ error) {
	host, port, err := net.SplitHostPort(server)
	if err != nil {
		return nil, err
	}
	found, err := e.lookup(ctx, host)
	for _, ip := range found {
		addresses = append(addresses, net.JoinHostPort(ip, port))
	}
	return addresses, err
}
