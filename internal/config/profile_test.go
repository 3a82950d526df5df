package config

import "testing"

func TestAFileCountsOnlyInItsProfiles(t *testing.T) {
	const active, fallback = "spring.profiles.active", "spring.profiles.default"
	type defines = map[string]string
	for _, c := range []struct {
		profile, variable string
		defines           defines
		counts            bool
	}{
		{profile: "", counts: true},
		{profile: "a"},
		{profile: "default", counts: true},
		{profile: "default", defines: defines{active: "a"}},
		{profile: "a", defines: defines{active: "x, a"}, counts: true},
		{profile: "a", defines: defines{fallback: "a"}, counts: true},
		{profile: "a", defines: defines{fallback: "a", active: "b"}},
		{profile: "a", variable: "a", counts: true},
		{profile: "a", variable: "a", defines: defines{active: "b"}},
		{profile: "x;y a,z", variable: "a", counts: true},
		{profile: "!a", counts: true},
		{profile: "!a", variable: "a"},
		{profile: "a &amp; b", variable: "a", counts: true},
		{profile: "a|b", variable: "a"},
		{profile: "${x}", variable: "a", defines: defines{"x": "a"}},
	} {
		t.Setenv("SPRING_PROFILES_ACTIVE", c.variable)
		result := Load(Source{Defines: c.defines, File: files{
			"activemq.xml": `<beans><kahaDB id="store" directory="/usual"/><import resource="more.xml"/><broker persistenceAdapter="#store"/></beans>`,
			"more.xml":     `<beans profile="` + c.profile + `"><kahaDB id="store" directory="/other"/></beans>`,
		}.write(t)})
		if counts := accepted(t, result).Store.Foreign[0] == "/other"; counts != c.counts {
			t.Errorf("%+v: the store is in %s", c, result.Options.Store.Foreign[0])
		} else if counts {
			expectFindings(t, result.Ignored, "1 kahaDB: .*the same id")
		} else {
			expectFindings(t, result.Ignored, "1 beans: none of its profiles is active")
		}
	}
}

func TestNestedBeansAreSkippedAsInActiveMQ(t *testing.T) {
	result := loadXML(t, `<beans><broker brokerName="outer"/>
		<beans profile="default"><broker brokerName="inner"/><camelContext/></beans></beans>`)
	expectEqual(t, accepted(t, result).Broker.Name, "outer")
	expectFindings(t, result.Ignored, "2 beans: ActiveMQ too skips")
	expectFindings(t, loadXML(t, `<beans><beans><broker/></beans></beans>`).Refused, "1 beans: there is no <broker>")
}
