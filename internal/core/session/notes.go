package session

import (
	"sync"

	"github.com/godwit-mq/godwit/internal/core/broker"
	"github.com/godwit-mq/godwit/internal/core/commit"
	"github.com/godwit-mq/godwit/internal/core/failure"
	"github.com/godwit-mq/godwit/internal/destination"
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

// NoteContent returns the message in which a note is stored.
func NoteContent(data []byte) message.Content {
	return message.Content{
		Header: message.Header{Destination: destination.Name{Kind: destination.Queue, Path: "ActiveMQ.Session"}},
		Body:   message.Body{Kind: message.BytesBody, Bytes: data},
	}
}

// Amendment changes the notes of a session that lingers.
type Amendment struct {
	// Add, unless it is nil, becomes the note with the contents Data.
	Add  *Note
	Data []byte
	// Remove, unless it is nil, is deleted.
	Remove *Note
	// Consumer, unless it is nil, acknowledges the message with the Tag. If the amendment fails, the message is returned.
	Consumer *broker.Consumer
	Tag      queue.Tag
}

// purpose gives the last of a full disk to the steps of a delivery. Other notes, such as that of a subscription, lead
// to deliveries too, but a client can make any number of them.
func (a Amendment) purpose() store.Purpose {
	if a.Consumer != nil || a.Remove != nil {
		return store.Completing
	}
	return store.Moving
}

// notes knows which notes the store has.
type notes struct {
	// amending counts the amendments that have been committed and not applied.
	amending sync.WaitGroup
	mu       sync.Mutex // guards keys
	keys     store.Keys
}

// Notes visits the session's notes, the oldest first. It blocks, and is called before the connection amends any.
func (s *Session) Notes(t *queue.Turn, visit func(note *Note, data []byte)) error {
	t.Finish()
	if s.stored == nil {
		return nil
	}
	s.notes.amending.Wait()
	s.notes.mu.Lock()
	keys := s.notes.keys.ToArray()
	s.notes.mu.Unlock()
	return s.manager.broker.Log.ReadIntact(keys, "a note of the session of "+s.clientID, func(key store.Key, m *message.Message) {
		body, _ := m.Body() // The bytes of NoteContent need no decoding.
		visit(&Note{key}, body.Bytes)
	})
}

// Amend changes the notes, and calls done once that is durable. It fails if c no longer has the session, but no limit
// holds it up. Any goroutine may call it.
func (s *Session) Amend(t *queue.Turn, c *broker.Connection, a Amendment, done commit.Done) {
	var acks broker.Acks
	if a.Consumer != nil {
		a.Consumer.Claim(t, queue.One(a.Tag), &acks)
	}
	finish := func(t *queue.Turn, err error) {
		if err != nil {
			t.Defer(func(t *queue.Turn) { queue.Return(t, acks.Deliveries, false) })
		}
		done(t, err)
	}
	s.manager.broker.Submit(t, &c.Pipeline, finish, func(batch *broker.Batch) error {
		batch.Purpose, batch.Sync = a.purpose(), true
		batch.Acknowledge(acks)
		return s.amend(batch, c, a)
	})
}

// WithNote is for broker.SendOptions.With. It stores a note atomically with the message.
func (s *Session) WithNote(c *broker.Connection, note *Note, data []byte) func(*broker.Batch) error {
	return func(batch *broker.Batch) error { return s.amend(batch, c, Amendment{Add: note, Data: data}) }
}

func (s *Session) amend(batch *broker.Batch, c *broker.Connection, a Amendment) error {
	// Otherwise the session could have passed to another connection, which has read the notes already.
	if !batch.RequireOpen(c) {
		return failure.ErrAbandoned
	}
	stored, index := batch.Batch, 0
	if a.Add != nil {
		m, err := s.manager.broker.Compose(batch.Turn, NoteContent(a.Data))
		if err != nil {
			return err
		}
		index = stored.Store(s.backlog, m, store.Origin{})
	}
	stored.WhenNumbered(func() {
		var added, removed store.Key
		if a.Add != nil {
			added = stored.Messages[index].Sequence
			a.Add.key = added
		}
		if a.Remove != nil {
			removed = a.Remove.key
			stored.Remove(s.backlog, removed)
		}
		s.notes.amending.Add(1)
		stored.Finally(func(_ *queue.Turn, err error) { s.notes.amended(added, removed, err) })
	})
	return nil
}

func (n *notes) amended(added, removed store.Key, err error) {
	defer n.amending.Done()
	if err != nil {
		return
	}
	n.mu.Lock()
	defer n.mu.Unlock()
	n.keys.Remove(removed)
	if added != 0 {
		n.keys.Add(added)
	}
}
