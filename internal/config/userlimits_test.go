package config

import "testing"

func TestAUserLimitThatCannotWorkIsRefused(t *testing.T) {
	const logins = `<plugins><simpleAuthenticationPlugin anonymousAccessAllowed="true"/></plugins>`
	for limits, problem := range map[string]string{
		`<userLimit maxConnections="1"/>`:            "userLimit: it needs either a user or a group",
		`<userLimit user="a" group="b"/>`:            "userLimit: it needs either a user or a group",
		`<userLimit group="*"/>`:                     "userLimit: only a user can be",
		`<userLimit user="a"/><userLimit user="a"/>`: "userLimit: an earlier entry",
		`<userLimit user="a" maxSendRate="-1"/>`:     "maxSendRate: ",
		`<userLimit user="a" maxConsumers="many"/>`:  "maxConsumers: ",
	} {
		expectFindings(t, loadXML(t, "<broker><userLimits>"+limits+"</userLimits>"+logins+"</broker>").Refused, "1 "+problem)
	}
	const namesakes = `<userLimits><userLimit user="a" maxConnections="1"/><userLimit group="a" maxSendRate="5"/></userLimits>`
	expectFindings(t, loadXML(t, "<broker>"+namesakes+logins+"</broker>").Refused)
	expectFindings(t, loadXML(t, "<broker>"+namesakes+"</broker>").Refused, "1 userLimit: nobody logs in")
}
