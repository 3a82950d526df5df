package kahadb

import (
	"bytes"
	"os"
	"slices"
	"unicode/utf16"
	"unicode/utf8"

	"github.com/godwit-mq/godwit/internal/fields"
)

// file reads a file through a buffer. The zero value is closed.
type file struct {
	handle *os.File
	size   int64
	// buffer has what starts at start.
	buffer []byte
	start  int64
}

func (f *file) open(path string) (err error) {
	if err = f.close(); err != nil {
		return err
	}
	if f.handle, err = os.Open(path); err != nil {
		return err
	}
	status, err := f.handle.Stat()
	if err == nil {
		f.size = status.Size()
	}
	return err
}

func (f *file) close() (err error) {
	if f.handle != nil {
		err = f.handle.Close()
	}
	*f = file{buffer: f.buffer[:0]}
	return err
}

// read returns count bytes, or as many as there are, which are valid until the next call. If it has to go to the disk,
// it asks for at least ahead.
func (f *file) read(at, count, ahead int64) ([]byte, error) {
	if count = min(count, f.size-at); count <= 0 || at < 0 {
		return nil, nil
	}
	if at < f.start || at+count > f.start+int64(len(f.buffer)) {
		wanted := int(min(max(count, ahead), f.size-at))
		f.start, f.buffer = at, slices.Grow(f.buffer[:0], wanted)[:wanted]
		if _, err := f.handle.ReadAt(f.buffer, at); err != nil {
			f.buffer = f.buffer[:0]
			return nil, err
		}
	}
	return f.buffer[at-f.start:][:count], nil
}

// input reads what Java's DataOutput has written. Once it has run short it reads only zeros, so callers check once.
type input struct{ fields.Reader }

func newInput(data []byte) *input { return &input{fields.NewReader(data)} }

func (in *input) number(size int) (n uint64) {
	for _, b := range in.Take(size) {
		n = n<<8 | uint64(b)
	}
	return n
}

func (in *input) bool() bool   { return in.number(1) != 0 }
func (in *input) count() int   { return int(in.number(2)) }
func (in *input) int32() int32 { return int32(in.number(4)) }
func (in *input) int64() int64 { return int64(in.number(8)) }

// text reads a string. It converts Java's modified UTF-8, in which the index has the names that the logs have in UTF-8.
func (in *input) text() []byte {
	b := in.Take(in.count())
	if utf8.Valid(b) {
		return b
	}
	unit := func(b []byte) rune { return 0xD000 | rune(b[1]&0x3F)<<6 | rune(b[2]&0x3F) }
	var text []byte
	for b = bytes.ReplaceAll(b, []byte{0xC0, 0x80}, []byte{0}); len(b) > 0; {
		if len(b) >= 6 && b[0] == 0xED && b[1] >= 0xA0 && b[3] == 0xED {
			text, b = utf8.AppendRune(text, utf16.DecodeRune(unit(b), unit(b[3:]))), b[6:]
		} else {
			text, b = append(text, b[0]), b[1:]
		}
	}
	return text
}

func (in *input) location() location { return location{in.int32(), in.int32()} }

func (in *input) optionalLocation() location {
	if in.bool() {
		return in.location()
	}
	return location{}
}
