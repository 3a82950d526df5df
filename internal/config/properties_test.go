package config

import (
	"strings"
	"testing"

	"github.com/godwit-mq/godwit/internal/testkit"
)

const continuedProperties = `# A comment is not continued \
apps=first,\
    second,\
	#third
lo\
  ng = \
  key
folder=C:\\
ended=a\

smile=\uD83D\ude00 \\uD83D\u00e9
last=end\`

func TestPropertiesAreReadAsJavaReadsThemWithAnyLineEnd(t *testing.T) {
	for _, end := range []string{"\n", "\r\n", "\r"} {
		got := testkit.Must(parseProperties([]byte(strings.ReplaceAll(continuedProperties, "\n", end)), false))
		expectEqual(t, got, map[string]string{
			"apps": "first,second,#third", "long": "key", "folder": `C:\`, "ended": "a", "smile": `😀 \uD83Dé`, "last": "end",
		})
	}
}

func FuzzPropertiesLineEnds(f *testing.F) {
	f.Add(continuedProperties)
	f.Fuzz(func(t *testing.T, text string) {
		text = "\n" + strings.ReplaceAll(text, "\r", "")
		unix, _ := parseProperties([]byte(text), false)
		windows, _ := parseProperties([]byte(strings.ReplaceAll(text, "\n", "\r\n")), false)
		expectEqual(t, windows, unix)
	})
}
