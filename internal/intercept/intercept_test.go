package intercept_test

import (
	"testing"

	"github.com/godwit-mq/godwit/internal/destination"
	"github.com/godwit-mq/godwit/internal/intercept"
	"github.com/godwit-mq/godwit/internal/message"
	"github.com/godwit-mq/godwit/internal/protocol/openwire/wire"
	"github.com/godwit-mq/godwit/internal/security"
	"github.com/godwit-mq/godwit/internal/selector"
	"github.com/godwit-mq/godwit/internal/testkit"
)

func queue(name string) destination.Name { return destination.Parse(name, destination.Queue) }

func compose(header message.Header) *message.Message {
	header.ID = message.ID{Producer: message.ClientID{Connection: "ID:test", Session: 1, Value: 1}, Sequence: 1}
	return testkit.Must(wire.Format.Compose(message.Content{Header: header}))
}

func rejecting(pattern, condition string) *intercept.Interceptor {
	rule := intercept.Rule{Pattern: queue(pattern), Selector: testkit.Must(selector.Parse(condition)), Reject: "no"}
	return testkit.Must(intercept.New(intercept.Settings{Rules: []intercept.Rule{rule}}))
}

func TestAMessageWithoutARuleIsLeftAloneWithoutAllocating(t *testing.T) {
	in := rejecting("orders.>", "")
	m := compose(message.Header{Destination: queue("prices.eu.fruit")})
	allocations := testing.AllocsPerRun(100, func() {
		if got, more, err := in.Apply(intercept.Sender{}, m, 0); got != m || more != nil || err != nil {
			t.Fatal(got, more, err)
		}
	})
	if allocations > 0 {
		t.Errorf("%v allocations", allocations)
	}
}

func TestAConditionSeesTheDestinationWhateverTheSenderClaims(t *testing.T) {
	in := rejecting(">", "JMSDestination = 'queue://closed'")
	for _, header := range []message.Header{{Destination: queue("open,closed")}, {Destination: queue("closed"), OriginalDestination: queue("open")}} {
		_, _, err := in.Apply(intercept.Sender{}, compose(header), 0)
		testkit.ErrorIs(t, err, security.ErrDenied)
	}
}
