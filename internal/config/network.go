package config

import (
	"errors"
	"fmt"
	"math"
	"net/url"
	"slices"
	"strings"

	"github.com/godwit-mq/godwit/internal/destination"
	"github.com/godwit-mq/godwit/internal/network"
	"github.com/godwit-mq/godwit/internal/network/discovery"
)

func (l *loader) networkRules() []rule {
	return []rule{
		listOf("networkConnectors",
			element("networkConnector", "Bridges to other brokers; see [networks.md](networks.md).", l.networkScope),
			element("ldapNetworkConnector", "A `networkConnector` to the brokers that [LDAP lists](discovery.md#ldap).", l.ldapNetworkScope),
			element("multicastNetworkConnector", "A `networkConnector` to one broker.", l.remoteNetworkScope)),
		l.uriListRule("networkConnectorURIs", "networkConnector", l.networkScope),
		ignored("networkConnectorStartAsync", "bridges always start in the background"),
		ignored("monitorConnectionSplits", "a client's consumers end with its connection, and the bridges' with them"),
	}
}

func (l *loader) networkScope(at *node) scope {
	c := new(network.DefaultConnector())
	var uri string
	return l.bridgesScope(at, c, append([]rule{
		text("uri", &uri, "`static:(URL,URL)` for a bridge to each broker, `masterslave:(URL,URL)` for one to whichever answers, or a [way to find them](discovery.md).").
			then(func(at *node) error { return l.readNetworkURI(at, strings.TrimSpace(uri), c) }),
	}, bridgeLoginRules(c)...), func() error { return required("uri", uri) })
}

// remoteNetworkScope is a multicastNetworkConnector, which despite its name dials whatever URL it is given.
func (l *loader) remoteNetworkScope(at *node) scope {
	c := new(network.DefaultConnector())
	var uri string
	return l.bridgesScope(at, c, append([]rule{
		text("remoteURI", &uri, "The broker's URL, or a `failover:` URI.").then(func(at *node) error {
			if strings.HasPrefix(uri, "multicast:") {
				return errors.New(`no bridge works over multicast, in ActiveMQ either; write <networkConnector uri="multicast://default"/>, ` +
					"and give a transportConnector that discoveryUri")
			}
			return l.readNetworkURI(at, "static:("+uri+")", c)
		}),
		refused("bridge localTransport remoteTransport", noJavaCode),
	}, bridgeLoginRules(c)...), func() error { return required("remoteURI", uri) })
}

func required(name, given string) error {
	if given == "" {
		return errors.New("it needs a " + name)
	}
	return nil
}

func bridgeLoginRules(c *network.Connector) []rule {
	return []rule{
		text("userName", &c.User, "The bridge's login, at this broker and at the other."),
		text("password", &c.Password, "Its password."),
	}
}

// bridgesScope adds what all kinds of network connector have to the rules of one, which complete then checks.
func (l *loader) bridgesScope(at *node, c *network.Connector, own []rule, complete func() error) scope {
	starts := true
	ttl, messageTTL, consumerTTL := 1, (*int)(nil), (*int)(nil)
	hops := func(names string, field *int, about string) rule {
		return between(names, field, -1, math.MaxInt32, about)
	}
	return scope{rules: slices.Concat(own, []rule{
		text("name", &c.Name, "Names it. Two connectors to one broker need different names."),
		autoStartRule(&starts),
		oneOf("sslContext", element("sslContext", "The keys of this connector's bridges, in place of the broker's.",
			func(at *node) scope { return l.bridgeSSLScope(at, &c.SSLContext) })),
		text("remoteUserName", &c.RemoteUser, "The login at the other broker, if it differs."),
		text("remotePassword", &c.RemotePassword, "Its password."),
		hops("networkTTL", &ttl, "How many bridges messages and the news of consumers may cross, together or each; -1 is any number."),
		optional(hops, "messageTTL", &messageTTL, likewise),
		optional(hops, "consumerTTL", &consumerTTL, likewise),
	}, termsRules(&c.Terms), fixedNetworkRules()), finish: func() error {
		if c.MessageTTL, c.ConsumerTTL = ttl, ttl; messageTTL != nil {
			c.MessageTTL = *messageTTL
		}
		if consumerTTL != nil {
			c.ConsumerTTL = *consumerTTL
		}
		if !starts {
			return nil
		}
		switch err := complete(); {
		case err != nil:
			return err
		case c.StaticOnly && slices.ContainsFunc(c.Static, func(e network.Entry) bool { return e.Kind.IsTemporary() }):
			return errors.New("a static bridge cannot carry temporary destinations; remove staticBridge, or reply through a queue")
		case slices.ContainsFunc(l.Options.Networks, func(other network.Connector) bool {
			return other.Name == c.Name && sharePeer(&other, c)
		}):
			return fmt.Errorf("another connector named %s leads to the same broker; give each its own name", c.Name)
		}
		if c.SSLContext == "" && (c.Discovery != nil || c.Lists != nil || slices.ContainsFunc(slices.Concat(c.Peers...), isSecure)) {
			l.dialWithDefinedStores(at)
		}
		l.Options.Networks = append(l.Options.Networks, *c)
		return nil
	}}
}

