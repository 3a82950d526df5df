package config

import (
	"archive/zip"
	"encoding/xml"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/godwit-mq/godwit/internal/network"
	"github.com/godwit-mq/godwit/internal/network/discovery"
	"github.com/godwit-mq/godwit/internal/protocol/connector"
	"github.com/godwit-mq/godwit/internal/testkit"
)

// activeMQJars returns the folder of ActiveMQ's jars, which test/interop/run fetches and names.
func activeMQJars(t *testing.T) string {
	t.Helper()
	folder := os.Getenv("ACTIVEMQ_JARS")
	if folder == "" {
		t.Skip("it reads ActiveMQ's jars; run test/interop/run schema")
	}
	return folder
}

// needsJava is what the remedy of a setting says if it may be refused for the lack of Java or of another database.
var needsJava = regexp.MustCompile(`Java code|Java class|broker's JVM|kind of database`)

// withheld has the other settings that may be refused, some only within one element. docs/reference/configuration.md names them.
var withheld = map[string]string{
	"rollbackOnlyOnAsyncException":        "it would commit a part of a transaction",
	"purgeRecoveredXATransactionStrategy": "it would decide branches against their transaction manager",
	"shared-file-locker":                  "an old master could go on writing to a database",

	"transact-database-locker":     "it is for SQL Server",
	"useExternalMessageReferences": "ActiveMQ fails with it",
	"discoveryAgent":               "it is a Java object",

	"tempQueue": "it has no connection to belong to",
	"tempTopic": "it has no connection to belong to",

	"persistenceAdapter jdbcPersistenceAdapter":   "ActiveMQ fails with it in a filteredKahaDB",
	"persistenceAdapter mKahaDB":                  "ActiveMQ fails with it in a filteredKahaDB",
	"persistenceAdapter memoryPersistenceAdapter": "ActiveMQ fails with it in a filteredKahaDB",
}

// judge returns the rule for a name, and fails the test if that is refused without good reason.
func judge(t *testing.T, within, name string, rules []rule) rule {
	t.Helper()
	r := refused(name, "it has no rule")
	if i := find(rules, name); i >= 0 {
		r = rules[i]
	}
	refuses := r.verdict == isRefused || strings.HasPrefix(r.form, "only")
	if refuses && !needsJava.MatchString(r.about) && withheld[name] == "" && withheld[within+" "+name] == "" {
		t.Errorf("%s refuses %s: %s", within, name, r.about)
	}
	return r
}

// property is an attribute of an element, or a child that holds one of some elements.
type property struct {
	Name    string `xml:"name,attr"`
	Choices []struct {
		Ref string `xml:"ref,attr"`
	} `xml:"complexType>choice>element"`
	Sequence []struct {
		Ref string `xml:"ref,attr"`
	} `xml:"complexType>sequence>element"`
}

// holds returns the names of the elements that the schema allows in the property.
func (p property) holds() (names []string) {
	for _, e := range slices.Concat(p.Choices, p.Sequence) {
		names = append(names, strings.TrimPrefix(e.Ref, "tns:"))
	}
	return names
}

func readSchema(t *testing.T) map[string][]property {
	t.Helper()
	jar := testkit.Must(zip.OpenReader(filepath.Join(activeMQJars(t), "activemq-spring.jar")))
	t.Cleanup(func() { testkit.NoError(t, jar.Close()) })
	var schema struct {
		Elements []struct {
			Name       string     `xml:"name,attr"`
			Attributes []property `xml:"complexType>attribute"`
			Children   []property `xml:"complexType>choice>choice>element"`
		} `xml:"element"`
	}
	testkit.NoError(t, xml.NewDecoder(testkit.Must(jar.Open("activemq.xsd"))).Decode(&schema))
	properties := map[string][]property{}
	for _, e := range schema.Elements {
		properties[e.Name] = slices.Concat(e.Children, e.Attributes)
	}
	return properties
}

// schemaWalk goes through the schema beside the rules. It notes the elements that it has met, or that are within one
// which is ignored or refused as a whole.
type schemaWalk struct {
	*testing.T
	schema map[string][]property
	met    map[string]bool
}

func (w schemaWalk) element(name string, r rule) {
	if r.open == nil {
		w.passOver(name)
		return
	}
	w.met[name] = true
	rules := slices.Concat(r.open(&node{}).rules, springRules())
	for _, p := range w.schema[name] {
		w.property(p, judge(w.T, name, p.Name, rules))
	}
}

func (w schemaWalk) property(p property, r rule) {
	if r.open == nil {
		w.passOver(p.holds()...)
		return
	}
	rules := r.open(&node{}).rules
	for _, name := range p.holds() {
		w.element(name, judge(w.T, p.Name, name, rules))
	}
	// The schema does not say what a list holds.
	for _, inner := range rules {
		for name := range strings.FieldsSeq(inner.names) {
			if _, known := w.schema[name]; known && !slices.Contains(p.holds(), name) {
				w.element(name, judge(w.T, p.Name, name, rules))
			}
		}
	}
}

func (w schemaWalk) passOver(names ...string) {
	for _, name := range names {
		if w.met[name] {
			continue
		}
		w.met[name] = true
		for _, p := range w.schema[name] {
			w.passOver(p.holds()...)
		}
	}
}

