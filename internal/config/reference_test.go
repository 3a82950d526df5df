package config

import (
	flags "flag"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/godwit-mq/godwit/internal/network/discovery"
	"github.com/godwit-mq/godwit/internal/protocol/connector"
)

var update = flags.Bool("update", false, "write docs/reference/settings.md")

const referenceIntroduction = `# Settings

Every name that Godwit knows in activemq.xml. Any other name is refused. [configuration.md](configuration.md) explains
the file, and how values are written. This page is generated from the loader's tables by
` + "`go test ./internal/config -update`." + `

"a › b" is the element b within the element a.
`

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

func TestNoNameHasTwoRulesInOneElement(t *testing.T) {
	var check func(within string, rules []rule)
	check = func(within string, rules []rule) {
		for i, r := range rules {
			for name := range strings.FieldsSeq(r.names) {
				if find(rules, name) != i {
					t.Errorf("%s has two rules for %s", within, name)
				}
			}
			if r.open != nil {
				check(r.names, r.open(&node{}).rules)
			}
		}
	}
	for _, s := range referenceRoots() {
		check(s.title, s.rules)
	}
}

// section is a table of the manual.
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
		{"Options of a connector's URI", append(uriRules(newConnector()), l.tlsRules(&newConnector().TLS)...)},
		{"OpenWire options", openWireRules(newConnector())},
		{"STOMP options", stompRules(&newConnector().STOMP)},
		{"AMQP options", amqpRules(&newConnector().AMQP)},
		{"MQTT options", mqttRules(&newConnector().MQTT)},
		ownSection("xmpp"),
		ownSection("wsn"),
		{"WebSocket options", webRules(newConnector())},
		ownSection("http"),
		ownSection("udp"),
		{"Auto options", autoRules(newConnector())},
		{"Multicast options", append(multicastRules(new(discovery.DefaultOptions())), requireTLSRule(new(discovery.Agent)))},
		{"login.config", l.loginModuleRules(nil)},
		{"Any element", springRules()},
	}
}

// manual gathers the sections, each before those of the elements within it.
type manual struct {
	page    strings.Builder
	written map[string]bool
}

func reference() string {
	m := manual{written: map[string]bool{}}
	m.page.WriteString(referenceIntroduction)
	for _, root := range referenceRoots() {
		m.section(root)
	}
	return m.page.String()
}

// table is the rows of one section, by verdict, and the sections that they link to.
type table struct {
	rows   [isRefused + 1][]string
	within []section
}

func (m *manual) section(s section) {
	if m.written[s.title] {
		return
	}
	m.written[s.title] = true
	var t table
	t.add("", s.rules)
	fmt.Fprintf(&m.page, "\n## %s\n", s.title)
	for i, heading := range []string{
		"| Setting | Value | Default | Meaning |\n|---|---|---|---|", "| Ignored | Because |\n|---|---|", "| Refused | Remedy |\n|---|---|",
	} {
		if len(t.rows[i]) > 0 {
			fmt.Fprintf(&m.page, "\n%s\n%s\n", heading, strings.Join(t.rows[i], "\n"))
		}
	}
	for _, inner := range t.within {
		m.section(inner)
	}
}

// add makes rows of rules. An element that only holds others has no row, but goes before their names.
func (t *table) add(path string, rules []rule) {
	plain := strings.NewReplacer("<", "&lt;")
	for _, r := range rules {
		names := strings.Fields(r.names)
		cells := []string{path + "`" + strings.Join(names, "`, `") + "`"}
		switch {
		case r.verdict != isHonoured:
			cells = append(cells, plain.Replace(strings.ToUpper(r.about[:1])+r.about[1:])+".")
		case r.open == nil && r.initial == "":
			cells = append(cells, r.form, "", r.about)
		case r.open == nil:
			cells = append(cells, r.form, "`"+r.initial+"`", r.about)
		case r.about == "":
			t.add(path+names[0]+" › ", r.open(&node{}).rules)
			continue
		default:
			form, title := "element", names[0][strings.LastIndex(names[0], ".")+1:]
			if inner := r.open(&node{}).rules; len(inner) > 0 {
				form, t.within = "[element](#"+strings.ToLower(title)+")", append(t.within, section{title, inner})
			}
			cells = append(cells, form, "", r.about)
		}
		t.rows[r.verdict] = append(t.rows[r.verdict], "| "+strings.Join(cells, " | ")+" |")
	}
}
