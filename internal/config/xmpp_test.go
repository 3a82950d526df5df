package config

import (
	"testing"
	"time"

	"github.com/godwit-mq/godwit/internal/protocol/xmpp"
)

func TestXMPPNeedsAKeyOnlyWithOptionsOfTLS(t *testing.T) {
	c := loadConnector(t, "xmpp://127.0.0.1:1?wireFormat.maxFrameSize=99&transport.connectAttemptTimeout=1000"+
		"&wireFormat.maxInactivityDuration=2000&allowLinkStealing=true")
	expectEqual(t, *c.Own.(*xmpp.Options), xmpp.Options{MaxStanzaBytes: 99, ConnectTimeout: time.Second, MaxInactivity: 2 * time.Second})
	expectEqual(t, c.AllowLinkStealing, true)
	expectFindings(t, loadConnectors(t, "xmpp://127.0.0.1:1?needClientAuth=true").Refused, "1 .*TLS needs a key")
}
