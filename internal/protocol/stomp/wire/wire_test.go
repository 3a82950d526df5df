package wire

import (
	"bytes"
	"errors"
	"math"
	"reflect"
	"slices"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/godwit-mq/godwit/internal/message"
)

func newReader(version Version) *Reader {
	return &Reader{Version: version, MaxFrameBytes: 1 << 20, MaxBodyBytes: 100}
}

// trickle passes a reader one more byte at a time.
func trickle(r *Reader, data []byte) (f *Frame, size int, err error) {
	for n := 0; n <= len(data) && f == nil && err == nil; n++ {
		f, size, err = r.Read(data[:n])
	}
	return f, size, err
}

func TestEachVersionSpellsHeadersInItsOwnWay(t *testing.T) {
	for _, c := range []struct {
		version     Version
		frame, want string
	}{
		{V10, "SEND\na: x\\c:y \r\n\n\x00", `x\c:y`},
		{V11, "SEND\na: x\\c\\n\\\\n\r\n\n\x00", " x:\n\\n\r"},
		{V11, "SEND\r\na:x\r\n\r\n\x00", "x"},
		{V12, "SEND\na:x\\r\r\na:second\n\r\n\x00", "x\r"},
		{V10, "CONNECT\naccept-version:1.2\na: x\\c\\r \n\n\x00", `x:\r`},
		{V10, "CONNECT\na:x\\c\n\n\x00", `x\c`},
		{V11, "SEND\na:x\\r\n\n\x00", `x\r`},
		{V12, "SEND\ncontent-length:2\ncontent-length:9\na:x\n\n\x00\x00\x00", "x"},
	} {
		f, size, err := trickle(newReader(c.version), []byte(c.frame))
		if err != nil || f == nil || size != len(c.frame) || f.Get("a") != c.want {
			t.Errorf("%s %q gave %q, %d bytes, %v", c.version, c.frame, f, size, err)
		}
	}
}

