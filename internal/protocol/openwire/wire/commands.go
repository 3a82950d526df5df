package wire

import (
	"github.com/godwit-mq/godwit/internal/destination"
	"github.com/godwit-mq/godwit/internal/info"
	"github.com/godwit-mq/godwit/internal/message"
)

// The type bytes of commands.
const (
	typeWireFormatInfo         = 1
	typeBrokerInfo             = 2
	typeConnectionInfo         = 3
	typeSessionInfo            = 4
	typeConsumerInfo           = 5
	typeProducerInfo           = 6
	typeTransactionInfo        = 7
	typeDestinationInfo        = 8
	typeRemoveSubscriptionInfo = 9
	typeKeepAliveInfo          = 10
	typeShutdownInfo           = 11
	typeRemoveInfo             = 12
	typeControlCommand         = 14
	typeFlushCommand           = 15
	typeConnectionError        = 16
	typeConsumerControl        = 17
	typeConnectionControl      = 18
	typeProducerAck            = 19
	typeMessagePull            = 20
	typeMessageDispatch        = 21
	typeMessageAck             = 22
	typeResponse               = 30
	typeExceptionResponse      = 31
	typeDataArrayResponse      = 33
	typeIntegerResponse        = 34
	typeBrokerSubscriptionInfo = 92
)

// Command is the content of a frame.
type Command interface {
	// Head returns the fields that commands begin with.
	Head() *Base
	code() byte
	fields(c *coder)
}

// Base holds the fields that commands begin with.
type Base struct {
	CommandID        int32
	ResponseRequired bool
}

// Head implements Command.
func (b *Base) Head() *Base { return b }

func (b *Base) fields(c *coder) {
	c.int32(&b.CommandID)
	c.bool(&b.ResponseRequired)
}

// newCommand returns an empty command of the type, or nil if it is not one that a client or a broker has use for.
func newCommand(typ byte) Command {
	if isMessage(typ) {
		return &Envelope{Type: typ}
	}
	if int(typ) < len(makers) && makers[typ] != nil {
		return makers[typ]()
	}
	return nil
}

func maker[T any, P interface {
	*T
	Command
}]() Command {
	return P(new(T))
}

var makers = [...]func() Command{
	typeWireFormatInfo: maker[WireFormatInfo], typeBrokerInfo: maker[BrokerInfo],
	typeConnectionInfo: maker[ConnectionInfo], typeSessionInfo: maker[SessionInfo],
	typeConsumerInfo: maker[ConsumerInfo], typeProducerInfo: maker[ProducerInfo],
	typeTransactionInfo: maker[TransactionInfo], typeDestinationInfo: maker[DestinationInfo],
	typeRemoveSubscriptionInfo: maker[RemoveSubscriptionInfo], typeKeepAliveInfo: maker[KeepAliveInfo],
	typeShutdownInfo: maker[ShutdownInfo], typeRemoveInfo: maker[RemoveInfo],
	typeControlCommand: maker[ControlCommand], typeFlushCommand: maker[FlushCommand],
	typeConnectionError: maker[ConnectionError], typeConsumerControl: maker[ConsumerControl],
	typeConnectionControl: maker[ConnectionControl], typeProducerAck: maker[ProducerAck],
	typeMessagePull: maker[MessagePull], typeMessageDispatch: maker[MessageDispatch],
	typeMessageAck: maker[MessageAck], typeResponse: maker[Response],
	typeExceptionResponse: maker[ExceptionResponse], typeDataArrayResponse: maker[DataArrayResponse],
	typeIntegerResponse: maker[IntegerResponse], typeBrokerSubscriptionInfo: maker[BrokerSubscriptionInfo],
}

// BrokerInfo introduces a broker.
type BrokerInfo struct {
	Base
	BrokerID, URL, Name          string
	Peers                        []BrokerInfo
	Slave, Master, FaultTolerant bool
	Duplex, Network              bool
	ConnectionID                 int64
	UploadURL, NetworkProperties string
}

func (*BrokerInfo) code() byte { return typeBrokerInfo }

func (v *BrokerInfo) fields(c *coder) {
	v.Base.fields(c)
	c.brokerID(&v.BrokerID, cached)
	c.string(&v.URL)
	array(c, &v.Peers, func(c *coder, peer *BrokerInfo) {
		if c.expect(typeBrokerInfo, true) && c.enter() {
			peer.fields(c)
			c.leave()
		}
	})
	c.string(&v.Name)
	c.bool(&v.Slave)
	c.bool(&v.Master)
	c.bool(&v.FaultTolerant)
	if c.version >= 2 {
		c.bool(&v.Duplex)
		c.bool(&v.Network)
		c.int64(&v.ConnectionID)
	}
	if c.version >= 3 {
		c.string(&v.UploadURL)
		c.string(&v.NetworkProperties)
	}
}

