package config

// This file supplies what Amazon MQ keeps outside a broker's configuration: its ports and its users.

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"unicode/utf8"

	"github.com/godwit-mq/godwit/internal/security"
)

const (
	amazonUsersFile = "users.json"
	amazonOpenWire  = "ssl://0.0.0.0:61617"
	seeAmazonPage   = "see docs/guides/amazon-mq.md"
)

// amazonConnectors are the endpoints of every Amazon MQ broker, OpenWire's first.
var amazonConnectors = []struct{ name, uri string }{
	{"openwire", amazonOpenWire}, {"amqp", "amqp+ssl://0.0.0.0:5671"}, {"stomp", "stomp+ssl://0.0.0.0:61614"},
	{"mqtt", "mqtt+ssl://0.0.0.0:8883"}, {"wss", "wss://0.0.0.0:61619"},
}

// amazonSigns are the marks of a file from Amazon MQ.
type amazonSigns struct {
	// bare is set if the root is <broker>, standalone if the XML declaration says so, and namesOpenWire if that connector has no uri.
	bare, standalone, namesOpenWire bool
}

// standInForAmazonMQ opens Amazon's ports if the file is from there. As there, they all need TLS and a login.
func (l *loader) standInForAmazonMQ(whole *node) {
	users := filepath.Join(l.defines["activemq.conf"], amazonUsersFile)
	_, missing := os.Stat(users)
	named, signs := len(l.Options.Connectors), l.amazon
	// A broker within a program needs no port, so the declaration alone is too weak a sign there.
	declared := signs.standalone && !l.source.WithoutActiveMQVariables
	fromAmazon := signs.bare && (named == 1 && signs.namesOpenWire || named == 0 && (declared || missing == nil))
	if !fromAmazon {
		return
	}
	at := &node{name: "Amazon MQ's connectors", file: whole.file}
	for _, c := range amazonConnectors[named:] {
		at.members = []*node{{name: "name", file: at.file, text: c.name}, {name: "uri", file: at.file, text: c.uri}}
		l.walk(at, l.connectorScope(at))
	}
	if missing == nil {
		l.readAmazonUsers(users)
	}
	l.later(at, func() error {
		if l.Options.Broker.Security.Authenticator == nil && missing != nil {
			return fmt.Errorf("they need logins, which Amazon keeps outside the file; list the users in %s (%s), "+
				"or name other connectors in <transportConnectors>", users, seeAmazonPage)
		}
		return nil
	})
}

// amazonUser is a user as Amazon's create-broker takes it, or as its describe-user gives it with a password added.
type amazonUser struct {
	Username, Password string
	Groups             []string
	ConsoleAccess      bool
	// These say nothing that a login needs.
	BrokerID, ReplicationUser, Pending json.RawMessage
}

func (l *loader) readAmazonUsers(path string) {
	at := &node{name: "users", file: path}
	data, err := l.readFile(path)
	if err != nil {
		l.refuse(at, err)
		return
	}
	listed, line, err := parseAmazonUsers(data)
	if err != nil {
		at.line = line
		l.refuse(at, err)
		return
	}
	var users []security.User
	for _, u := range listed {
		password, err := security.ParsePassword(u.Password)
		if err != nil {
			l.refuse(at, fmt.Errorf("the password of %q: %w", u.Username, err))
			continue
		}
		if u.ConsoleAccess {
			l.ignore(&node{name: "ConsoleAccess", file: path}, "the console has its own rules for who may log in; see docs/reference/http.md")
		}
		users = append(users, security.User{Principal: security.Principal{Name: u.Username, Groups: u.Groups}, Password: password})
		// Amazon allows no password on a network connector, and takes that of the user.
		for i := range l.Options.Networks {
			bridge := &l.Options.Networks[i]
			switch {
			case bridge.User != u.Username || bridge.Password != "":
			case password.IsHashed():
				l.refuse(at, fmt.Errorf("a networkConnector logs in as %q, of whose password there is only a hash; give it a password", u.Username))
			default:
				bridge.Password = u.Password
			}
		}
	}
	if l.Options.Broker.Security.Authenticator != nil {
		l.refuse(at, errors.New("the configuration has an authentication plugin too; keep one of the two"))
		return
	}
	l.Options.Broker.Security.Authenticator = security.NewUsers(users, nil)
}

// parseAmazonUsers returns the line of an error, if it is known. The error quotes no password.
func parseAmazonUsers(data []byte) (users []amazonUser, line int, err error) {
	const form = `write it as [{"Username": "app", "Password": "...", "Groups": ["apps"]}]`
	if data, err = toUTF8(data); err != nil {
		return nil, 0, err
	}
	if !utf8.Valid(data) {
		return nil, 0, errors.New("it is not in UTF-8; save it as that")
	}
	lineAt := func(offset int64) int { return 1 + bytes.Count(data[:min(offset, int64(len(data)))], []byte("\n")) }
	decoder := json.NewDecoder(bytes.NewReader(data))
	decoder.DisallowUnknownFields()
	err = decoder.Decode(&users)
	if syntax, ok := errors.AsType[*json.SyntaxError](err); ok {
		return nil, lineAt(syntax.Offset), errors.New("it is not JSON; " + form)
	}
	if mistyped, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
		return nil, lineAt(mistyped.Offset), errors.New("a value is of the wrong kind; " + form)
	}
	if err != nil {
		return nil, 0, fmt.Errorf("%w; %s", err, form)
	}
	if _, err := decoder.Token(); !errors.Is(err, io.EOF) {
		return nil, lineAt(decoder.InputOffset()), errors.New("something follows the list; put all users in one")
	}
	return users, 0, checkAmazonUsers(users)
}

func checkAmazonUsers(users []amazonUser) error {
	if len(users) == 0 {
		return errors.New("it lists no user, so nobody could log in")
	}
	named := map[string]bool{}
	for i, u := range users {
		switch {
		case u.Username == "" || u.Password == "":
			return fmt.Errorf("user %d needs a Username and a Password", i+1)
		case named[u.Username]:
			return fmt.Errorf("%q is listed twice; keep one of the two", u.Username)
		}
		named[u.Username] = true
	}
	return nil
}
