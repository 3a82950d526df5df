package config

import (
	"path/filepath"
	"testing"

	"github.com/godwit-mq/godwit/internal/security/securitytest"
	"github.com/godwit-mq/godwit/internal/testkit"
)

func TestTheHTTPPortOpensOnlyWhenItIsAskedFor(t *testing.T) {
	plain := files{"activemq.xml": "<broker/>"}.write(t)
	jetty := files{"activemq.xml": `<beans><broker/><import resource="jetty-spring.xml"/></beans>`}.write(t)
	for _, c := range []struct{ file, flag, address string }{
		{"", "", "127.0.0.1:8161"}, {"", "off", ""}, {"", ":9000", ":9000"},
		{plain, "", ""}, {plain, "http://[::1]:0/", "[::1]:0"},
		{jetty, "", "127.0.0.1:8161"}, {jetty, "off", ""}, {jetty, "0.0.0.0:80", "0.0.0.0:80"},
	} {
		expectEqual(t, accepted(t, Load(Source{File: c.file, HTTP: c.flag})).HTTP.Address, c.address)
	}
	for _, flag := range []string{"8161", "host", "host:http", "host:65536", "tcp://host:1", "http://user@host:1", "host:1/path"} {
		expectFindings(t, Load(Source{HTTP: flag}).Refused, "0 --http: .*HOST:PORT")
	}
}

func TestTheCommandsLookForThePasswordWhereTheBrokerKeepsIt(t *testing.T) {
	file := files{"activemq.xml": `<broker persistent="false" dataDirectory="/elsewhere"/>`}.write(t)
	for _, source := range []Source{{}, {Data: "here"}, {File: file}, {File: file, Data: "here"}} {
		source.HTTP = ":0"
		expectEqual(t, accepted(t, Load(source)).HTTP.PasswordFile, testkit.Must(source.PasswordFile()))
	}
}

func TestHTTPSNeedsAKey(t *testing.T) {
	file := files{"activemq.xml": "<broker/>", "key.pem": securitytest.NewIdentity(t, "localhost", nil).PEM()}.write(t)
	source := Source{File: file, HTTP: "https://:8162"}
	expectFindings(t, Load(source).Refused, "0 --http: .*key")
	source.Defines = map[string]string{"javax.net.ssl.keyStore": filepath.Join(file, "../key.pem")}
	options := accepted(t, Load(source))
	expectEqual(t, options.HTTP.Secure, true)
	expectEqual(t, len(options.Keys.Identities), 1)
}
