package fields

import (
	"bytes"
	"encoding/binary"
	"math"
	"testing"

	"github.com/godwit-mq/godwit/internal/testkit"
)

func FuzzFieldsComeBackOnlyFromAWholeRecord(f *testing.F) {
	f.Add(byte(7), uint64(math.MaxUint64), int64(math.MinInt64), []byte("text"))
	f.Add(byte(0), uint64(0), int64(-1), []byte{})
	f.Fuzz(func(t *testing.T, first byte, unsigned uint64, signed int64, data []byte) {
		record := binary.AppendVarint(binary.AppendUvarint([]byte{first}, unsigned), signed)
		record = append(binary.AppendUvarint(record, uint64(len(data))), data...)
		for length := range len(record) + 1 {
			r := NewReader(record[:length])
			gotFirst, gotUnsigned, gotSigned, gotData := r.Byte(), r.Unsigned(), r.Signed(), r.Bytes()
			isSame := gotFirst == first && gotUnsigned == unsigned && gotSigned == signed && bytes.Equal(gotData, data)
			if isWhole := length == len(record); r.More() || r.Failed() == isWhole || isWhole && !isSame {
				t.Fatalf("%d bytes of %x gave %d, %d, %d, %x and %v", length, record, gotFirst, gotUnsigned, gotSigned, gotData, r.Err())
			}
		}
	})
}

func TestAFaultEmptiesTheReader(t *testing.T) {
	for name, read := range map[string]func(*Reader) uint64{
		"too small":            func(r *Reader) uint64 { return r.Between(4, 9) },
		"too large":            func(r *Reader) uint64 { return r.Between(0, 2) },
		"counts beyond itself": func(r *Reader) uint64 { return uint64(r.Count()) },
		"a negative length":    func(r *Reader) uint64 { return uint64(len(r.Take(-1))) },
	} {
		r := NewReader([]byte{3, 1, 1})
		if got := read(&r); got != 0 || r.More() || r.Byte() != 0 {
			t.Errorf("%s: got %d, and %x is left", name, got, r.Rest())
		}
		testkit.ErrorIs(t, r.Err(), ErrMalformed)
	}
}
