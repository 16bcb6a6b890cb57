"""A subscriber that acknowledges as Telegraf does with the shipped settings: at each flush.

It leaves out the early flush of a full batch, so it is slower than Telegraf.
"""

import threading
import time
import tomllib
from pathlib import Path

from paho.mqtt.client import Client
from paho.mqtt.enums import CallbackAPIVersion

RECIPE = tomllib.loads((Path(__file__).parents[2] / "deploy/telegraf/edged.conf").read_text())


def flush_seconds():
    (output,) = RECIPE["outputs"]["influxdb"]
    return (
        sum(int(output[key].removesuffix("ms")) for key in ("flush_interval", "flush_jitter"))
        / 1000
    )


def consume(port, start, finished):
    """Subscribe, call `start`, and give what has come when `finished(payloads)` says so."""
    consumer = RECIPE["inputs"]["mqtt_consumer"][0]
    client = Client(CallbackAPIVersion.VERSION2, consumer["client_id"], False, manual_ack=True)
    messages, written, subscribed = [], 0, threading.Event()
    client.on_message = lambda _client, _data, message: messages.append(message)
    client.on_subscribe = lambda *_: subscribed.set()
    client.connect("127.0.0.1", port)
    client.subscribe([(topic, consumer["qos"]) for topic in consumer["topics"]])
    client.loop_start()
    try:
        assert subscribed.wait(60)
        start()
        while not finished(payloads := [message.payload for message in messages[:written]]):
            time.sleep(flush_seconds())
            for message in messages[written:]:
                client.ack(message.mid, message.qos)
                written += 1
        return payloads
    finally:
        client.disconnect()
        client.loop_stop()
