package xmltree_test

import (
	"bytes"
	"strings"
	"testing"

	"github.com/godwit-mq/godwit/internal/xmltree"
)

// window shows at most so many bytes at a time.
type window struct {
	*bytes.Buffer
	size int
}

func (w window) Buffered() []byte { return w.Bytes()[:min(w.size, w.Len())] }
func (w window) Skip(n int)       { w.Next(n) }

func FuzzAWindowChangesNothing(f *testing.F) {
	for _, text := range []string{"a<b/>c<d>é😀</d>e", "a]]>", "a]b]]c", "a\r\nb&lt;", "a\uFFFF", "a\xc3", "a<![CDATA[b]]>c", strings.Repeat("x", 300)} {
		f.Add("<r>"+text+"</r> ", uint8(255))
		f.Add("<r>"+text+"</r> ", uint8(2))
	}
	limits := xmltree.Limits{Bytes: 200, Depth: 10, Nodes: 100}
	f.Fuzz(func(t *testing.T, document string, size uint8) {
		want, wantErr := xmltree.Parse(strings.NewReader(document), limits)
		got, err := xmltree.Parse(window{bytes.NewBufferString(document), int(size)}, limits)
		if (err == nil) != (wantErr == nil) || err == nil && !bytes.Equal(got.Append(nil), want.Append(nil)) {
			t.Errorf("got %+v, %v, and not %+v, %v", got, err, want, wantErr)
		}
	})
}
