package tunnel_test

import (
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/godwit-mq/godwit/internal/protocol/openwire/wire"
	"github.com/godwit-mq/godwit/internal/testkit"
)

// varying is the text that depends on the broker's name, clock or wording.
var varying = regexp.MustCompile(`(<(?:brokerId><value|brokerURL|brokerName|brokerInTime|brokerOutTime|brokerSequenceId|detailMessage)>)[^<]*`)

// The recording has what ActiveMQ's client 6.3.3 sent (>), less the indentation, and what it accepted (<).
func TestARecordedSessionGetsTheSameAnswers(t *testing.T) {
	c := newClient(start(t, nil), "a", nil)
	c.do(200, "HEAD", "")
	var early []string // A dispatch and a response may come in either order.
	for line := range strings.Lines(string(testkit.Must(os.ReadFile("testdata/session.txt")))) {
		direction, text, _ := strings.Cut(strings.TrimSpace(line), " ")
		if direction == ">" {
			c.do(200, "POST", text)
			continue
		}
		want := varying.ReplaceAllString(text, "$1")
		for !slices.Contains(early, want) {
			if len(early) > 2 {
				t.Fatalf("got %s, and not %s", early, want)
			}
			early = append(early, varying.ReplaceAllString(c.do(200, "GET", "")[wire.PrefixBytes:], "$1"))
		}
		i := slices.Index(early, want)
		early = slices.Delete(early, i, i+1)
	}
}
