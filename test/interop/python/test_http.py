"""REST messaging with urllib, queue feeds with feedparser, and metrics with Prometheus's own parser."""

import base64
import calendar
import html
import time
from collections.abc import Iterator
from http.client import HTTPResponse
from typing import cast
from urllib.parse import urlencode
from urllib.request import HTTPCookieProcessor, ProxyHandler, Request, build_opener
from xml.etree import ElementTree

import feedparser  # type: ignore[import-untyped]
import pytest
from prometheus_client.parser import text_string_to_metric_families

from harness import HOST, PATIENCE, Broker, differs, until

pytestmark = pytest.mark.skipif(differs(False, True), reason="the ActiveMQ of this suite has no Jetty")

PASSWORD = "sesame"
LOGIN = {"Authorization": "Basic " + base64.b64encode(f"admin:{PASSWORD}".encode()).decode()}


class Site:
    """A client of the HTTP port, which keeps cookies."""

    def __init__(self, broker: Broker) -> None:
        self.broker = broker
        self.url = f"http://{HOST}:{broker.ports['http']}"
        self._opener = build_opener(ProxyHandler({}), HTTPCookieProcessor())

    def open(self, path: str, form: dict[str, str] | None = None) -> HTTPResponse:
        request = Request(self.url + path, urlencode(form).encode() if form else None, LOGIN)
        return cast(HTTPResponse, self._opener.open(request, timeout=PATIENCE))

    def read(self, path: str) -> str:
        with self.open(path) as response:
            return response.read().decode()

    def send(self, destination: str, body: str, **properties: str) -> str:
        with self.open("/api/message", {"destination": destination, "body": body, **properties}) as response:
            return str(response.headers["messageID"])

    def await_master(self) -> None:
        """The ports open a moment before the broker serves them."""
        until("the broker serves HTTP", self._has_rest)

    def _has_rest(self) -> bool:
        try:
            self.read("/api/message/ready?readTimeout=0&oneShot=true")
        except OSError:
            return False
        return True


@pytest.fixture(scope="module")
def site(tmp_path_factory: pytest.TempPathFactory) -> Iterator[Site]:
    with Broker(tmp_path_factory.mktemp("broker"), {"stomp": "stomp"}, http_password=PASSWORD) as broker:
        site = Site(broker)
        site.await_master()
        yield site


def test_a_confirmed_message_survives_a_crash(site: Site) -> None:
    sent = site.send("queue://kept", "héllo", colour="red")
    site.broker.crash_and_restart()
    site.await_master()
    with site.open("/api/message/kept?type=queue") as response:
        assert (response.read().decode(), response.headers["id"], response.headers["colour"]) == ("héllo", sent, "red")


def test_a_cookie_keeps_a_subscription(site: Site) -> None:
    assert site.read("/api/message/prices?readTimeout=0") == ""
    site.send("topic://prices", "1")
    assert site.read("/api/message/prices") == "1"


@pytest.mark.parametrize(("feed_type", "version"), [("rss_2.0", "rss20"), ("atom_1.0", "atom10")])
def test_a_feed_shows_messages_as_text(site: Site, feed_type: str, version: str) -> None:
    texts = ["plain", '<script>alert("é")</script> &amp; ]]>']
    before = int(time.time())
    ids = [site.send(f"queue://{version}", text, shown="yes") for text in texts]
    site.send(f"queue://{version}", "hidden")

    query = urlencode({"view": "rss", "feedType": feed_type, "selector": "shown = 'yes'"})
    url = f"{site.url}/admin/queueBrowse/{version}?{query}"
    parsed = feedparser.parse(url, request_headers=LOGIN, handlers=[ProxyHandler({})])

    assert (parsed.bozo, parsed.version) == (False, version)
    assert parsed.feed.title.startswith(f"queue://{version}")
    assert [entry.title for entry in parsed.entries] == ids
    for entry, text in zip(parsed.entries, texts, strict=True):
        is_html = entry.summary_detail.type == "text/html"
        assert (html.unescape(entry.summary) if is_html else entry.summary) == text
        assert calendar.timegm(entry.published_parsed) >= before
        assert ElementTree.fromstring(site.read(entry.link.removeprefix(site.url))).findtext("text") == text
    assert site.read(f"/api/message/{version}?type=queue") == "plain"


def test_metrics_keep_any_name(site: Site) -> None:
    names = ["orders", 'a"b\\n', "é {x=1} #"]
    for name in [*names, "a\r\nb"]:
        site.send(f"queue://{name}", "x")
    samples = [sample for family in text_string_to_metric_families(site.read("/metrics")) for sample in family.samples]
    sizes = {s.labels["destination"]: s.value for s in samples if s.name == "activemq_queue_queue_size"}
    assert [sizes[name] for name in [*names, r'"a\r\nb"']] == [1, 1, 1, 1]
    assert len({(s.name, str(s.labels)) for s in samples}) == len(samples)
    assert {"activemq_enqueue_total", "activemq_queue_enqueue_count", "godwit_master"} <= {s.name for s in samples}
