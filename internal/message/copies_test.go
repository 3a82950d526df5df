package message

import (
	"runtime"
	"testing"
	"weak"
)

// copying is a format that makes a new body or message whenever it is asked.
type copying struct {
	Format
	code byte
}

func (copying) Properties(*Message) Map { return nil }

func (copying) Body(*Message) (Body, error) {
	return Body{Kind: BytesBody, Bytes: make([]byte, 1<<10)}, nil
}

func (f copying) Compose(Content) (*Message, error) { return &Message{Format: f}, nil }

func TestAConversionIsSharedWhileItIsUsedAndNotKept(t *testing.T) {
	m, other := &Message{Format: copying{code: 1}}, copying{code: 2}
	first, _ := m.In(other)
	if second, err := m.In(other); err != nil || second != first {
		t.Fatalf("the conversion was made again: %v", err)
	}
	copied := weak.Make(first)
	runtime.GC()
	if copied.Value() != nil {
		t.Error("the message keeps its conversion")
	}
	runtime.KeepAlive(m)
}

func TestAnInflatedBodyIsSharedWhileItIsUsedAndNotKept(t *testing.T) {
	m := &Message{Format: copying{}, Compressed: true}
	first, _ := m.Body()
	second, err := m.Body()
	if err != nil || second.Kind != BytesBody || len(second.Bytes) != len(first.Bytes) || &second.Bytes[0] != &first.Bytes[0] {
		t.Fatalf("the body was inflated again: %v", err)
	}
	copied := weak.Make(&first.Bytes[0])
	runtime.GC()
	if copied.Value() != nil {
		t.Error("the message keeps its inflated body")
	}
	runtime.KeepAlive(m)
}
