package wire

import (
	"testing"

	"github.com/godwit-mq/godwit/internal/destination"
	"github.com/godwit-mq/godwit/internal/message"
)

// FuzzDecodeStored checks that whatever is imported can be read back from the store.
func FuzzDecodeStored(f *testing.F) {
	e := &Envelope{Type: typeTextMessage, Header: message.Header{
		ID: message.ID{Producer: message.ClientID{Connection: "ID:a"}}, Destination: destination.Name{Kind: destination.Queue, Path: "q"},
	}}
	for _, version := range []int32{6, NewestVersion} {
		frame, err := new(Encoder).Append(nil, e, version)
		if _, unreadable := DecodeStored(frame); err != nil || unreadable != nil {
			f.Fatalf("in version %d: %v, %v", version, err, unreadable)
		}
		f.Add(frame)
	}
	f.Add([]byte("\x00\x00\x00\x10\x37\x00\x01\x65\x01\x00\x01t\x00\x01\x00\x01s\x00\x00\x01"))
	f.Fuzz(func(t *testing.T, frame []byte) {
		_, _ = DecodeStoredSubscription(frame) // It must only not panic.
		if m, err := DecodeStored(frame); err == nil {
			if _, err := Format.Parse(m.Wire); err != nil {
				t.Fatal(err)
			}
		}
	})
}
