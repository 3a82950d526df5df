package export

import (
	"slices"
	"strings"

	"github.com/godwit-mq/godwit/internal/core/catalog"
	"github.com/godwit-mq/godwit/internal/destination"
	"github.com/godwit-mq/godwit/internal/info"
	"github.com/godwit-mq/godwit/internal/message"
	"github.com/godwit-mq/godwit/internal/protocol/openwire/wire"
	"github.com/godwit-mq/godwit/internal/route"
	"github.com/godwit-mq/godwit/internal/schedule"
	"github.com/godwit-mq/godwit/internal/store"
	"github.com/godwit-mq/godwit/internal/store/kahadb"
)

// branch is a prepared XA branch. Its work is written last, since ActiveMQ replays from there at each start until the
// branch is completed.
type branch struct {
	id    info.Transaction
	sends *store.Keys
	acks  []preparedAck
}

type preparedAck struct {
	// subscription is the key of one, and empty for a queue.
	subscription string
	wire.MessageAck
}

func (e *exporter) addBranch(d *catalog.Branch, sends *store.Keys) {
	b := &branch{id: d.ID(), sends: sends}
	e.branches = append(e.branches, b)
	for _, ack := range d.Acks {
		e.preparedAcks[store.Ref{Backlog: store.BacklogID(ack[0]), Key: store.SequenceOf(ack[1])}] = b
	}
}

// consume notes that the branch has consumed a message, as that has been written.
func (b *branch) consume(from *backlog, envelope *wire.Envelope) {
	id := wire.MessageID{ID: envelope.ID, Text: strings.Clone(envelope.TextID), BrokerSequence: envelope.BrokerSequence}
	id.Producer.Connection = strings.Clone(id.Producer.Connection)
	ack := preparedAck{MessageAck: wire.MessageAck{
		Destination: envelope.Destination.Clone(), Transaction: b.id, Kind: wire.AckStandard, First: id, Last: id, Count: 1,
	}}
	if from.subscription != nil {
		ack.subscription = from.key()
	}
	b.acks = append(b.acks, ack)
}

// routePreparedSends makes the destinations of what branches have sent, so that subscriptions are put under them.
func (e *exporter) routePreparedSends() error {
	for _, b := range e.branches {
		e.begin("Sorting", b.sends.GetCardinality())
		err := e.read(b.sends, func(_ store.Key, m *message.Message) error {
			_, err := e.route(m)
			return err
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// route returns the destinations that keep a message. Godwit routes at the commit, and ActiveMQ before the prepare.
func (e *exporter) route(m *message.Message) ([]*outgoing, error) {
	members, err := m.Destination.Members()
	if err != nil {
		return nil, unusable(err)
	}
	r := &routing{inventory: &e.inventory}
	for _, name := range members {
		if name.Kind.IsTemporary() {
			continue // It has ended with its connection.
		}
		plan, err := route.Build(e.rules.Router, name, r)
		if err == nil {
			err = plan.Walk(m, r)
		}
		if err != nil {
			return nil, err
		}
	}
	return r.kept, nil
}

// routing implements route.Registry and route.Visitor for one message.
type routing struct {
	*inventory
	entered []destination.Name
	kept    []*outgoing
}

func (*routing) Ensure(name destination.Name) (destination.Name, error) { return name, nil }

func (r *routing) Overlapping(pattern destination.Name) []destination.Name {
	return r.queues.Overlapping(pattern)
}

func (r *routing) Enter(name destination.Name, _ *route.VirtualTopic) bool {
	if slices.Contains(r.entered, name) {
		return false
	}
	r.entered = append(r.entered, name)
	return true
}

func (r *routing) Keep(name destination.Name, _ *route.VirtualTopic) error {
	r.kept = append(r.kept, r.ensure(name))
	return nil
}

func (e *exporter) writeBranches() error {
	for _, b := range e.branches {
		if err := e.writeBranch(b); err != nil {
			return err
		}
	}
	return nil
}

func (e *exporter) writeBranch(b *branch) error {
	xid := kahadb.XID{Format: b.id.Format, Global: b.id.Global, Branch: b.id.Branch}
	involved := map[*kahadb.Writer]bool{}
	var sent, scheduled int64
	err := e.read(b.sends, func(key store.Key, m *message.Message) error {
		kept, err := e.route(m)
		if err != nil {
			return err
		}
		for _, o := range kept {
			w, err := e.writePreparedSend(xid, b, key, m, o.name)
			if err != nil {
				return err
			}
			involved[w] = true
		}
		sent++
		if e.rules.Scheduler && schedule.Wanted(m) {
			scheduled++
		}
		return nil
	})
	if err != nil {
		return err
	}
	for _, ack := range b.acks {
		w, err := e.output.writerFor(ack.Destination)
		if err != nil {
			return err
		}
		frame, err := e.encoder.Append(nil, &ack.MessageAck, e.wireVersion())
		if err != nil {
			return err
		}
		w.PreparedAck(xid, stored(ack.Destination), ack.Last.String(), ack.subscription, frame)
		involved[w] = true
	}
	for w := range involved {
		w.Prepare(xid)
		w.Flush()
	}
	if len(involved) == 0 {
		e.remark("Left out: the prepared transaction %s, which has no stored work.", b.id)
		return nil
	}
	if scheduled > 0 {
		e.remark("The prepared transaction %s has scheduled messages (%d), which ActiveMQ will deliver at the commit.", b.id, scheduled)
	}
	e.count("prepared transaction "+b.id.String(), sent)
	return nil
}

func (e *exporter) writePreparedSend(xid kahadb.XID, b *branch, key store.Key, m *message.Message, to destination.Name) (*kahadb.Writer, error) {
	w, err := e.output.writerFor(to)
	if err != nil {
		return nil, err
	}
	envelope, err := e.envelopeOf(key, m, to, repeats{})
	if err != nil {
		return nil, err
	}
	envelope.Transaction = b.id
	encoded, err := e.encode(envelope, e.rules.Policy(to).Prioritized)
	if err != nil {
		return nil, err
	}
	w.PreparedSend(xid, stored(to), encoded)
	return w, w.Err()
}
