package soak

import (
	"cmp"
	"context"
	"time"

	"github.com/godwit-mq/godwit/internal/destination"
	"github.com/godwit-mq/godwit/internal/info"
	"github.com/godwit-mq/godwit/internal/message"
	"github.com/godwit-mq/godwit/internal/protocol/openwire/client"
	"github.com/godwit-mq/godwit/internal/protocol/openwire/wire"
)

type openWireLink struct {
	*session
	conn     *client.Conn
	consumer *client.Consumer
	// tx is nil outside a transaction.
	tx *client.Transaction
}

func openOpenWire(s *session) (link, error) {
	options := client.Options{URL: s.protocol.scheme + "://" + s.address, ClientID: s.clientID}
	if s.protocol.usesTLS() {
		options.TLS = s.broker.trust
	}
	conn, err := client.Dial(s.ctx, options)
	return &openWireLink{session: s, conn: conn}, err
}

func (l *openWireLink) name(name destination.Name) destination.Name {
	if name == temporary {
		name.Path = l.conn.ID() + ":1"
	}
	return name
}

func (l *openWireLink) send(parcels []parcel) (err error) {
	var replies []client.Reply
	for _, p := range parcels {
		content := message.Content{
			Header: message.Header{Destination: l.name(p.to), Persistent: p.persistent, Priority: message.DefaultPriority},
			Body:   message.Body{Kind: message.BytesBody, Bytes: p.body},
		}
		if p.lifetime > 0 {
			content.Expiration = time.Now().Add(p.lifetime).UnixMilli()
		}
		if p.delay > 0 {
			content.Properties = message.Map{{Name: "AMQ_SCHEDULED_DELAY", Value: p.delay.Milliseconds()}}
		}
		if l.tx != nil {
			err = cmp.Or(err, l.tx.Send(content))
		} else {
			replies = append(replies, l.conn.Pipeline(content))
		}
	}
	for _, reply := range replies {
		err = cmp.Or(err, reply.Wait())
	}
	return err
}

func (l *openWireLink) subscribe(from destination.Name, prefetch int) (err error) {
	if from == temporary {
		if err := l.conn.Request(&wire.DestinationInfo{Destination: info.Destination{Name: l.name(from), Connection: l.conn.ID()}}); err != nil {
			return err
		}
	}
	l.consumer, err = l.conn.Subscribe(info.Consumer{Destination: l.name(from), Subscription: l.clientID, Prefetch: int32(prefetch)})
	return err
}

func (l *openWireLink) receive(ctx context.Context) (delivery, error) {
	d, err := l.consumer.Receive(ctx)
	if err != nil {
		return delivery{}, err
	}
	body, err := d.Message.Body()
	return delivery{body.Bytes, func(reject bool) error {
		switch id := (wire.MessageID{ID: d.Message.ID, BrokerSequence: d.BrokerSequence}); {
		case reject:
			return l.conn.Post(&wire.MessageAck{Destination: d.Destination, Consumer: d.Consumer, Kind: wire.AckPoison, First: id, Last: id, Count: 1})
		case l.tx != nil:
			return l.tx.Acknowledge(d)
		}
		return l.conn.Acknowledge(d)
	}, true}, err
}

func (l *openWireLink) begin() error {
	tx, err := l.conn.Begin()
	l.tx = &tx
	return err
}

func (l *openWireLink) beginBranch(global string) error {
	b := l.conn.Branch(global)
	l.tx = &b.Transaction
	return b.Begin()
}

func (l *openWireLink) prepare(global string) error {
	l.tx = nil
	return l.conn.Branch(global).Prepare()
}

func (l *openWireLink) end(commit bool) error {
	tx := l.tx
	if l.tx = nil; commit {
		return tx.Commit()
	}
	return tx.Rollback()
}

func (l *openWireLink) leave() error { return l.conn.Close() }
