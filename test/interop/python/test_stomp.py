"""STOMP with stomp.py, in each version and over TCP, detection and WebSocket."""

import json
import queue
import uuid
from collections.abc import Callable, Iterator
from typing import Any

import pytest
import stomp  # type: ignore[import-untyped]

from harness import HOST, PATIENCE, Broker, differs, until

# The ActiveMQ of this suite has no Jetty, and so no WebSocket.
CONNECTORS = {"stomp": "stomp", "nio": "stomp+nio", "auto": "auto"} | differs({"ws": "ws"}, {})
VERSIONS = {"1.0": stomp.Connection10, "1.1": stomp.Connection11, "1.2": stomp.Connection12}


class Client:
    """A connection, and the listener for its frames."""

    def __init__(self, connection: Any) -> None:
        self.connection = connection
        self.messages: queue.Queue[Any] = queue.Queue()
        self.answers: queue.Queue[Any] = queue.Queue()
        self.beats = 0
        connection.set_listener("test", self)

    def on_message(self, frame: Any) -> None:
        self.messages.put(frame)

    def on_receipt(self, frame: Any) -> None:
        self.answers.put(frame)

    on_error = on_receipt

    def on_heartbeat(self) -> None:
        self.beats += 1

    def attempt(self, method: str, *arguments: Any, **headers: Any) -> Any:
        """Calls a method of the connection with a receipt, and returns the RECEIPT or the ERROR."""
        getattr(self.connection, method)(*arguments, receipt=uuid.uuid4().hex, **headers)
        return self.answers.get(timeout=PATIENCE)

    def do(self, method: str, *arguments: Any, **headers: Any) -> None:
        answer = self.attempt(method, *arguments, **headers)
        assert answer.cmd == "RECEIPT", answer

    def expect(self, body: bytes) -> Any:
        frame = self.receive()
        assert frame.body == body
        return frame

    def receive(self) -> Any:
        return self.messages.get(timeout=PATIENCE)


Connect = Callable[..., Client]


@pytest.fixture
def connect(broker: Broker) -> Iterator[Connect]:
    clients: list[Client] = []

    def open_client(version: str = "1.2", connector: str = "stomp", client_id: str = "", **options: Any) -> Client:
        kind: Any = stomp.WSConnection if connector == "ws" else VERSIONS[version]
        client = Client(kind([(HOST, broker.ports[connector])], auto_decode=False, **options))
        client.connection.connect(wait=True, headers={"client-id": client_id} if client_id else {})
        clients.append(client)
        return client

    yield open_client
    for client in clients:
        if client.connection.is_connected():
            client.connection.disconnect()


@pytest.fixture
def name() -> str:
    return "/queue/" + uuid.uuid4().hex


def naming(version: str, frame: Any) -> list[str]:
    """The arguments by which a version acknowledges a message."""
    names = {"1.0": ["message-id"], "1.1": ["message-id", "subscription"], "1.2": ["ack"]}[version]
    return [frame.headers[header] for header in names]


@pytest.mark.parametrize("connector", CONNECTORS)
def test_a_message_keeps_its_body_and_headers(connect: Connect, name: str, connector: str) -> None:
    client = connect(connector=connector)
    headers = {"type": "t", "priority": "7", "correlation-id": "c", "reply-to": "/topic/r", "note": "a:b\\c\né"}
    client.do("subscribe", name, id="1")
    client.do("send", name, "héllo\0".encode(), headers=headers, persistent="true")
    frame = client.expect("héllo\0".encode())
    assert frame.headers.items() >= (headers | {"destination": name, "persistent": "true"}).items()


