"""WS-Notification with zeep, which knows nothing but the WSDL that the broker serves."""

import os
import queue
import threading
from collections.abc import Iterator
from datetime import timedelta
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any

import pytest
import zeep
from lxml import etree
from zeep.exceptions import Fault

from harness import HOST, PATIENCE, Broker, until

pytestmark = pytest.mark.skipif(os.environ.get("INTEROP_BROKER") == "activemq", reason="it has no such connector")

DIALECTS = "http://docs.oasis-open.org/wsn/t-1/TopicExpression/"
XPATH = "http://www.w3.org/TR/1999/REC-xpath-19991116"
pushes: queue.Queue[bytes] = queue.Queue()


class Consumer(BaseHTTPRequestHandler):
    """Takes every push."""

    def do_POST(self) -> None:
        pushes.put(self.rfile.read(int(self.headers["Content-Length"])))
        self.send_response(202)
        self.end_headers()


@pytest.fixture(scope="module")
def inbox() -> Iterator[str]:
    with ThreadingHTTPServer((HOST, 0), Consumer) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        yield f"http://{HOST}:{server.server_port}/in"
        server.shutdown()


class Service:
    """The broker's ports, in one version of SOAP."""

    def __init__(self, broker: Broker, version: str) -> None:
        self.process, self.version = broker, version
        self.url = f"http://{HOST}:{broker.ports['wsn']}/wsn/NotificationBroker"
        factory: Any = zeep.Client
        self.client = factory(self.url + "?wsdl")
        self.client.set_ns_prefix("shop", "urn:shop")
        self.broker = self.client.bind("Godwit", version)

    def at(self, port: str, reference: Any) -> Any:
        return self.client.create_service(f"{{urn:godwit:wsn}}{port}{self.version}", reference.Address)

    def notify(self, topic: str, *totals: int) -> None:
        orders = [etree.fromstring(f"<order xmlns='urn:shop'><total>{total}</total></order>") for total in totals]
        self.broker.Notify([{"Topic": expression(topic), "Message": {"_value_1": order}} for order in orders])


def expression(text: str, dialect: str = DIALECTS + "Full") -> dict[str, str]:
    return {"_value_1": text, "Dialect": dialect}


@pytest.fixture(params=["Soap11", "Soap12"])
def service(request: pytest.FixtureRequest, tmp_path: Path, inbox: str) -> Iterator[Service]:
    with Broker(tmp_path, {"wsn": f"wsn?wsn.allowedConsumers={inbox}"}) as broker:
        yield Service(broker, request.param)


def expect_fault(name: str, operation: Any, *arguments: object) -> None:
    with pytest.raises(Fault) as raised:
        operation(*arguments)
    detail: Any = raised.value.detail
    assert detail[0].tag.endswith("}" + name)


def test_filtered_pushes_and_their_subscription(service: Service, inbox: str) -> None:
    wanted = {"TopicExpression": expression("shop:orders//."), "MessageContent": [expression("shop:total > 9", XPATH)]}
    subscribed = service.broker.Subscribe({"Address": inbox}, wanted, "PT1H")
    assert subscribed.TerminationTime - subscribed.CurrentTime == timedelta(hours=1)
    service.notify("other", 50)
    service.notify("shop:orders/north", 5, 12)
    assert [total.text for total in etree.fromstring(pushes.get(timeout=PATIENCE)).iter("{urn:shop}total")] == ["12"]
    assert service.broker.GetCurrentMessage(expression("other"))[0].text == "50"

    subscription = service.at("Subscription", subscribed.SubscriptionReference)
    renewed = subscription.Renew("P2D")
    assert renewed.TerminationTime - renewed.CurrentTime == timedelta(days=2)
    subscription.Unsubscribe()
    expect_fault("ResourceUnknownFault", subscription.Renew, "P1D")
    expect_fault("SubscribeCreationFailedFault", service.broker.Subscribe, {"Address": inbox + "ner"})


def test_pull_point_and_paused_subscription_survive_a_crash(service: Service) -> None:
    reference = service.broker.CreatePullPoint()
    point = service.at("PullPoint", reference)
    subscribed = service.broker.Subscribe(reference, {"TopicExpression": expression("orders")})
    assert subscribed.TerminationTime is None
    subscription = service.at("Subscription", subscribed.SubscriptionReference)
    subscription.PauseSubscription()
    service.notify("orders", 1, 2, 3)

    service.process.crash_and_restart()
    assert not point.GetMessages()
    subscription.ResumeSubscription()
    got: list[Any] = []

    def has_all() -> bool:
        got.extend(point.GetMessages(2) or [])
        return len(got) >= 3

    until("the pull point has given all", has_all)
    assert [(each.Topic._value_1, each.Message._value_1[0].text) for each in got] == [("orders", n) for n in "123"]
    point.DestroyPullPoint()
    expect_fault("ResourceUnknownFault", point.GetMessages)
