package xmpp_test

import (
	"testing"

	"github.com/godwit-mq/godwit/internal/security/directory"
	"github.com/godwit-mq/godwit/internal/server"
)

func TestALoginThatCannotBeCheckedIsATemporaryFailure(t *testing.T) {
	f := start(t, guarded, func(o *server.Options) { o.Broker.Security.Authorizer = new(directory.Rights) })
	c := f.dial().open(header)
	c.expect("PLAIN")
	c.say(plain("ada", "sesame")).expect("<failure", "<temporary-auth-failure")
}
