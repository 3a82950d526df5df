package broker

import (
	"sync"

	"github.com/godwit-mq/godwit/internal/destination"
	"github.com/godwit-mq/godwit/internal/info"
	"github.com/godwit-mq/godwit/internal/message"
	"github.com/godwit-mq/godwit/internal/queue"
	"github.com/godwit-mq/godwit/internal/store"
)

// Note is a record that a protocol keeps in a session, in a format and with a version of its own. A note is stored
// atomically with a send or an acknowledgement, which is what a protocol needs to deliver exactly once.
type Note struct {
	// key is guarded by the sequencer. It is 0 until the note is committed.
	key store.Key
}

// Amendment changes the notes of a session that lingers.
type Amendment struct {
	// Add, unless it is nil, becomes the note with the contents Data.
	Add  *Note
	Data []byte
	// Remove, unless it is nil, is deleted.
	Remove *Note
	// Consumer, unless it is nil, acknowledges the message at Mark. If the amendment fails, the message is returned.
	Consumer *Consumer
	Mark     queue.Tag
}

// purpose gives the last of a full disk to the steps of a delivery. Other notes, such as that of a subscription, lead
// to deliveries too, but a client can make any number of them.
func (a Amendment) purpose() store.Purpose {
	if a.Consumer != nil || a.Remove != nil {
		return store.Completing
	}
	return store.Moving
}

// notebook knows which notes the store has.
type notebook struct {
	// amending counts the amendments that have been committed and not applied.
	amending sync.WaitGroup
	mu       sync.Mutex // guards keys
	keys     store.Keys
}

// noteDestination fills the header of the message that holds a note.
var noteDestination = destination.Name{Kind: destination.Queue, Path: "ActiveMQ.Session"}

// Notes visits the session's notes, the oldest first. It blocks, and is called before the connection amends any.
func (s *Session) Notes(t *queue.Turn, visit func(note *Note, data []byte)) error {
	t.Finish()
	s.amending.Wait()
	s.mu.Lock()
	keys := s.keys.ToArray()
	s.mu.Unlock()
	return s.broker.readIntact(keys, "a note of the session of "+s.clientID, func(key store.Key, m *message.Message) {
		body, _ := m.Body() // The bytes that amend has composed need no decoding.
		visit(&Note{key}, body.Bytes)
	})
}

// Amend changes the notes of the connection's session, and calls done once that is durable. No limit holds it up.
// Any goroutine may call it.
func (c *Connection) Amend(t *queue.Turn, a Amendment, done Done) {
	var claimed []*queue.Delivery
	var after []func(*queue.Turn)
	if a.Consumer != nil {
		claimed, _ = a.Consumer.queue.Claim(t, queue.One(a.Mark), nil)
	}
	for _, d := range claimed {
		if advise := a.Consumer.consumedAdvisory(d); advise != nil {
			after = append(after, advise)
		}
	}
	finish := func(t *queue.Turn, err error) {
		if err != nil {
			t.Defer(func(t *queue.Turn) { queue.Return(t, claimed, false) })
		}
		done(t, err)
	}
	err := c.broker.makeChange(t, &c.pipeline, finish, func(ch *change) error {
		ch.settles, ch.after, ch.sync = claimed, after, true
		ch.stored.Purpose = a.purpose()
		return c.amend(ch, a)
	})
	if err != nil {
		finish(t, err)
	}
}

// SendNoted is like Send outside a transaction, and stores a note atomically with the message. If the connection ends
// while a limit holds them up, neither is stored.
func (c *Connection) SendNoted(t *queue.Turn, m *message.Message, note *Note, data []byte, done Done) {
	if c.broker.rules.Load().isService(m.Destination) {
		c.Send(t, m, info.Transaction{}, done)
		return
	}
	c.throttleSend(t, m)
	m, err := c.accept(t, m)
	if err != nil {
		done(t, err)
		return
	}
	send := func(ch *change, m *message.Message) error {
		if err := ch.send(m); err != nil {
			return err
		}
		return c.amend(ch, Amendment{Add: note, Data: data})
	}
	c.perform(t, laneKey{destination: m.Destination}, work{message: m, send: send, done: done, abandon: c.peer.Done()})
}

// amend adds an amendment to a change. The registry is locked, so the session cannot pass to another connection meanwhile.
func (c *Connection) amend(ch *change, a Amendment) error {
	s, i := c.session, len(ch.parcels)
	if s.connection != c {
		return errAbandoned
	}
	if a.Add != nil {
		m, err := c.broker.compose(ch.turn, message.Content{
			Header: message.Header{Destination: noteDestination}, Body: message.Body{Kind: message.BytesBody, Bytes: a.Data},
		})
		if err != nil {
			return err
		}
		ch.addHidden(s.backlog, m, message.ID{}, nil)
	}
	ch.numbered = append(ch.numbered, func() {
		var added, removed store.Key
		if a.Add != nil {
			added = ch.parcels[i].sequence
			a.Add.key = added
		}
		if a.Remove != nil {
			removed = a.Remove.key
			ch.stored.Removes = append(ch.stored.Removes, store.Ref{Backlog: s.backlog.id, Key: removed})
		}
		s.amending.Add(1)
		done := ch.done
		ch.done = func(t *queue.Turn, err error) {
			s.amended(added, removed, err)
			done(t, err)
		}
	})
	return nil
}

func (n *notebook) amended(added, removed store.Key, err error) {
	defer n.amending.Done()
	if err != nil {
		return
	}
	n.mu.Lock()
	defer n.mu.Unlock()
	if n.keys.Remove(removed); added != 0 {
		n.keys.Add(added)
	}
}