func TestActiveMQsSchemaIsHonouredOrIgnoredUnlessItNeedsJava(t *testing.T) {
	w := schemaWalk{t, readSchema(t), map[string]bool{}}
	top := newLoader().topRules()
	w.element("broker", judge(t, "beans", "broker", top))
	w.element("brokerService", judge(t, "beans", "broker", top))
	// These are only in the lists of a JMS bridge, which is refused as a whole.
	w.passOver("inboundQueueBridge", "inboundTopicBridge", "outboundQueueBridge", "outboundTopicBridge")
	for _, name := range slices.Sorted(maps.Keys(w.schema)) {
		if !w.met[name] {
			w.element(name, judge(t, "beans", name, top))
		}
	}
	if len(w.schema["broker"]) < 100 {
		t.Errorf("only %d of the broker's properties were read", len(w.schema["broker"]))
	}
}

// setter is a line of javap's that shows a class, or one of its methods which an option of a URI can call.
var setter = regexp.MustCompile(`class org\.apache\.activemq\.([\w.$]+)|public .*void set(\w)(\w*)\((?:int|long|boolean|float|double|java\.lang\.(?:String|Boolean))\)`)

// optionsOf returns the options that each of ActiveMQ's classes has.
func optionsOf(t *testing.T, classes []string) map[string][]string {
	t.Helper()
	jars := filepath.Join(activeMQJars(t), "*") + string(filepath.ListSeparator) + os.Getenv("ACTIVEMQ_HTTP_JAR")
	arguments := []string{"-J-XX:TieredStopAtLevel=1", "-cp", jars}
	for _, class := range classes {
		arguments = append(arguments, "org.apache.activemq."+class)
	}
	options, class := map[string][]string{}, ""
	for _, match := range setter.FindAllStringSubmatch(string(testkit.Must(exec.Command("javap", arguments...).Output())), -1) {
		if match[1] != "" {
			class = match[1]
		} else {
			options[class] = append(options[class], strings.ToLower(match[2])+match[3])
		}
	}
	return options
}

func TestActiveMQsTransportOptionsAreHonouredOrIgnored(t *testing.T) {
	const (
		servers = "transport.tcp.TcpTransportServer transport.tcp.SslTransportServer transport.TransportServerThreadSupport"
		sockets = "transport.tcp.TcpTransport transport.tcp.SslTransport transport.TransportThreadSupport " +
			"transport.AbstractInactivityMonitor transport.InactivityMonitor transport.WireFormatNegotiator"
		openWire = "openwire.OpenWireFormatFactory"
		web      = "transport.WebTransportServerSupport"
		webTLS   = "transport.SecureSocketConnectorFactory"
	)
	l := newLoader()
	of := func(scheme string) []rule {
		c := newConnector()
		c.Scheme = scheme
		if kind := connector.Find(scheme); kind != nil {
			c.Own = kind.Defaults()
		}
		return slices.Concat(schemeRules(c), uriRules(c), l.tlsRules(&c.TLS, new(stores)))
	}
	cases := []struct {
		within, prefix, classes string
		rules                   []rule
	}{
		{"ssl", "", servers, of("ssl")}, {"ssl", "transport.", sockets, of("ssl")}, {"ssl", "wireFormat.", openWire, of("ssl")},
		{"auto", "", "transport.auto.AutoTcpTransportServer", of("auto")}, {"auto", "wireFormat.default.", openWire, of("auto")},
		{"stomp", "transport.", "transport.stomp.StompTransportFilter", of("stomp")},
		{"stomp", "wireFormat.", "transport.stomp.StompWireFormatFactory", of("stomp")},
		{"amqp", "transport.", "transport.amqp.AmqpTransportFilter", of("amqp")},
		{"amqp", "wireFormat.", "transport.amqp.AmqpWireFormatFactory", of("amqp")},
		{"mqtt", "transport.", "transport.mqtt.MQTTTransportFilter transport.mqtt.MQTTInactivityMonitor", of("mqtt")},
		{"mqtt", "wireFormat.", "transport.mqtt.MQTTWireFormatFactory", of("mqtt")},
		{"udp", "", "transport.udp.UdpTransport", of("udp")},
		{"wss", "transport.", webTLS + " transport.stomp.StompTransportFilter transport.amqp.AmqpTransportFilter " +
			"transport.mqtt.MQTTTransportFilter transport.mqtt.MQTTInactivityMonitor", of("wss")},
		{"wss", "http.", web + "$HttpOptions", of("wss")}, {"wss", "jetty.", web + "$JettyOptions", of("wss")},
		{"https", "transport.", webTLS + " transport.AbstractInactivityMonitor transport.InactivityMonitor", of("https")},
		{"https", "http.", web + "$HttpOptions", of("https")}, {"https", "jetty.", web + "$JettyOptions", of("https")},
		{"https", "wireFormat.", "transport.xstream.XStreamWireFormatFactory", of("https")},
		{"a peer", "", sockets, l.peerRules(new(network.Address))}, {"a peer", "wireFormat.", openWire, l.peerRules(new(network.Address))},
		{"failover", "", "transport.failover.FailoverTransport", l.failoverRules(new(failover))},
		{"multicast", "", "transport.discovery.multicast.MulticastDiscoveryAgent",
			append(multicastRules(new(discovery.Options)), backoffRules(new(network.Backoff))...)},
	}
	var classes []string
	for _, c := range cases {
		classes = append(classes, strings.Fields(c.classes)...)
	}
	options := optionsOf(t, slices.Compact(slices.Sorted(slices.Values(classes))))
	for _, c := range cases {
		for class := range strings.FieldsSeq(c.classes) {
			if options[class] == nil {
				t.Errorf("%s has no options", class)
			}
			for _, option := range options[class] {
				judge(t, c.within, c.prefix+option, c.rules)
			}
		}
	}
}
