package transport_test

import (
	"testing"

	"github.com/godwit-mq/godwit/internal/transport"
)

func FuzzEightBytesSettleTheProtocol(f *testing.F) {
	for _, greeting := range []string{"\x10\xff\xff\xff\x7f\x00\x04MQTT", "CONNECT\naccept", "\x00\x00\x01\x00\x01ActiveMQ", "\x10\x80"} {
		f.Add([]byte(greeting))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		if early, late := transport.Recognise(data[:min(len(data), 8)]), transport.Recognise(data); early != late {
			t.Errorf("%q is %q at first, and then %q", data, early, late)
		}
	})
}
