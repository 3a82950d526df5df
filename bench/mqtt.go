package main

import (
	"bufio"
	"encoding/binary"
	"fmt"
	"io"
	"net"
	"slices"

	"github.com/godwit-mq/godwit/internal/protocol/mqtt/wire"
)

var mqttClient = client{protocol: mqtt, sender: onSocket(newMQTTSender), receiver: onSocket(newMQTTReceiver)}

var mqttWorkloads = []workload{
	streaming("mqtt-qos1", "MQTT QoS 1, to a session", 3, 5, stream{from: mqttClient, to: mqttClient, topic: true, durable: true}),
	streaming("mqtt-qos0", "MQTT QoS 0", 3, 5, stream{from: mqttClient, to: mqttClient, topic: true}),
	{name: "mqtt-clients", alone: crowd, protocols: []protocol{mqtt}, figures: crowdFigures},
	{name: "mqtt-idle", alone: idleCrowd, protocols: []protocol{mqtt}, figures: idleCrowdFigures},
}

// crossWorkloads are the pairs of protocols that have targets of their own.
var crossWorkloads = []workload{
	streaming("cross-stomp-amqp", "STOMP to AMQP, persistent queue", 3, 5, stream{from: stompClient, to: amqpClient, durable: true}),
	streaming("cross-stomp-mqtt", "STOMP to MQTT, non-persistent topic", 3, 5, stream{from: stompClient, to: mqttClient, topic: true}),
	streaming("cross-mqtt-stomp", "MQTT to STOMP, non-persistent topic", 3, 5, stream{from: mqttClient, to: stompClient, topic: true}),
}

const mqttBufferBytes = 64 << 10

// mqttLink is a connection of MQTT 3.1.1, which all the brokers speak, as a sender, a receiver or both.
type mqttLink struct {
	in      *bufio.Reader
	out     *bufio.Writer
	decoder wire.Decoder
	packet  []byte
	// message is the last one sent.
	message wire.Publish
}

func newMQTTLink(socket net.Conn, where target, clientID string, keepSession bool, bufferBytes int) (*mqttLink, error) {
	l := &mqttLink{
		in: bufio.NewReaderSize(socket, bufferBytes), out: bufio.NewWriterSize(socket, bufferBytes),
		decoder: wire.Decoder{Version: wire.V311}, message: wire.Publish{Topic: where.name},
	}
	if where.durable {
		l.message.QoS = wire.AtLeastOnce
	}
	fields := "\x00\x04MQTT\x04\x02\x00\x00"
	if keepSession {
		fields = "\x00\x04MQTT\x04\x00\x00\x00"
	}
	return l, l.request(mqttPacket(0x10, fields, clientID), wire.TypeConnAck, 0)
}

// mqttPacket makes a packet of some fields and a string.
func mqttPacket(first byte, fields, text string) []byte {
	body := append(binary.BigEndian.AppendUint16([]byte(fields), uint16(len(text))), text...)
	return append(binary.AppendUvarint([]byte{first}, uint64(len(body))), body...)
}

func newMQTTSender(socket net.Conn, to target) (sender, error) {
	return newMQTTLink(socket, to, to.name+"-sender", false, mqttBufferBytes)
}

func newMQTTReceiver(socket net.Conn, from target) (receiver, error) {
	l, err := newMQTTLink(socket, from, from.name+"-receiver", from.durable, mqttBufferBytes)
	if err != nil {
		return nil, err
	}
	return l, l.subscribe()
}

func (l *mqttLink) subscribe() error {
	request := wire.Subscribe{ID: 1, Subscriptions: []wire.Subscription{{Filter: l.message.Topic, QoS: l.message.QoS}}}
	return l.request(request.Append(nil, wire.V311), wire.TypeSubAck, l.message.QoS)
}

// request sends a packet, and waits for an answer with that last byte.
func (l *mqttLink) request(packet []byte, answer wire.Type, outcome byte) error {
	if _, err := l.out.Write(packet); err != nil {
		return err
	}
	if err := l.read(answer); err != nil {
		return err
	}
	if l.packet[len(l.packet)-1] != outcome {
		return fmt.Errorf("the broker answered %x", l.packet)
	}
	return nil
}

// read takes the next packet, which must be of that type. It flushes before it waits.
func (l *mqttLink) read(want wire.Type) error {
	for l.packet = l.packet[:0]; ; {
		have := len(l.packet)
		size, err := wire.PacketBytes(l.packet, wire.MaxPacketBytes)
		if err != nil {
			return err
		}
		if size == have {
			break
		}
		if l.in.Buffered() < size-have {
			if err := l.flush(); err != nil {
				return err
			}
		}
		l.packet = slices.Grow(l.packet, size-have)[:size]
		if _, err := io.ReadFull(l.in, l.packet[have:]); err != nil {
			return err
		}
	}
	if got := wire.Type(l.packet[0] >> 4); got != want {
		return fmt.Errorf("got a packet of type %d in place of %d", got, want)
	}
	return nil
}

func (l *mqttLink) send(body []byte) error {
	l.message.ID, l.message.Payload = max(l.message.ID+1, 1), body
	_, err := l.out.Write(l.message.Append(l.out.AvailableBuffer(), wire.V311))
	return err
}

func (l *mqttLink) flush() error { return l.out.Flush() }

func (l *mqttLink) confirmations() (count int, err error) {
	for ; err == nil && (count == 0 || l.in.Buffered() > 0); count++ {
		err = l.read(wire.TypePubAck)
	}
	return count, err
}

func (l *mqttLink) receive() ([]byte, error) {
	if err := l.read(wire.TypePublish); err != nil {
		return nil, err
	}
	packet, err := l.decoder.Decode(l.packet)
	p, ok := packet.(*wire.Publish)
	switch {
	case !ok:
		return nil, err
	case p.QoS != l.message.QoS:
		return nil, fmt.Errorf("a message came with QoS %d", p.QoS)
	case p.QoS > wire.AtMostOnce:
		ack := wire.Ack{Type: wire.TypePubAck, ID: p.ID}
		_, err = l.out.Write(ack.Append(l.out.AvailableBuffer(), wire.V311))
	}
	return p.Payload, err
}

func (l *mqttLink) finish() error {
	return l.request(mqttPacket(0xA2, "\x00\x01", l.message.Topic), wire.TypeUnsubAck, 1)
}
