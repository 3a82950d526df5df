package config

import (
	"cmp"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/godwit-mq/godwit/internal/security/securitytest"
	"github.com/godwit-mq/godwit/internal/testkit"
)

// supplement is what a file from the wild takes from its surroundings, and what is refused even then.
type supplement struct {
	defines map[string]string
	// tokens has pairs of a pattern, and what a start-up script or an operator would put in its place.
	tokens   []string
	files    files
	refusals []string
}

const javaClass = ": .*a Java class"

func supplements(keys string) map[string]supplement {
	const routes = `<beans><routeContext id="routes"/></beans>`
	login := func(name, module string) files {
		return files{"login.config": name + " { org.apache.activemq.jaas." + module + "; };", "users": "ann=CN=ann", "groups": "users=ann"}
	}
	userFiles := func(kind string) string {
		return strings.ReplaceAll(` required KIND.user="users" KIND.group="groups"`, "KIND", "org.apache.activemq.jaas."+kind)
	}
	jvmKeys := map[string]string{"javax.net.ssl.keyStore": keys, "activemq.brokername": "ecs"}
	withBridges := login("activemq-domain", "PropertiesLoginModule"+userFiles("properties"))
	withBridges["bridges.xml"] = `<networkConnectors><networkConnector uri="static:(tcp://peer.invalid:61616)"/></networkConnectors>`
	return map[string]supplement{
		"alfresco-arkcase-ssl": {tokens: []string{`key-store-file|/etc/ssl/certs/java/cacerts`, keys}},
		"amazonmq-workshop": {defines: jvmKeys, files: files{"users.json": amazonUsers},
			tokens: []string{`(?s)masterslave:\(\s+- Fn::.*?\)`, "masterslave:(ssl://a.invalid:1,ssl://b.invalid:1)"}},
		"assimbly": {defines: map[string]string{
			"dovetail.keyStore": keys, "dovetail.trustStore": keys, "dovetail.keyStorePassword": "p", "dovetail.trustStorePassword": "p",
		}},
		"camel-fedora": {tokens: []string{`camel/(indexing|auditing|fixity|triplestore|solr|plastron)\.xml`, "none.xml"},
			files: files{"camel/routes.xml": routes, "none.xml": "<beans/>"}, refusals: []string{
				"144 .*" + javaClass, "152 java.net.URL" + javaClass, "166 camelContext: .*Camel", "1 routeContext: .*Camel",
			}},
		"cert-auth-stomp": {
			tokens: []string{`\$\{activemq.base}/conf/broker\.[kt]s`, keys},
			files:  login("activemq-certificate", "TextFileCertificateLoginModule"+userFiles("textfiledn")),
		},
		"cursors-old": {
			defines:  map[string]string{"env.machine": "a", "env.persistent_dir": "/data", "internal.ip": "127.0.0.1", "private.port.0": "1"},
			refusals: []string{"38 .*ServiceDiscoveryPlugin" + javaClass, "42 .*JmxAnnouncePlugin" + javaClass},
		},
		"fuse-mqtt":                 {defines: map[string]string{"broker-name": "a", "data": "/data"}},
		"jdbc-lease-entity-include": {tokens: []string{"CREATE_DB_TABLES|SCHEDULER_SUPPORT", "true"}, files: withBridges},
		"jdbc-statements": {defines: map[string]string{
			"BROKER_NAME": "a", "MYSQL_HOST": "db.invalid", "MYSQL_DB": "d", "MYSQL_USERNAME": "u", "MYSQL_PASSWORD": "p",
		}},
		"ldap-authz-6x": {tokens: []string{
			`#+ LDAP_HOST #+`, "ldap.invalid", `#+ \w+_(PORT|INTERVAL|HEAP|USAGE) #+`, "70", `#+ \w+_MAPPING #+`, "false", `#+ LDAP_\w+ #+`, "dc=test",
		}, files: login("LDAPLogin", `LDAPLoginModule required connectionURL="ldap://ldap.invalid:389" connectionUsername="cn=admin"
			connectionPassword=p userBase="dc=test" userSearchMatching="(uid={0})" roleBase="dc=test" roleName=cn roleSearchMatching="(member={0})"`)},
		"leveldb-hub":        {tokens: []string{`%zk.str%`, "zk.invalid:2181", `%broker.name%`, "hub.invalid", `%\w+\.\w+%`, "3"}},
		"network-kubernetes": {defines: map[string]string{"HOSTNAME": "a"}, refusals: []string{"44 uri: k8s" + javaClass}},
		"network-migration":  {defines: map[string]string{"NETWORK_URL": "peer.invalid:61616"}},
		"network-ssl-jaas": {
			defines: map[string]string{"HOSTNAME": "a"}, tokens: []string{`/etc/amq-secret-volume/amq-broker\.[kt]s`, keys},
			refusals: []string{"106 uri: dns" + javaClass, "112 uri: dns" + javaClass, "131 .*NetworkConnectorPlugin" + javaClass},
		},
		"opennms":           {refusals: []string{"40 .*OpenNMSJaasBrokerPlugin" + javaClass}},
		"plugins-ecs":       {defines: jvmKeys},
		"ssl-kahadb-docker": {tokens: []string{`/opt/activemq/conf/ssl/\w+\.\w+`, keys}},
	}
}

