package wire

import "strings"

// MaxFilters is how many filters a packet may have.
const MaxFilters = 1 << 16

// Decoder reads the packets of one client.
type Decoder struct {
	// Version is 0 until a CONNECT names one, which it then is even if the rest of that packet is refused.
	Version Version

	// The usual packets are reused, so that they cost no allocation.
	publish Publish
	ack     Ack
}

// Decode reads a whole packet, as PacketBytes has measured it. It returns a *Connect, *Publish, *Ack, *Subscribe,
// *Unsubscribe, Ping or *Disconnect. A *Publish or *Ack is valid until the next call.
func (d *Decoder) Decode(packet []byte) (decoded any, err error) {
	r := reader{rest: packet, version: d.Version}
	first := r.byte()
	t, flags := Type(first>>4), first&0x0F
	r.varint()
	switch {
	case (t == TypeConnect) != (d.Version == 0):
		return nil, Errorf(ProtocolError, "CONNECT must come first, and only once")
	case t == TypePublish:
		decoded = d.readPublish(&r, flags)
	case !r.allowsFlags(t, flags):
		r.fail(Malformed, "a packet of type %d has the flags %#x", t, flags)
	case t == TypeConnect:
		decoded = r.connect()
		d.Version = r.version
		if flags != 0 && r.isStrict() {
			r.fail(Malformed, "CONNECT has the flags %#x in its fixed header", flags)
		}
	case t >= TypePubAck && t <= TypePubComp:
		// The identifier may be 0, since an older client's message may have had that, and sessions keep acks in version 5.
		d.ack = Ack{Type: t, ID: uint16(r.number(2))}
		d.ack.Reason, d.ack.Properties = r.outcome(inAcks)
		decoded = &d.ack
	case t == TypeSubscribe:
		decoded = r.subscribe()
	case t == TypeUnsubscribe:
		decoded = r.unsubscribe()
	case t == TypePingReq:
		decoded = Ping{}
	case t == TypeDisconnect:
		reason, properties := r.outcome(inDisconnect)
		decoded = &Disconnect{reason, properties}
	default:
		r.fail(ProtocolError, "a client may not send a packet of type %d", t)
	}
	if len(r.rest) > 0 && r.isStrict() {
		r.fail(Malformed, "a packet of type %d has %d bytes too many", t, len(r.rest))
	}
	if r.err != nil {
		return nil, r.err
	}
	return decoded, nil
}

// allowsFlags checks the low bits of the first byte of a packet other than PUBLISH. In 3.1 they hold a QoS and mark what is
// sent again, and many clients of 3.1.1 go on setting them so.
func (r *reader) allowsFlags(t Type, flags byte) bool {
	switch {
	case r.isStrict():
		return flags == t.flags()
	case r.version == V311 && (t == TypeSubscribe || t == TypeUnsubscribe):
		return flags&^(duplicateFlag|retainFlag) == t.flags()
	default:
		return true
	}
}

// Release lets go of the last packet.
func (d *Decoder) Release() { d.publish.Payload, d.publish.Properties = nil, nil }

// outcome reads a reason and properties, of which version 5 may leave out the last or both.
func (r *reader) outcome(place places) (reason Reason, properties Properties) {
	if r.version == V5 && len(r.rest) > 0 {
		reason = Reason(r.byte())
		if len(r.rest) > 0 {
			properties = r.properties(place)
		}
	}
	return reason, properties
}

func (r *reader) qos(bits byte) byte {
	if bits&3 > ExactlyOnce {
		r.fail(Malformed, "there is no QoS 3")
	}
	return bits & 3
}

func (d *Decoder) readPublish(r *reader, flags byte) *Publish {
	p := &d.publish
	*p = Publish{Topic: p.Topic, QoS: r.qos(flags >> 1), Duplicate: flags&duplicateFlag != 0, Retain: flags&retainFlag != 0}
	if topic := r.binary(); string(topic) != p.Topic {
		if p.Topic = r.checkText(topic, afterTopic); p.Topic != "" {
			r.checkTopic(p.Topic)
		}
	}
	if p.QoS > AtMostOnce {
		p.ID = r.packetID()
	} else if p.Duplicate && r.isStrict() {
		r.fail(Malformed, "a message of QoS 0 is marked as a duplicate")
	}
	p.Properties = r.properties(inPublish)
	if _, aliased := p.Properties.Get(TopicAlias); p.Topic == "" && !aliased {
		r.fail(ProtocolError, "a PUBLISH has no topic")
	}
	p.Payload = r.take(len(r.rest))
	if r.err != nil {
		p.Topic = ""
	}
	return p
}

func (r *reader) checkTopic(topic string) {
	if !IsTopic(topic) {
		r.fail(InvalidTopic, "the topic %.100q is empty or has a wildcard", topic)
	}
}

