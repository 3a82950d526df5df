package wire

import "github.com/godwit-mq/godwit/internal/message"

// Performative is the body of a frame.
type Performative interface {
	descriptor() uint64
	fields(c *coder)
}

// Open negotiates a connection.
type Open struct {
	ContainerID       string
	MaxFrameSize      uint32
	ChannelMax        uint16
	IdleTimeoutMillis uint32
	Offered           []string
	// Properties are only written.
	Properties message.Map
}

func (*Open) descriptor() uint64 { return descriptorOpen }

func (v *Open) fields(c *coder) {
	c.text(codeString, &v.ContainerID)
	c.skip(1) // hostname
	c.uint(&v.MaxFrameSize)
	c.ushort(&v.ChannelMax)
	if c.present(v.IdleTimeoutMillis > 0) {
		c.uint(&v.IdleTimeoutMillis)
	}
	c.skip(2) // locales
	c.symbols(&v.Offered)
	c.skip(1) // desired-capabilities
	c.notes(v.Properties)
}

// Window is a session's flow control, counted in transfer frames.
type Window struct {
	NextOutgoingID, Incoming, Outgoing uint32
}

// Begin starts a session.
type Begin struct {
	RemoteChannel Optional
	Window
}

func (*Begin) descriptor() uint64 { return descriptorBegin }

func (v *Begin) fields(c *coder) {
	c.optional(codeUshort, &v.RemoteChannel)
	c.mandatory().uint(&v.NextOutgoingID)
	c.mandatory().uint(&v.Incoming)
	c.mandatory().uint(&v.Outgoing)
}

// The values of Attach.SenderSettles.
const (
	SettleNever uint8 = iota
	SettleAlways
	SettleMixed
)

// Attach opens a link. A terminus is nil if the link is refused, or if it is to be looked up.
type Attach struct {
	Name                           string
	Handle                         uint32
	Receiver                       bool
	SenderSettles, ReceiverSettles uint8
	Source, Target                 *Terminus
	InitialDeliveryCount           uint32
	MaxMessageSize                 uint64
	Offered, Desired               []string
}

func (*Attach) descriptor() uint64 { return descriptorAttach }

func (v *Attach) fields(c *coder) {
	c.mandatory().text(codeString, &v.Name)
	c.mandatory().uint(&v.Handle)
	c.mandatory().bool(&v.Receiver)
	c.ubyte(&v.SenderSettles)
	c.ubyte(&v.ReceiverSettles)
	nested(c, descriptorSource, &v.Source, (*Terminus).sourceFields)
	c.target(&v.Target)
	c.skip(2) // unsettled and incomplete-unsettled: links are never resumed
	if c.present(!v.Receiver) {
		c.uint(&v.InitialDeliveryCount)
	}
	if c.present(v.MaxMessageSize > 0) {
		number(c, codeUlong, &v.MaxMessageSize)
	}
	c.symbols(&v.Offered)
	c.symbols(&v.Desired)
}

// Flow gives the state of a session, and of one of its links if it has a Handle.
type Flow struct {
	NextIncomingID Optional
	Window
	Handle, DeliveryCount, Credit Optional
	Drain, Echo                   bool
}

func (*Flow) descriptor() uint64 { return descriptorFlow }

func (v *Flow) fields(c *coder) {
	c.optional(codeUint, &v.NextIncomingID)
	c.mandatory().uint(&v.Incoming)
	c.mandatory().uint(&v.NextOutgoingID)
	c.mandatory().uint(&v.Outgoing)
	c.optional(codeUint, &v.Handle)
	c.optional(codeUint, &v.DeliveryCount)
	c.optional(codeUint, &v.Credit)
	c.skip(1) // available
	c.bool(&v.Drain)
	c.bool(&v.Echo)
}

// Transfer carries a message, or a part of one if More is set.
type Transfer struct {
	Handle        uint32
	DeliveryID    Optional
	Tag           []byte
	MessageFormat uint32
	Settled, More bool
	State         State
	Aborted       bool
}

