package amqp_test

import (
	"testing"

	client "github.com/Azure/go-amqp"
)

func TestOnlyAResendOfQpidJMSIsDroppedAsADuplicate(t *testing.T) {
	const qpid, own = "qpid-jms:sender:ID:client:1:2:3:q", "ID:client:1:2:3-1"
	for name, test := range map[string]struct {
		link, address, transformer string
		first, second              any
		dropped                    bool
	}{
		"a resend":                   {qpid, "q", "jms", own, own, true},
		"a resend that stays raw":    {qpid, "q", "raw", own, own, true},
		"an anonymous producer's":    {"qpid-jms:sender:ID:client:1:2:3:null", "", "jms", own, own, true},
		"with a connectionIDPrefix":  {"qpid-jms:sender:client:1:2:3:q", "q", "jms", own, own, true},
		"the next message":           {qpid, "q", "jms", own, "ID:client:1:2:3-2", false},
		"another producer's id":      {qpid, "q", "jms", "ID:client:1:2:4-1", "ID:client:1:2:4-1", false},
		"an id that is passed on":    {"relay", "q", "jms", own, own, false},
		"an application's own id":    {qpid, "q", "jms", "order-1", "order-1", false},
		"an id that is not a string": {qpid, "q", "jms", uint64(1), uint64(1), false},
		"an id without a number":     {qpid, "q", "jms", "ID:client:1:2:3-", "ID:client:1:2:3-", false},
		"no id":                      {qpid, "q", "jms", nil, nil, false},
	} {
		t.Run(name, func(t *testing.T) {
			f := start(t, func(s setup) { s.AMQP.Transformer = test.transformer })
			for _, id := range []any{test.first, test.second} {
				u, m := f.user(), durable("pay")
				m.Properties = &client.MessageProperties{MessageID: id, To: new("q")}
				sender, err := u.NewSender(f.ctx, test.address, &client.SenderOptions{Name: test.link})
				f.must(err)
				f.must(sender.Send(f.ctx, m, nil))
			}
			if test.dropped {
				f.user().expectQueue("q", "pay")
			} else {
				f.user().expectQueue("q", "pay", "pay")
			}
		})
	}
}
