package config

import (
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/godwit-mq/godwit/internal/security/securitytest"
	"github.com/godwit-mq/godwit/internal/testkit"
)

// eachPage runs a test on the text of each page of the manual.
func eachPage(t *testing.T, test func(t *testing.T, path, text string)) {
	t.Helper()
	for _, pattern := range []string{"../../*.md", "../../*/*.md", "../../docs/*/*.md"} {
		for _, path := range testkit.Must(filepath.Glob(pattern)) {
			t.Run(strings.TrimPrefix(filepath.ToSlash(path), "../../"), func(t *testing.T) {
				test(t, path, string(testkit.Must(os.ReadFile(path))))
			})
		}
	}
}

var (
	codeBlock = regexp.MustCompile("(?s)```.*?```")
	codeSpan  = regexp.MustCompile("`[^`\n]*`")
	link      = regexp.MustCompile(`\]\(([^)#]*)#?([^)]*)\)`)
	heading   = regexp.MustCompile(`(?m)^#+ (.*)`)
	noAnchor  = regexp.MustCompile(`[^\pL\pN_ -]`)
	example   = regexp.MustCompile("(?s)```xml\n(<(\\w+).*?)```")
)

func anchorsOf(page string) (anchors []string) {
	for _, found := range heading.FindAllStringSubmatch(codeBlock.ReplaceAllString(page, ""), -1) {
		anchors = append(anchors, strings.ReplaceAll(noAnchor.ReplaceAllString(strings.ToLower(found[1]), ""), " ", "-"))
	}
	return anchors
}

func TestTheManualsLinksLeadSomewhere(t *testing.T) {
	anchors := map[string][]string{}
	eachPage(t, func(t *testing.T, path, text string) {
		for _, found := range link.FindAllStringSubmatch(codeSpan.ReplaceAllString(codeBlock.ReplaceAllString(text, ""), ""), -1) {
			target, anchor := path, found[2]
			if strings.Contains(found[1], "://") {
				continue
			} else if found[1] != "" {
				target = filepath.Join(filepath.Dir(path), found[1])
			}
			if _, err := os.Stat(target); err != nil {
				t.Error(err)
			} else if anchor != "" {
				if anchors[target] == nil {
					anchors[target] = anchorsOf(string(testkit.Must(os.ReadFile(target))))
				}
				if !slices.Contains(anchors[target], anchor) {
					t.Errorf("%s has no heading for #%s", target, anchor)
				}
			}
		}
	})
}

// parents has, for an element that an example starts with, the one that belongs around it. For any other that is the broker.
var parents = map[string]string{
	"beans": "", "bean": "beans", "broker": "beans", "transportConnector": "transportConnectors", "kahaDB": "persistenceAdapter",
	"redeliveryPlugin": "plugins", "policyEntry": "policyEntries", "policyEntries": "policyMap", "policyMap": "destinationPolicy",
}

func wholeFile(first, xml string) string {
	parent, known := parents[first]
	if !known {
		parent = "broker"
	} else if parent == "" {
		return xml
	}
	return wholeFile(parent, "<"+parent+">"+xml+"</"+parent+">")
}

func TestTheManualsExamplesAreHonoured(t *testing.T) {
	identity := securitytest.NewIdentity(t, "broker", nil)
	keys, authority := files{"activemq.xml": identity.PEM()}.write(t), files{"activemq.xml": identity.CertificatePEM()}.write(t)
	supplied := strings.NewReplacer("broker.p12", keys, "/etc/mq/ca.pem", authority)
	defines := map[string]string{"javax.net.ssl.keyStore": keys}
	for _, name := range []string{"BRIDGE_PASSWORD", "REPLICA_SECRET", "MQ_DB_PASSWORD", "app.password", "store.password"} {
		defines[name] = "a long and secret text"
	}
	eachPage(t, func(t *testing.T, _, text string) {
		for _, found := range example.FindAllStringSubmatch(text, -1) {
			if first := found[2]; first != "presence" && first != "headers" { // Those are XMPP's.
				file := files{"activemq.xml": wholeFile(first, supplied.Replace(found[1]))}.write(t)
				result := Load(Source{File: file, Data: t.TempDir(), Defines: defines})
				expectFindings(t, slices.Concat(result.Refused, result.Ignored))
			}
		}
	})
}
