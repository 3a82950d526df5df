package security

import (
	"net"
	"strings"
)

// HostOf returns the host of a client's address, which is written like "tcp://10.0.0.1:4000" or "[::1]:4000".
// An address of another form is its own host.
func HostOf(address string) string {
	if _, rest, found := strings.Cut(address, "://"); found {
		address, _, _ = strings.Cut(rest, "/")
	}
	if host, _, err := net.SplitHostPort(address); err == nil {
		return host
	}
	return address
}
