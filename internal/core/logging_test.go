package core

import (
	"log/slog"
	"strings"
	"testing"

	"github.com/godwit-mq/godwit/internal/core/policy"
	"github.com/godwit-mq/godwit/internal/info"
	"github.com/godwit-mq/godwit/internal/message"
	"github.com/godwit-mq/godwit/internal/testkit"
)

func TestEachLoggedLineAboutAMessageNamesItItsDestinationAndItsCorrelationID(t *testing.T) {
	scenario(t, nil, func(t *testing.T, r *rig) {
		var log testkit.Log
		log.ShowOnFailure(t)
		c := r.connect("ann")
		c.rest()
		r.Logger = log.Logger(slog.LevelInfo)
		r.settings.Plugins.Logging = policy.Logging{Consumers: true, Producers: true, Internal: true}
		r.reload()
		c.send(2, "q", func(m *message.Content) { m.CorrelationID = "order\n7" })
		consumer := c.consume("q", 2)
		got := consumer.take()
		consumer.acknowledge(info.Transaction{}, got[0])
		consumer.Reject(&c.turn, rangeOf(got[1]), "poison")
		c.rest()
		for text, i := range map[string]int{"received a message": 0, "dispatched a message": 0, "a message was acknowledged": 0, "a message died": 1} {
			line := `msg="` + text + `" id=` + got[i].Message.MessageID() + ` destination=queue://q correlationID="order\n7" `
			same(t, line, strings.Count(log.String(), line), 1)
		}
	})
}
