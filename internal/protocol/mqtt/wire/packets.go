package wire

import "encoding/binary"

// The qualities of service.
const (
	AtMostOnce byte = iota
	AtLeastOnce
	ExactlyOnce
)

// Appender is a packet that can be written.
type Appender interface {
	// Append leaves out what the version does not have.
	Append(data []byte, version Version) []byte
}

// Connect is the first packet of a client.
type Connect struct {
	Version          Version
	CleanStart       bool
	KeepAliveSeconds uint16
	Properties       Properties
	ClientID         string
	Will             *Publish
	User, Password   string
}

// ConnAck answers a Connect.
type ConnAck struct {
	SessionPresent bool
	Reason         Reason
	Properties     Properties
}

// Append implements Appender.
func (c *ConnAck) Append(data []byte, version Version) []byte {
	code := byte(c.Reason)
	if version < V5 {
		code = returnCode(c.Reason)
	}
	data = appendHeader(data, TypeConnAck, 0, 2+c.Properties.size(version))
	return c.Properties.append(append(data, bit(c.SessionPresent && version > V31, 1), code), version)
}

// returnCode gives what the older versions have for a reason. A failed login is "not authorized", as in ActiveMQ.
func returnCode(reason Reason) byte {
	const accepted, badVersion, badIdentifier, unavailable, notAuthorized = 0, 1, 2, 3, 5
	switch reason {
	case Success:
		return accepted
	case UnsupportedVersion:
		return badVersion
	case InvalidClientID:
		return badIdentifier
	case BadLogin, NotAuthorized:
		return notAuthorized
	default:
		return unavailable
	}
}

// Publish carries a message.
type Publish struct {
	// Topic is empty if an alias stands for it.
	Topic             string
	Payload           []byte
	Properties        Properties
	ID                uint16
	QoS               byte
	Duplicate, Retain bool
}

const duplicateFlag, retainFlag = 8, 1

func (p *Publish) remaining(version Version) int {
	return 2 + len(p.Topic) + int(bit(p.QoS > AtMostOnce, 2)) + p.Properties.size(version) + len(p.Payload)
}

// Size returns how many bytes Append writes.
func (p *Publish) Size(version Version) int {
	remaining := p.remaining(version)
	return 1 + varintBytes(remaining) + remaining
}

// Append implements Appender.
func (p *Publish) Append(data []byte, version Version) []byte {
	return append(p.AppendHead(data, version), p.Payload...)
}

// AppendHead appends all that comes before the payload.
func (p *Publish) AppendHead(data []byte, version Version) []byte {
	flags := bit(p.Duplicate, duplicateFlag) | p.QoS<<1 | bit(p.Retain, retainFlag)
	data = appendText(appendHeader(data, TypePublish, flags, p.remaining(version)), p.Topic)
	if p.QoS > AtMostOnce {
		data = binary.BigEndian.AppendUint16(data, p.ID)
	}
	return p.Properties.append(data, version)
}

// Ack is a PUBACK, PUBREC, PUBREL or PUBCOMP.
type Ack struct {
	Type       Type
	ID         uint16
	Reason     Reason
	Properties Properties
}

// Append implements Appender.
func (a *Ack) Append(data []byte, version Version) []byte {
	if version < V5 || a.Reason == Success && a.Properties == nil {
		return binary.BigEndian.AppendUint16(appendHeader(data, a.Type, 0, 2), a.ID)
	}
	data = binary.BigEndian.AppendUint16(appendHeader(data, a.Type, 0, 3+a.Properties.size(version)), a.ID)
	return a.Properties.append(append(data, byte(a.Reason)), version)
}

// RetainHandling says when a subscription is sent the retained messages.
type RetainHandling byte

// The choices.
const (
	RetainedAlways RetainHandling = iota
	RetainedIfNew
	RetainedNever
)

// Subscription is a filter and its options.
type Subscription struct {
	Filter            string
	QoS               byte
	NoLocal           bool
	RetainAsPublished bool
	RetainHandling    RetainHandling
}

const noLocalFlag, retainAsPublishedFlag, retainHandlingShift = 4, 8, 4

// Subscribe asks for one subscription or more.
type Subscribe struct {
	ID            uint16
	Properties    Properties
	Subscriptions []Subscription
}

// Append implements Appender.
func (s *Subscribe) Append(data []byte, version Version) []byte {
	body := s.Properties.append(binary.BigEndian.AppendUint16(nil, s.ID), version)
	for _, each := range s.Subscriptions {
		options := bit(each.NoLocal, noLocalFlag) | bit(each.RetainAsPublished, retainAsPublishedFlag) |
			byte(each.RetainHandling)<<retainHandlingShift
		body = append(appendText(body, each.Filter), each.QoS|bit(version == V5, options))
	}
	return append(appendHeader(data, TypeSubscribe, 0, len(body)), body...)
}

// Unsubscribe ends one subscription or more.
type Unsubscribe struct {
	ID      uint16
	Filters []string
}

// SubAck is a SUBACK or an UNSUBACK, with a reason for each filter. That of a granted subscription is its QoS.
type SubAck struct {
	Type       Type
	ID         uint16
	Properties Properties
	Reasons    []Reason
}

// Append implements Appender.
func (s *SubAck) Append(data []byte, version Version) []byte {
	reasons := s.Reasons
	if version < V5 && s.Type == TypeUnsubAck {
		reasons = nil
	}
	data = appendHeader(data, s.Type, 0, 2+s.Properties.size(version)+len(reasons))
	data = s.Properties.append(binary.BigEndian.AppendUint16(data, s.ID), version)
	for _, reason := range reasons {
		if version < V5 {
			reason = min(reason, Unspecified)
		}
		data = append(data, byte(reason))
	}
	return data
}

// Ping is a PINGREQ when it is read, and the PINGRESP when it is written.
type Ping struct{}

// Append implements Appender.
func (Ping) Append(data []byte, _ Version) []byte { return appendHeader(data, TypePingResp, 0, 0) }

// Disconnect is the last packet. Only a server of version 5 sends one.
type Disconnect struct {
	Reason     Reason
	Properties Properties
}

// Append implements Appender.
func (d *Disconnect) Append(data []byte, version Version) []byte {
	if version < V5 {
		return data
	}
	data = appendHeader(data, TypeDisconnect, 0, 1+d.Properties.size(version))
	return d.Properties.append(append(data, byte(d.Reason)), version)
}
