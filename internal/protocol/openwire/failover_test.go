package openwire_test

import (
	"strings"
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

// ActiveMQ-CPP sends the type of a one-phase commit for the second phase too.
func TestAPreparedBranchTakesAOnePhaseCommitFromAnyConnection(t *testing.T) {
	for _, committer := range []string{"a", "recoverer"} {
		f := start(t)
		s, prepare := f.logInRaw("a"), step(wire.Prepare)
		prepare.Base = asking
		s.write(append(f.work("a"), f.frame(prepare)...))
		if vote, ok := s.next().(*wire.IntegerResponse); !ok || vote.Result != 0 {
			t.Fatalf("the vote is %+v", vote)
		}
		f.expectEmpty(f.logIn("early"), "orders")
		if committer != "a" {
			s = f.logInRaw(committer)
		}
		s.ask(step(wire.CommitOnePhase))
		f.expectOrders("a")
	}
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

// failOver logs in as a client that has been connected before, with a consumer.
func (f *fixture) failOver(consumer info.Consumer) socket {
	f.Helper()
	s := f.greet(wire.Offer{})
	s.ask(&wire.ConnectionInfo{
		Connection: info.Connection{ID: "a", ClientID: "a", User: "raw"}, Password: passwordOf("raw"), FailoverReconnect: true,
	})
	consumer.ID = message.ClientID{Connection: "a", Session: 1, Value: 1}
	s.write(f.frame(&wire.ConsumerInfo{Consumer: consumer}))
	return s
}

// play writes the commands of a transaction, numbered from 10. A gap skips a number, and so does each closing of a
// producer that is replayed. It returns the number of the last, which alone asks for an answer.
func (f *fixture) play(s socket, id info.Transaction, script string) (number int32) {
	f.Helper()
	operations := map[string]byte{"begin": wire.Begin, "end": wire.End, "prepare": wire.Prepare,
		"commit": wire.CommitOnePhase, "commitPrepared": wire.CommitTwoPhase}
	words := strings.Fields(script)
	number = 9
	for i, word := range words {
		number++
		head := wire.Base{CommandID: number, ResponseRequired: i == len(words)-1}
		switch word {
		case "gap":
		case "send":
			s.write(f.order("a", head, id))
		case "closed":
			s.write(f.frame(&wire.RemoveInfo{What: wire.RemoveProducer, ID: message.ClientID{Connection: "a", Session: 1, Value: 1}}))
		case "resume":
			s.write(f.frame(&wire.ConsumerControl{Base: head}))
		default:
			s.write(f.frame(&wire.TransactionInfo{Base: head, Transaction: id, Operation: operations[word]}))
		}
	}
	return number
}

func TestAReplayIsRolledBackOnlyIfACommandThatIsMissingMayBeAnAck(t *testing.T) {
	local := info.Transaction{Connection: "a", Local: 1}
	consumer, browser := info.Consumer{Destination: named("in")}, info.Consumer{Destination: named("in"), Browser: true}
	advisories := info.Consumer{Destination: named("topic://ActiveMQ.Advisory.TempQueue")}
	for _, test := range []struct {
		id       info.Transaction
		consumer info.Consumer
		script   string
		succeeds bool
	}{
		{local, consumer, "begin send closed commit", true},
		{local, consumer, "begin send gap closed commit", false},
		{local, consumer, "begin gap send commit", false}, // An individual acknowledgement is sent at once.
		{local, consumer, "begin gap resume send commit", true},
		{local, browser, "begin send gap commit", true},
		{branch, consumer, "begin send gap end prepare", false},
		{branch, consumer, "begin send gap end commit", false},
		{branch, consumer, "begin gap end prepare", false},
		{branch, consumer, "begin send gap end closed prepare", false},
		{branch, consumer, "begin send end gap commit", true},
		{branch, consumer, "begin send closed end commit", true},
		{branch, advisories, "begin send gap end commit", true},
		{branch, consumer, "begin send end prepare commitPrepared", true},
		{branch, consumer, "begin send gap end prepare commitPrepared", true},
	} {
		t.Run(test.script, func(t *testing.T) {
			f := start(t)
			s := f.failOver(test.consumer)
			last := f.play(s, test.id, test.script)
			for answered := false; !answered; {
				switch answer := s.next().(type) {
				case *wire.Response:
					answered = answer.Correlation == last
					if answered && !test.succeeds {
						t.Fatal("it succeeded")
					}
				case *wire.IntegerResponse:
					if answer.Correlation == last {
						t.Fatal("the prepare succeeded")
					}
				case *wire.ExceptionResponse:
					answered = true
					if test.succeeds || !strings.Contains(answer.Exception.Message, "lost in the failover") {
						t.Fatal(answer.Exception)
					}
				}
			}
			if test.succeeds {
				f.expectOrders("a")
			} else {
				f.expectOrders()
			}
		})
	}
}
