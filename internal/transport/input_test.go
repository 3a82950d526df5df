package transport

import (
	"net"
	"testing"
)

func TestAConnectionThatHasEndedHoldsNoBuffer(t *testing.T) {
	ours, theirs := net.Pipe()
	conn := NewConn(ours)
	defer conn.Close(nil)
	if err := theirs.Close(); err != nil {
		t.Fatal(err)
	}
	if err := conn.Fill(1); !HungUp(err) || conn.buffer != nil {
		t.Errorf("reading gave %v, and left a buffer of %d bytes", err, len(conn.buffer))
	}
}
