//go:build !linux

package transport

// poller is never given a connection on other systems, where each keeps its goroutine.
type poller struct{}

func newPoller(func(*Conn)) (*poller, error) { return new(poller), nil }

func (*poller) add(*Conn) error { return nil }

func (*poller) release(*Conn) {}

func (*poller) close() {}
