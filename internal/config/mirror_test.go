package config

import (
	"testing"

	"github.com/godwit-mq/godwit/internal/server"
)

func TestAMirrorNamesItsRoleAndTheOtherSite(t *testing.T) {
	got := accepted(t, loadXML(t, `<broker><mirror role="mirror" otherSite="tcp://A:1, b:2" secret="s"/></broker>`)).Mirror
	expectEqual(t, got, &server.Mirror{Bind: "0.0.0.0:61620", OtherSite: []string{"a:1", "b:2"}, Secret: "s", FirstRole: "mirror"})
}

func TestAMirrorThatCannotWorkIsRefused(t *testing.T) {
	for _, xml := range []string{
		`<broker><mirror otherSite="a:1" secret="s"/></broker>`,
		`<broker><mirror role="source" secret="s"/></broker>`,
		`<broker><mirror role="source" otherSite="a:1"/></broker>`,
		`<broker><mirror role="source" otherSite="ssl://a:1" secret="s"/></broker>`,
		`<broker><mirror role="source" bind="a:1" otherSite="a:1" secret="s"/></broker>`,
		`<broker persistent="false"><mirror role="source" otherSite="a:1" secret="s"/></broker>`,
		`<broker deleteAllMessagesOnStartup="true"><mirror role="source" otherSite="a:1" secret="s"/></broker>`,
	} {
		if refused := loadXML(t, xml).Refused; len(refused) != 1 {
			t.Errorf("%s has the problems %v", xml, refused)
		}
	}
}
