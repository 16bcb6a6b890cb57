import json
import threading
import time
from types import SimpleNamespace

from edged.journal.keeper import Keeper
from edged.journal.outbox import Pending
from edged.outputs.mqtt import replay
from tests.rigs import telegraf
from tests.rigs.publisher import Device

MOSQUITTO_IN_FLIGHT = 20


def test_the_topics_take_turns_at_a_steady_pace(monkeypatch):
    clock = SimpleNamespace(monotonic=lambda: 0)
    monkeypatch.setattr(replay, "time", clock)
    endless = SimpleNamespace(topics="abc", oldest=lambda _: Pending(1, b""), acknowledge=print)
    events = replay.Replay(endless, "")

    def due(at):
        clock.monotonic = lambda: at
        return "".join(e.message.topic for e in iter(lambda: events.take("b".__eq__), None))

    assert due(0) == "ac" * (replay.BURST_EVENTS // 2)
    assert len(due(0.105)) == replay.EVENTS_PER_SECOND / 10
    assert len(due(3600)) == replay.BURST_EVENTS


def test_the_telegraf_recipe_keeps_up_with_that_pace_and_takes_every_event():
    assert MOSQUITTO_IN_FLIGHT / telegraf.flush_seconds() > 1.5 * replay.EVENTS_PER_SECOND
    consumers = telegraf.RECIPE["inputs"]["mqtt_consumer"]
    assert all(consumer["startup_error_behavior"] == "retry" for consumer in consumers)
    lasting = [c for c in consumers if c.get("persistent_session") and c["qos"] == 1]
    assert len({consumer["client_id"] for consumer in lasting}) == len(lasting)
    topics = {topic for consumer in lasting for topic in consumer["topics"]}
    assert topics >= {"edged/+/event", "edged/+/sound_event", "edged/+/levels"}


def test_a_backlog_far_over_the_brokers_queue_reaches_telegraf(make_broker, tmp_path):
    broker, count = make_broker(options="max_queued_messages 200").start(), 500
    away = Device(make_broker().url, tmp_path)
    for _ in range(count):
        away.change("rain")
    away.close()
    devices, deadline = [], time.monotonic() + 120
    payloads = telegraf.consume(
        broker.open_port,
        lambda: devices.append(Device(broker.url, tmp_path)),
        lambda got: len(got) >= count or time.monotonic() > deadline,
    )
    devices[0].close()
    assert [json.loads(payload)["seq"] for payload in payloads] == list(range(1, count + 1))


def test_a_slow_disk_is_not_taken_for_an_absent_broker(broker, make_device, monkeypatch):
    device, write, disk = make_device(broker.url), Keeper.write, threading.Event()
    assert device.flush()
    monkeypatch.setattr(Keeper, "write", lambda keeper: disk.wait() and write(keeper))
    device.change("rain")
    patience_seconds, started = 2, time.monotonic()

    def free_the_disk_late():
        if time.monotonic() - started > patience_seconds + 0.2:
            disk.set()

    try:
        assert device.publisher.flush(patience_seconds, give_up=free_the_disk_late)
    finally:
        disk.set()
