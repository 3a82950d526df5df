package carrier

import (
	"bytes"
	"slices"
	"testing"
)

func FuzzFramesDoNotDependOnTheCuts(f *testing.F) {
	for piece := range uint8(12) {
		f.Add([]byte("\x00\x00\x00\x01a\x00\x00\x00\x01b\x00\x00\x00\x03cde\x00\x00\x00\x02f"), piece)
	}
	f.Fuzz(func(t *testing.T, stream []byte, piece uint8) {
		read := func(pieceBytes int) (all [][]byte) {
			var frames Frames
			for data := range slices.Chunk(stream, pieceBytes) {
				data = bytes.Clone(data)
				if _, err := frames.Write(data, func(int) int64 { return 100 }, func(frame []byte) error {
					all = append(all, bytes.Clone(frame))
					return nil
				}); err != nil {
					break
				}
				clear(data)
			}
			return all
		}
		cut, whole := read(int(piece)+1), read(len(stream)+1)
		if !slices.EqualFunc(cut, whole, bytes.Equal) || !bytes.HasPrefix(stream, slices.Concat(cut...)) {
			t.Errorf("got %q, and not %q", cut, whole)
		}
	})
}
