package config

import (
	"strings"
	"testing"

	"github.com/godwit-mq/godwit/internal/protocol/amqp"
	"github.com/godwit-mq/godwit/internal/protocol/mqtt"
	"github.com/godwit-mq/godwit/internal/protocol/stomp"
	"github.com/godwit-mq/godwit/internal/server"
	"github.com/godwit-mq/godwit/internal/transport"
)

func loadConnector(t *testing.T, uri string) server.Connector {
	t.Helper()
	return accepted(t, loadConnectors(t, uri)).Connectors[0]
}

func TestEverySchemeHasItsNioAndTLSForms(t *testing.T) {
	for _, family := range []string{"stomp", "amqp", "mqtt", "auto"} {
		for _, scheme := range []string{family, family + "+nio"} {
			c := loadConnector(t, scheme+"://127.0.0.1:1?maximumConnections=1000&wireFormat.maxFrameSize=104857600")
			expectEqual(t, []any{c.Family(), c.Secure}, []any{family, false})
			expectFindings(t, loadConnectors(t, scheme+"+ssl://127.0.0.1:1").Refused, "1 uri: .*key")
		}
	}
	expectFindings(t, loadConnectors(t, "wss://127.0.0.1:1", "stomp+ssl+nio://127.0.0.1:2").Refused, "1 uri: .*key", "2 uri: .*not served")
}

func TestEachProtocolsOptionsAreHonoured(t *testing.T) {
	uri := func(scheme string, options ...string) string {
		return scheme + "://127.0.0.1:1?" + strings.Join(options, "&")
	}
	expectEqual(t, loadConnector(t, uri("stomp", "wireFormat.maxFrameSize=1", "wireFormat.maxDataLength=2", "transport.connectAttemptTimeout=3",
		"transport.defaultHeartBeat=4,5", "transport.hbGracePeriodMultiplier=1.5", "allowLinkStealing=true")).STOMP,
		stomp.Options{MaxFrameBytes: 1, MaxBodyBytes: 2, ConnectTimeout: 3 * ms, DefaultHeartBeat: stomp.HeartBeat{Sends: 4 * ms, Wants: 5 * ms},
			GraceMultiplier: 1.5, AllowLinkStealing: true})
	expectEqual(t, loadConnector(t, uri("amqp", "wireFormat.maxFrameSize=1", "wireFormat.maxAmqpFrameSize=600", "wireFormat.idleTimeout=2",
		"transport.connectAttemptTimeout=3", "transport.producerCredit=4", "transport.transformer=raw", "transport.maxRedeliveries=5",
		"wireFormat.allowNonSaslConnections=true")).AMQP,
		amqp.Options{MaxFrameSize: 1, MaxAMQPFrameSize: 600, IdleTimeout: 2 * ms, ConnectTimeout: 3 * ms, ProducerCredit: 4, Transformer: "raw",
			MaxRedeliveries: 5, AllowNonSASL: true})
	expectEqual(t, loadConnector(t, uri("mqtt", "wireFormat.maxFrameSize=1", "transport.connectAttemptTimeout=2", "transport.defaultKeepAlive=3",
		"transport.activeMQSubscriptionPrefetch=4", "transport.publishDollarTopics=true",
		"transport.subscriptionStrategy=mqtt-virtual-topic-subscriptions", "allowLinkStealing=false")).MQTT,
		mqtt.Options{MaxFrameSize: 1, ConnectTimeout: 2 * ms, DefaultKeepAlive: 3 * ms, Prefetch: 4, PublishDollarTopics: true, VirtualTopics: true})
}

func TestAnOptionOfASharedPortGoesToEachProtocolThatHasIt(t *testing.T) {
	c := loadConnector(t, "auto://127.0.0.1:1?wireFormat.stomp.maxFrameSize=7&wireFormat.maxFrameSize=9&transport.connectAttemptTimeout=2"+
		"&wireFormat.default.maxInactivityDuration=3&auto.protocols=default,mqtt&protocolDetectionTimeOut=4")
	expectEqual(t, []int64{c.OpenWire.MaxFrameBytes, c.STOMP.MaxFrameBytes, c.AMQP.MaxFrameSize, c.MQTT.MaxFrameSize}, []int64{9, 7, 9, 9})
	expectEqual(t, []any{c.STOMP.ConnectTimeout, c.MQTT.ConnectTimeout, c.OpenWire.MaxInactivity}, []any{2 * ms, 2 * ms, 3 * ms})
	expectEqual(t, c.Auto, server.Auto{Protocols: []transport.Protocol{transport.OpenWire, transport.MQTT}, Timeout: 4 * ms})

	c = loadConnector(t, "ws://127.0.0.1:1?transport.connectAttemptTimeout=2&websocket.allowedOrigins=https://a.example,https://b.example")
	expectEqual(t, c.Web, transport.WebOptions{Timeout: 2 * ms, Origins: []string{"https://a.example", "https://b.example"}})
	expectEqual(t, c.AMQP.ConnectTimeout, 2*ms)
}

func TestUnknownOptionsAndBadValuesAreRefused(t *testing.T) {
	expectFindings(t, loadConnectors(t, "stomp://127.0.0.1:1?transport.converter=jms", "auto://127.0.0.1:2?auto.protocols=xmpp",
		"ws://127.0.0.1:3?transport.defaultHeartBeat=5", "mqtt://127.0.0.1:4?wireFormat.maxFrameSize=0").Refused,
		"1 transport.converter: .*no such setting", "2 auto.protocols: .*none of", "3 transport.defaultHeartBeat: .*two numbers",
		"4 wireFormat.maxFrameSize: .*always have a limit")
}
