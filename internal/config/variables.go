package config

// This file reads the environment variables of ActiveMQ's start script and of Apache's image.

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/godwit-mq/godwit/internal/security"
)

const (
	connectionUserVariable     = "ACTIVEMQ_CONNECTION_USER"
	connectionPasswordVariable = "ACTIVEMQ_CONNECTION_PASSWORD"
	webUserVariable            = "ACTIVEMQ_WEB_USER"
	webPasswordVariable        = "ACTIVEMQ_WEB_PASSWORD"
	// Testcontainers for Go gives the same login under these names.
	webAdminVariable         = "ACTIVEMQ_WEB_ADMIN_NAME"
	webAdminPasswordVariable = "ACTIVEMQ_WEB_ADMIN_PASSWORD"
)

// variable returns one of ActiveMQ's variables. As in its scripts, an empty one is not set.
func (s Source) variable(name string) string {
	if s.WithoutActiveMQVariables {
		return ""
	}
	return os.Getenv(name)
}

// shellWord is a run of characters in which a space has to be within quotes.
var shellWord = regexp.MustCompile(`(?:"[^"]*"|'[^']*'|\S)+`)

var quoted = regexp.MustCompile(`"([^"]*)"|'([^']*)'`)

// jvmOptions returns those that ActiveMQ would be started with. A later one overrides an earlier one.
func (s Source) jvmOptions() (options []string) {
	if s.File == "" {
		return nil
	}
	for _, name := range []string{"ACTIVEMQ_OPTS_MEMORY", "ACTIVEMQ_OPTS", "ACTIVEMQ_SSL_OPTS"} {
		for _, word := range shellWord.FindAllString(s.variable(name), -1) {
			options = append(options, quoted.ReplaceAllString(word, "$1$2"))
		}
	}
	return options
}

// systemProperties returns what ActiveMQ's start script would set with -D. Without a file there is no ActiveMQ to
// follow, and the folders are those of the working folder.
func (s Source) systemProperties() (map[string]string, error) {
	conf, err := filepath.Abs(filepath.Dir(s.File))
	if err != nil {
		return nil, err
	}
	base, home, data := conf, conf, ""
	if s.File != "" {
		base = cmp.Or(s.variable("ACTIVEMQ_BASE"), s.variable("ACTIVEMQ_HOME"), filepath.Dir(conf))
		home = cmp.Or(s.variable("ACTIVEMQ_HOME"), filepath.Dir(conf))
		data = cmp.Or(s.variable("ACTIVEMQ_DATA"), s.variable("ACTIVEMQ_DATA_DIR"))
		conf = cmp.Or(s.variable("ACTIVEMQ_CONF"), s.variable("ACTIVEMQ_CONFIG_DIR"), conf)
	}
	properties := map[string]string{}
	for _, option := range s.jvmOptions() {
		if definition, isProperty := strings.CutPrefix(option, "-D"); isProperty {
			name, value, _ := strings.Cut(definition, "=")
			properties[name] = value
		}
	}
	for name, folder := range map[string]string{
		"activemq.conf": conf, "activemq.base": base, "activemq.home": home, "activemq.data": cmp.Or(data, filepath.Join(base, "data")),
	} {
		if properties[name], err = filepath.Abs(folder); err != nil {
			return nil, err
		}
	}
	return properties, nil
}

// checkStoreStays refuses variables that lead away from the journal that the broker has been using without them:
// it would start empty, or import ActiveMQ's messages a second time.
func (l *loader) checkStoreStays() error {
	journal := l.Options.Store.Journal
	without := l.source
	without.WithoutActiveMQVariables = true
	var usual placeholders
	if err := usual.define(without); err != nil {
		return err
	}
	if maps.Equal(usual.defines, l.defines) || journal == "" || hasFiles(journal) {
		return nil
	}
	if other := Load(without).Options.Store.Journal; other != "" && hasFiles(other) {
		return fmt.Errorf("they put the journal in %s, but there is one in %s; unset them to go on with that, or move it", journal, other)
	}
	return nil
}

func hasFiles(folder string) bool {
	entries, _ := os.ReadDir(folder) // Opening the journal says what is wrong with its folder.
	return len(entries) > 0
}

// connectionCredential returns a placeholder of credentials.properties as Apache's image rewrites it: only while it is
// missing or has the stock value.
func (s Source) connectionCredential(name, written string) (value string, found bool) {
	user := s.variable(connectionUserVariable)
	switch {
	case user == "":
	case name == "activemq.username" && (written == "" || written == "system"):
		return user, true
	case name == "activemq.password" && (written == "" || written == "manager"):
		return s.variable(connectionPasswordVariable), true
	}
	return "", false
}

// requireConnectionLogin turns logins on, as Apache's image does, with one user who is in no group.
func (l *loader) requireConnectionLogin() {
	user, password := l.source.variable(connectionUserVariable), l.source.variable(connectionPasswordVariable)
	at, own := variableNode(connectionUserVariable), l.Options.Broker.Security.Authenticator
	switch {
	case user == "" && password == "":
	case user == "":
		l.ignore(variableNode(connectionPasswordVariable), "it turns no login on without "+connectionUserVariable)
	case password == "":
		l.refuse(at, errors.New("it needs a password; set "+connectionPasswordVariable))
	case len(l.Refused) > 0: // The file's plugin may be incomplete.
	case own != nil && admitsAnybody(own):
		l.refuse(at, errors.New("it asks for logins, but the file's authentication plugin admits clients without one; remove one of the two"))
	case own != nil:
		l.ignore(at, "the file's own authentication plugin decides; it can name this login as ${activemq.username} and ${activemq.password}")
	default:
		parsed, err := security.ParsePassword(password)
		if err != nil {
			l.refuse(variableNode(connectionPasswordVariable), err)
			return
		}
		only := security.User{Principal: security.Principal{Name: user}, Password: parsed}
		l.Options.Broker.Security.Authenticator = security.NewUsers([]security.User{only}, nil)
	}
}

// admitsAnybody opens no socket, as LDAP is not asked about a client without a name.
func admitsAnybody(logins security.Authenticator) bool {
	_, err := logins.Authenticate(security.Credentials{})
	return err == nil
}

// variableNode is where a finding about a variable is reported.
func variableNode(name string) *node { return &node{name: name, file: "the environment"} }
