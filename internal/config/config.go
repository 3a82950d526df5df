// Package config reads ActiveMQ's activemq.xml into the options of a server. No other package knows the XML.
//
// Loading has three steps. xml.go reads each file into a tree of nodes, in which attributes and child elements look
// alike, and spring.go rewrites Spring's <bean> and <property> into that same form. beans.go then reads the top level:
// imports, placeholder sources and beans. Last, rule.go walks the broker's node beside tables of rules.
//
// A table is a function that returns rules bound to the fields that they set. A rule honours, ignores or refuses one
// name, and a name without a rule is refused, so nothing is passed over in silence. reference_test.go prints the same
// tables as the manual's list of settings. A problem never ends the walk, so that one run reports them all.
//
// To add a setting, add a rule to its element's table, and run "go test ./internal/config -update".
// A finding may quote a name, a number or a size, but never free text or a URI, which could hold a secret.
package config

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strconv"

	"github.com/godwit-mq/godwit/internal/core/policy"
	"github.com/godwit-mq/godwit/internal/hook"
	"github.com/godwit-mq/godwit/internal/server"
)

// Limits on a configuration, with all the files that it names.
const (
	maxBytes    = 16 << 20
	maxFiles    = 256
	maxDepth    = 64
	maxSettings = 1 << 18
)

// Source is what the command line says about a configuration.
type Source struct {
	// File is empty for the built-in configuration.
	File string
	// Data, unless it is empty, is ${activemq.data}.
	Data string
	// HTTP, unless it is empty, is the address of the HTTP port, or "off".
	HTTP string
	// Defines are placeholders that take precedence over all others.
	Defines map[string]string
	// WithoutActiveMQVariables leaves ACTIVEMQ_DATA and its kin unread, for a broker within a program that they are not meant for.
	WithoutActiveMQVariables bool
	// Hooks, unless they are nil, are those that the program was built with.
	Hooks *hook.Hooks
}

// Result is a configuration. If anything is Refused, only the Files of its Options may be used.
type Result struct {
	Options          server.Options
	Ignored, Refused []Finding
}

// Err is nil if the Options can be served.
func (r Result) Err() error {
	switch len(r.Refused) {
	case 0:
		return nil
	case 1:
		return errors.New("the configuration has 1 problem")
	}
	return fmt.Errorf("the configuration has %d problems", len(r.Refused))
}

// Finding is a setting that is not honoured.
type Finding struct {
	File string
	// Line is 0 if the finding is about the whole file.
	Line    int
	Setting string
	// Text is the reason for ignoring it, or the problem and its remedy.
	Text string
}

// Place gives the file and the line as editors read them.
func (f Finding) Place() string {
	if f.Line == 0 {
		return f.File
	}
	return f.File + ":" + strconv.Itoa(f.Line)
}

// loader is the state of one Load.
type loader struct {
	Result
	placeholders
	// beans are the top-level elements that have an id.
	beans map[string]*node
	// autowiring has the default-autowire of each file.
	autowiring map[string]bool
	// checks run after the walk, for settings that depend on each other in any order.
	checks []func()
	// http is the address of the HTTP port, if the configuration asks for one.
	http string
	// jetty is nil unless a jetty*.xml is imported.
	jetty  *jettyFile
	amazon amazonSigns
	// loginPlugin is the last authentication plugin so far.
	loginPlugin *node
	// memoryUsage is that element, if the file has it.
	memoryUsage *node
	// hasSSLContext is set if the broker has that element.
	hasSSLContext bool
	// What has been used of the limits.
	bytes, files, settings int
}

func newLoader() *loader {
	return &loader{Result: Result{Options: server.Options{Broker: policy.DefaultSettings()}}, beans: map[string]*node{}, autowiring: map[string]bool{}}
}

// Load reads a configuration. It opens no socket and writes no file.
func Load(source Source) Result {
	l := newLoader()
	l.Options.URIs = URIs{}
	whole := &node{name: "the file", file: source.File}
	if err := l.define(source); err != nil {
		l.refuse(whole, err)
	} else if source.File == "" {
		l.http = UsualHTTP
		l.walk(builtIn(), l.brokerScope(whole))
	} else {
		l.readBeans(whole)
		l.standInForAmazonMQ(whole)
	}
	l.requireConnectionLogin()
	l.acceptTokens()
	l.openHTTP(source)
	for _, check := range l.checks {
		check()
	}
	if len(l.Refused) == 0 {
		l.refuse(&node{name: "the hooks", file: "the program"}, source.Hooks.Install(&l.Options.Broker))
	}
	l.refuse(variableNode("ActiveMQ's variables"), l.checkStoreStays())
	l.Ignored, l.Refused = inOrder(l.Ignored), inOrder(l.Refused)
	return l.Result
}

// builtIn is the broker that runs without a file.
func builtIn() *node {
	connectors := &node{name: "transportConnectors"}
	for _, c := range []struct{ name, uri string }{
		{"openwire", "auto://127.0.0.1:61616"}, {"amqp", "amqp://127.0.0.1:5672"}, {"stomp", "stomp://127.0.0.1:61613"},
		{"mqtt", "mqtt://127.0.0.1:1883"}, {"ws", "ws://127.0.0.1:61614"},
	} {
		members := []*node{{name: "name", text: c.name}, {name: "uri", text: c.uri}}
		connectors.members = append(connectors.members, &node{name: "transportConnector", members: members})
	}
	return &node{name: "broker", members: []*node{connectors}}
}

func inOrder(findings []Finding) []Finding {
	slices.SortStableFunc(findings, func(a, b Finding) int { return cmp.Or(cmp.Compare(a.File, b.File), a.Line-b.Line) })
	return slices.Compact(findings)
}

func (l *loader) ignore(at *node, reason string) {
	l.Ignored = append(l.Ignored, Finding{at.file, at.line, at.name, reason})
}

// refuse reports the problem, unless it is nil.
func (l *loader) refuse(at *node, problem error) {
	if problem != nil {
		l.Refused = append(l.Refused, Finding{at.file, at.line, at.name, problem.Error()})
	}
}

// later reports at a node the problem that check finds once the whole configuration has been read.
func (l *loader) later(at *node, check func() error) {
	l.checks = append(l.checks, func() { l.refuse(at, check()) })
}

// readFile returns the contents of a file that is part of the configuration, and lists it to be watched for changes.
func (l *loader) readFile(path string) ([]byte, error) {
	if l.files++; l.files > maxFiles {
		return nil, fmt.Errorf("the configuration reads more than %d files", maxFiles)
	}
	if !slices.Contains(l.Options.Files, path) {
		l.Options.Files = append(l.Options.Files, path)
	}
	file, err := os.Open(filepath.Clean(path))
	if err != nil {
		return nil, err
	}
	data, err := io.ReadAll(io.LimitReader(file, maxBytes+1))
	return data, errors.Join(err, file.Close(), l.spend(len(data)))
}

// spend counts bytes that were read, or made by expanding entities and placeholders.
func (l *loader) spend(bytes int) error {
	if l.bytes += bytes; l.bytes > maxBytes {
		return fmt.Errorf("the configuration is larger than %d MiB, with its files, entities and placeholders", maxBytes>>20)
	}
	return nil
}
