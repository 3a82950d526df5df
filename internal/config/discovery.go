package config

import (
	"errors"
	"fmt"
	"math"
	"net/netip"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/godwit-mq/godwit/internal/network"
	"github.com/godwit-mq/godwit/internal/network/discovery"
	"github.com/godwit-mq/godwit/internal/server"
)

// publicityRules say how a connector is made known, and what its clients are told.
func (l *loader) publicityRules(p *server.Publicity) []rule {
	var uri string
	return []rule{
		text("discoveryUri", &uri, "[Announces](discovery.md) the connector, as in `multicast://default?group=orders`.").
			then(func(at *node) error {
				options, err := l.readDiscovery(at, uri, ignored(
					"initialReconnectDelay maxReconnectDelay useExponentialBackOff backOffMultiplier maxReconnectAttempts discovered.*",
					"it applies to a networkConnector, and does nothing in a discoveryUri in ActiveMQ either"))
				p.Discovery = &options
				return err
			}),
		refused("discoveryAgent", `write it as discoveryUri="multicast://default"`),
		flag("updateClusterClients", &p.Cluster.Update, "Tells `failover:` clients about the brokers that this one has bridges to."),
		flag("rebalanceClusterClients", &p.Cluster.Rebalance, "With updateClusterClients, has them choose among those when they connect and when the list changes."),
		flag("updateClusterClientsOnRemove", &p.Cluster.Forget, "With updateClusterClients, takes a broker off the list when its last bridge ends."),
		value("updateClusterFilter", &p.Cluster.Filter, "text", parseClusterFilter,
			"Regular expressions, separated by commas. Only brokers whose whole name matches one are listed."),
		oneOf("publishedAddressPolicy", group("publishedAddressPolicy", "The URL that clients and other brokers are given for the connector.",
			addressPolicyRules(&p.Published)...)),
	}
}

// parseClusterFilter joins the expressions into one.
func parseClusterFilter(text string) (string, error) {
	var all []string
	for one := range strings.SplitSeq(text, ",") {
		if one = strings.TrimSpace(one); one == "" {
			continue
		}
		all = append(all, "(?:"+one+")")
		for _, form := range []string{one, all[len(all)-1]} {
			if _, err := regexp.Compile(form); err != nil {
				return "", fmt.Errorf("%w; write it without look-around and back references", err)
			}
		}
	}
	return strings.Join(all, "|"), nil
}

func addressPolicyRules(p *server.AddressPolicy) []rule {
	return []rule{
		choice("publishedHostStrategy", &p.HostStrategy, server.HostStrategies,
			"Names the host as the connector's URI does, by its address, by a name, or by the name that DNS has for its address.").withDefault("DEFAULT"),
		value("clusterClientUriQuery", &p.Query, "text", func(text string) (string, error) {
			if text = strings.TrimSpace(text); strings.ContainsFunc(text, func(r rune) bool { return r <= ' ' || r > '~' || strings.ContainsRune("\"#<>\\^`{|}", r) }) {
				return "", errors.New("it has a character that a URL cannot hold; write that with %, as in %20")
			}
			_, err := url.QueryUnescape(text)
			return text, err
		}, "Options that are added to the URL, such as `wireFormat.maxInactivityDuration=5000`."),
		mappingRule("hostMapping", &p.Hosts, "host", func(text string) (string, error) {
			text = strings.Trim(text, " []")
			if _, err := netip.ParseAddr(text); err != nil {
				if _, ok := discovery.Endpoint("tcp://" + text + ":1"); !ok || strings.ContainsAny(text, ":/?#") {
					return "", fmt.Errorf("%q is neither a host's name nor an address", text)
				}
			}
			return text, nil
		}),
		mappingRule("portMapping", &p.Ports, "port", func(text string) (string, error) {
			port, err := parseInteger(text, 1, math.MaxUint16)
			return strconv.FormatInt(port, 10), err
		}),
	}
}

// mappingRule is a Spring map from one host or port to another.
func mappingRule(name string, mapping *map[string]string, noun string, parse func(string) (string, error)) rule {
	return oneOf(name, listOf("map", element("entry", "Publishes one "+noun+" as another.", func(*node) scope {
		var from, to string
		return scope{rules: []rule{
			value("key", &from, "text", parse, "The host or port, and the one that takes its place."),
			value("value", &to, "text", parse, likewise),
		}, finish: func() error {
			if from == "" || to == "" {
				return errors.New("it needs a key and a value")
			} else if *mapping == nil {
				*mapping = map[string]string{}
			}
			(*mapping)[from] = to
			return nil
		}}
	})))
}

