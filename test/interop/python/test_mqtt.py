"""MQTT with Paho for Python."""

from collections.abc import Iterator
from queue import Queue

import pytest
from paho.mqtt.client import Client, MQTTMessage
from paho.mqtt.enums import CallbackAPIVersion, MQTTProtocolVersion
from paho.mqtt.packettypes import PacketTypes
from paho.mqtt.properties import Properties
from paho.mqtt.subscribeoptions import SubscribeOptions

from harness import HOST, PATIENCE, Broker, differs

CONNECTORS = {"mqtt": "mqtt"}
V31, V311, V5 = MQTTProtocolVersion.MQTTv31, MQTTProtocolVersion.MQTTv311, MQTTProtocolVersion.MQTTv5
beyond_activemq = pytest.mark.skipif(differs(False, True), reason="ActiveMQ has no MQTT 5, and loses this in a crash")


def properties(packet: int, **values: object) -> Properties:
    made = Properties(packet)  # type: ignore[no-untyped-call]
    for name, value in values.items():
        setattr(made, name, value)
    return made


class Peer:
    """A client whose calls wait for the broker's answer."""

    def __init__(self, port: int, name: str, version: MQTTProtocolVersion, session: bool, will: str | None) -> None:
        self.answers: Queue[object] = Queue()
        self.messages: Queue[MQTTMessage] = Queue()
        clean = None if version == V5 else not session
        self.client = Client(CallbackAPIVersion.VERSION2, name, clean, protocol=version, reconnect_on_failure=False)
        self.client.on_connect = lambda _client, _data, flags, *_: self.answers.put(flags.session_present)
        self.client.on_subscribe = lambda _client, _data, _id, reasons, _: self.answers.put(reasons[0].value)
        self.client.on_message = lambda _client, _data, message: self.messages.put(message)
        if will:
            self.client.will_set(will, name, qos=1)
        if version == V5:
            terms = properties(PacketTypes.CONNECT, SessionExpiryInterval=3600 if session else 0)
            self.client.connect(HOST, port, clean_start=not session, properties=terms)
        else:
            self.client.connect(HOST, port)
        self.client.loop_start()
        self.present = self.answers.get(timeout=PATIENCE)

    def subscribe(self, topics: str, qos: int) -> None:
        self.client.subscribe(topics, qos)
        assert self.answers.get(timeout=PATIENCE) == qos

    def publish(self, topic: str, text: str, qos: int, retain: bool = False, extra: Properties | None = None) -> None:
        sent = self.client.publish(topic, text, qos, retain, extra)
        sent.wait_for_publish(PATIENCE)
        assert sent.is_published()

    def expect(self, text: str) -> MQTTMessage:
        message = self.messages.get(timeout=PATIENCE)
        assert message.payload.decode() == text
        return message

    def leave(self) -> None:
        self.client.disconnect()
        self.client.loop_stop()


class Peers(list[Peer]):
    """The clients of one test."""

    def __init__(self, port: int) -> None:
        self.port = port

    def join(self, name: str, version: MQTTProtocolVersion, session: bool = False, will: str | None = None) -> Peer:
        self.append(Peer(self.port, name, version, session, will))
        return self[-1]


@pytest.fixture
def peers(broker: Broker) -> Iterator[Peers]:
    joined = Peers(broker.ports["mqtt"])
    yield joined
    for peer in joined:
        peer.leave()


@pytest.mark.parametrize("version", [V31, V311, pytest.param(V5, marks=beyond_activemq)])
def test_a_session_collects_while_its_client_is_away(peers: Peers, version: MQTTProtocolVersion) -> None:
    name = f"session{version.value}"
    away = peers.join(name, version, session=True)
    away.subscribe(f"{name}/#", 2)
    away.leave()
    sender = peers.join(f"{name}-sender", version)
    for qos in (1, 2):
        sender.publish(f"{name}/{qos}", "kept", qos)
    back = peers.join(name, version, session=True)
    assert back.present == differs(version != V31, False)
    assert [back.expect("kept").qos for _ in range(2)] == [1, 2]


def test_a_retained_message_is_flagged_until_it_is_cleared(peers: Peers) -> None:
    peer = peers.join("retainer", V311)
    peer.publish("retained/kept", "state", 1, retain=True)
    peer.publish("retained/cleared", "state", 1, retain=True)
    peer.publish("retained/cleared", "", 1, retain=True)
    peer.subscribe("retained/+", 1)
    assert peer.expect("state").retain
    peer.publish("retained/kept", "live", 1, retain=True)
    assert not peer.expect("live").retain


@beyond_activemq
def test_a_session_and_a_will_outlive_a_crash(broker: Broker, peers: Peers) -> None:
    watcher = peers.join("watcher", V311, session=True)
    watcher.subscribe("crash/#", 2)
    watcher.leave()
    peers.join("device", V311, will="crash/will").publish("crash/news", "before", 2)
    broker.crash_and_restart()
    watcher = peers.join("watcher", V311, session=True)
    texts = {watcher.messages.get(timeout=PATIENCE).payload for _ in range(2)}
    assert texts == {b"before", b"device"}


@beyond_activemq
def test_properties_and_options_of_version_5(peers: Peers) -> None:
    receiver = peers.join("", V5)
    identified = properties(PacketTypes.SUBSCRIBE, SubscriptionIdentifier=9)
    receiver.client.subscribe("five", options=SubscribeOptions(1, noLocal=True), properties=identified)
    assert receiver.answers.get(timeout=PATIENCE) == 1
    receiver.publish("five", "own", 1)
    sent = {"UserProperty": [("k", "1"), ("k", "2")], "ResponseTopic": "back", "CorrelationData": b"\x00\xff"}
    peers.join("", V5).publish("five", "other", 1, extra=properties(PacketTypes.PUBLISH, **sent))
    got = receiver.expect("other").properties
    assert {name: getattr(got, name) for name in sent} == sent
    assert getattr(got, "SubscriptionIdentifier", None) == [9]
