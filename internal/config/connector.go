package config

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"net"
	"reflect"
	"regexp"
	"slices"
	"strings"

	"github.com/godwit-mq/godwit/internal/protocol/openwire/wire"
	"github.com/godwit-mq/godwit/internal/server"
	"github.com/godwit-mq/godwit/internal/transport"
)

func newConnector() *server.Connector { return new(server.DefaultConnector()) }

func (l *loader) connectorScope(at *node) scope {
	c := newConnector()
	uri, starts := "", true
	return scope{rules: append([]rule{
		text("name", &c.Name, "Names it in the log."),
		text("uri", &uri, "A [scheme](connectors.md), a host, a port and options. Port 0 is any free one.").
			then(func(at *node) error { return l.readURI(at, uri, c) }),
		linkStealingRule(c),
		autoStartRule(&starts),
		optional(count[int], "maximumProducersAllowedPerConnection", &c.Conn.MaxProducers, "How many a connection may have open. Consumers of advisories count, but are never refused."),
		optional(count[int], "maximumConsumersAllowedPerConnection", &c.Conn.MaxConsumers,
			likewise),
		refused("messageAuthorizationPolicy", noJavaCode),
		ignored("auditNetworkProducers", "repeats from other brokers are always dropped"),
		ignored("disableAsyncDispatch enableStatusMonitor taskRunnerFactory", noTuning),
		ignored("warnOnRemoteClose displayStackTrace", "it changes only ActiveMQ's log"),
	}, l.publicityRules(&c.Publicity)...), finish: func() error {
		switch {
		case !starts:
			return nil
		case uri == "" && c.Name == "openwire":
			l.amazon.namesOpenWire = true
			if err := l.readURI(at, amazonOpenWire, c); err != nil {
				return err
			}
		case uri == "":
			return errors.New("it needs a uri")
		case c.Listen.Address == "":
			return nil
		}
		if c.Cluster.Update && !c.SpeaksOpenWire() {
			l.ignore(cmp.Or(at.member("updateClusterClients"), at), "only OpenWire clients on TCP can be told about other brokers")
			c.Cluster.Update = false
		}
		return l.addConnector(c)
	}}
}

func (l *loader) addConnector(c *server.Connector) error {
	c.Name = cmp.Or(c.Name, c.Scheme+"://"+c.Listen.Address)
	for _, other := range l.Options.Connectors {
		if other.Listen.Address == c.Listen.Address && other.UsesDatagrams() == c.UsesDatagrams() && !strings.HasSuffix(c.Listen.Address, ":0") {
			return fmt.Errorf("the connector %s has the same address; give each its own port", other.Name)
		}
	}
	l.Options.Connectors = append(l.Options.Connectors, *c)
	return nil
}

func autoStartRule(starts *bool) rule {
	return flag("autoStart", starts, "With `false`, the connector is not opened. Nothing but a restart with `true` opens it.")
}

// uriListRule reads each URI of a list as the one attribute of an element.
func (l *loader) uriListRule(names, element string, open func(*node) scope) rule {
	var given string
	return text(names, &given, "Each value is the `uri` of a `"+element+"`.").then(func(at *node) error {
		for _, uri := range splitURIs(given) {
			n := &node{name: element, file: at.file, line: at.line}
			n.members = []*node{{name: "uri", file: at.file, line: at.line, text: uri, literal: true}}
			l.walk(n, open(n))
		}
		return nil
	}).repeated()
}

// bracketsOrSeparator matches a comma before a scheme, and passes over those within brackets.
var bracketsOrSeparator = regexp.MustCompile(`\([^()]*(?:\([^()]*\)[^()]*)*\)|,\s*[a-z+]+:`)

func splitURIs(list string) (uris []string) {
	start := 0
	for _, match := range bracketsOrSeparator.FindAllStringIndex(list, -1) {
		if list[match[0]] == ',' {
			uris, start = append(uris, list[start:match[0]]), match[0]+1
		}
	}
	return append(uris, list[start:])
}

func linkStealingRule(c *server.Connector) rule {
	var on bool
	return flag("allowLinkStealing", &on, "Lets a client take its client id over from another connection. Unless it is set, only MQTT clients may.").
		withDefault("").then(func(*node) error {
		c.OpenWire.AllowLinkStealing, c.STOMP.AllowLinkStealing, c.AMQP.AllowLinkStealing, c.MQTT.AllowLinkStealing = on, on, on, on
		c.AllowLinkStealing = on
		return nil
	})
}

// servedSchemes are those beside the schemes of the registered kinds of connector.
var servedSchemes = regexp.MustCompile(`^(tcp|nio|ssl|nio\+ssl|wss?|(stomp|amqp|mqtt|auto)(\+nio)?(\+ssl)?)$`)