// The files in the wild are other people's, so they are not part of the repository. They are only read, never served.
func TestFilesFromTheWildAreRefusedOnlyForJavaCode(t *testing.T) {
	paths, err := filepath.Glob(filepath.Join(cmp.Or(os.Getenv("GODWIT_CONFIGS"), "../../../shared/configs"), "*.xml"))
	if err != nil || len(paths) == 0 {
		t.Skip("there is no collection of real files beside the repository, or in GODWIT_CONFIGS")
	}
	keys := files{"activemq.xml": securitytest.NewIdentity(t, "broker", nil).PEM()}.write(t)
	all := supplements(keys)
	for _, path := range paths {
		name := strings.TrimSuffix(filepath.Base(path), ".xml")
		t.Run(name, func(t *testing.T) {
			s, text := all[name], string(testkit.Must(os.ReadFile(path)))
			for i := 0; i < len(s.tokens); i += 2 {
				text = regexp.MustCompile(s.tokens[i]).ReplaceAllLiteralString(text, s.tokens[i+1])
			}
			folder := files{"activemq.xml": text}
			maps.Copy(folder, s.files)
			expectFindings(t, Load(Source{File: folder.write(t), Defines: s.defines}).Refused, s.refusals...)
		})
	}
}

func TestAmazonMQsConnectorNeedsNoURI(t *testing.T) {
	const xml = `<broker><sslContext><sslContext keyStore="keys.pem"/></sslContext>
		<transportConnectors><transportConnector name="openwire"/></transportConnectors></broker>`
	folder := files{"activemq.xml": xml, "users.json": amazonUsers, "keys.pem": securitytest.NewIdentity(t, "broker", nil).PEM()}
	connector := accepted(t, Load(Source{File: folder.write(t)})).Connectors[0]
	expectEqual(t, connector.Scheme+"://"+connector.Listen.Address, "ssl://0.0.0.0:61617")
}

func TestOnlyTheLastDestinationPolicyCounts(t *testing.T) {
	const policy = `<destinationPolicy><policyMap><policyEntries><policyEntry queue="%s"/></policyEntries></policyMap></destinationPolicy>`
	result := loadXML(t, fmt.Sprintf("<broker>"+policy+"\n"+policy+"</broker>", "first", "last"))
	expectFindings(t, result.Ignored, "1 destinationPolicy: it is given again")
	expectEqual(t, accepted(t, result).Broker.Policies, accepted(t, loadXML(t, fmt.Sprintf("<broker>"+policy+"</broker>", "last"))).Broker.Policies)
}
