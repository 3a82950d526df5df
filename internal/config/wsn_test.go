package config

import (
	"testing"

	"github.com/godwit-mq/godwit/internal/protocol/wsn"
)

func TestWSNotificationConnectors(t *testing.T) {
	result := loadConnectors(t, "wsn://127.0.0.1:1", "wsn://127.0.0.1:2?wsn.allowedConsumers=http://a.test/in,https://b.test:8443")
	expectFindings(t, result.Refused)
	if c := result.Options.Connectors; len(c[0].Own.(*wsn.Options).Consumers) != 0 || len(c[1].Own.(*wsn.Options).Consumers) != 2 {
		t.Errorf("got %+v", c)
	}
	expectFindings(t, loadConnectors(t, "wsn://127.0.0.1:1?wsn.allowedConsumers=a.test", "wsn://127.0.0.1:2?wsn.allowedConsumers=http://*.test",
		"wsn://127.0.0.1:3?wireFormat.maxFrameSize=1g").Refused,
		"1 wsn.allowedConsumers: .*http://", "2 wsn.allowedConsumers: .*wildcard", "3 wireFormat.maxFrameSize")
}
