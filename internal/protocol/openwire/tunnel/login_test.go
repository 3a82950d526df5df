package tunnel

import (
	"testing"

	"github.com/godwit-mq/godwit/internal/protocol/openwire/wire"
)

func TestOnlyTheAnswerToALoginAdmitsAClient(t *testing.T) {
	asked := wire.Base{ResponseRequired: true}
	login, granted := &wire.ConnectionInfo{Base: asked}, new(wire.Response)
	for name, c := range map[string]struct {
		sent, answers []wire.Command
		want          bool
	}{
		"a login":               {[]wire.Command{new(wire.ConnectionControl), login}, []wire.Command{new(wire.BrokerInfo), granted}, true},
		"a refused login":       {[]wire.Command{login}, []wire.Command{new(wire.ExceptionResponse), granted}, false},
		"another request first": {[]wire.Command{&wire.ConnectionControl{Base: asked}, login}, []wire.Command{granted}, false},
	} {
		var watch loginWatch
		var admitted bool
		for _, command := range c.sent {
			watch.sent(frameOf(command))
		}
		for _, command := range c.answers {
			admitted = watch.admits(frameOf(command)) || admitted
		}
		if admitted != c.want {
			t.Errorf("%s: admitted is %t", name, admitted)
		}
	}
}
