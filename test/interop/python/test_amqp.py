"""AMQP 1.0, with Qpid Proton."""

import uuid
from collections.abc import Iterator
from typing import Any

import pytest
from proton import Array, Data, Delivery, Message, char, symbol, timestamp, ubyte, ulong
from proton.handlers import MessagingHandler, TransactionHandler
from proton.reactor import AtMostOnce, Container, Copy, DurableSubscription, Selector
from proton.utils import BlockingConnection, LinkDetached

from harness import HOST, PATIENCE, Broker

CONNECTORS = {"amqp": "amqp"}


def url(broker: Broker) -> str:
    return f"amqp://{HOST}:{broker.ports['amqp']}"


def connect(broker: Broker, client_id: str | None = None) -> BlockingConnection:
    container = Container()
    container.container_id = client_id or str(uuid.uuid4())
    return BlockingConnection(url(broker), timeout=PATIENCE, container=container, allowed_mechs="ANONYMOUS")


@pytest.fixture
def connection(broker: Broker) -> Iterator[BlockingConnection]:
    opened = connect(broker)
    yield opened
    opened.close()


def send(connection: BlockingConnection, address: str, *bodies: Any, **fields: Any) -> None:
    sender: Any = connection.create_sender(address)
    for body in bodies:
        sender.send(Message(body=body, durable=True, **fields))
    sender.close()


def take(receiver: Any) -> Any:
    message = receiver.receive()
    receiver.accept()
    return message


def test_amqp_types_arrive_as_they_were_sent(connection: BlockingConnection) -> None:
    body = {symbol("k"): [ulong(2**63), char("x"), timestamp(5), None], 7: Array(symbol("d"), Data.INT, 1, 2)}
    properties = {"byte": ubyte(200), "id": uuid.UUID(int=1)}
    send(connection, "types", body, id=uuid.UUID(int=2), correlation_id=ulong(3), properties=properties)
    got = take(connection.create_receiver("types"))
    assert (got.body, got.properties, got.id, got.correlation_id) == (body, properties, uuid.UUID(int=2), 3)
    assert isinstance(got.properties["byte"], ubyte)


def test_a_failed_delivery_is_counted_and_a_rejected_one_is_dead_lettered(connection: BlockingConnection) -> None:
    send(connection, "outcomes", "poison")
    receiver: Any = connection.create_receiver("outcomes")
    assert receiver.receive().delivery_count == 0
    receiver.release(delivered=False)
    assert receiver.receive().delivery_count == 0
    receiver.fetcher.unsettled[0].local.failed = True
    receiver.settle(Delivery.MODIFIED)
    assert receiver.receive().delivery_count == 1
    receiver.reject()
    assert take(connection.create_receiver("ActiveMQ.DLQ")).body == "poison"


def test_selectors_and_browsing(connection: BlockingConnection) -> None:
    for colour in ("red", "blue"):
        send(connection, "colours", colour, properties={"colour": colour})
    browser = connection.create_receiver("colours", name="browser", options=[Copy(), AtMostOnce()])
    assert [browser.receive().body, browser.receive().body] == ["red", "blue"]
    assert take(connection.create_receiver("colours", options=Selector("colour = 'blue'"))).body == "blue"
    with pytest.raises(LinkDetached, match="amqp:invalid-field"):
        connection.create_receiver("colours", name="bad", options=Selector("colour ="))


def test_a_request_is_answered_on_a_dynamic_queue(broker: Broker, connection: BlockingConnection) -> None:
    replies = connection.create_receiver(None, dynamic=True)
    send(connection, "service", "question", reply_to=replies.link.remote_source.address)
    service = connect(broker)
    request = take(service.create_receiver("service"))
    service.create_sender(None).send(Message(address=request.reply_to, body="answer"))
    service.close()
    assert take(replies).body == "answer"


class Mover(MessagingHandler, TransactionHandler):
    """Moves a message from one queue to another, in a transaction that it aborts and then in one that it commits."""

    def __init__(self, address: str) -> None:
        super().__init__(prefetch=0, auto_accept=False)
        self.address = address
        self.counts: list[int] = []

    def on_start(self, event: Any) -> None:
        self.container = event.container
        self.connection = self.container.connect(self.address, allowed_mechs="ANONYMOUS", reconnect=False)
        self.receiver = self.container.create_receiver(self.connection, "from")
        self.sender = self.container.create_sender(self.connection, "to")
        self.deadline = self.container.schedule(PATIENCE, self)
        self.container.declare_transaction(self.connection, handler=self, settle_before_discharge=True)

    def on_transaction_declared(self, event: Any) -> None:
        self.transaction = event.transaction
        self.receiver.flow(1)

    def on_message(self, event: Any) -> None:
        self.counts.append(event.message.delivery_count)
        self.transaction.accept(event.delivery)
        self.transaction.send(self.sender, Message(body=f"attempt {len(self.counts)}"))
        if len(self.counts) == 1:
            self.transaction.abort()
        else:
            self.transaction.commit()

    def on_transaction_aborted(self, event: Any) -> None:
        self.container.declare_transaction(self.connection, handler=self, settle_before_discharge=True)

    def on_transaction_committed(self, event: Any) -> None:
        self.deadline.cancel()
        self.connection.close()

    def on_timer_task(self, event: Any) -> None:
        self.container.stop()


def test_a_transaction_moves_a_message(broker: Broker, connection: BlockingConnection) -> None:
    send(connection, "from", "job")
    mover = Mover(url(broker))
    Container(mover).run()
    assert mover.counts == [0, 1]
    send(connection, "from", "marker")
    assert take(connection.create_receiver("from")).body == "marker"
    assert take(connection.create_receiver("to")).body == "attempt 2"


def test_a_durable_subscription_survives_a_crash(broker: Broker) -> None:
    subscriber, publisher = connect(broker, "owner"), connect(broker)
    subscriber.create_receiver("topic://news", name="sub", options=DurableSubscription())
    subscriber.close()
    send(publisher, "topic://news", "kept")
    publisher.close()
    broker.crash_and_restart()
    subscriber = connect(broker, "owner")
    assert take(subscriber.create_receiver("topic://news", name="sub", options=DurableSubscription())).body == "kept"
    subscriber.close()
