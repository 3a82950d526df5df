package amqp_test

import (
	"math"
	"strconv"
	"testing"
	"time"

	client "github.com/Azure/go-amqp"

	"github.com/godwit-mq/godwit/internal/protocol/amqp/wire"
)

var refusals = map[string]struct {
	state        wire.State
	deadLettered bool
}{
	"rejected":      {wire.State{Outcome: wire.Rejected}, true},
	"undeliverable": {wire.State{Outcome: wire.Modified, Undeliverable: true}, true},
	"failed":        {wire.State{Outcome: wire.Modified, Failed: true}, false},
	"released":      {wire.State{Outcome: wire.Released}, false},
}

// refuseInTransaction receives the message "job", and gives it an outcome in a new transaction.
func (f *fixture) refuseInTransaction(state wire.State, settled bool) (p *peer, tx []byte) {
	f.user().send("in", "job")
	p = f.peer(wireOpen, 100)
	p.attachSender(9, wire.Terminus{Coordinator: true})
	p.attachReceiver(1, "in")
	p.put(credit(1, 0, 1))
	job := p.expectBody("job")
	state.Transaction = p.control(0, declare).Transaction
	p.put(&wire.Disposition{Receiver: true, First: job, Last: job, Settled: settled, State: state})
	return p, state.Transaction
}

func TestARollbackUndoesEveryOutcome(t *testing.T) {
	for name, refusal := range refusals {
		t.Run(name, func(t *testing.T) {
			f := start(t)
			p, tx := f.refuseInTransaction(refusal.state, false)
			p.control(1, discharge(tx, 1))
			f.user().expectQueue("in") // The receiver still holds it.
			p.put(&wire.Detach{Handle: 1})
			get[*wire.Detach](p)
			f.user().expectQueue("in", "job")

			p, tx = f.refuseInTransaction(refusal.state, true)
			p.control(1, discharge(tx, 1))
			f.user().expectQueue("in", "job")

			p, _ = f.refuseInTransaction(refusal.state, true)
			p.put(new(wire.Close))
			get[*wire.Close](p)
			f.user().expectQueue("in", "job")
			f.user().expectQueue("ActiveMQ.DLQ")
		})
	}
}

func TestAnOutcomeTakesEffectAtTheCommit(t *testing.T) {
	for name, refusal := range refusals {
		t.Run(name, func(t *testing.T) {
			f := start(t)
			p, tx := f.refuseInTransaction(refusal.state, false)
			p.expectQuiet(1, 100)
			f.user().expectQueue("in")
			f.user().expectQueue("ActiveMQ.DLQ")
			if settled := p.control(1, discharge(tx, 0)); settled.Outcome != refusal.state.Outcome {
				t.Errorf("it was settled with %+v", settled)
			}
			p.expectAccepted(1)
			full, empty := "in", "ActiveMQ.DLQ"
			if refusal.deadLettered {
				full, empty = empty, full
			}
			f.user().expectQueue(full, "job")
			f.user().expectQueue(empty)
		})
	}
}

func TestADelayMayBeANumberOfAnyType(t *testing.T) {
	u := start(t).user()
	const day = 86_400_000
	tomorrow := time.Now().UnixMilli() + day
	for _, annotations := range []client.Annotations{
		{"x-opt-delivery-delay": day + 0.5}, {"x-opt-delivery-delay": float32(day)}, {"x-opt-delivery-delay": uint64(day)},
		{"x-opt-delivery-period": day + 0.5}, {"x-opt-delivery-time": float64(tomorrow) + 0.5}, {"x-opt-delivery-time": strconv.FormatInt(tomorrow, 10)},
	} {
		u.post("q", &client.Message{Value: "later", Annotations: annotations})
	}
	u.post("q", &client.Message{Value: "later", ApplicationProperties: map[string]any{"AMQ_SCHEDULED_DELAY": day + 0.5}})
	u.expectQueue("q")

	u.post("q", &client.Message{Value: "twice", Annotations: client.Annotations{"x-opt-delivery-period": 1.5, "x-opt-delivery-repeat": 1.0}})
	u.accept(u.receiver("q", client.ReceiverOptions{}), "twice", "twice")
}

func TestADelayThatIsNoNumberIsRefused(t *testing.T) {
	u := start(t).user()
	for _, key := range []string{"x-opt-delivery-time", "x-opt-delivery-delay", "x-opt-delivery-period", "x-opt-delivery-repeat"} {
		for _, value := range []any{math.NaN(), math.Inf(1), 1e300, uint64(math.MaxUint64), true, "soon", []byte{1}} {
			m := &client.Message{Value: "never", Annotations: client.Annotations{"x-opt-delivery-period": 1}}
			m.Annotations[key] = value
			u.refused(u.sender("q").Send(u.ctx, m, nil), client.ErrCondInvalidField)
		}
	}
	u.expectQueue("q")
}