// readURI sets a connector's scheme, address and options. It leaves the address empty if there is no port to open.
func (l *loader) readURI(at *node, uri string, c *server.Connector) error {
	address, query, _ := strings.Cut(uri, "?")
	scheme, address, found := strings.Cut(strings.TrimSpace(address), "://")
	if !found {
		return errors.New("write it as tcp://HOST:PORT")
	}
	c.Scheme = strings.ToLower(scheme)
	kind := c.Kind()
	switch {
	case kind != nil:
		c.Secure, c.Own = c.Scheme == kind.SecureScheme, kind.Defaults()
	case servedSchemes.MatchString(c.Scheme):
		c.Secure = strings.HasSuffix(c.Scheme, "ssl") || c.Scheme == "wss"
	case c.Scheme == "vm":
		l.ignore(at, "vm:// serves only clients within the broker's JVM")
		return nil
	default:
		return fmt.Errorf("%s:// is not served; remove the connector, and have its clients use tcp://, stomp://, amqp://, mqtt:// or ws://", scheme)
	}
	host, port, err := net.SplitHostPort(strings.TrimSuffix(address, "/"))
	if err != nil || strings.ContainsAny(host, "@/ ") {
		return fmt.Errorf("write it as %s://HOST:PORT", c.Scheme)
	}
	if _, err := parseInteger(port, 0, math.MaxUint16); err != nil {
		return fmt.Errorf("the port: %w", err)
	}
	c.Listen.Address = net.JoinHostPort(host, strings.TrimSpace(port))
	options, err := queryOptions(at, query)
	if err != nil {
		return err
	}
	slices.SortStableFunc(options.members, generalFirst)
	var own stores
	l.walk(options, scope{rules: slices.Concat(schemeRules(c), uriRules(c), l.tlsRules(&c.TLS, &own), []rule{otherSchemesRule()})})
	l.useOwnStores(at, c, own)
	if c.Listen.ProxyProtocol {
		l.later(at, func() error { return l.checkProxyProtocol(c) })
	}
	if kind != nil && kind.StartsTLS {
		return l.checkStartTLS(at, c)
	}
	return l.checkTLS(at, c)
}

func (l *loader) checkProxyProtocol(c *server.Connector) error {
	switch {
	case c.UsesDatagrams():
		return errors.New("proxyProtocol is only for TCP; remove it")
	case len(l.Options.Proxies) == 0:
		return errors.New("proxyProtocol believes only listed proxies; give the broker their addresses as trustedProxies")
	}
	return nil
}

// checkStartTLS is checkTLS for a connector that speaks TLS if the broker has a key. Options of TLS need one, and a key
// store that only a property names has yet to be read.
func (l *loader) checkStartTLS(at *node, c *server.Connector) error {
	return l.checkTLS(at, &server.Connector{TLS: c.TLS, Secure: !reflect.ValueOf(c.TLS).IsZero() || l.definedStores().keys != ""})
}

// uriRules are the options of every connector's URI.
func uriRules(c *server.Connector) []rule {
	tuning := tuningRules(&c.Listen.Socket, "transport.")
	if c.UsesDatagrams() {
		for i, r := range tuning {
			tuning[i] = ignored(r.names, "it tunes a socket of TCP")
		}
	}
	return slices.Concat([]rule{
		count("maximumConnections", &c.Listen.MaxConnections, "How many connections may be open at once."),
		flag("proxyProtocol", &c.Listen.ProxyProtocol, "Expects a header of the [PROXY protocol](security.md#proxies) from each of `trustedProxies`."),
		linkStealingRule(c),
	}, tuning, socketRules(&c.Conn), ignoredURIRules())
}

// tuningRules are the options of TCP. Each name may have the prefix.
func tuningRules(o *transport.SocketOptions, prefix string) []rule {
	named := func(name string) string { return name + " " + prefix + name }
	return []rule{
		limit(named("socketBufferSize"), &o.ReceiveBytes, "The bytes of a socket's buffers, or of one; 0 lets the system size them.").
			then(func(*node) error {
				o.SendBytes = o.ReceiveBytes
				return nil
			}),
		limit(named("receiveBufferSize"), &o.ReceiveBytes, likewise),
		limit(named("sendBufferSize"), &o.SendBytes, likewise),
		inverse(named("tcpNoDelay"), &o.Delay, "With `false`, the system gathers small writes, which delays answers."),
		inverse(named("keepAlive"), &o.NoProbes, "With `false`, TCP does not probe a quiet connection."),
	}
}

// socketRules apply to a connector's sockets and to a bridge's.
func socketRules(o *transport.ConnOptions) []rule {
	return []rule{
		inverse("transport.useKeepAlive useKeepAlive", &o.NoKeepAlive, "With `false`, the broker sends no keep-alives, except those that AMQP requires."),
		inverse("transport.useInactivityMonitor useInactivityMonitor", &o.NoInactivityMonitor, "With `false`, no peer is dropped for its silence."),
		millis("transport.soWriteTimeout soWriteTimeout", &o.WriteTimeout, "Closes a connection on which a write has been blocked for so long."),
	}
}

