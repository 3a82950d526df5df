package export

import (
	"cmp"

	"github.com/godwit-mq/godwit/internal/destination"
	"github.com/godwit-mq/godwit/internal/message"
	"github.com/godwit-mq/godwit/internal/protocol/openwire/wire"
	"github.com/godwit-mq/godwit/internal/selector"
	"github.com/godwit-mq/godwit/internal/store"
	"github.com/godwit-mq/godwit/internal/store/kahadb"
)

func (in *inventory) messages() (total uint64) {
	for _, o := range in.destinations {
		total += o.size()
	}
	return total
}

func (e *exporter) readAll(o *outgoing, visit func(store.Key, *message.Message) error) error {
	if err := e.read(&o.inFlight, visit); err != nil {
		return err
	}
	return e.read(&o.keys, visit)
}

func (e *exporter) writeDestinations() error {
	total := e.messages() + e.jobs.GetCardinality()
	for _, b := range e.branches {
		total += b.sends.GetCardinality()
	}
	e.begin("Writing", total)
	for _, o := range e.sortedDestinations() {
		w, err := e.output.writerFor(o.name)
		if err != nil {
			return err
		}
		if o.name.Kind.IsTopic() {
			err = e.writeTopic(w, o)
		} else {
			err = e.writeQueue(w, o)
		}
		w.Flush()
		if err = cmp.Or(err, w.Err()); err != nil {
			return err
		}
	}
	for _, s := range e.subscriptions {
		e.count(s.String(), s.written)
		if s.outOfOrder {
			e.remark("Use ActiveMQ 5.15.9 or later: an earlier one would skip messages of %s, which has consumed out of order.", s)
		}
	}
	return nil
}

func (e *exporter) writeQueue(w *kahadb.Writer, o *outgoing) error {
	w.Queue(o.name.Path)
	if len(o.backlogs) == 0 {
		return nil // Only a prepared branch has sent to it.
	}
	q, ids := o.backlogs[0], repeats{o.suspects, map[string]bool{}}
	prioritized := e.rules.Policy(o.name).Prioritized
	err := e.readAll(o, func(key store.Key, m *message.Message) error {
		envelope, err := e.envelopeOf(key, m, o.name, ids)
		if err != nil {
			return err
		}
		for bit, keys := range q.redeliveries {
			if keys.Contains(key) {
				envelope.Redeliveries += 1 << bit
			}
		}
		encoded, err := e.encode(envelope, prioritized)
		if err != nil {
			return err
		}
		w.Add(stored(o.name), encoded)
		e.noteWritten(q, key, envelope)
		return w.Err()
	})
	e.count(o.name.String(), q.written)
	return err
}

func (e *exporter) writeTopic(w *kahadb.Writer, o *outgoing) error {
	subscriptions := make([]kahadb.Subscription, len(o.backlogs))
	for i, s := range o.backlogs {
		frame, err := wire.StoredSubscription{
			ClientID: s.clientID, Name: s.name, Selector: s.selector.String(), Topics: s.subscription.Destination(), NoLocal: &s.subscription.NoLocal,
		}.AppendStored(nil, o.name, e.wireVersion())
		if err != nil {
			return err
		}
		subscriptions[i] = kahadb.Subscription{Key: s.key(), Frame: frame}
	}
	topic, ids := w.Topic(o.name.Path, subscriptions), repeats{o.suspects, map[string]bool{}}
	interests, prioritized := make([]kahadb.Interest, len(o.backlogs)), e.rules.Policy(o.name).Prioritized
	err := e.readAll(o, func(key store.Key, m *message.Message) error {
		envelope, err := e.envelopeOf(key, m, o.name, ids)
		if err != nil {
			return err
		}
		encoded, err := e.encode(envelope, prioritized)
		if err != nil {
			return err
		}
		for i, s := range o.backlogs {
			if interests[i] = s.interestIn(key, m, o.name); interests[i] == kahadb.Awaited {
				e.noteWritten(s, key, envelope)
			}
		}
		topic.Add(encoded, interests)
		return w.Err()
	})
	for _, i := range topic.Close() {
		o.backlogs[i].outOfOrder = true
	}
	return err
}

func (s *backlog) interestIn(key store.Key, m *message.Message, topic destination.Name) kahadb.Interest {
	switch {
	case s.keys.Contains(key) && (s.exact || topicOf(m) == topic):
		return kahadb.Awaited
	case s.selector.Matches(selector.Candidate{Message: m, Destination: topic}):
		return kahadb.Consumed
	default:
		return kahadb.Unmatched
	}
}

func (e *exporter) noteWritten(bl *backlog, key store.Key, envelope *wire.Envelope) {
	bl.written++
	if b := e.preparedAcks[store.Ref{Backlog: bl.id, Key: store.SequenceOf(key)}]; b != nil {
		b.consume(bl, envelope)
	}
}

// envelopeOf returns a message as ActiveMQ keeps it in a destination. One whose id is a repeat gets another, and shows
// the old one as its JMSMessageID.
func (e *exporter) envelopeOf(key store.Key, m *message.Message, in destination.Name, ids repeats) (*wire.Envelope, error) {
	converted, err := m.In(wire.Format)
	if err != nil {
		return nil, unusable(err)
	}
	envelope := wire.EnvelopeOf(converted)
	envelope.Header = envelope.At(in)
	envelope.BrokerSequence = int64(store.SequenceOf(key))
	if ids.isRepeat(m.ID) {
		envelope.TextID = cmp.Or(envelope.TextID, m.ID.String())
		envelope.ID = e.newID()
	}
	return envelope, nil
}

func (e *exporter) wireVersion() int32 { return cmp.Or(e.Layout.WireVersion, wire.DefaultStoreVersion) }

// encode returns a message whose frame is valid until the next call.
func (e *exporter) encode(envelope *wire.Envelope, prioritized bool) (_ kahadb.Message, err error) {
	if e.frame, err = e.encoder.Append(e.frame[:0], envelope, e.wireVersion()); err != nil {
		return kahadb.Message{}, unusable(err)
	}
	return kahadb.Message{ID: envelope.ID.String(), Frame: e.frame, Priority: envelope.Priority, Prioritized: prioritized}, nil
}
