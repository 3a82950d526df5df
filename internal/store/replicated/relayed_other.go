//go:build !unix

package replicated

import (
	"net"
	"os"
)

// readWithoutWaiting finds nothing, as every read may wait here.
func readWithoutWaiting(net.Conn, []byte) (int, error) { return 0, os.ErrDeadlineExceeded }
