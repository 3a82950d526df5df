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

// work returns what a connection sends for its part of the branch: one message, with the connection's id as its body.
func (f *fixture) work(connection string) []byte {
	f.Helper()
	content := text("orders", connection)
	content.ID = message.ID{Producer: message.ClientID{Connection: connection, Session: 1, Value: 1}, Sequence: 1}
	m, err := wire.Format.Compose(content)
	f.must(err)
	frames, err := new(wire.Encoder).AppendSend(f.frame(step(wire.Begin)), m, wire.Base{}, branch, wire.NewestVersion)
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
