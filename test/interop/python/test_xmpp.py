"""XMPP with slixmpp."""

import asyncio
import os
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

import pytest
from slixmpp import JID, ClientXMPP, Message

from harness import HOST, PATIENCE, Broker

pytestmark = pytest.mark.skipif(os.environ.get("INTEROP_BROKER") == "activemq", reason="ActiveMQ had XMPP up to 5.8")

CONNECTORS = {"xmpp": "xmpp"}
ROOM = JID("^orders@queue.localhost")


@asynccontextmanager
async def session(broker: Broker) -> AsyncIterator[tuple[ClientXMPP, asyncio.Queue[Message]]]:
    """A client that has logged in, and the receipts and room messages that it gets."""
    client = ClientXMPP("ada@localhost", "unchecked", plugin_config={"feature_mechanisms": {"unencrypted_plain": True}})
    client.enable_plaintext = True
    for plugin in ("xep_0030", "xep_0045", "xep_0131", "xep_0184"):
        client.register_plugin(plugin)
    heard: asyncio.Queue[Message] = asyncio.Queue()
    for event in ("groupchat_message", "receipt_received"):
        client.add_event_handler(event, heard.put_nowait)
    async with asyncio.timeout(PATIENCE):
        client.connect(HOST, broker.ports["xmpp"])
        await client.wait_until("session_start", PATIENCE)
        yield client, heard
        await client.disconnect(PATIENCE)


async def send(broker: Broker) -> None:
    async with session(broker) as (client, heard):
        await client.get_roster()
        message = client.make_message(ROOM, "a < é", mtype="chat")
        message["headers"] = {"colour": "red"}
        message["request_receipt"] = True
        message.send()
        assert (await heard.get())["receipt"] == message["id"]


async def receive(broker: Broker) -> None:
    async with session(broker) as (client, heard):
        listed = await client.plugin["xep_0030"].get_items(JID(ROOM.domain))
        assert (ROOM, None, "Orders") in listed["disco_items"]["items"]
        await client.plugin["xep_0045"].join_muc_wait(ROOM, "worker")
        message = await heard.get()
        assert (message["mucnick"], message["body"], message["headers"]["colour"]) == ("broker", "a < é", "red")


def test_a_message_with_a_receipt_survives_a_crash(broker: Broker) -> None:
    asyncio.run(send(broker))
    broker.crash_and_restart()
    asyncio.run(receive(broker))