// ConnectionInfo logs a client in.
type ConnectionInfo struct {
	Base
	info.Connection
	Password                               string
	BrokerPath                             []string
	BrokerMaster, Manageable, ClientMaster bool
	FaultTolerant, FailoverReconnect       bool
}

func (*ConnectionInfo) code() byte { return typeConnectionInfo }

func (v *ConnectionInfo) fields(c *coder) {
	v.Base.fields(c)
	c.connectionID(&v.ID, cached)
	c.string(&v.ClientID)
	c.string(&v.Password)
	c.string(&v.User)
	c.brokerIDs(&v.BrokerPath)
	c.bool(&v.BrokerMaster)
	c.bool(&v.Manageable)
	if c.version >= 2 {
		c.bool(&v.ClientMaster)
	}
	if c.version >= 6 {
		c.bool(&v.FaultTolerant)
		c.bool(&v.FailoverReconnect)
	}
	if c.version >= 8 {
		c.string(&v.Address)
	}
}

// SessionInfo opens a session.
type SessionInfo struct {
	Base
	ID message.ClientID
}

func (*SessionInfo) code() byte { return typeSessionInfo }

func (v *SessionInfo) fields(c *coder) {
	v.Base.fields(c)
	c.clientID(typeSessionID, &v.ID, cached)
}

// ConsumerInfo opens a consumer.
type ConsumerInfo struct {
	Base
	info.Consumer
	DispatchAsync, OptimizedAcknowledge, NoRangeAcks bool
	// Filtered is set on reading if the consumer has the filter of a bridge, which means something only where it was made.
	Filtered bool
}

func (*ConsumerInfo) code() byte { return typeConsumerInfo }

func (v *ConsumerInfo) fields(c *coder) {
	v.Base.fields(c)
	c.consumerID(&v.ID, cached)
	c.bool(&v.Browser)
	c.destination(&v.Destination, cached)
	c.int32(&v.Prefetch)
	c.int32(&v.PendingLimit)
	c.bool(&v.DispatchAsync)
	c.string(&v.Selector)
	if c.version >= 10 {
		c.string(&v.ClientID)
	}
	c.string(&v.Subscription)
	c.bool(&v.NoLocal)
	c.bool(&v.Exclusive)
	c.bool(&v.Retroactive)
	priority := byte(v.Priority)
	c.byte(&priority)
	v.Priority = int8(priority)
	c.path(&v.Path)
	if c.expect(typeBridgeFilter, false) {
		v.Filtered = true
		c.skipBridgeFilter()
	}
	c.present(v.Path != "") // whether it is a bridge's
	c.bool(&v.OptimizedAcknowledge)
	c.bool(&v.NoRangeAcks)
	if c.version >= 4 {
		c.origin(&v.Origin)
	}
}

// ProducerInfo opens a producer.
type ProducerInfo struct {
	Base
	info.Producer
	BrokerPath    []string
	DispatchAsync bool
}

func (*ProducerInfo) code() byte { return typeProducerInfo }

func (v *ProducerInfo) fields(c *coder) {
	v.Base.fields(c)
	c.producerID(&v.ID, cached)
	c.destination(&v.Destination, cached)
	c.brokerIDs(&v.BrokerPath)
	if c.version >= 2 {
		c.bool(&v.DispatchAsync)
	}
	if c.version >= 3 {
		c.int32(&v.WindowBytes)
	}
}

// The operations of a TransactionInfo.
const (
	Begin byte = iota
	Prepare
	CommitOnePhase
	CommitTwoPhase
	Rollback
	Recover
	Forget
	End
)

// TransactionInfo acts on a transaction.
type TransactionInfo struct {
	Base
	Connection  string
	Transaction info.Transaction
	Operation   byte
}

func (*TransactionInfo) code() byte { return typeTransactionInfo }

func (v *TransactionInfo) fields(c *coder) {
	v.Base.fields(c)
	c.connectionID(&v.Connection, cached)
	c.transaction(&v.Transaction, cached)
	c.byte(&v.Operation)
}

// DestinationInfo makes or removes a destination.
type DestinationInfo struct {
	Base
	info.Destination
	TimeoutMillis int64
}

func (*DestinationInfo) code() byte { return typeDestinationInfo }

