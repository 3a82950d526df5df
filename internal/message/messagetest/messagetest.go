// Package messagetest gives tests messages that belong to no protocol, and that can be stored and read back.
//
// The wire form is a gob of the content, then a record for each property. The records let Property work without
// allocating, as it does in a real format. A Subject is not kept, since a Format offers no way to ask for it.
//
//	record: kind (1) | name length (4) | string length (4) | number (8) | name | string
package messagetest

import (
	"bytes"
	"encoding/binary"
	"encoding/gob"
	"errors"
	"fmt"
	"math"
	"unsafe"

	"github.com/godwit-mq/godwit/internal/message"
)

// Format is the format of the messages that New makes.
var Format message.Format = format{}

const (
	// code is far from those of the real protocols.
	code = 0xFF
	// recordsMark is the mark that holds the offset of the first record.
	recordsMark     = 0
	recordHeadBytes = 17
)

func init() {
	gob.Register(message.Char(0))
	gob.Register(message.Map{})
	gob.Register([]any{})
}

// New makes a message. It panics if the content cannot be encoded.
func New(content message.Content) *message.Message { return must(Format.Compose(content)) }

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

type format struct{}

func (format) Code() byte { return code }

func (f format) Compose(content message.Content) (*message.Message, error) {
	content.Subject = nil
	var wire bytes.Buffer
	if err := gob.NewEncoder(&wire).Encode(content); err != nil {
		return nil, fmt.Errorf("encode a test message: %w", err)
	}
	return f.message(content.Header, append(wire.Bytes(), records(content.Properties)...), wire.Len()), nil
}

func (f format) Parse(wire []byte) (*message.Message, error) {
	content, length, err := decode(wire)
	if err != nil {
		return nil, fmt.Errorf("decode a test message: %w", err)
	}
	if !bytes.Equal(wire[length:], records(content.Properties)) {
		return nil, errors.New("decode a test message: its records disagree with its properties")
	}
	return f.message(content.Header, wire, length), nil
}

func (f format) message(header message.Header, wire []byte, gobBytes int) *message.Message {
	m := &message.Message{Header: header, Format: f, Wire: wire}
	m.Marks[recordsMark] = uint32(gobBytes)
	return m
}

func decode(wire []byte) (content message.Content, length int, err error) {
	reader := bytes.NewReader(wire)
	err = gob.NewDecoder(reader).Decode(&content)
	return content, len(wire) - reader.Len(), err
}

func records(properties message.Map) []byte {
	var out []byte
	for _, entry := range properties {
		value := message.ValueOf(entry.Value)
		number := uint64(value.Integer) | math.Float64bits(value.Float)
		if value.Bool {
			number = 1
		}
		out = append(out, byte(value.Kind))
		out = binary.BigEndian.AppendUint32(out, uint32(len(entry.Name)))
		out = binary.BigEndian.AppendUint32(out, uint32(len(value.String)))
		out = binary.BigEndian.AppendUint64(out, number)
		out = append(append(out, entry.Name...), value.String...)
	}
	return out
}

func (format) Property(m *message.Message, name string) message.Value {
	for rest := m.Wire[m.Marks[recordsMark]:]; len(rest) > 0; {
		nameEnd := recordHeadBytes + binary.BigEndian.Uint32(rest[1:])
		end := nameEnd + binary.BigEndian.Uint32(rest[5:])
		if string(rest[recordHeadBytes:nameEnd]) == name {
			return valueOf(message.ValueKind(rest[0]), binary.BigEndian.Uint64(rest[9:]), rest[nameEnd:end])
		}
		rest = rest[end:]
	}
	return message.Value{}
}

func valueOf(kind message.ValueKind, number uint64, text []byte) message.Value {
	switch kind {
	case message.Bool:
		return message.Value{Kind: kind, Bool: number == 1}
	case message.Integer:
		return message.Value{Kind: kind, Integer: int64(number)}
	case message.Float:
		return message.Value{Kind: kind, Float: math.Float64frombits(number)}
	}
	return message.Value{Kind: kind, String: unsafe.String(unsafe.SliceData(text), len(text))}
}

func contentOf(m *message.Message) message.Content {
	content, _, err := decode(m.Wire)
	return must(content, err)
}

func (format) Properties(m *message.Message) message.Map { return contentOf(m).Properties }

func (format) Body(m *message.Message) (message.Body, error) { return contentOf(m).Body, nil }

func (f format) Revise(m *message.Message, header message.Header, properties message.Map) (*message.Message, error) {
	return f.Compose(message.Content{Header: header, Properties: properties, Body: contentOf(m).Body})
}