// bent has frames that break the specification harmlessly, each with the value of its header a.
var bent = map[string]string{
	"SEND\na:D:\\in\\new\\report.csv\n\n\x00":             `D:\in\new\report.csv`,
	"SEND\na:{\"link\":\"a\\/b\\n\"}\n\n\x00":             `{"link":"a\/b\n"}`,
	"SEND\na:n LIKE 'a\\_%' ESCAPE '\\'\n\n\x00":          `n LIKE 'a\_%' ESCAPE '\'`,
	"SEND\na:n LIKE 'a\\_%' ESCAPE '\\\\'\n\n\x00":        `n LIKE 'a\_%' ESCAPE '\'`,
	"SEND\na:D:\\\\in\\\\new\n\n\x00":                     `D:\in\new`,
	"SEND\na:b\\\n\n\x00":                                 `b\`,
	"SEND\na:K\xf6ln\n\n\x00":                             "Köln",
	"SEND\nb:\xff\na:Köln\n\n\x00":                        "Köln",
	"SEND\na\n\n\x00":                                     "",
	"SEND \t\r\ncontent-length:+1\r\na:b\r\n\r\n\x00\x00": "b",
	"ACK\ncontent-length:500\na:b\n\n\x00":                "b",
	"SUBSCRIBE\ncontent-length:x\na:b\n\n\x00":            "b",
}

func TestFramesThatBendTheSpecificationAreRead(t *testing.T) {
	for frame, want := range bent {
		f, size, err := trickle(newReader(V12), []byte(frame))
		if err != nil || f == nil {
			t.Errorf("%q gave %v", frame, err)
		} else if got, found := f.Lookup("a"); !found || got != want || size != len(frame) {
			t.Errorf("%q gave %q, of %d bytes", frame, f, size)
		}
	}
}

func TestBadFramesSayWhatIsWrong(t *testing.T) {
	for frame, want := range map[string]string{
		"GET /":                                         "not a command",
		strings.Repeat("A", 1025):                       "not a command",
		"SEND\n" + strings.Repeat("a", 10241):           "longer than 10240",
		"SEND\n" + strings.Repeat("a:b\n", 1001):        "more than 1000",
		"SEND\n:a\n\n\x00":                              "lacks its name",
		"SEND\na:b\n\x00":                               "before the blank line",
		"SEND\ncontent-length:-1\n":                     "not a number",
		"SEND\ncontent-length:9223372036854775807\n":    "not a number",
		"SEND\ncontent-length:1\n\nab\x00":              "no trailing NUL",
		"SEND\ncontent-length:101\n\n":                  "maxDataLength",
		"SEND\n\n" + strings.Repeat("a", 101):           "maxDataLength",
		"SEND\n" + strings.Repeat("a:"+long+"\n", 1000): "maxFrameSize",
	} {
		if _, _, err := newReader(V12).Read([]byte(frame)); !errors.Is(err, ErrMalformed) || !strings.Contains(err.Error(), want) {
			t.Errorf("%.40q gave %v, not %q", frame, err, want)
		}
	}
}

var long = strings.Repeat("b", 2000)

func TestAHeaderCannotForgeAnother(t *testing.T) {
	f := Frame{Command: "MESSAGE", Headers: []Header{{"a:b", "c:\r\nd\\\x00"}}}
	for version, want := range map[Version]string{V10: "a\\cb:c:\r\\nd\\", V11: "a\\cb:c\\c\r\\nd\\\\", V12: `a\cb:c\c\r\nd\\`} {
		if got := string(f.Append(nil, version)); got != "MESSAGE\n"+want+"\uFFFD\n\n\x00" {
			t.Errorf("%s wrote %q", version, got)
		}
	}
}

func FuzzFramesReadAlikeInPiecesAndSurviveWriting(f *testing.F) {
	f.Add([]byte("SEND\r\na\\c:b\\n\r\ncontent-length:1\r\n\r\n\x00\x00\n"), uint8(V12))
	f.Add([]byte("CONNECT\naccept-version:1.0,1.1\n\nbody\x00"), uint8(V10))
	for frame := range bent {
		f.Add([]byte(frame), uint8(V11))
		f.Add([]byte(frame), uint8(V12))
	}
	f.Fuzz(func(t *testing.T, data []byte, number uint8) {
		version := Version(number % 3)
		whole, size, _ := newReader(version).Read(data)
		pieced, piecedSize, _ := trickle(newReader(version), data)
		if !reflect.DeepEqual(whole, pieced) || whole != nil && size != piecedSize {
			t.Fatalf("whole: %q; in pieces: %q", whole, pieced)
		}
		if whole != nil && slices.ContainsFunc(whole.Headers, func(h Header) bool { return !utf8.ValidString(h.Name) || !utf8.ValidString(h.Value) }) {
			t.Fatalf("a header of %q is not UTF-8", whole)
		}
		if whole == nil || version != V12 || isGreeting(whole.Command) || bytes.Contains(data, []byte("\r")) || size > maxLineBytes/2 {
			return
		}
		if again, _, err := newReader(V12).Read(whole.Append(nil, V12)); !reflect.DeepEqual(whole, again) {
			t.Fatalf("%q came back as %q, %v", whole, again, err)
		}
	})
}

var everyKind = message.Map{
	{Name: "a", Value: "<12>"}, {Name: "b", Value: true}, {Name: "c", Value: message.Char('é')}, {Name: "d", Value: 1e10},
	{Name: "e", Value: ""}, {Name: "f", Value: float32(1.5)}, {Name: "i", Value: int32(5)}, {Name: "l", Value: int64(math.MaxInt64)},
	{Name: "m", Value: message.Map{{Name: "k", Value: int8(1)}}}, {Name: "s", Value: int16(1)}, {Name: "y", Value: []byte{1, 2}},
	{Name: "z"}, {Name: "list", Value: []any{"k", int32(1)}}, {Name: "huge", Value: math.Inf(-1)},
}

func TestMapsKeepTheirTypesInBothNotations(t *testing.T) {
	for isJSON, document := range map[bool][]byte{true: ElementOf(everyKind).JSON(), false: ElementOf(everyKind).XML()} {
		if got, err := ParseMap(document, isJSON); err != nil || !reflect.DeepEqual(got, everyKind) {
			t.Errorf("%s gave %v, %v", document, got, err)
		}
	}
}

func TestDocumentsThatAreNoMapsAreRefused(t *testing.T) {
	for _, document := range []string{
		`{"a":1}`, `{"string":"a"}`, `[]`, `{"map":{"entry":{"int":1}}}`, `{"map":{"entry":{"string":"a","byte":300}}}`, `{"map":`,
		`{"map":` + strings.Repeat("[", 1000), `<map>`, strings.Repeat("<list>", 1000), "<list>" + strings.Repeat("<null/>", maxElements) + "</list>",
	} {
		if got, err := ParseMap([]byte(document), document[0] != '<'); err == nil {
			t.Errorf("%.40s gave %v", document, got)
		}
	}
}

func FuzzAMapThatWasReadCanBeWrittenAndReadAgain(f *testing.F) {
	f.Add(ElementOf(everyKind).JSON(), true)
	f.Add(ElementOf(everyKind).XML(), false)
	f.Fuzz(func(t *testing.T, document []byte, isJSON bool) {
		entries, err := ParseMap(document, isJSON)
		if err != nil {
			return
		}
		if again, err := ParseMap(ElementOf(entries).XML(), false); err != nil || len(again) != len(entries) {
			t.Fatalf("%v came back as %v, %v", entries, again, err)
		}
	})
}
