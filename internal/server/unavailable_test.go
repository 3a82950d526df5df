package server

import (
	"fmt"
	"strings"
	"testing"

	"github.com/godwit-mq/godwit/internal/core/policy"
	"github.com/godwit-mq/godwit/internal/security"
	"github.com/godwit-mq/godwit/internal/security/directory"
)

// absentDirectory can check no login.
type absentDirectory struct{}

func (absentDirectory) Authenticate(security.Credentials) (*security.Principal, error) {
	return nil, fmt.Errorf("%w: ldap.internal is away", security.ErrUnavailable)
}

func TestALoginThatCannotBeCheckedIsATemporaryFailureOnEveryProtocol(t *testing.T) {
	words := map[string]string{"OpenWire": "JMSException", "STOMP": "try again later", "AMQP": "code 0x4", "MQTT": "0x88"}
	for _, checks := range []policy.Security{
		{Authenticator: absentDirectory{}},
		{Authenticator: doorman{}, Authorizer: new(directory.Rights)},
	} {
		ports, _ := serveSchemes(t, "auto", func(o *Options) { o.Broker.Security = checks })
		for _, protocol := range protocols {
			_, err := protocol.logIn(visit{T: t, port: ports["auto"], user: "ann", password: "please"})
			if told := fmt.Sprint(err); !strings.Contains(told, words[protocol.name]) || strings.Contains(told, "ldap.internal") {
				t.Errorf("%s: %s", protocol.name, told)
			}
		}
	}
}
