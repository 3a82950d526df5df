package config

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/charmap"
	"golang.org/x/text/encoding/unicode"

	"github.com/godwit-mq/godwit/internal/selector"
	"github.com/godwit-mq/godwit/internal/server"
)

// files are the contents of a configuration's folder, by name.
type files map[string]string

// write puts the files into a new folder, and returns the path of its activemq.xml.
func (f files) write(t testing.TB) string {
	t.Helper()
	folder := t.TempDir()
	for name, contents := range f {
		path := filepath.Join(folder, name)
		if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
			t.Fatal(err)
		}
		if err := os.WriteFile(path, []byte(contents), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	return filepath.Join(folder, "activemq.xml")
}

func loadXML(t testing.TB, xml string) Result {
	t.Helper()
	return Load(Source{File: files{"activemq.xml": xml}.write(t), Data: "/data"})
}

func accepted(t testing.TB, result Result) server.Options {
	t.Helper()
	if result.Err() != nil {
		t.Fatalf("refused: %v", result.Refused)
	}
	return result.Options
}

func expectEqual[T any](t *testing.T, got, want T) {
	t.Helper()
	selectors := cmp.Transformer("text", (*selector.Selector).String)
	patterns := cmp.Transformer("text", (*regexp.Regexp).String)
	if diff := cmp.Diff(want, got, selectors, patterns); diff != "" {
		t.Errorf("-want +got:\n%s", diff)
	}
}

// expectFindings checks each finding, written as "line setting: text", against a pattern.
func expectFindings(t *testing.T, findings []Finding, patterns ...string) {
	t.Helper()
	var got []string
	for _, f := range findings {
		got = append(got, fmt.Sprintf("%d %s: %s", f.Line, f.Setting, f.Text))
	}
	if !slices.EqualFunc(got, patterns, func(finding, pattern string) bool { return regexp.MustCompile("^" + pattern).MatchString(finding) }) {
		t.Errorf("got:\n%s\nwant:\n%s", strings.Join(got, "\n"), strings.Join(patterns, "\n"))
	}
}

func sample(t testing.TB, name string) string {
	t.Helper()
	data, err := os.ReadFile(filepath.Join("testdata", "conf", name))
	if err != nil {
		t.Fatal(err)
	}
	return string(data)
}

func TestWithoutAFileOnlyLoopbackIsServed(t *testing.T) {
	folder := t.TempDir()
	t.Chdir(folder)
	options := accepted(t, Load(Source{}))
	var urls []string
	for _, c := range options.Connectors {
		urls = append(urls, c.Scheme+"://"+c.Listen.Address)
	}
	expectEqual(t, urls, []string{
		"auto://127.0.0.1:61616", "amqp://127.0.0.1:5672", "stomp://127.0.0.1:61613", "mqtt://127.0.0.1:1883", "ws://127.0.0.1:61614",
	})
	expectEqual(t, options.Broker.Name, "localhost")
	expectEqual(t, options.Store.Journal, filepath.Join(folder, "data/localhost/godwit/journal"))
}

func TestATypicalFileLoadsHoweverItWasSaved(t *testing.T) {
	for name, form := range map[string]struct {
		declared, lineEnd string
		encoding          encoding.Encoding
	}{
		"plain": {"UTF-8", "\n", unicode.UTF8}, "Notepad": {"UTF-8", "\r\n", unicode.UTF8BOM},
		"Latin-1": {"ISO-8859-1", "\n", charmap.ISO8859_1}, "Windows": {"windows-1252", "\r\n", charmap.Windows1252},
		"UTF-16": {"UTF-16", "\r\n", unicode.UTF16(unicode.LittleEndian, unicode.UseBOM)},
	} {
		t.Run(name, func(t *testing.T) {
			saved := files{}
			for _, name := range []string{"activemq.xml", "credentials.properties"} {
				text := strings.NewReplacer("UTF-8", form.declared, "\n", form.lineEnd).Replace(sample(t, name))
				encoded, err := form.encoding.NewEncoder().String(text)
				if saved[name] = encoded; err != nil {
					t.Fatal(err)
				}
			}
			path := saved.write(t)
			result := Load(Source{File: path})
			options := accepted(t, result)
			expectFindings(t, result.Ignored, "8 useJmx", "23 springContextHook", "25 import: .*web console")
			expectEqual(t, options.Broker.Name, "warehouse")
			expectEqual(t, options.Broker.Destinations[0].Path, "Aufträge")
			expectEqual(t, options.Broker.Policies[0].Policy.DeadLetters.Individual.Queues.Prefix, "Gestört.")
			expectEqual(t, options.Connectors[0].Listen.Address, "127.0.0.1:7001")
			expectEqual(t, options.Store.Journal, filepath.Join(path, "../../data/kahadb.godwit/journal"))
			expectEqual(t, options.Files, []string{path, filepath.Join(path, "../credentials.properties"), filepath.Join(path, "../jetty.xml")})
		})
	}
}

func TestEveryProblemIsReportedAtItsLine(t *testing.T) {
	result := loadXML(t, `<beans><broker
		perssitent="false"
		advisorySupport="maybe"
		brokerName="${no.such.name}">
		<plugins><bean class="com.example.AuditPlugin"/></plugins>
		<plugins/>
		<networkConnectors><networkConnector uri="tcp://b:1"/></networkConnectors>
		<persistenceAdapter><kahaDB/>
			<memoryPersistenceAdapter/></persistenceAdapter>
		<destinationPolicy><policyMap><policyEntries>
			<policyEntry memoryLimit="1mb"/>
			<policyEntry queue=">" topic=">" memoryLimit="1.5 gb"/>
		</policyEntries></policyMap></destinationPolicy>
		<systemUsage>plenty</systemUsage>
		<destinationInterceptors><ref bean="nothing"/></destinationInterceptors>
	</broker>
	<camelContext/>
	<broker/></beans>`)
	expectFindings(t, result.Refused,
		`2 perssitent: .*did you mean persistent\?`, `3 advisorySupport: "maybe"`, `4 brokerName: .*-D no.such.name=VALUE`,
		`5 com.example.AuditPlugin: a Java class`, `6 plugins: .*on line 5`, `7 uri: write it as static`,
		`9 memoryPersistenceAdapter: .*already has kahaDB`, `11 policyEntry: it applies to nothing`,
		`12 memoryLimit: "1.5 gb" is not a size`, `14 systemUsage: .*not text`, `15 ref: .*"nothing"`, `17 camelContext`, `18 broker`)
}

func TestFilesThatAreNoConfigurationAreRefused(t *testing.T) {
	for xml, want := range map[string]string{
		"":                                 "0 XML: .*exactly one element",
		"name=value":                       "0 XML: .*exactly one element",
		"<beans/>":                         "1 beans: there is no <broker>",
		"<broker>\n<plugins>\n</broker>":   "3 XML: .*closed by",
		"<broker>\n<plugins>":              "2 XML: unexpected EOF",
		"<broker\nname='a&hunter2'/>":      `2 XML: an & starts no known entity; write a plain one as &amp;$`,
		"<?xml encoding='elvish'?><beans>": "0 the file: .*elvish",
		strings.Repeat("<a>", 1000):        "1 a: .*nested",
		strings.Repeat(" ", maxBytes+1):    "0 the file: .*larger than 16 MiB",
		"<!DOCTYPE broker [<!ENTITY a 'x'><!ENTITY b '&a;&a;'>]><broker/>":                                                      "1 XML: the entity b",
		"<!DOCTYPE broker [<!ENTITY a SYSTEM 'http://example.invalid/a'>]><broker>&a;</broker>":                                 "1 XML: .*only local files",
		"<!DOCTYPE broker [<!ENTITY a SYSTEM 'activemq.xml'>]><broker>&a;</broker>":                                             "1 broker: .*nested",
		"<!DOCTYPE broker [<!ENTITY a '" + strings.Repeat("x", 1e4) + "'>]><broker>" + strings.Repeat("&a;", 1e4) + "</broker>": "1 XML: .*larger than",
		"<beans><import resource='activemq.xml'/><broker/></beans>":                                                             "1 import: .*imports itself",
		"<beans><import resource='gone.xml'/><broker/></beans>":                                                                 "1 import: .*gone.xml",
	} {
		expectFindings(t, loadXML(t, xml).Refused, want)
	}
	expectFindings(t, Load(Source{File: filepath.Join(t.TempDir(), "gone.xml")}).Refused, "0 the file: .*gone.xml")
}

func TestImportsEntitiesAndBeansFormOneConfiguration(t *testing.T) {
	path := files{
		"activemq.xml": `<!DOCTYPE beans [<!ENTITY name "joined"> <!ENTITY ports SYSTEM "parts/ports.xml">]>
			<beans><import resource="parts/beans.xml"/>
			<broker brokerName="&name;" persistenceAdapter="#store">
				<destinationPolicy><ref bean="policies"/></destinationPolicy>
				<transportConnectors>&ports;</transportConnectors>
			</broker></beans>`,
		"parts/ports.xml": `<transportConnector uri="tcp://127.0.0.1:1"/><transportConnector uri="nio://127.0.0.1:2"/>`,
		"parts/store.xml": `<beans><bean id="store" class="org.apache.activemq.store.kahadb.KahaDBPersistenceAdapter">
			<property name="directory" value="/var/store"/></bean></beans>`,
		"parts/beans.xml": `<beans><import resource="store.xml"/>
			<bean id="policies" class="org.apache.activemq.broker.region.policy.PolicyMap"><property name="policyEntries"><list>
				<bean class="org.apache.activemq.broker.region.policy.PolicyEntry">
					<property name="queue"><value>A</value></property><property name="deadLetterStrategy" ref="drop"/>
				</bean>
			</list></property></bean>
			<discarding id="drop"/></beans>`,
	}.write(t)
	options := accepted(t, Load(Source{File: path}))
	expectEqual(t, options.Broker.Name, "joined")
	expectEqual(t, options.Store.Journal, "/var/store.godwit/journal")
	expectEqual(t, options.Broker.Policies[0].Pattern.Path, "A")
	expectEqual(t, options.Broker.Policies[0].Policy.DeadLetters.Discard, true)
	expectEqual(t, len(options.Connectors), 2)
	expectEqual(t, len(options.Files), 4)
}

func TestAProblemInAnIncludedFileNamesThatFile(t *testing.T) {
	result := Load(Source{File: files{
		"activemq.xml": `<!DOCTYPE broker [<!ENTITY more SYSTEM "more.xml">]><broker>&more;</broker>`, "more.xml": "\n\n<plugin/>",
	}.write(t)})
	expectFindings(t, result.Refused, "3 plugin: .*plugins")
	expectEqual(t, filepath.Base(result.Refused[0].Place()), "more.xml:3")
}

func TestPlaceholdersComeFromDefinesThenFilesThenTheEnvironment(t *testing.T) {
	const configurer = `<bean class="org.springframework.beans.factory.config.PropertyPlaceholderConfigurer">
		<property name="locations"><list><value>a.properties</value><value>classpath:b.properties</value></list></property>%s</bean>`
	plain := fmt.Sprintf(configurer, "")
	for _, name := range []string{"defined", "filed", "exported"} {
		t.Setenv(name, "environment")
	}
	for _, c := range []struct{ beans, text, want, refusal string }{
		{beans: plain, text: "${defined} ${filed} ${exported} ${twice}", want: "command file environment second"},
		{beans: plain, text: "${unset:a:b} ${unset:${filed}} ${unset:}${${pointer}} ${nested} ${open", want: "a:b file file file! ${open"},
		{beans: fmt.Sprintf(configurer, `<property name="systemPropertiesModeName" value="SYSTEM_PROPERTIES_MODE_OVERRIDE"/>`), text: "${filed}", want: "environment"},
		{beans: fmt.Sprintf(configurer, `<property name="properties"><props><prop key="own">x</prop></props></property>`), text: "${own}", want: "x"},
		{beans: fmt.Sprintf(configurer, `<property name="properties"><value>own=x</value></property>`), text: "${own}", want: "x"},
		{beans: `<context:property-placeholder location="a.properties, b.properties"/>`, text: "${filed} ${twice}", want: "environment second"},
		{beans: fmt.Sprintf(configurer, `<property name="systemPropertiesMode" value="2"/>`), text: "${filed}", want: "environment"},
		{beans: `<property-placeholder location="a.properties" system-properties-mode="FALLBACK"/>`, text: "${filed}", want: "file"},
		{
			beans: `<util:properties id="p" location="a.properties"><prop key="own">x</prop></util:properties>` +
				`<property-placeholder location="b.properties" properties-ref="p"/>`, text: "${own} ${pointer} ${twice}", want: "x filed second",
		},
		{beans: `<property-placeholder location="gone"/>`, text: "${defined}", want: "command"},
		{beans: `<property-placeholder location="gone" ignore-resource-not-found="true"/>`, text: "${unset:open}", want: "open"},
		{beans: `<property-placeholder location="gone"/>`, text: "${unset:open}", refusal: ".*gone does not exist"},
		{beans: plain, text: "${loop}", refusal: `the value of \${loop}`},
		{beans: plain, text: "${password}", refusal: `the value of \${password} holds a placeholder that is not set, or that leads back to it$`},
		{beans: plain, text: `#{systemProperties.defined} #{ systemEnvironment["defined"] } #{defined}`, want: "command environment command"},
		{beans: plain, text: `#{environment["exported"]} #{T(java.lang.System).getenv("${pointer}")} #{open`, want: "environment environment #{open"},
		{beans: plain, text: `#{systemProperties.filed ?: "${filed}"} #{systemEnvironment.unset?:7}`, want: "file 7"},
		{beans: plain, text: "${unset:#{defined}}", refusal: "a placeholder may not hold"},
		{beans: plain, text: "#{systemProperties.exported}", refusal: ".*-D exported=VALUE"},
		{beans: plain, text: "#{exported}", refusal: ".*only look up"},
		{beans: plain, text: "#{1024 * 1024}", refusal: ".*only look up"},
	} {
		result := Load(Source{Defines: map[string]string{"defined": "command"}, File: files{
			"activemq.xml": "<beans><broker brokerId='" + c.text + "'/>" + c.beans + "</beans>",
			"a.properties": "defined=file\nfiled=file\ntwice=first\npointer=filed\nnested=${filed}!\nloop=${loop}${loop}\npassword=pa${ss}",
			"b.properties": "twice: second",
		}.write(t)})
		if c.refusal != "" {
			expectFindings(t, result.Refused, "1 brokerId: "+c.refusal)
		} else {
			expectEqual(t, accepted(t, result).Broker.ID, c.want)
		}
	}
}

func TestPlaceholdersCannotGrowWithoutBound(t *testing.T) {
	defines := map[string]string{"p0": strings.Repeat("x", 1000)}
	for i := 1; i < 40; i++ {
		defines[fmt.Sprint("p", i)] = fmt.Sprintf("${p%d}${p%[1]d}", i-1)
	}
	result := Load(Source{File: files{"activemq.xml": "<broker brokerId='${p39}'/>"}.write(t), Defines: defines})
	expectFindings(t, result.Refused, "1 brokerId: .*larger than")
}