func (r *reader) connect() *Connect {
	const reserved, clean, will, willQoS, willRetain, password, user = 1, 2, 4, 0x18, 0x20, 0x40, 0x80
	switch name, level := string(r.binary()), Version(r.byte()); {
	case name != "MQTT" && name != "MQIsdp":
		r.fail(Malformed, "the protocol's name is %.20q", name)
	case level < V31 || level > V5 || (level == V31) != (name == "MQIsdp"):
		r.fail(UnsupportedVersion, "%s of level %d is not served; use MQTT 3.1, 3.1.1 or 5", name, level)
	default:
		r.version = level
	}
	flags := r.byte()
	if r.isStrict() && (flags&reserved != 0 || flags&will == 0 && flags&(willQoS|willRetain) != 0) ||
		r.version == V311 && flags&(user|password) == password {
		r.fail(Malformed, "CONNECT has the flags %#x", flags)
	}
	c := &Connect{Version: r.version, CleanStart: flags&clean != 0, KeepAliveSeconds: uint16(r.number(2))}
	c.Properties, c.ClientID = r.properties(inConnect), r.text()
	if flags&will != 0 {
		c.Will = r.will((flags&willQoS)>>3, flags&willRetain != 0)
	}
	// Version 3.1 lets the packet end before the strings that its flags announce.
	follows := func(flag byte) bool { return flags&flag != 0 && (r.version > V31 || len(r.rest) > 0) }
	if follows(user) {
		c.User = r.text()
	}
	if follows(password) {
		c.Password = string(r.binary())
	}
	return c
}

// will leaves an older client's topic unchecked, since a will that cannot be sent does not keep such a client out.
func (r *reader) will(qos byte, retain bool) *Publish {
	p := &Publish{QoS: min(qos, ExactlyOnce), Retain: retain}
	p.Properties, p.Topic, p.Payload = r.properties(inWill), r.topic(), r.binary()
	if r.isStrict() {
		r.qos(qos)
		r.checkTopic(p.Topic)
	}
	return p
}

// filters calls read for each filter in the rest of the packet.
func (r *reader) filters(read func(filter string)) {
	if len(r.rest) == 0 && r.isStrict() {
		r.fail(ProtocolError, "a packet has no topic filter")
	}
	for count := 0; len(r.rest) > 0; count++ {
		filter := r.topic()
		// An older client knows nothing of sharing, so only the filter is refused if its $share/ lacks a group or topics.
		if _, _, valid := SplitFilter(filter); !valid && (r.isStrict() || !isFilter(filter)) {
			r.fail(Malformed, "%.100q is not a topic filter", filter)
		} else if count == MaxFilters {
			r.fail(QuotaExceeded, "a packet has more than %d topic filters", MaxFilters)
		}
		read(filter)
	}
}

func (r *reader) subscribe() *Subscribe {
	s := &Subscribe{ID: r.packetID(), Properties: r.properties(inSubscribe)}
	r.filters(func(filter string) {
		options := r.byte()
		each := Subscription{
			Filter: filter, QoS: r.qos(options), NoLocal: options&noLocalFlag != 0,
			RetainAsPublished: options&retainAsPublishedFlag != 0, RetainHandling: RetainHandling(options >> retainHandlingShift),
		}
		switch {
		case options>>6 != 0 || r.version < V5 && options>>2 != 0:
			r.fail(Malformed, "a subscription has the options %#x", options)
		case each.RetainHandling > RetainedNever:
			r.fail(ProtocolError, "there is no retain handling 3")
		case each.NoLocal && strings.HasPrefix(filter, sharePrefix):
			r.fail(ProtocolError, "a shared subscription cannot leave out local messages")
		}
		s.Subscriptions = append(s.Subscriptions, each)
	})
	return s
}

func (r *reader) unsubscribe() *Unsubscribe {
	u := &Unsubscribe{ID: r.packetID()}
	r.properties(1 << TypeUnsubscribe)
	r.filters(func(filter string) { u.Filters = append(u.Filters, filter) })
	return u
}

const sharePrefix = "$share/"

// IsTopic reports whether a string names a topic: it is not empty, and has no wildcard.
func IsTopic(s string) bool { return s != "" && !strings.ContainsAny(s, "+#") }

// SplitFilter returns the topics of a filter, and tells whether it is a shared subscription's: $share/group/topics.
func SplitFilter(filter string) (topics string, shared, valid bool) {
	if topics, shared = strings.CutPrefix(filter, sharePrefix); shared {
		var group string
		if group, topics, _ = strings.Cut(topics, "/"); !IsTopic(group) {
			return "", true, false
		}
	}
	if !isFilter(topics) {
		return "", shared, false
	}
	return topics, shared, true
}

// isFilter reports whether a string is not empty, and has its wildcards where they may be.
func isFilter(s string) bool {
	for rest, more := s, true; more; {
		var level string
		level, rest, more = strings.Cut(rest, "/")
		if strings.ContainsAny(level, "+#") && level != "+" && (level != "#" || more) {
			return false
		}
	}
	return s != ""
}
