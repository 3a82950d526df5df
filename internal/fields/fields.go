// Package fields reads the fields of a binary record, one after another.
//
// A Reader that meets a fault becomes empty, and returns zeros from then on. So a parser reads all its fields, and checks
// once. What a Reader returns points into the record.
package fields

import (
	"encoding/binary"
	"errors"
)

// ErrMalformed is the error of a Reader that has failed.
var ErrMalformed = errors.New("a record is malformed")

// Reader has the part of a record that has not been read.
type Reader struct {
	rest   []byte
	failed bool
}

// NewReader returns one that is at the start of a record.
func NewReader(record []byte) Reader { return Reader{rest: record} }

// More reports whether any bytes are left.
func (r *Reader) More() bool { return len(r.rest) > 0 }

// Rest returns the bytes that are left, without taking them.
func (r *Reader) Rest() []byte { return r.rest }

// Fail notes a fault.
func (r *Reader) Fail() { r.rest, r.failed = nil, true }

// Require fails unless a condition holds, and returns the condition.
func (r *Reader) Require(holds bool) bool {
	if !holds {
		r.Fail()
	}
	return holds
}

// Failed reports whether there has been a fault.
func (r *Reader) Failed() bool { return r.failed }

// Err returns ErrMalformed if there has been a fault.
func (r *Reader) Err() error {
	if r.failed {
		return ErrMalformed
	}
	return nil
}

// Take reads so many bytes.
func (r *Reader) Take(count int) []byte {
	if count < 0 || count > len(r.rest) {
		r.Fail()
		return nil
	}
	taken := r.rest[:count:count]
	r.rest = r.rest[count:]
	return taken
}

// Byte reads one.
func (r *Reader) Byte() byte {
	if taken := r.Take(1); len(taken) == 1 {
		return taken[0]
	}
	return 0
}

// Unsigned reads what binary.AppendUvarint has written.
func (r *Reader) Unsigned() uint64 {
	number, size := binary.Uvarint(r.rest)
	if size <= 0 {
		r.Fail()
		return 0
	}
	r.rest = r.rest[size:]
	return number
}

// Signed reads what binary.AppendVarint has written.
func (r *Reader) Signed() int64 {
	zigzag := r.Unsigned()
	return int64(zigzag>>1) ^ -int64(zigzag&1)
}

// Between reads an Unsigned that has to be from least to most.
func (r *Reader) Between(least, most uint64) uint64 {
	if number := r.Unsigned(); r.Require(least <= number && number <= most) {
		return number
	}
	return 0
}

// Count reads an Unsigned that counts the things which follow. Each takes at least a byte, so the record bounds the result.
func (r *Reader) Count() int {
	if count := r.Unsigned(); r.Require(count <= uint64(len(r.rest))) {
		return int(count)
	}
	return 0
}

// Bytes reads a Count, and so many bytes.
func (r *Reader) Bytes() []byte { return r.Take(r.Count()) }
