package amqp

import (
	"cmp"
	"fmt"
	"sync/atomic"

	"github.com/godwit-mq/godwit/internal/destination"
	"github.com/godwit-mq/godwit/internal/info"
	"github.com/godwit-mq/godwit/internal/message"
	"github.com/godwit-mq/godwit/internal/protocol/amqp/wire"
	"github.com/godwit-mq/godwit/internal/queue"
)

// maxNameBytes limits what a client names itself, a subscription or a selector with, so that any protocol can show it.
const maxNameBytes = 16 << 10

// endpoint is the broker's end of a link, as the reader sees it.
type endpoint interface {
	base() *link
	flow(flow *wire.Flow)
	transfer(transfer *wire.Transfer, payload []byte) error
	// close lets go of what the link holds at the broker. With forGood that includes a durable subscription.
	close(forGood bool) error
}

// link is what all endpoints have. On its own it is one that was refused, and that waits for the client to detach.
type link struct {
	*session
	handle   uint32
	clientID message.ClientID
	// temporary is the destination that was made for the link, if any.
	temporary destination.Name
	// failed is set once the broker has decided to detach.
	failed atomic.Bool
	// detached belongs to the writer, which sends nothing more for the link once it is set.
	detached bool
}

func (l *link) base() *link                         { return l }
func (*link) flow(*wire.Flow)                       {}
func (*link) transfer(*wire.Transfer, []byte) error { return nil }
func (*link) close(bool) error                      { return nil }

// fail detaches the link from the broker's side. Any goroutine may call it.
func (l *link) fail(t *queue.Turn, err error) {
	if !l.failed.Swap(true) {
		l.reply(t, output{kind: detaching, link: l, body: &wire.Detach{Handle: l.handle, Closed: true, Error: condition(err)}})
	}
}

func (s *session) attach(theirs *wire.Attach) error {
	if s.handles[theirs.Handle] != nil {
		return refuse(handleInUse, "handle %d has a link already", theirs.Handle)
	}
	s.links++
	if s.links > maxLinks {
		return refuse(limitExceeded, "a connection may have at most %d links", maxLinks)
	}
	l := &link{session: s, handle: theirs.Handle, clientID: s.newID(s)}
	ours := &wire.Attach{
		Name: theirs.Name, Handle: theirs.Handle, Receiver: !theirs.Receiver,
		SenderSettles: theirs.SenderSettles, Source: theirs.Source, Target: theirs.Target,
	}
	var e endpoint
	var err error
	if theirs.Receiver {
		ours.ReceiverSettles = theirs.ReceiverSettles
		if e, err = openOutbound(l, theirs, ours); err != nil {
			ours.Source = nil
		}
	} else if e, err = openInbound(l, theirs, ours); err != nil {
		ours.Target = nil
	}
	s.push(&s.turn, s.channel, ours)
	if err != nil {
		s.handles[l.handle] = l
		l.fail(&s.turn, err)
		return nil
	}
	s.handles[l.handle] = e
	if !theirs.Receiver {
		e.flow(&wire.Flow{Echo: true}) // This gives the sender its first credit.
	}
	return nil
}

// detach answers once what was done on the link is durable, so that a client which has closed it can rely on that.
func (s *session) detach(theirs *wire.Detach) error {
	e, err := s.endpoint(theirs.Handle)
	if err != nil {
		return err
	}
	l := e.base()
	// A client that only agrees to the broker's detach does not mean to give up its subscription.
	failure := cmp.Or(s.remove(e, theirs.Closed && !l.failed.Load()), s.sync())
	s.reply(&s.turn, output{kind: detaching, link: l, body: &wire.Detach{Handle: l.handle, Closed: theirs.Closed, Error: condition(failure)}})
	return nil
}

func (s *session) remove(e endpoint, forGood bool) error {
	l := e.base()
	delete(s.handles, l.handle)
	s.links--
	err := e.close(forGood)
	if !l.temporary.IsZero() {
		err = cmp.Or(err, s.core.Load().ChangeDestination(&s.turn, info.Destination{Name: l.temporary, Connection: s.id, Removed: true}))
	}
	return err
}

// resolve returns the destination of a terminus. For a dynamic one it makes that, and gives the terminus its address.
func (l *link) resolve(terminus *wire.Terminus) (destination.Name, error) {
	topic := terminus.Can("topic") || terminus.Can("temporary-topic")
	if !terminus.Dynamic {
		kind := destination.Queue
		if topic {
			kind = destination.Topic
		}
		name := destination.Parse(destination.WithoutOptions(terminus.Address), kind)
		return name, name.Check()
	}
	name := destination.Name{Kind: destination.TempQueue, Path: fmt.Sprintf("%s:%d", l.id, l.clientID.Value)}
	capability := "temporary-queue"
	if topic {
		name.Kind, capability = destination.TempTopic, "temporary-topic"
	}
	err := l.core.Load().ChangeDestination(&l.turn, info.Destination{Name: name, Connection: l.id})
	if err == nil {
		l.temporary, terminus.Address = name, name.String()
		terminus.DeleteOnClose, terminus.Capabilities = true, []string{capability}
	}
	return name, err
}
