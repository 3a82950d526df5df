package soak

import (
	"bufio"
	"bytes"
	"fmt"
	"io"
	"net"
	"strings"
	"sync"

	"github.com/eclipse/paho.golang/packets"

	"github.com/godwit-mq/godwit/internal/destination"
	"github.com/godwit-mq/godwit/internal/store"
)

// mqttLink speaks version 5 with Paho's codec. Paho's client would not say when an acknowledgement is confirmed.
type mqttLink struct {
	*session
	inbox
	qos    byte
	socket net.Conn
	input  *bufio.Reader
	// unreleased has the packet identifiers whose PUBREC this link has sent. Their PUBREL is an answer.
	unreleased sync.Map
	// releases is how many of those answers have not been awaited.
	releases int
}

func openMQTT(qos byte) func(*session) (link, error) {
	return func(s *session) (link, error) {
		socket, err := s.dial()
		if err != nil {
			return nil, err
		}
		l := &mqttLink{session: s, qos: qos, socket: socket, input: bufio.NewReader(socket)}
		l.start(l.read)
		login := &packets.Connect{
			ProtocolName: "MQTT", ProtocolVersion: 5, ClientID: s.clientID, CleanStart: s.clientID == "",
			Properties: &packets.Properties{ReceiveMaximum: new(uint16(largestPrefetch))},
		}
		if s.clientID != "" {
			login.Properties.SessionExpiryInterval = new(uint32(1<<32 - 1))
		}
		return l, l.request(login)
	}
}

// post writes a packet in one piece, as the reading goroutine writes too.
func (l *mqttLink) post(packet io.WriterTo) error {
	var data bytes.Buffer
	_, err := packet.WriteTo(&data)
	if err == nil {
		_, err = l.socket.Write(data.Bytes())
	}
	return err
}

func (l *mqttLink) request(all ...io.WriterTo) error {
	for _, packet := range all {
		if err := l.post(packet); err != nil {
			return err
		}
	}
	return l.await(len(all))
}

func (l *mqttLink) read() error {
	packet, err := packets.ReadPacket(l.input)
	if err != nil {
		return err
	}
	var reason byte
	switch p := packet.Content.(type) {
	case *packets.Publish:
		l.deliveries <- delivery{p.Payload, func(bool) error { return l.acknowledge(p) }, p.QoS == 2}
		return nil
	case *packets.Pubrel:
		if _, ours := l.unreleased.LoadAndDelete(p.PacketID); ours {
			l.answers <- struct{}{}
		}
		return l.post(&packets.Pubcomp{PacketID: p.PacketID})
	case *packets.Pubrec:
		if reason = p.ReasonCode; reason < 0x80 {
			return l.post(&packets.Pubrel{PacketID: p.PacketID})
		}
	case *packets.Connack:
		reason = p.ReasonCode
	case *packets.Suback:
		reason = p.Reasons[0]
	case *packets.Puback:
		reason = p.ReasonCode
	case *packets.Pubcomp:
		reason = p.ReasonCode
	default:
		reason = 0x80
	}
	if reason == packets.PubackQuotaExceeded {
		return store.ErrFull // No topic has another limit.
	}
	if reason >= 0x80 {
		return fmt.Errorf("the broker says: %v", packet)
	}
	l.answers <- struct{}{}
	return nil
}

func (l *mqttLink) acknowledge(p *packets.Publish) error {
	if p.QoS == 1 {
		return l.post(&packets.Puback{PacketID: p.PacketID})
	}
	for ; len(l.answers) > 0; l.releases-- {
		<-l.answers
	}
	l.releases++
	l.unreleased.Store(p.PacketID, true)
	return l.post(&packets.Pubrec{PacketID: p.PacketID})
}

func mqttTopic(name destination.Name) string { return strings.ReplaceAll(name.Path, ".", "/") }

func (l *mqttLink) send(parcels []parcel) error {
	all := make([]io.WriterTo, len(parcels))
	for i, p := range parcels {
		all[i] = &packets.Publish{Topic: mqttTopic(p.to), Payload: p.body, QoS: l.qos, PacketID: uint16(i + 1), Properties: new(packets.Properties)}
	}
	return l.request(all...)
}

func (l *mqttLink) subscribe(from destination.Name, _ int) error {
	filters := []packets.SubOptions{{Topic: mqttTopic(from), QoS: l.qos}}
	return l.request(&packets.Subscribe{PacketID: 1, Subscriptions: filters, Properties: new(packets.Properties)})
}

func (l *mqttLink) leave() error {
	if err := l.await(l.releases); err != nil {
		return err
	}
	return l.post(&packets.Disconnect{Properties: new(packets.Properties)})
}