func (*Transfer) descriptor() uint64 { return descriptorTransfer }

func (v *Transfer) fields(c *coder) {
	c.mandatory().uint(&v.Handle)
	c.optional(codeUint, &v.DeliveryID)
	c.binary(&v.Tag)
	c.uint(&v.MessageFormat)
	c.bool(&v.Settled)
	c.bool(&v.More)
	if c.writing && v.State.IsZero() && !v.Aborted {
		return
	}
	c.skip(1) // rcv-settle-mode
	c.state(&v.State)
	c.skip(1) // resume
	c.bool(&v.Aborted)
}

// Disposition gives the state of the deliveries from First to Last.
type Disposition struct {
	Receiver    bool
	First, Last uint32
	Settled     bool
	State       State
}

func (*Disposition) descriptor() uint64 { return descriptorDisposition }

func (v *Disposition) fields(c *coder) {
	c.mandatory().bool(&v.Receiver)
	c.mandatory().uint(&v.First)
	if !c.writing {
		v.Last = v.First
	}
	c.uint(&v.Last)
	c.bool(&v.Settled)
	c.state(&v.State)
}

// Detach ends a link. Closed ends its terminus too.
type Detach struct {
	Handle uint32
	Closed bool
	Error  *Error
}

func (*Detach) descriptor() uint64 { return descriptorDetach }

func (v *Detach) fields(c *coder) {
	c.mandatory().uint(&v.Handle)
	c.bool(&v.Closed)
	c.error(&v.Error)
}

// End ends a session.
type End struct{ Error *Error }

func (*End) descriptor() uint64 { return descriptorEnd }
func (v *End) fields(c *coder)  { c.error(&v.Error) }

// Close ends a connection.
type Close struct{ Error *Error }

func (*Close) descriptor() uint64 { return descriptorClose }
func (v *Close) fields(c *coder)  { c.error(&v.Error) }

// Error says why something failed.
type Error struct {
	Condition, Description string
	// Info is only written.
	Info message.Map
}

func (e *Error) Error() string { return e.Condition + ": " + e.Description }

func (c *coder) error(v **Error) {
	nested(c, descriptorError, v, func(e *Error, c *coder) {
		c.text(codeSymbol, &e.Condition)
		c.optionalText(codeString, &e.Description)
		c.notes(e.Info)
	})
}

// SASLMechanisms lists the ways to log in.
type SASLMechanisms struct{ Names []string }

func (*SASLMechanisms) descriptor() uint64 { return descriptorMechanisms }
func (v *SASLMechanisms) fields(c *coder)  { c.symbols(&v.Names) }

// SASLInit chooses a mechanism. Its Response is nil if the client waits for a challenge.
type SASLInit struct {
	Mechanism string
	Response  []byte
}

func (*SASLInit) descriptor() uint64 { return descriptorInit }

func (v *SASLInit) fields(c *coder) {
	c.mandatory().text(codeSymbol, &v.Mechanism)
	c.binary(&v.Response)
}

// SASLChallenge asks for a SASLResponse.
type SASLChallenge struct{ Challenge []byte }

func (*SASLChallenge) descriptor() uint64 { return descriptorChallenge }
func (v *SASLChallenge) fields(c *coder)  { c.binary(&v.Challenge) }

// SASLResponse answers a SASLChallenge.
type SASLResponse struct{ Response []byte }

func (*SASLResponse) descriptor() uint64 { return descriptorResponse }
func (v *SASLResponse) fields(c *coder)  { c.binary(&v.Response) }

// The codes of a SASLOutcome.
const (
	SASLAdmitted uint8 = iota
	SASLRefused
	// SASLUnavailable is sys-temp, after which a client may try again.
	SASLUnavailable uint8 = 4
)

// SASLOutcome ends the login.
type SASLOutcome struct{ Code uint8 }

func (*SASLOutcome) descriptor() uint64 { return descriptorSASLOutcome }
func (v *SASLOutcome) fields(c *coder)  { c.mandatory().ubyte(&v.Code) }