// readDiscovery reads a multicast: or http: URI, which may also have the options of the further rules.
func (l *loader) readDiscovery(at *node, uri string, further ...rule) (discovery.Options, error) {
	options := discovery.DefaultOptions()
	address, query, _ := strings.Cut(strings.TrimSpace(uri), "?")
	parsed, err := url.Parse(address)
	switch {
	case err == nil && parsed.Scheme == "zeroconf":
		return options, errors.New("zeroconf: finds no broker in ActiveMQ 6 either; remove it, or write multicast://default")
	case err != nil || parsed.Hostname() == "" || parsed.Scheme != "multicast" && parsed.Scheme != "http":
		return options, errors.New("brokers are found only by multicast or in an HTTP registry; " +
			"write multicast://default or http://HOST:PORT/GROUP, or list them in static:(...)")
	case parsed.Scheme == "http":
		options.Registry, options.KeepAlive = address, lookupPeriod
		err = l.walkQuery(at, query, slices.Concat(registryRules(&options), further))
		return options, err
	}
	host, port := parsed.Hostname(), parsed.Port()
	ip, number := options.Address.Addr(), int64(options.Address.Port())
	if host != "default" {
		if ip, err = netip.ParseAddr(host); err != nil || !ip.IsMulticast() {
			return options, errors.New("its host must be default, or a multicast address such as 239.255.2.3 or [ff15::1]")
		}
	}
	if port != "" {
		if number, err = parseInteger(port, 1, math.MaxUint16); err != nil {
			return options, fmt.Errorf("the port: %w", err)
		}
	}
	options.Address, options.Interface = netip.AddrPortFrom(ip.Unmap().WithZone(""), uint16(number)), ip.Zone()
	err = l.walkQuery(at, query, slices.Concat(multicastRules(&options), further))
	return options, err
}

// readAgentURI sets a connector's Discovery. As in ActiveMQ, the pauses of multicast are all five seconds unless the
// URI says otherwise.
func (l *loader) readAgentURI(at *node, uri string, c *network.Connector) error {
	rules, chosen := backoffRules(&c.Backoff), discovery.IsHTTP(uri)
	if !chosen {
		c.Backoff.Initial = 5 * time.Second
	}
	growth := &rules[find(rules, "useExponentialBackOff")]
	*growth = growth.then(func(*node) error {
		chosen = true
		return nil
	})
	var agent discovery.Agent
	var discovered string
	options, err := l.readDiscovery(at, uri, append(rules, requireTLSRule(&agent), discoveredRule(&discovered))...)
	if err != nil {
		return err
	}
	agent.Options = options
	if c.Discovery = agent; !chosen {
		c.Backoff.Multiplier = 1
	}
	return l.walkQuery(at, discovered, l.peerRules(&c.Discovered))
}

// lookupPeriod is the usual time between two readings of a list of brokers.
const lookupPeriod = 10 * time.Second

func registryRules(o *discovery.Options) []rule {
	return []rule{
		period("updateInterval", &o.KeepAlive, "The time between two requests to the registry."),
		flag("startEmbeddRegistry", &o.ServeRegistry, "Has this broker serve the registry."),
		ignored("group brokerName", "it does nothing in ActiveMQ either; the URL's path is the group"),
	}
}

func requireTLSRule(a *discovery.Agent) rule {
	return optional(flag, "requireTLS", &a.RequireTLS,
		"Has a `networkConnector` dial only brokers that announce `ssl://`. Unless it is set, it does so if all of this broker's OpenWire connectors use TLS.")
}

func multicastRules(o *discovery.Options) []rule {
	const longestGroup = 1024
	return []rule{
		text("group", &o.Group, "Only brokers and clients of one group find each other.").then(func(*node) error {
			if o.Group == "" || len(o.Group) > longestGroup {
				return fmt.Errorf("it must have from 1 to %d bytes", longestGroup)
			}
			return nil
		}),
		period("keepAliveInterval", &o.KeepAlive, "The time between two announcements. A listener forgets a broker after ten times its own."),
		between("timeToLive", &o.TimeToLive, 0, math.MaxUint8, "0 keeps announcements on this machine, 1 on its network, and each further one crosses a router."),
		flag("loopBackMode", &o.NoLoopback, "As in Java, `true` keeps announcements from the listeners on this machine."),
		text("networkInterface interface", &o.Interface, "The name or an address of the interface to use. Without it, the routing table decides."),
		text("joinNetworkInterface", &o.JoinInterface, "The interface to listen on, if that is another."),
	}
}
