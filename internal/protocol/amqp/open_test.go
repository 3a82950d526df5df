package amqp_test

import (
	"strings"
	"testing"

	client "github.com/Azure/go-amqp"

	"github.com/godwit-mq/godwit/internal/server"
)

func TestTheOpenFrameNamesTheProductAndThePrefixesOfAddresses(t *testing.T) {
	f := start(t)
	_, address, _ := strings.Cut(f.server.URLs()[0], "://")
	conn, err := client.Dial(f.ctx, "amqp://"+address, &client.ConnOptions{SASLType: client.SASLTypeAnonymous()})
	f.must(err)
	if got := conn.Properties(); got["queue-prefix"] != "queue://" || got["topic-prefix"] != "topic://" {
		t.Errorf("the properties are %v", got)
	}
	if got := conn.Properties(); got["product"] != "Godwit" || got["version"] != server.Version() || got["platform"] != "Go" {
		t.Errorf("the properties are %v", got)
	}
	f.must(conn.Close())
}
