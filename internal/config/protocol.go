package config

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/godwit-mq/godwit/internal/protocol/amqp"
	"github.com/godwit-mq/godwit/internal/protocol/connector"
	"github.com/godwit-mq/godwit/internal/protocol/mqtt"
	"github.com/godwit-mq/godwit/internal/protocol/stomp"
	"github.com/godwit-mq/godwit/internal/server"
	"github.com/godwit-mq/godwit/internal/transport"
)

// protocol is one that a connector may speak, with the rules for its URI options.
type protocol struct {
	name transport.Protocol
	// family is that of its own schemes, and key what the options of auto:// call it.
	family, key string
	rules       []rule
}

// protocolsOf lists OpenWire first, which alone is not spoken over WebSocket.
func protocolsOf(c *server.Connector) []protocol {
	return []protocol{
		{transport.OpenWire, "tcp", "default", openWireRules(c)},
		{transport.STOMP, "stomp", "stomp", stompRules(&c.STOMP)},
		{transport.AMQP, "amqp", "amqp", amqpRules(&c.AMQP)},
		{transport.MQTT, "mqtt", "mqtt", mqttRules(&c.MQTT)},
	}
}

// schemeRules are the options that only some schemes have.
func schemeRules(c *server.Connector) []rule {
	if c.Own != nil {
		return ownRules(c.Own)
	}
	protocols := protocolsOf(c)
	switch c.Family() {
	case "ws":
		return combined(webRules(c), protocols[1:])
	case "auto":
		return combined(autoRules(c), protocols)
	}
	return protocols[slices.IndexFunc(protocols, func(p protocol) bool { return p.family == c.Family() })].rules
}

// otherSchemesRule comes after a scheme's own rules. Files often give all their connectors the same options.
func otherSchemesRule() rule {
	c := newConnector()
	var names []string
	for _, r := range combined(slices.Concat(webRules(c), autoRules(c)), protocolsOf(c)) {
		names = append(names, r.names)
	}
	return ignored(strings.Join(names, " "), "it is an option of another kind of connector, and does nothing on this one in ActiveMQ either")
}

// combined makes the rules of a connector that speaks several protocols. An option is set for each that has it, and
// wireFormat.KEY.X for that one alone. One that none honours keeps the first verdict.
func combined(rules []rule, protocols []protocol) []rule {
	const prefix = "wireFormat."
	for _, p := range protocols {
		for _, r := range p.rules {
			for name := range strings.FieldsSeq(r.names) {
				r.names = name
				switch i := find(rules, name); {
				case i < 0:
					rules = append(rules, r)
				case r.verdict != isHonoured:
				case rules[i].verdict != isHonoured:
					rules[i] = r
				default:
					rules[i].set = both(rules[i].set, r.set)
				}
				if rest, found := strings.CutPrefix(name, prefix); found {
					r.names = prefix + p.key + "." + rest
					rules = append(rules, r)
				}
			}
		}
	}
	return rules
}

func both(first, second func(*node, string) error) func(*node, string) error {
	return func(at *node, text string) error { return cmp.Or(first(at, text), second(at, text)) }
}

// generalFirst orders a URI's options so that wireFormat.stomp.X overrides wireFormat.X wherever it stands.
func generalFirst(a, b *node) int { return strings.Count(a.name, ".") - strings.Count(b.name, ".") }

// ownRules are those of a registered kind of connector.
func ownRules(options connector.Options) (rules []rule) {
	for _, r := range options.Rules() {
		rules = append(rules, ruleOf(r))
	}
	return rules
}

const connectTimeoutMeaning = connector.ConnectTimeoutMeaning

func frameLimit(names string, field *int64, about string) rule {
	return ruleOf(connector.FrameLimit(names, field, about))
}

func stompRules(o *stomp.Options) []rule {
	return []rule{
		frameLimit("wireFormat.maxFrameSize transport.maxFrameSize", &o.MaxFrameBytes, "The largest frame that a client may send."),
		frameLimit("wireFormat.maxDataLength transport.maxDataLength", &o.MaxBodyBytes, "The largest body."),
		millis("transport.connectAttemptTimeout wireFormat.connectionAttemptTimeout", &o.ConnectTimeout, connectTimeoutMeaning),
		value("transport.defaultHeartBeat", &o.DefaultHeartBeat, "two numbers", stomp.ParseHeartBeat, "Stands in for a missing `heart-beat` header."),
		factor("transport.hbGracePeriodMultiplier", &o.GraceMultiplier, "Stretches the time for which a client may miss its heart-beat."),
		ignored("wireFormat.serverMode", "a connector always reads frames as a broker does"),
	}
}