@pytest.mark.parametrize("version", VERSIONS)
@pytest.mark.parametrize(("mode", "left"), [("client", [b"c"]), ("client-individual", [b"a", b"c"])])
def test_what_is_not_acknowledged_comes_again(
    connect: Connect, name: str, version: str, mode: str, left: list[bytes]
) -> None:
    client = connect(version)
    client.do("subscribe", name, id="1", ack=mode)
    frames = []
    for body in b"a", b"b", b"c":
        client.do("send", name, body, persistent="true")
        frames.append(client.expect(body))
    client.do("ack", *naming(version, frames[1]))
    assert client.attempt("ack", *naming(version, frames[1])).cmd == "ERROR"
    client.do("unsubscribe", id="1")
    client.do("subscribe", name, id="2")
    for body in left:
        assert client.expect(body).headers["redelivered"] == "true"


@pytest.mark.parametrize("version", ["1.1", "1.2"])
def test_nack_dead_letters(connect: Connect, name: str, version: str) -> None:
    client = connect(version)
    client.do("subscribe", name, id="1", ack="client-individual")
    client.do("subscribe", "/queue/ActiveMQ.DLQ", id="2", selector=f"test = '{name}'")
    client.do("send", name, b"bad", persistent="true", test=name)
    client.do("nack", *naming(version, client.expect(b"bad")))
    assert client.expect(b"bad").headers["original-destination"] == name


def test_a_selector_sees_only_what_was_committed(connect: Connect, name: str) -> None:
    client = connect()
    client.do("subscribe", name, id="1", selector="amount > 5")
    for end in "abort", "commit":
        client.do("begin", end)
        client.do("send", name, b"small", amount="1", transaction=end)
        client.do("send", name, end.encode(), amount="10", transaction=end)
        client.do(end, end)
    client.expect(b"commit")


def test_a_durable_subscription_survives_a_crash(connect: Connect, broker: Broker) -> None:
    durable = {"activemq.subscriptionName": "prices"}
    client = connect(client_id="durable")
    client.do("subscribe", "/topic/prices", id="1", headers=durable)
    client.do("unsubscribe", id="1")
    client.do("send", "/topic/prices", b"kept", persistent="true")
    broker.crash_and_restart()
    client = connect(client_id="durable")
    client.do("subscribe", "/topic/prices", id="1", headers=durable)
    client.expect(b"kept")


def test_a_browse_ends_with_a_marker(connect: Connect, name: str) -> None:
    client = connect()
    client.do("send", name, b"a")
    client.do("subscribe", name, id="1", browser="true")
    client.expect(b"a")
    assert client.receive().headers["browser"] == "end"
    client.do("subscribe", name, id="2")
    client.expect(b"a")


def test_a_reply_reaches_a_temporary_queue(connect: Connect, name: str) -> None:
    asker, answerer = connect(), connect()
    asker.do("subscribe", "/temp-queue/answers", id="1")
    asker.do("send", name, b"question", headers={"reply-to": "/temp-queue/answers"})
    answerer.do("subscribe", name, id="1")
    answerer.do("send", answerer.expect(b"question").headers["reply-to"], b"answer")
    assert asker.expect(b"answer").headers["destination"] == "/temp-queue/answers"


def test_maps_and_advisories_come_as_json(connect: Connect, name: str) -> None:
    client = connect(auto_content_length=False)
    client.do("subscribe", "/topic/ActiveMQ.Advisory.Consumer.Queue." + name.removeprefix("/queue/"), id="1")
    client.do("subscribe", name, id="2", transformation="jms-map-json")
    assert json.loads(client.receive().body)["ConsumerInfo"]["destination"]["string"] == name.removeprefix("/queue/")
    client.do("send", name, "<map><entry><string>a</string><int>1</int></entry></map>", transformation="jms-map-xml")
    client.expect(b'{"map":{"entry":{"string":"a","int":1}}}')


def test_heart_beats_keep_an_idle_connection(connect: Connect, name: str) -> None:
    client = connect(heartbeats=(0, 500), heart_beat_receive_scale=10)
    until("three beats have come", lambda: client.beats >= 3)
    client.do("send", name, b"still here")
