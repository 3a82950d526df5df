package config

import (
	"os"
	"regexp"
	"testing"

	"github.com/godwit-mq/godwit/internal/route"
)

func FuzzLoad(f *testing.F) {
	for _, xml := range []string{
		"<broker>" + everyPolicy + "</broker>", "<broker>" + everyRoute + everyPlugin + "</broker>",
		`<!DOCTYPE beans [<!ENTITY a "b">]><beans><broker name="&a;${x:y}" plugins="#p"/><statisticsBrokerPlugin id="p"/></beans>`,
		`<beans profile="a,!b"><broker/><beans profile="c"/></beans>`, chainInItself, springForms, stringBeans, mergedLists, withFolderLocker("kahaDB", "lease-database-locker", "1"),
		withDataSource(startingWith("jdbc:mysql://db/mq?sessionVariables=a=';';b=1&options=-c", "SET synchronous_commit=off"), jdbcAdapter),
		`<broker><transportConnectors><transportConnector uri="tcp://[::1]:1? maximumConnections=%31"/></transportConnectors></broker>`,
		`<broker><systemUsage><systemUsage><storeUsage><storeUsage limit="1 g"/></storeUsage></systemUsage></systemUsage></broker>`,
		`<beans><property-placeholder><properties><value>a=\u00e4${b:c}</value></properties></property-placeholder><broker name="${a}"/></beans>`,
	} {
		f.Add(xml)
	}
	path := files{}.write(f)
	namesAFile := regexp.MustCompile(`SYSTEM|resource|location|Store\b|crlPath|jaas|\x00`)
	f.Fuzz(func(t *testing.T, xml string) {
		if namesAFile.MatchString(xml) {
			t.Skip("a made-up path could be any file of this machine")
		}
		if err := os.WriteFile(path, []byte(xml), 0o600); err != nil {
			t.Fatal(err)
		}
		result := Load(Source{File: path})
		for _, finding := range append(result.Refused, result.Ignored...) {
			if finding.File == "" || finding.Text == "" {
				t.Errorf("a finding says too little: %+v", finding)
			}
		}
		if result.Err() != nil {
			return
		}
		if _, err := route.New(result.Options.Broker.Routes); err != nil {
			t.Errorf("the routes were accepted: %v", err)
		}
		if store := result.Options.Store; store.Memory == (store.Journal != "") {
			t.Errorf("the store is %+v", store)
		}
	})
}
