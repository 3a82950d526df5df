// Package pbe derives keys from passwords as PKCS12 does (RFC 7292, appendix B). Key stores and Jasypt both use that.
package pbe

import (
	"bytes"
	"encoding/binary"
	"hash"
	"slices"
	"unicode/utf16"
)

// Purpose keeps apart what is derived from one password.
type Purpose byte

// The purposes, by the RFC's numbers.
const (
	CipherKey Purpose = 1 + iota
	IV
	MACKey
)

// Secret is a password, and how it is stretched.
type Secret struct {
	Password   string
	Salt       []byte
	Iterations int
	Hash       func() hash.Hash
}

// Derive returns so many bytes for a purpose.
func (s Secret) Derive(purpose Purpose, length int) (derived []byte) {
	var password []byte
	for _, unit := range utf16.Encode([]rune(s.Password + "\x00")) {
		password = binary.BigEndian.AppendUint16(password, unit)
	}
	h := s.Hash()
	size := h.BlockSize()
	input := slices.Concat(fillBlocks(s.Salt, size), fillBlocks(password, size))
	for len(derived) < length {
		sum := slices.Concat(fillBlocks([]byte{byte(purpose)}, size), input)
		for range max(s.Iterations, 1) {
			h.Reset()
			h.Write(sum)
			sum = h.Sum(nil)
		}
		derived = append(derived, sum...)
		for block := range slices.Chunk(input, size) {
			addWithOne(block, fillBlocks(sum, size))
		}
	}
	return derived[:length]
}

// fillBlocks repeats data up to the end of its last block.
func fillBlocks(data []byte, size int) []byte {
	return bytes.Repeat(data, size)[:(len(data)+size-1)/size*size]
}

// addWithOne sets a to a+b+1, as big-endian numbers that wrap around.
func addWithOne(a, b []byte) {
	carry := 1
	for i := range slices.Backward(a) {
		carry += int(a[i]) + int(b[i])
		a[i] = byte(carry)
		carry >>= 8
	}
}
