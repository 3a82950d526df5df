package wsn_test

import (
	"net/http"
	"testing"

	"github.com/godwit-mq/godwit/internal/security/directory"
	"github.com/godwit-mq/godwit/internal/server"
)

func TestALoginThatCannotBeCheckedIsUnavailableAndNotUnauthorized(t *testing.T) {
	f := start(t, func(o *server.Options) { o.Broker.Security.Authorizer = new(directory.Rights) })
	if status, _ := f.post(atBroker, envelope("CreatePullPoint", "")); status != http.StatusServiceUnavailable {
		t.Errorf("the status is %d", status)
	}
}