func openWireRules(c *server.Connector) []rule {
	limited := true
	lift := func(*node) error {
		if !limited {
			c.OpenWire.MaxFrameBytes = math.MaxInt32
		}
		return nil
	}
	return []rule{
		frameLimit("wireFormat.maxFrameSize", &c.OpenWire.MaxFrameBytes, "The largest frame that a client may send.").then(lift),
		flag("wireFormat.maxFrameSizeEnabled", &limited, "`false` is a `maxFrameSize` of 2 GiB, the most that OpenWire has. The limits on memory stay.").then(lift),
		period("transport.connectAttemptTimeout connectAttemptTimeout", &c.OpenWire.StrangerTimeout, "How long a client may take to greet the broker."),
		between("minmumWireFormatVersion transport.minmumWireFormatVersion", &c.OpenWire.OldestVersion, 0, wire.NewestVersion,
			"Refuses the clients of earlier versions of OpenWire."),
		millis("wireFormat.maxInactivityDuration maxInactivityDuration", &c.OpenWire.MaxInactivity,
			"How long either side may stay silent, unless the client wants less; 0 is for ever."),
		millis("wireFormat.maxInactivityDurationInitalDelay maxInactivityDurationInitalDelay", &c.OpenWire.InitialDelay,
			"How long after connecting that starts to apply."),
		flag("wireFormat.tightEncodingEnabled", &c.OpenWire.Encoding.Tight,
			"Offer every client the tight encoding, or none. Left out, a Java client gets it once it sends large messages.").then(func(*node) error {
			c.OpenWire.TightWhenLarge = false
			return nil
		}),
		flag("wireFormat.cacheEnabled", &c.OpenWire.Encoding.Cached, "Offer clients the marshalling cache."),
		cacheSizeRule(&c.OpenWire.Encoding.CacheSlots),
		ignored("wireFormat.sizePrefixDisabled", "frames always carry their size, which every client accepts"),
		ignored("wireFormat.version", "each client is served in the newest version that both know"),
		ignored("wireFormat.stackTraceEnabled wireFormat.tcpNoDelayEnabled wireFormat.includePlatformDetails wireFormat.platformDetails "+
			"wireFormat.providerName wireFormat.providerVersion wireFormat.host",
			"Godwit sends no stack traces and no details of its platform, and never delays a write"),
	}
}

// cacheSizeRule raises a size that Java cannot work with. ActiveMQ takes one, and runs with it if the cache is off.
func cacheSizeRule(slots *int32) rule {
	return value("wireFormat.cacheSize", slots, "number", func(text string) (int32, error) {
		n, err := parseInteger(text, 0, math.MaxInt32)
		return int32(min(max(cmp.Or(n, wire.MaxCacheSlots), wire.MinCacheSlots), wire.MaxCacheSlots)), err
	}, "The slots of that cache, unless the client wants fewer. It is kept between 100 and 16383, and 0 is the most.")
}

func ignoredURIRules() []rule {
	// A connector's URI has these with the prefix, and a bridge's without.
	either := func(names, reason string) rule {
		return ignored(names+" transport."+strings.ReplaceAll(names, " ", " transport."), reason)
	}
	return []rule{
		either("ioBufferSize closeAsync connectionTimeout useQueueForAccept reuseAddress useLocalHost", "it tunes Java's sockets"),
		either("soLinger", "closing never waits, and never discards what has been written"),
		either("backlog", "as many clients may wait to be accepted as the system allows"),
		either("diffServ typeOfService", "packets are not marked; a rule of the firewall can mark those of a port"),
		either("soTimeout", "it closes no quiet connection in ActiveMQ either, which only reads again"),
		either("readCheckTime writeCheckTime initialDelayTime keepAliveResponseRequired ignoreRemoteWireFormat ignoreAllWireFormatInfo "+
			"negotiateTimeout", "keep-alives and the limit on silence are as agreed with each peer"),
		either("trace logWriterName startLogging dynamicManagement jmxPort", "it sets up ActiveMQ's log of commands"),
		either("daemon threadName stackSize joinOnStop", jvmOnly),
		ignored("transport.maxInactivityDuration", "it does nothing in ActiveMQ either; the option is spelt wireFormat.maxInactivityDuration"),
		ignored("wireformat.maxFrameSize maxFrameSize", "it does nothing in ActiveMQ either; the option is spelt wireFormat.maxFrameSize"),
		ignored("jms.* maximumRedeliveries", "it is an option of the client's URL, and does nothing on a connector in ActiveMQ either"),
	}
}
