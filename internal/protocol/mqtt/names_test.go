package mqtt

import (
	"strings"
	"testing"

	"github.com/godwit-mq/godwit/internal/protocol/mqtt/wire"
)

// FuzzTopic checks that a topic becomes one plain destination, and comes back the same.
func FuzzTopic(f *testing.F) {
	for _, topic := range []string{"a/v1.2", "*/>", "a,b?c", "%2C%252C%25%", "%2,", "%2A", "/"} {
		f.Add(topic)
	}
	f.Fuzz(func(t *testing.T, topic string) {
		var options Options
		name, err := options.destinationOf(topic)
		if err != nil || !wire.IsText(topic) || !wire.IsTopic(topic) {
			return
		}
		if back := options.topicOf(name); back != topic || name.IsPattern() || strings.ContainsAny(name.Path, ",?") {
			t.Errorf("%q became %q, and then %q", topic, name.Path, back)
		}
	})
}