func isSecure(a network.Address) bool { return a.Secure }

func isTunnelled(a network.Address) bool { return a.Tunnelled }

func sharePeer(a, b *network.Connector) bool {
	for _, address := range slices.Concat(a.Peers...) {
		if slices.ContainsFunc(slices.Concat(b.Peers...), func(other network.Address) bool { return other.String() == address.String() }) {
			return true
		}
	}
	return false
}

func termsRules(t *network.Terms) []rule {
	return []rule{
		flag("duplex", &t.Duplex, "Has the other broker forward to this one too, on the same socket and terms."),
		between("prefetchSize", &t.Prefetch, 1, math.MaxInt32, "How many messages of each destination may be unconfirmed."),
		count("advisoryPrefetchSize", &t.AdvisoryPrefetch, "The prefetch of the other broker's advisories; 0 is `prefetchSize`."),
		entriesRule("dynamicallyIncludedDestinations", &t.Included, "If any is listed, only these are forwarded on demand."),
		entriesRule("staticallyIncludedDestinations", &t.Static, "Forwarded without demand."),
		entriesRule("excludedDestinations", &t.Excluded, "Never forwarded."),
		flag("staticBridge", &t.StaticOnly, "Forwards only the static destinations, and asks for no advisories."),
		text("destinationFilter", &t.Filter, "The advisory topics that tell of demand, after `ActiveMQ.Advisory.Consumer.`."),
		flag("bridgeTempDestinations", &t.Temporaries, "Mirrors the other broker's temporary destinations, so that replies reach them."),
		flag("useVirtualDestSubs", &t.VirtualDemand, "Heeds the demand that the other broker announces for its virtual destinations."),
		flag("conduitSubscriptions", &t.Conduit, "Has the consumers of a destination share one subscription, without their selectors."),
		flag("conduitNetworkQueueSubscriptions", &t.ConduitBridges, "Does so too for a queue's consumers beyond the other broker."),
		flag("decreaseNetworkConsumerPriority", &t.DecreasePriority, "Prefers local consumers, and then the nearest."),
		between("consumerPriorityBase", &t.PriorityBase, math.MinInt8, math.MaxInt8, "The priority of the other broker's own consumers then."),
		flag("suppressDuplicateQueueSubscriptions", &t.SuppressQueues, "Serve a consumer by the shortest way only."),
		flag("suppressDuplicateTopicSubscriptions", &t.SuppressTopics, likewise),
		flag("dynamicOnly", &t.DynamicOnly, "Forwards what a durable subscription has collected only once its subscriber connects."),
		flag("syncDurableSubs", &t.SyncDurables, "Compares durable subscriptions with the other broker when the bridge starts."),
		flag("advisoryForFailedForward", &t.AdviseFailures, "Announces each message that the other broker refuses, or that cannot be sent to it."),
		text("clientIdToken", &t.Separator, "Joins the parts of the bridge's client ids."),
	}
}

func fixedNetworkRules() []rule {
	return []rule{
		refused("connectionFilter bridgeFactory discoveryAgent", noJavaCode),
		ignored("durableDestinations", "stored subscriptions are found by themselves, as ActiveMQ's are"),
		ignored("discoveryURI", "it does nothing in ActiveMQ either; the attribute is uri"),
		ignored("alwaysSyncSend", "every message is confirmed, and many are under way at once"),
		ignored("checkDuplicateMessagesOnDuplex", "a message that a bridge sends again is always recognised"),
		ignored("useCompression", "messages cross as their senders wrote them"),
		ignored("brokerName brokerURL localUri useBrokerNamesAsIdSeed useBrokerNameAsIdSees", "a bridge goes by its broker's name and first connector"),
		ignored("dispatchAsync advisoryAckPercentage", noTuning),
		ignored("gcDestinationViews gcSweepTime objectName", fixedJMX),
	}
}

func entriesRule(names string, entries *[]network.Entry, about string) rule {
	of := func(names string, kind destination.Kind) rule {
		return element(names, about, func(*node) scope {
			var name string
			return scope{rules: []rule{text("physicalName name constructor-arg", &name, "Its name, with wildcards."),
				ignored("DLQ", "it marks a queue only within <destinations>")}, finish: func() error {
				parsed, err := network.ParseEntry(name, kind)
				*entries = append(*entries, parsed...)
				return err
			}}
		})
	}
	temporary := []rule{of("tempQueue", destination.TempQueue), of("tempTopic", destination.TempTopic)}
	if names == "excludedDestinations" {
		temporary = []rule{ignored("tempQueue tempTopic", "it does nothing in ActiveMQ either; set bridgeTempDestinations")}
	}
	return listOf(names, append([]rule{of("queue", destination.Queue), of("topic", destination.Topic)}, temporary...)...)
}

