package wire

import (
	"bytes"
	"cmp"
	"compress/zlib"
	"fmt"
	"io"

	"github.com/godwit-mq/godwit/internal/message"
)

// maxInflatedBytes limits what a compressed body may grow to when the broker has to look inside it.
const maxInflatedBytes = 100 << 20

// bodyTypes gives the message type for each message.BodyKind.
var bodyTypes = [...]byte{
	message.NoBody: typeMessage, message.TextBody: typeTextMessage, message.BytesBody: typeBytesMessage,
	message.MapBody: typeMapMessage, message.StreamBody: typeStreamMessage, message.ObjectBody: typeObjectMessage,
}

func (e *Envelope) body() (message.Body, error) {
	content, err := e.inflated()
	body, malformed := decodeBody(e.Type, content)
	return body, cmp.Or(err, malformed)
}

// decodeBody reads content that is not compressed.
func decodeBody(typ byte, content []byte) (message.Body, error) {
	// A blob is only a URL, which the broker never follows, so it counts as no body.
	body := message.Body{Kind: message.BodyKind(max(bytes.IndexByte(bodyTypes[:], typ), 0))}
	if len(content) == 0 {
		return body, nil
	}
	c := coder{data: content}
	switch body.Kind {
	case message.TextBody:
		if n := c.count(); n > 0 {
			body.Bytes = asBytes(fromJava(c.take(n)))
		}
	case message.BytesBody, message.ObjectBody:
		body.Bytes = content
	case message.MapBody:
		body.Map = c.readMap()
	case message.StreamBody:
		for c.at < len(content) && c.another(maxValues) {
			body.Stream = append(body.Stream, c.readValue(c.tag()))
		}
	case message.NoBody:
	}
	return body, c.err
}

func (e *Envelope) inflated() ([]byte, error) {
	content := e.Content
	if !e.Compressed || len(content) == 0 {
		return content, nil
	}
	if e.Type == typeBytesMessage {
		content = content[min(4, len(content)):] // The length that it claims is not to be trusted.
	}
	reader, err := zlib.NewReader(bytes.NewReader(content))
	if err == nil {
		content, err = io.ReadAll(io.LimitReader(reader, maxInflatedBytes+1))
	}
	if err != nil {
		return nil, fmt.Errorf("%w: the compressed body: %w", ErrMalformed, err)
	}
	if len(content) > maxInflatedBytes {
		return nil, fmt.Errorf("%w: the compressed body inflates to more than %d bytes", ErrMalformed, maxInflatedBytes)
	}
	return content, nil
}

func (e *Envelope) setBody(scratch []byte, body message.Body) error {
	e.Type = bodyTypes[body.Kind]
	if body.Withheld {
		return nil
	}
	c := coder{data: scratch, writing: true}
	switch body.Kind {
	case message.TextBody:
		c.long(toJava(asString(body.Bytes)))
	case message.BytesBody, message.ObjectBody:
		c.data = body.Bytes
	case message.MapBody:
		c.writeMap(body.Map)
	case message.StreamBody:
		for _, value := range body.Stream {
			c.writeValue(value)
		}
	case message.NoBody:
	}
	if len(c.data) > 0 || body.Bytes != nil {
		e.Content = c.data
	}
	return c.err
}
