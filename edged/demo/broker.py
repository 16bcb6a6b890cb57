"""An MQTT broker that only this machine can reach, and a subscriber to it."""

import asyncio
import logging
import queue
import socket
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import msgspec
from amqtt.broker import Broker
from paho.mqtt.client import Client
from paho.mqtt.enums import CallbackAPIVersion

from edged.errors import EdgedError

HOST = "127.0.0.1"
TIMEOUT_SECONDS = 30

Payload = dict[str, Any]


@contextmanager
def loopback_broker() -> Iterator[int]:
    """Serve on a free port, which is yielded."""
    for library in ("amqtt", "asyncio", "transitions"):
        logging.getLogger(library).setLevel(logging.CRITICAL)
    with socket.create_server((HOST, 0)) as probe:
        port: int = probe.getsockname()[1]
    started, stop = threading.Event(), threading.Event()

    async def serve() -> None:
        broker = Broker(
            {
                "listeners": {"default": {"type": "tcp", "bind": f"{HOST}:{port}"}},
                "plugins": {"amqtt.plugins.authentication.AnonymousAuthPlugin": {}},
            }
        )
        await broker.start()
        started.set()
        await asyncio.to_thread(stop.wait)
        await broker.shutdown()

    thread = threading.Thread(target=asyncio.run, args=[serve()], daemon=True)
    thread.start()
    try:
        if not started.wait(TIMEOUT_SECONDS):
            raise EdgedError(f"the demo's broker did not start on {HOST}:{port}. Try again.")
        yield port
    finally:
        stop.set()
        thread.join(TIMEOUT_SECONDS)


@contextmanager
def subscribe(port: int, *topics: str) -> Iterator[queue.SimpleQueue[Payload]]:
    """The JSON messages on `topics`, from the moment this yields."""
    payloads: queue.SimpleQueue[Payload] = queue.SimpleQueue()
    subscribed = threading.Event()
    client = Client(CallbackAPIVersion.VERSION2)
    client.on_subscribe = lambda *_: subscribed.set()
    client.on_message = lambda _, __, message: payloads.put(msgspec.json.decode(message.payload))
    client.connect(HOST, port)
    client.subscribe([(topic, 1) for topic in topics])
    client.loop_start()
    try:
        if not subscribed.wait(TIMEOUT_SECONDS):
            raise EdgedError(f"the demo's broker on {HOST}:{port} does not answer. Try again.")
        yield payloads
    finally:
        client.disconnect()
        client.loop_stop()