// readNetworkURI sets a connector's peers.
func (l *loader) readNetworkURI(at *node, uri string, c *network.Connector) error {
	scheme, _, _ := strings.Cut(uri, ":")
	switch scheme = strings.ToLower(scheme); scheme {
	case "multicast", "http", "zeroconf":
		return l.readAgentURI(at, uri, c)
	case "dns", "k8s", "kube", "fabric":
		return fmt.Errorf("%s: discovery is a Java class from outside ActiveMQ, which cannot run in Godwit; "+
			"list the brokers in static:(...), which may name this one too", scheme)
	case "static", "simple", "masterslave":
	default:
		return errors.New("write it as static:(tcp://HOST:PORT), masterslave:(tcp://HOST:PORT,tcp://HOST:PORT) or multicast://default")
	}
	members, query, err := splitComposite(uri)
	if err != nil {
		return err
	}
	var discovered string
	if err := l.walkQuery(at, query, append(backoffRules(&c.Backoff), ignoredFailoverRule(""), discoveredRule(&discovered))); err != nil {
		return err
	}
	if scheme == "masterslave" && discovered != "" {
		members = []string{"failover:(" + strings.Join(members, ",") + ")"}
	}
	for i, member := range members {
		addresses, list, err := l.readPeer(at, member, discovered)
		if err != nil {
			return err
		}
		if scheme == "masterslave" {
			i = 0
		}
		if i == len(c.Peers) {
			c.Peers = append(c.Peers, nil)
		}
		c.Peers[i] = append(c.Peers[i], addresses...)
		switch {
		case list == nil:
		case c.Lists[i] != nil:
			return errors.New("one bridge can have only one updateURIsURL")
		case c.Lists == nil:
			c.Lists = map[int]*network.AddressList{i: list}
		default:
			c.Lists[i] = list
		}
	}
	return nil
}

// prefixRule adds the options that have a prefix to a query, without the prefix.
func prefixRule(prefix string, query *string, about string) rule {
	var given string
	return text(prefix+"*", &given, about).then(func(at *node) error {
		*query += "&" + strings.TrimPrefix(at.name, prefix) + "=" + url.QueryEscape(given)
		return nil
	}).repeated()
}

func discoveredRule(query *string) rule {
	return prefixRule("discovered.", query, "An option for the URL of each broker that a `networkConnector` finds.")
}

func backoffRules(b *network.Backoff) []rule {
	exponential := true
	return []rule{
		period("initialReconnectDelay", &b.Initial, "The first pause before a peer is dialled again."),
		period("maxReconnectDelay", &b.Max, "The longest pause."),
		factor("backOffMultiplier", &b.Multiplier, "Each pause is the last times this.").then(func(*node) error {
			if b.Multiplier = max(b.Multiplier, 1); !exponential {
				b.Multiplier = 1
			}
			return nil
		}),
		flag("useExponentialBackOff", &exponential, "With `false`, all pauses are the first.").then(func(*node) error {
			if !exponential {
				b.Multiplier = 1
			}
			return nil
		}),
		millis("minConnectTime", &b.Stable, "How long a bridge must have lasted for the pauses to start again."),
		limit("maxReconnectAttempts", &b.MaxAttempts, "How often a peer is dialled again in vain before it is given up; 0 is for ever."),
	}
}

func ignoredFailoverRule(more string) rule {
	return ignored("randomize priorityBackup backup timeout startupMaxReconnectAttempts updateURIsSupported warnAfterReconnectAttempts "+
		"backupPoolSize priorityURIs trackMessages trackTransactionProducers maxCacheSize reconnectSupported rebalanceUpdateURIs "+more,
		"a bridge tries its addresses in turn, with the pauses that the connector's URI sets")
}

// failover has the options of a failover: URI.
type failover struct {
	// list is the updateURIsURL, and nested a query for every address.
	list, nested string
}

