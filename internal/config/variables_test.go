package config

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/godwit-mq/godwit/internal/testkit"
)

// setVariables sets each NAME=value, after ACTIVEMQ_.
func setVariables(t *testing.T, assignments ...string) {
	t.Helper()
	for _, assignment := range assignments {
		name, value, _ := strings.Cut(assignment, "=")
		t.Setenv("ACTIVEMQ_"+name, value)
	}
}

func TestActiveMQsVariablesNameItsFolders(t *testing.T) {
	file := files{"activemq.xml": "<broker/>"}.write(t)
	conf := filepath.Dir(file)
	parent := filepath.Dir(conf)
	for variables, want := range map[string][]string{ // conf, home, base, data
		"DATA=":                        {conf, parent, parent, filepath.Join(parent, "data")},
		"HOME=/h":                      {conf, "/h", "/h", "/h/data"},
		"HOME=/h BASE=/b/ CONF=/c":     {"/c", "/h", "/b", "/b/data"},
		"BASE=/b DATA=/d DATA_DIR=/no": {conf, parent, "/b", "/d"},
		"CONFIG_DIR=/c DATA_DIR=/d":    {"/c", parent, parent, "/d"},
	} {
		t.Run(variables, func(t *testing.T) {
			setVariables(t, strings.Fields(variables)...)
			got := testkit.Must(Source{File: file}.systemProperties())
			for i, name := range []string{"conf", "home", "base", "data"} {
				expectEqual(t, got["activemq."+name], testkit.Must(filepath.Abs(want[i])))
			}
		})
	}
}

func TestTheCommandLineComesBeforeActiveMQsVariables(t *testing.T) {
	data := t.TempDir()
	setVariables(t, "DATA="+t.TempDir(), `OPTS=-Xmx1G -Dfirst="a b" '-Dsecond=c' -Dthird=no`)
	file := files{"activemq.xml": `<broker brokerId="${first}-${second}-${third}"/>`}.write(t)
	options := accepted(t, Load(Source{File: file, Data: data, Defines: map[string]string{"third": "d"}}))
	expectEqual(t, []string{options.DataDirectory, options.Broker.ID}, []string{data, "a b-c-d"})
	expectEqual(t, accepted(t, Load(Source{})).DataDirectory, testkit.Must(filepath.Abs("data")))
}

func TestVariablesMayNotLeadAwayFromAJournalInUse(t *testing.T) {
	source := Source{File: files{"activemq.xml": "<broker/>"}.write(t)}
	use := func() {
		t.Helper()
		expectEqual(t, os.MkdirAll(filepath.Join(Load(source).Options.Store.Journal, "segment"), 0o700), nil)
	}
	use()
	setVariables(t, "DATA="+t.TempDir())
	expectFindings(t, Load(source).Refused, "0 ActiveMQ's variables: they put the journal in")
	use()
	accepted(t, Load(source))
}

func TestTheImagesVariablesTurnLoginsOn(t *testing.T) {
	setVariables(t, "CONNECTION_USER=ann", "CONNECTION_PASSWORD=a/${b}&")
	own := files{"credentials.properties": "activemq.username=system\nactivemq.password=manager", "activemq.xml": `<beans>
		<property-placeholder location="credentials.properties"/>` + plugins(`<simpleAuthenticationPlugin><users>
		<authenticationUser username="${activemq.username}" password="${activemq.password}" groups="staff"/></users></simpleAuthenticationPlugin>`) + "</beans>"}
	for file, want := range map[string]string{"": "ann", files{"activemq.xml": "<broker/>"}.write(t): "ann", own.write(t): "ann staff"} {
		logins := accepted(t, Load(Source{File: file})).Broker.Security.Authenticator
		for _, c := range [][3]string{{"ann", "a/${b}&", want}, {"ann", "", ""}, {"", "", ""}, {"system", "manager", ""}} {
			expectLogin(t, logins, c[0], c[1], c[2])
		}
	}
	expectEqual(t, accepted(t, Load(Source{WithoutActiveMQVariables: true})).Broker.Security.Authenticator, nil)
	open := plugins(`<simpleAuthenticationPlugin anonymousAccessAllowed="true"/>`)
	expectFindings(t, loadXML(t, open).Refused, "0 ACTIVEMQ_CONNECTION_USER: .*admits clients without one")
	setVariables(t, "CONNECTION_PASSWORD=")
	expectFindings(t, Load(Source{}).Refused, "0 ACTIVEMQ_CONNECTION_USER: it needs a password")
}

func TestPercentOfJvmHeapIsOfActiveMQsHeap(t *testing.T) {
	const xml = `<broker adjustUsageLimits="false"><systemUsage><systemUsage>
		<memoryUsage><memoryUsage percentOfJvmHeap="70"/></memoryUsage></systemUsage></systemUsage></broker>`
	for _, c := range []struct {
		memory, options string
		heap            int64
	}{
		{"", "", 1 << 30},
		{"-Xms64M -Xmx2G", "", 2 << 30},
		{"-Xmx2G", "-Xmx1g -Xmx512m -XX:MaxRAMPercentage=75.0", 512 << 20},
		{"", "-XX:MaxHeapSize=1000000", 1_000_000},
	} {
		setVariables(t, "OPTS_MEMORY="+c.memory, "OPTS="+c.options)
		expectEqual(t, accepted(t, loadXML(t, xml)).Broker.Limits.MemoryBytes, c.heap/100*70)
	}
	setVariables(t, "OPTS=-Xmxlots")
	expectFindings(t, loadXML(t, xml).Refused, `2 memoryUsage: the heap size "lots"`)
}

func TestTheDefaultMemoryUsageShrinksInASmallContainer(t *testing.T) {
	for process, want := range map[int64]int64{1000 << 20: 400 << 20, 100 << 20: 40 << 20, 8 << 30: 1 << 30} {
		l := newLoader()
		l.fitMemory(process)
		expectEqual(t, l.Options.Broker.Limits.MemoryBytes, want)
	}
}

func FuzzJVMOptions(f *testing.F) {
	f.Add(`-Xmx1G -Da="b c" 'd`)
	f.Fuzz(func(t *testing.T, text string) {
		setVariables(t, "OPTS="+strings.ReplaceAll(text, "\x00", ""))
		if heap, err := (Source{File: "activemq.xml"}).heapBytes(); err == nil && heap < 0 {
			t.Errorf("the heap is %d bytes", heap)
		}
	})
}
