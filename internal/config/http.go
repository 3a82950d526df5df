package config

import (
	"cmp"
	"errors"
	"net"
	"os"
	"strconv"
	"strings"

	"github.com/godwit-mq/godwit/internal/server"
	"github.com/godwit-mq/godwit/internal/web/access"
)

// UsualHTTP is where ActiveMQ's console listens.
const UsualHTTP = "127.0.0.1:8161"

// ParseHTTP reads the value of --http: HOST:PORT, after an optional http:// or https://.
func ParseHTTP(text string) (address string, secure bool, _ error) {
	address, secure = strings.CutPrefix(strings.TrimSuffix(text, "/"), "https://")
	if !secure {
		address = strings.TrimPrefix(address, "http://")
	}
	_, port, err := net.SplitHostPort(address)
	if _, notNumber := strconv.ParseUint(port, 10, 16); err != nil || notNumber != nil || strings.ContainsAny(address, "/@?#") {
		return "", false, errors.New("write it as HOST:PORT or https://HOST:PORT")
	}
	return address, secure, nil
}

// roleRules give the broker's users their roles on the HTTP port.
func (l *loader) roleRules() []rule {
	roles := &l.Options.HTTP.Roles
	return []rule{
		commaList("administratorGroups", &roles.Administrators, "The groups that have each [role](http.md#roles-and-rights) on the HTTP port."),
		commaList("viewerGroups", &roles.Viewers, likewise),
		commaList("monitorGroups", &roles.Monitors, likewise),
	}
}

// openHTTP sets the options of the HTTP port. The command line's wish comes before the file's.
func (l *loader) openHTTP(source Source) {
	if l.jetty != nil && source.HTTP != "off" {
		l.http = l.readJetty(l.jetty)
	}
	wanted := cmp.Or(source.HTTP, l.http)
	if wanted == "" || wanted == "off" {
		return
	}
	at := &node{name: "--http", file: source.File}
	address, secure, err := ParseHTTP(wanted)
	l.refuse(at, cmp.Or(err, l.checkTLS(at, &server.Connector{Secure: secure})))
	l.Options.HTTP = server.HTTP{
		Address: address, Secure: secure, PasswordFile: access.PasswordFile(l.defines["activemq.data"]),
		AdminPassword: os.Getenv(access.AdminVariable), ViewerPassword: os.Getenv(access.ViewerVariable),
		MonitorPassword: os.Getenv(access.MonitorVariable), Roles: l.Options.HTTP.Roles, Realm: l.Options.HTTP.Realm,
		SecondAdmin:         cmp.Or(source.variable(webUserVariable), source.variable(webAdminVariable)),
		SecondAdminPassword: cmp.Or(source.variable(webPasswordVariable), source.variable(webAdminPasswordVariable)),
	}
}

// PasswordFile returns where a broker with this source keeps its generated password. It reads no file.
func (s Source) PasswordFile() (string, error) {
	var p placeholders
	err := p.define(s)
	return access.PasswordFile(p.defines["activemq.data"]), err
}