// readPeer reads a broker's URL, or a failover: list of those that stand in for each other.
// The further query adds to the URI's own.
func (l *loader) readPeer(at *node, uri, further string) (addresses []network.Address, list *network.AddressList, err error) {
	members, options := []string{uri}, failover{nested: further}
	if strings.HasPrefix(strings.ToLower(uri), "failover:") {
		options.nested = ""
		var query string
		if members, query, err = splitComposite(uri); err == nil {
			err = l.walkQuery(at, query+further, l.failoverRules(&options))
		}
		if err != nil {
			return nil, nil, err
		}
	}
	if options.list != "" {
		list = &network.AddressList{Source: options.list, Options: network.DefaultAddress()}
		if err := l.walkQuery(at, options.nested, l.peerRules(&list.Options)); err != nil {
			return nil, nil, err
		}
		members = slices.DeleteFunc(members, func(member string) bool { return member == "" })
	}
	for _, member := range members {
		location, query, _ := strings.Cut(member, "?")
		address, err := network.ParseAddress(location)
		rules := l.addressRules(at, &address)
		for _, query := range []string{query, options.nested} {
			if err == nil {
				err = l.walkQuery(at, query, rules)
			}
		}
		if err != nil {
			return nil, nil, err
		}
		addresses = append(addresses, address)
	}
	return addresses, list, nil
}

func (l *loader) failoverRules(f *failover) []rule {
	var given string
	return []rule{
		ignoredFailoverRule("maxReconnectAttempts initialReconnectDelay reconnectDelay maxReconnectDelay useExponentialBackOff " +
			"backOffMultiplier reconnectDelayExponent"),
		text("updateURIsURL", &f.list, "A file or an HTTP URL that lists further addresses.").then(func(*node) (err error) {
			if f.list != "" && !discovery.IsHTTP(f.list) {
				f.list, err = l.locate(f.list, "")
			}
			return err
		}),
		prefixRule("nested.", &f.nested, "An option of every address."),
		text("nestedExtraQueryOptions", &given, "Several of those, as a query.").then(func(*node) error {
			f.nested += "&" + given
			return nil
		}),
	}
}

func (l *loader) peerRules(a *network.Address) []rule {
	c := newConnector()
	c.OpenWire = a.OpenWire
	rules := openWireRules(c)
	for i, r := range rules {
		if r.set != nil {
			rules[i] = r.then(func(*node) error {
				a.OpenWire = c.OpenWire
				return nil
			})
		}
	}
	return slices.Concat(rules, []rule{
		inverse("verifyHostName socket.verifyHostName", &a.AnyName, "Requires the peer's certificate to name its host."),
		period("connectionTimeout", &a.Timeout, "How long connecting may take."),
		ignored("socket.soTimeout socket.reuseAddress socket.trafficClass", "it tunes Java's sockets"),
	}, tuningRules(&a.Socket, "socket."), socketRules(&a.Conn), l.cipherRules("socket.", &a.TLS), ignoredURIRules())
}

// addressRules are those of one broker's URL. As in Java, properties such as http.proxyHost stand in for a tunnel's options.
func (l *loader) addressRules(at *node, a *network.Address) []rule {
	if !a.Tunnelled {
		return l.peerRules(a)
	}
	scheme, _, _ := strings.Cut(a.String(), ":")
	defined := url.Values{}
	for _, name := range strings.Fields("proxyHost proxyPort proxyUser proxyPassword nonProxyHosts") {
		if given := l.defines[scheme+"."+name]; given != "" {
			defined.Set(name, given)
		}
	}
	rules := tunnelRules(&a.Tunnel)
	_ = l.walkQuery(at, defined.Encode(), rules) // The query is well formed.
	return append(rules, l.peerRules(a)...)
}

func tunnelRules(o *network.TunnelOptions) []rule {
	return []rule{
		text("proxyHost", &o.ProxyHost, "An HTTP proxy on the way to the other broker."),
		between("proxyPort", &o.ProxyPort, 1, math.MaxUint16, "Its port."),
		text("proxyUser", &o.ProxyUser, "The login at the proxy."),
		text("proxyPassword", &o.ProxyPassword, likewise),
		text("nonProxyHosts", &o.NonProxyHosts, "The hosts that are reached without it."),
		millis("soTimeout", &o.PollTimeout, "How long the other broker may take to answer a poll; 0 is for ever."),
		ignored("useCompression minSendAsCompressedSize", "commands cross uncompressed"),
	}
}

// splitComposite takes apart SCHEME:(URI,URI)?QUERY. The brackets may be left out.
func splitComposite(uri string) (members []string, query string, _ error) {
	_, rest, _ := strings.Cut(uri, ":")
	if rest = strings.TrimPrefix(strings.TrimSpace(rest), "//"); !strings.HasPrefix(rest, "(") {
		rest = "(" + rest + ")"
	}
	depth, start := 0, 1
	for i, c := range rest {
		switch c {
		case '(':
			depth++
		case ')':
			depth--
		}
		if c == ',' && depth == 1 || depth == 0 {
			members, start = append(members, strings.TrimSpace(rest[start:i])), i+1
		}
		if depth > 0 {
			continue
		}
		query, found := strings.CutPrefix(rest[start:], "?")
		if found || query == "" {
			return members, query, nil
		}
		break
	}
	return nil, "", errors.New("its brackets do not match; write it as static:(URL,URL)?OPTION=VALUE")
}
