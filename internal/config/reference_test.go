package config

import (
	flags "flag"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/godwit-mq/godwit/internal/network"
	"github.com/godwit-mq/godwit/internal/network/discovery"
	"github.com/godwit-mq/godwit/internal/protocol/connector"
)

var update = flags.Bool("update", false, "write docs/reference/settings.md")

func TestTheManualListsEverySetting(t *testing.T) {
	const page = "../../docs/reference/settings.md"
	want := reference()
	if *update {
		if err := os.WriteFile(page, []byte(want), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	got, err := os.ReadFile(page)
	if err != nil {
		t.Fatal(err)
	}
	if diff := cmp.Diff(string(got), want); diff != "" {
		t.Errorf("run go test ./internal/config -update:\n%s", diff)
	}
}

// eachScope visits the rules of every element that the manual describes.
func eachScope(visit func(within string, rules []rule)) {
	var walk func(within string, rules []rule)
	walk = func(within string, rules []rule) {
		visit(within, rules)
		for _, r := range rules {
			if r.open != nil {
				walk(r.names, r.open(&node{}).rules)
			}
		}
	}
	for _, s := range referenceRoots() {
		walk(s.title, s.rules)
	}
}

func TestNoNameHasTwoRulesInOneElement(t *testing.T) {
	eachScope(func(within string, rules []rule) {
		for i, r := range rules {
			for name := range strings.FieldsSeq(r.names) {
				if find(rules, name) != i {
					t.Errorf("%s has two rules for %s", within, name)
				}
			}
		}
	})
}

func TestTheManualKeepsEveryNameDefaultAndMeaning(t *testing.T) {
	page := reference()
	eachScope(func(within string, rules []rule) {
		for _, r := range rules {
			wanted := append(strings.Fields(r.names), r.initial, r.about)
			if r.verdict != isHonoured {
				wanted = append(strings.Fields(r.names), sentence(r.about))
			}
			for _, text := range wanted {
				if text != likewise && !strings.Contains(page, text) {
					t.Errorf("the page lacks %q of %s", text, within)
				}
			}
		}
	})
}

func TestEachSectionOfTheSettingsHasItsOwnAnchor(t *testing.T) {
	anchors := anchorsOf(reference())
	for i, anchor := range anchors {
		if slices.Index(anchors, anchor) != i {
			t.Errorf("two sections are #%s", anchor)
		}
	}
}

// section is a part of the manual that is no element of another.
type section struct {
	title string
	rules []rule
}

func ownSection(scheme string) section {
	kind := connector.Find(scheme)
	return section{kind.Name + " options", ownRules(kind.Defaults())}
}

func TestTheManualHasEveryKindOfConnector(t *testing.T) {
	for _, kind := range connector.Kinds() {
		if !slices.ContainsFunc(referenceRoots(), func(s section) bool { return s.title == kind.Name+" options" }) {
			t.Errorf("referenceRoots lacks ownSection(%q)", kind.Scheme)
		}
	}
}

func referenceRoots() []section {
	l := newLoader()
	imports := group("import", "Reads another file.", importRules(new(string))...)
	return []section{
		{"beans", slices.Concat(l.topRules(), []rule{imports}, l.configurerRules())},
		{"URI options", append(uriRules(newConnector()), l.tlsRules(&newConnector().TLS, new(stores))...)},
		{"OpenWire options", openWireRules(newConnector())},
		{"STOMP options", stompRules(&newConnector().STOMP)},
		{"AMQP options", amqpRules(&newConnector().AMQP)},
		{"MQTT options", mqttRules(&newConnector().MQTT)},
		ownSection("xmpp"),
		ownSection("wsn"),
		{"WebSocket options", webRules(newConnector())},
		ownSection("http"),
		{"Options of a bridge through a tunnel", tunnelRules(new(network.DefaultAddress().Tunnel))},
		ownSection("udp"),
		{"Auto options", autoRules(newConnector())},
		{"Multicast options", append(multicastRules(new(discovery.DefaultOptions())), requireTLSRule(new(discovery.Agent)))},
		{"login.config", l.loginModuleRules(nil)},
		{"Any element", springRules()},
	}
}
