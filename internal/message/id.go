package message

import (
	"crypto/rand"
	"encoding/binary"
	"fmt"
	"math"
	"time"
)

// NewID returns an id for a broker, or for a connection whose client brings none.
//
// It has the shape of ActiveMQ's, ID:host-port-milliseconds-generator:count, because clients take ids apart: Apache.NMS
// reads a broker's numbers into 32, 64, 16 and 16 signed bits. All but the time are random here. A client that could
// guess the next id could take it first, and have that connection's messages dropped as duplicates.
func NewID() string {
	var random [8]byte
	_, _ = rand.Read(random[:]) // It cannot fail.
	n := binary.BigEndian.Uint64(random[:])
	return fmt.Sprintf("ID:godwit-%d-%d-%d:%d", n>>33, time.Now().UnixMilli(), n>>16&math.MaxInt16, n&math.MaxInt16)
}
