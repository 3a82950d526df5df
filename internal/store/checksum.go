package store

import "hash/crc32"

// minPreparedBytes is where checksumming a payload comes to cost clearly more than using a checksum that is ready.
const minPreparedBytes = 8 << 10

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

// Prepare checksums the large payloads, so that a store's one writer need not. It is optional, and is meant for the
// goroutine that built the batch, before that takes any lock. The payloads must not change afterwards.
func (b *Batch) Prepare() {
	for i := range b.Adds {
		add := &b.Adds[i]
		add.isPrepared = len(add.Payload) >= minPreparedBytes
		if add.isPrepared {
			add.checksum = crc32.Checksum(add.Payload, castagnoli)
		}
	}
}

// UpdateChecksum returns the CRC32C of some bytes followed by the payload, given the CRC32C of those bytes.
// It does not read a payload that Prepare has checksummed.
func (a *Add) UpdateChecksum(crc uint32) uint32 {
	if !a.isPrepared {
		return crc32.Update(crc, castagnoli, a.Payload)
	}
	// A CRC is a remainder of polynomials. Appending n bytes multiplies it by x^(8n), and adds their own CRC.
	for bit, length := 0, len(a.Payload); length > 0; bit, length = bit+1, length>>1 {
		if length&1 == 1 {
			crc = multiply(crc, shifts[bit])
		}
	}
	return crc ^ a.checksum
}

// shifts has, at index i, the factor for appending 2^i bytes.
var shifts = func() (factors [64]uint32) {
	const xToThe8th = 1 << (31 - 8)
	factors[0] = xToThe8th
	for i := 1; i < len(factors); i++ {
		factors[i] = multiply(factors[i-1], factors[i-1])
	}
	return factors
}()

// multiply returns the product of two polynomials, modulo that of CRC32C. The highest bit stands for x^0.
func multiply(a, b uint32) (product uint32) {
	for ; a != 0; a <<= 1 {
		product ^= b * (a >> 31)
		b = b>>1 ^ crc32.Castagnoli*(b&1)
	}
	return product
}
