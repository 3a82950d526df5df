package openwire_test

import (
	"testing"

	"github.com/godwit-mq/godwit/internal/info"
	"github.com/godwit-mq/godwit/internal/message"
	"github.com/godwit-mq/godwit/internal/protocol/openwire/wire"
)

var branch = info.Transaction{XA: true, Format: 1, Global: "global", Branch: "branch"}

func step(operation byte) *wire.TransactionInfo {
	return &wire.TransactionInfo{Transaction: branch, Operation: operation}
}

// work returns what a connection sends for its part of the branch.
func (f *fixture) work(connection string) []byte {
	f.Helper()
	return append(f.frame(step(wire.Begin)), f.order(connection, wire.Base{}, branch)...)
}

// order returns the send of a message from a connection's first session, with the connection's id as its body.
func (f *fixture) order(connection string, head wire.Base, id info.Transaction) []byte {
	f.Helper()
	content := text("orders", connection)
	content.ID = message.ID{Producer: message.ClientID{Connection: connection, Session: 1, Value: 1}, Sequence: 1}
	m, err := wire.Format.Compose(content)
	f.must(err)
	frames, err := new(wire.Encoder).AppendSend(nil, m, head, id, wire.NewestVersion)
	f.must(err)
	return frames
}

func (f *fixture) expectOrders(bodies ...string) {
	f.Helper()
	conn := f.logIn("reader")
	consumer := f.subscribe(conn, "orders")
	for _, body := range bodies {
		f.must(conn.Acknowledge(f.expect(consumer, body)))
	}
	f.must(consumer.Close())
	f.expectEmpty(conn, "orders")
}

func TestABranchThatIsReplayedUpToItsCommitSucceedsAndIsStoredOnce(t *testing.T) {
	f := start(t)
	prepare, commit := step(wire.Prepare), step(wire.CommitTwoPhase)
	prepare.Base, commit.Base = asking, asking
	replay := f.work("a")
	for _, command := range []wire.Command{prepare, commit, new(wire.Response)} {
		replay = append(replay, f.frame(command)...)
	}
	for range 2 {
		s := f.logInRaw("a")
		s.write(replay)
		if vote, ok := s.next().(*wire.IntegerResponse); !ok || vote.Result != 0 {
			t.Fatalf("the prepare was not answered first, with a vote to commit: %+v", vote)
		}
		if _, ok := s.next().(*wire.Response); !ok {
			t.Fatal("the commit failed")
		}
		s.ask(new(wire.FlushCommand))
	}
	f.expectOrders("a")
}

func TestASharedBranchStaysWholeWhenEitherConnectionFailsOver(t *testing.T) {
	for _, dropped := range []string{"first", "second"} {
		t.Run(dropped, func(t *testing.T) {
			f := start(t)
			var s socket
			for _, connection := range []string{"first", "second", dropped} {
				s = f.logInRaw(connection)
				s.write(f.work(connection))
				s.ask(step(wire.End))
			}
			s.ask(step(wire.CommitOnePhase))
			f.expectOrders("first", "second")
		})
	}
}

func TestAReplayedTransactionCommitsUnlessItMayHaveLostAnAck(t *testing.T) {
	const relaying, other = 1, 2
	for name, test := range map[string]struct {
		reconnected, sends, missesCommand bool
		consumerSession                   int64
		closesProducer, commits           bool
	}{
		"a relay":                          {true, true, true, relaying, false, false},
		"a relay that closes its producer": {true, true, true, relaying, true, false},
		"a consumer":                       {true, false, true, relaying, false, false},
		"no command is missing":            {true, true, false, relaying, false, true},
		"another command came between":     {true, true, false, relaying, true, true},
		"only another session consumes":    {true, true, true, other, false, true},
		"there was no failover":            {false, true, true, relaying, false, true},
	} {
		t.Run(name, func(t *testing.T) {
			f := start(t)
			s, id := f.greet(wire.Offer{}), info.Transaction{Connection: "a", Local: 1}
			s.ask(&wire.ConnectionInfo{
				Connection: info.Connection{ID: "a", ClientID: "a", User: "raw"}, Password: passwordOf("raw"), FailoverReconnect: test.reconnected,
			})
			s.ask(&wire.ConsumerInfo{Consumer: info.Consumer{
				ID: message.ClientID{Connection: "a", Session: test.consumerSession, Value: 1}, Destination: named("in"), Prefetch: 1,
			}})
			number := int32(10)
			s.write(f.frame(&wire.TransactionInfo{Base: wire.Base{CommandID: number}, Transaction: id, Operation: wire.Begin}))
			if test.sends {
				number++
				s.write(f.order("a", wire.Base{CommandID: number}, id))
			}
			if test.missesCommand {
				number++
			}
			if test.closesProducer {
				number++
				s.write(f.frame(&wire.RemoveInfo{
					Base: wire.Base{CommandID: number}, What: wire.RemoveProducer, ID: message.ClientID{Connection: "a", Session: relaying, Value: 1},
				}))
			}
			s.write(f.frame(&wire.TransactionInfo{
				Base: wire.Base{CommandID: number + 1, ResponseRequired: true}, Transaction: id, Operation: wire.CommitOnePhase,
			}))
			switch refusal, refused := s.next().(*wire.ExceptionResponse); {
			case refused == test.commits:
				t.Fatalf("the commit was refused: %t", refused)
			case refused:
				f.refused(refusal.Exception, "TransactionRolledBackException")
				f.expectOrders()
			default:
				f.expectOrders("a")
			}
		})
	}
}
