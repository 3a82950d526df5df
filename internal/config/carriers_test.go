package config

import (
	"testing"
	"time"

	"github.com/godwit-mq/godwit/internal/protocol/openwire/tunnel"
	"github.com/godwit-mq/godwit/internal/protocol/openwire/udp"
)

func TestTunnelAndUDPConnectors(t *testing.T) {
	result := loadConnectors(t, "tcp://127.0.0.1:1", "udp://127.0.0.1:1?datagramSize=1400", "http://127.0.0.1:2?transport.readCheckTime=5000",
		"http://127.0.0.1:3?trustedPackages=java.lang,jakarta.jms")
	expectFindings(t, result.Refused)
	if c := result.Options.Connectors; c[1].Own.(*udp.Options).DatagramBytes != 1400 || c[2].Own.(*tunnel.Options).MaxInactivity != 5*time.Second || c[2].Secure ||
		len(c[3].Own.(*tunnel.Options).TrustedPackages) != 2 {
		t.Errorf("got %+v", c)
	}
	expectFindings(t, loadConnectors(t, "udp://127.0.0.1:1?datagramSize=10", "http://127.0.0.1:2?wireFormat.maxInactivityDuration=0",
		"udp://127.0.0.1:3?needClientAuth=true", "udp://127.0.0.1:4", "udp://127.0.0.1:4", "http://127.0.0.1:5?trustedPackages=*").Refused,
		"1 datagramSize", "2 wireFormat.maxInactivityDuration", "3 uri: .*TLS", "5 transportConnector: .*same address", "6 trustedPackages: .*each package")
}
