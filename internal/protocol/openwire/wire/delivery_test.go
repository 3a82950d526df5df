package wire

import (
	"bytes"
	"slices"
	"testing"

	"github.com/godwit-mq/godwit/internal/message"
)

// Java tells an empty string from null, which encoding a message again would not.
func TestADispatchOfAnySizeHasTheSendersBytes(t *testing.T) {
	for _, size := range []int{1, 1 << 20} {
		content := message.Content{Header: header, Body: message.Body{Kind: message.BytesBody, Bytes: make([]byte, size)}}
		content.CorrelationID = "?"
		sent := bytes.Replace(must(Format.Compose(content)).Wire, []byte("\x01\x00\x01?"), []byte("\x01\x00\x00"), 1)
		dispatch := &MessageDispatch{Consumer: someID, Destination: orders, Message: must(Format.Parse(sent))}
		copied := must(new(Encoder).Append(nil, dispatch, NewestVersion))
		if !bytes.Contains(copied, sent) {
			t.Errorf("a message with a body of %d bytes was changed", size)
		}

		var at int
		var left []byte
		splicing := Encoder{Splice: func(data, body []byte) []byte {
			at, left = len(data), body
			return data
		}}
		around := must(splicing.Append(nil, dispatch, NewestVersion))
		if len(left) < size || !bytes.Equal(slices.Insert(around, at, left...), copied) {
			t.Errorf("a body of %d bytes was not spliced into the same frame", size)
		}
	}
}