func amqpRules(o *amqp.Options) []rule {
	const smallestFrame = 512
	return []rule{
		frameLimit("wireFormat.maxFrameSize transport.maxFrameSize", &o.MaxFrameSize, "The largest message that a client may send."),
		between("wireFormat.maxAmqpFrameSize", &o.MaxAMQPFrameSize, smallestFrame, math.MaxInt32, "The largest frame, in bytes. A larger message takes several."),
		millis("wireFormat.idleTimeout wireFormat.idelTimeout", &o.IdleTimeout, "How long a client may stay silent; 0 is for ever."),
		millis("transport.connectAttemptTimeout wireFormat.connectAttemptTimeout", &o.ConnectTimeout, connectTimeoutMeaning),
		between("transport.producerCredit wireFormat.producerCredit", &o.ProducerCredit, 1, math.MaxInt32, "How many messages a sender may have unconfirmed."),
		choice("transport.transformer wireFormat.transformer", &o.Transformer, []string{"jms", "native", "raw"}, "What other protocols see of a message."),
		between("transport.maxRedeliveries", &o.MaxRedeliveries, -1, math.MaxInt32,
			"How often a message that receivers report as failed is sent again before it is dead-lettered."),
		flag("wireFormat.allowNonSaslConnections", &o.AllowNonSASL, "Admits clients that skip SASL, as anonymous."),
	}
}

func mqttRules(o *mqtt.Options) []rule {
	const plain, virtual = "mqtt-default-subscriptions", "mqtt-virtual-topic-subscriptions"
	strategy := plain
	return []rule{
		frameLimit("wireFormat.maxFrameSize transport.maxFrameSize", &o.MaxFrameSize, "The largest packet that a client may send."),
		millis("transport.connectAttemptTimeout wireFormat.connectAttemptTimeout", &o.ConnectTimeout, connectTimeoutMeaning),
		millis("transport.defaultKeepAlive", &o.DefaultKeepAlive, "The keep-alive of clients that ask for none; 0 leaves them without."),
		between("transport.activeMQSubscriptionPrefetch", &o.Prefetch, -1, math.MaxInt32,
			"If positive, how many messages of one subscription may await acknowledgement."),
		flag("transport.publishDollarTopics", &o.PublishDollarTopics, "Lets clients publish to names that start with `$`."),
		choice("transport.subscriptionStrategy", &strategy, []string{plain, virtual}, "The second backs sessions with the queues of virtual topics.").
			then(func(*node) error {
				o.VirtualTopics = strategy == virtual
				return nil
			}),
		ignored("transport.readGraceTime transport.readKeepAliveTime", "each client's keep-alive replaces it, in ActiveMQ too"),
	}
}

func webRules(c *server.Connector) []rule {
	return []rule{
		commaList("websocket.allowedOrigins", &c.Web.Origins,
			"The only origins whose pages may connect, such as `https://example.com`, or `*` for all. [connectors.md](connectors.md) has the default."),
		millis("transport.connectAttemptTimeout", &c.Web.Timeout, "How long a client may take over its handshake, and again to log in; 0 is for ever."),
		ignored("http.enableTrace", "the port answers only WebSocket handshakes"),
		ignored("websocket.maxIdleTime transport.maxIdleTime", "dead connections are found by each protocol's own heart-beats"),
		refused("jetty.config", "it calls Jetty's Java code, which may restrict who connects; remove it, and put TLS settings in sslContext"),
		ignored("websocket.maxTextMessageSize websocket.maxBinaryMessageSize websocket.inputBufferSize",
			"it sizes Jetty's buffers; messages are streamed, and wireFormat.maxFrameSize limits frames"),
	}
}

func autoRules(c *server.Connector) []rule {
	var keys []string
	return []rule{
		commaList("auto.protocols", &keys, "Those that are served, of `default` (OpenWire), `stomp`, `amqp` and `mqtt`, or `all`.").withDefault("all").
			then(func(*node) error { return limitProtocols(c, keys) }),
		millis("protocolDetectionTimeOut auto.protocolDetectionTimeOut", &c.Auto.Timeout, "How long a client may take to send its first bytes; 0 is for ever."),
		ignored("maxConnectionThreadPoolSize auto.maxConnectionThreadPoolSize", noTuning),
	}
}

func limitProtocols(c *server.Connector, keys []string) error {
	if len(keys) == 0 || slices.Equal(keys, []string{"all"}) {
		return nil
	}
	protocols := protocolsOf(c)
	c.Auto.Protocols = nil
	for _, key := range keys {
		i := slices.IndexFunc(protocols, func(p protocol) bool { return p.key == key })
		if i < 0 {
			return fmt.Errorf("%q is none of default, stomp, amqp and mqtt", key)
		}
		c.Auto.Protocols = append(c.Auto.Protocols, protocols[i].name)
	}
	return nil
}