func (v *DestinationInfo) fields(c *coder) {
	v.Base.fields(c)
	c.connectionID(&v.Connection, cached)
	c.destination(&v.Name, cached)
	var operation byte
	if v.Removed {
		operation = 1
	}
	c.byte(&operation)
	v.Removed = operation != 0
	c.int64(&v.TimeoutMillis)
	c.path(&v.Path)
}

// RemoveSubscriptionInfo deletes a durable subscription.
type RemoveSubscriptionInfo struct {
	Base
	info.Unsubscribed
}

func (*RemoveSubscriptionInfo) code() byte { return typeRemoveSubscriptionInfo }

func (v *RemoveSubscriptionInfo) fields(c *coder) {
	v.Base.fields(c)
	c.connectionID(&v.Connection, cached)
	c.string(&v.Subscription)
	c.string(&v.ClientID)
}

// What a RemoveInfo can close.
const (
	RemoveConnection byte = typeConnectionID
	RemoveSession    byte = typeSessionID
	RemoveConsumer   byte = typeConsumerID
	RemoveProducer   byte = typeProducerID
)

// Values of RemoveInfo.LastDelivered that are not sequence numbers.
const (
	NothingDelivered = -1
	UnknownDelivered = -2
)

// RemoveInfo closes a connection, a session, a consumer or a producer, with all that belongs to it.
type RemoveInfo struct {
	Base
	What byte
	ID   message.ClientID
	// LastDelivered is the broker's sequence number of the last message that the application was given.
	LastDelivered int64
}

func (*RemoveInfo) code() byte { return typeRemoveInfo }

func (v *RemoveInfo) fields(c *coder) {
	v.Base.fields(c)
	id := identifier{typ: v.What, name: v.ID.Connection, session: v.ID.Session, value: v.ID.Value}
	c.identifier(&id, cached, typeConnectionID, typeProducerID)
	v.What, v.ID = id.typ, id.clientID()
	if v.What == 0 {
		c.fail("a RemoveInfo names nothing")
	}
	if c.version >= 5 {
		c.int64(&v.LastDelivered)
	} else if !c.writing {
		v.LastDelivered = UnknownDelivered
	}
}

// KeepAliveInfo shows that a quiet peer is alive.
type KeepAliveInfo struct{ Base }

func (*KeepAliveInfo) code() byte { return typeKeepAliveInfo }

// ShutdownInfo announces that the socket is about to close.
type ShutdownInfo struct{ Base }

func (*ShutdownInfo) code() byte { return typeShutdownInfo }

// FlushCommand asks for nothing but a response.
type FlushCommand struct{ Base }

func (*FlushCommand) code() byte { return typeFlushCommand }

// ControlCommand is obsolete, and has no effect.
type ControlCommand struct {
	Base
	Text string
}

func (*ControlCommand) code() byte { return typeControlCommand }

func (v *ControlCommand) fields(c *coder) {
	v.Base.fields(c)
	c.string(&v.Text)
}

// ConsumerControl changes a consumer's prefetch, or tells a client to close the consumer.
type ConsumerControl struct {
	Base
	Destination               destination.Name
	Consumer                  message.ClientID
	Prefetch                  int32
	Close, Flush, Start, Stop bool
}

func (*ConsumerControl) code() byte { return typeConsumerControl }

func (v *ConsumerControl) fields(c *coder) {
	v.Base.fields(c)
	if c.version >= 6 {
		c.destination(&v.Destination, inline)
	}
	c.bool(&v.Close)
	c.consumerID(&v.Consumer, inline)
	c.int32(&v.Prefetch)
	if c.version >= 2 {
		c.bool(&v.Flush)
		c.bool(&v.Start)
		c.bool(&v.Stop)
	}
}

// ConnectionControl tells a failover client about the brokers that it may use.
type ConnectionControl struct {
	Base
	Close, Exit, FaultTolerant, Resume, Suspend, Rebalance bool
	ConnectedBrokers, ReconnectTo                          string
	Token                                                  []byte
}

func (*ConnectionControl) code() byte { return typeConnectionControl }

func (v *ConnectionControl) fields(c *coder) {
	v.Base.fields(c)
	for _, flag := range [...]*bool{&v.Close, &v.Exit, &v.FaultTolerant, &v.Resume, &v.Suspend} {
		c.bool(flag)
	}
	if c.version >= 6 {
		c.string(&v.ConnectedBrokers)
		c.string(&v.ReconnectTo)
		c.bool(&v.Rebalance)
	}
	if c.version >= 8 {
		c.bytes(&v.Token)
	}
}
