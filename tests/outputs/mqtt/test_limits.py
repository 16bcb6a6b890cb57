"""Brokers that refuse something: the device works within what is left, and names the cause."""

import json
import socket
import tracemalloc

import pytest
from paho.mqtt.properties import VariableByteIntegers

from edged.base.messages import SoundState
from edged.outputs.mqtt import client
from edged.outputs.mqtt.entities import SOUND_ICONS
from edged.outputs.mqtt.negotiation import connect
from edged.outputs.mqtt.settings import MqttSettings
from tests.rigs.broker import refusing_subscriptions, wait_until
from tests.rigs.old_broker import UNSUPPORTED_PROTOCOL, without_mqtt_5
from tests.rigs.publisher import health, levels, settle, sound_event, state

CONFIG = "homeassistant/device/edged_hall/config"
EVERYTHING = "topic readwrite #"
LABELS = [f"a rather long label, number {number}" for number in range(50)]


def say_everything(device):
    device.knows(*LABELS, sounds=tuple(SOUND_ICONS), level_unit="dBFS")
    device.change(LABELS[7])
    scores = {label: 0.9 if label == LABELS[7] else 0.001 for label in LABELS}
    device.take(state(LABELS[7], scores=scores), health(problems=("it is long. " * 30,) * 5))
    device.take(SoundState("dog", on=True), sound_event("dog"), levels(-40.0))


def configs(broker):
    retained = broker.retained()
    return {topic: json.loads(retained[topic]) for topic in retained if topic.endswith("/config")}


def test_refused_events_are_kept_until_the_access_list_allows_them(make_broker, make_device):
    broker = make_broker(acl=f"{EVERYTHING}\ntopic deny edged/hall/event").start()
    subscriber, device = broker.subscribe(), make_device(broker.url)
    for scene in "abc":
        device.change(scene)
    device.take(sound_event("dog"))
    subscriber.wait_for("sound_event")
    wait_until(lambda: "refuses messages to edged/hall/event (Not authorized)" in device.problems())
    assert not device.flush(0.3)
    assert (device.delivery().backlog, device.delivery().dropped_events) == (3, 0)
    broker.allow(EVERYTHING)
    settle(device, subscriber)
    assert [event["scene"] for event in subscriber.json("event")] == list("abc")
    assert device.problems() == ""
    assert subscriber.texts("status") == ["online"]


def test_a_broker_that_also_hangs_up_on_a_refused_event_gets_the_rest(make_broker, make_device):
    """Mosquitto 2.0.11 does that if its queues have no limit."""
    acl = f"{EVERYTHING}\ntopic deny edged/hall/event"
    broker = make_broker(acl=acl, options="max_queued_messages 0").start()
    subscriber, device = broker.subscribe(), make_device(broker.url)
    device.change("rain")
    wait_until(lambda: "messages to edged/hall/event (Not authorized)" in device.problems())
    device.take(sound_event("dog"))
    subscriber.wait_for("sound_event")
    assert "same name" not in device.problems()
    broker.allow(EVERYTHING)
    subscriber.wait_for("event")


@pytest.mark.parametrize("options", ["", "max_queued_messages 0"], ids=["refuses", "and hangs up"])
def test_refused_values_are_sent_once_they_are_allowed(make_broker, make_device, options):
    broker = make_broker(acl="topic read #", options=options).start()
    device = make_device(broker.url)
    device.knows("rain")
    device.change("rain")
    wait_until(lambda: "edged/hall/event" in device.problems())
    broker.allow(EVERYTHING)
    wait_until(lambda: {CONFIG, "edged/hall/scene", "edged/hall/status"} <= set(broker.retained()))
    wait_until(lambda: not device.problems())


@pytest.mark.parametrize(
    ("limit", "note"),
    [
        ({"options": "max_packet_size 1024"}, None),
        ({"options": "retain_available false"}, "retains no messages"),
        ({"listener": "max_qos 0"}, "only QoS 0"),
        ({"options": "max_keepalive 10\nmax_inflight_messages 1"}, None),
    ],
    ids=["packet size", "retain", "QoS", "keepalive"],
)
def test_an_announced_limit_is_worked_within(make_broker, make_device, limit, note):
    broker = make_broker(**limit).start()
    subscriber, device = broker.subscribe(), make_device(broker.url)
    subscriber.wait_for("status", "online")
    say_everything(device)
    settle(device, subscriber)
    assert device.problems() == ""
    assert [note in text for text in device.delivery().notes] == ([True] if note else [])
    assert subscriber.texts("status") == ["online"]
    assert [len(subscriber.json(kind)) for kind in ("event", "sound_event", "levels")] == [1, 1, 1]
    assert subscriber.texts("sound/dog") == ["OFF", "ON"]
    assert subscriber.json("state")[0]["scores"][LABELS[7]] == 0.9
    assert subscriber.json("health")[0]["problems"][0].startswith("it is long. it is long.")
    told = {key for config in subscriber.json("config") for key in config["components"]}
    assert len(told) == 4 + len(SOUND_ICONS) + 9


def test_discovery_is_never_both_whole_and_split(make_broker, make_device):
    broker = make_broker().start()
    for options, messages in [("", 1), ("max_packet_size 1024", 5), ("", 1)]:
        broker.options = options
        broker.restart()
        device = make_device(broker.url)
        device.knows("rain", sounds=("dog",))
        assert device.flush()
        device.close()
        found = configs(broker)
        assert len(found) == messages
        assert sum(len(config["components"]) for config in found.values()) == 5


def test_an_event_over_the_limit_is_kept_and_the_limit_is_named(make_broker, make_device):
    broker = make_broker(options="max_packet_size 256").start()
    subscriber, device = broker.subscribe(), make_device(broker.url)
    device.take(levels(-40.0))
    device.change("rain")
    subscriber.wait_for("event")
    wait_until(lambda: "edged/hall/levels (over its limit of 256 bytes)" in device.problems())
    wait_until(lambda: device.delivery().backlog == 1)
    assert subscriber.texts("status") == ["online"]


def test_a_size_limit_that_is_not_announced_is_named(make_broker, make_device):
    broker = make_broker(options="message_size_limit 300").start()
    subscriber, device = broker.subscribe(), make_device(broker.url)
    device.take(levels(-40.0))
    wait_until(lambda: "edged/hall/levels (Packet too large)" in device.problems())
    assert device.delivery().backlog == 1
    assert subscriber.texts("levels") == []


def test_an_old_broker_that_hangs_up_on_one_message_gets_the_rest(make_broker, make_device):
    broker = make_broker(options="max_packet_size 1024").start()
    subscriber = broker.subscribe()
    with without_mqtt_5(broker) as url:
        device = make_device(url)
        device.knows("rain")
        device.change("rain")
        subscriber.wait_for("event")
        assert device.problems().startswith(f"the broker refuses messages to {CONFIG} (it hangs up")
        assert "same name" not in device.problems()
        device.close()


def test_an_old_broker_that_takes_no_will_is_named(make_broker, make_device):
    broker = make_broker(options="retain_available false").start()
    with without_mqtt_5(broker) as url:
        device = make_device(url)
        wait_until(lambda: "refuses a retained will on edged/hall/status" in device.problems())
        device.close()


def test_a_refused_subscription_is_a_problem(make_broker, make_device, tmp_path):
    broker = make_broker(listener=refusing_subscriptions(tmp_path)).start()
    device = make_device(broker.url, remote_control=True)
    device.change("rain")
    assert device.flush()
    assert device.problems().startswith(
        "the broker refuses a subscription to edged/hall/command/+, homeassistant/status (Not auth"
    )


def test_a_subscription_that_brings_nothing_is_a_problem(make_broker, make_device):
    broker = make_broker(acl="topic write #").start()
    device = make_device(broker.url, remote_control=True)
    assert device.flush()
    assert "passes on nothing from edged/hall/" in device.problems()
    broker.allow(EVERYTHING)
    sender = broker.subscribe("nothing")
    wait_until(lambda: sender.publish("edged/hall/command/label", "x") or not device.problems())


@pytest.mark.parametrize("answer", [UNSUPPORTED_PROTOCOL, b""], ids=["says so", "hangs up"])
def test_an_old_broker_is_spoken_to_in_3_1_1(broker, answer):
    with without_mqtt_5(broker, answer) as url, connect(MqttSettings(url=url), "x") as connection:
        assert not connection.limits.mqtt_5


def test_a_broker_that_stumbles_once_is_not_taken_for_an_old_one(broker):
    stumbles = iter([True])
    with (
        without_mqtt_5(broker, b"", lambda: next(stumbles, False)) as url,
        connect(MqttSettings(url=url), "x") as connection,
    ):
        assert connection.limits.mqtt_5


def send_huge(broker, topic="homeassistant/status"):
    """In pieces, so that the sender's memory does not count."""
    header = len(topic).to_bytes(2) + topic.encode() + b"\0\1"
    length = VariableByteIntegers.encode(len(header) + 100_000_000)
    with socket.create_connection(("127.0.0.1", broker.open_port)) as stream:
        stream.sendall(b"\x10\x0c\0\4MQTT\4\2\0\0\0\0" + b"\x32" + length + header)
        for _ in range(1000):
            stream.sendall(bytes(100_000))
        assert stream.makefile("rb").read(8) == b"\x20\2\0\0\x40\2\0\1"


@pytest.mark.parametrize("old", [False, True], ids=["MQTT 5", "MQTT 3.1.1"])
def test_a_huge_message_costs_no_memory(broker, make_device, old):
    subscriber = broker.subscribe("edged/#")
    with without_mqtt_5(broker, turns_away=lambda: old) as url:
        device = make_device(url, lambda *_: "done", remote_control=True)
        subscriber.wait_for("status", "online")
        tracemalloc.start()
        try:
            send_huge(broker)
            subscriber.publish("edged/hall/command/undo", {})
            subscriber.wait_for("reply")
            peak = tracemalloc.get_traced_memory()[1]
        finally:
            tracemalloc.stop()
        assert peak < 5_000_000
        assert subscriber.texts("status") == ["online"]
        device.close()


def test_over_a_websocket_the_topic_of_a_huge_message_is_left(
    make_broker, make_device, monkeypatch
):
    monkeypatch.setattr("edged.outputs.mqtt.connection.MAX_PACKET_BYTES", 1 << 27)
    monkeypatch.setattr(client, "MAX_PACKET_BYTES", 2000)
    broker = make_broker(listener="protocol websockets", scheme="ws").start()
    subscriber = broker.subscribe("edged/#")
    subscriber.publish("homeassistant/status", "x" * 4 * client.MAX_PACKET_BYTES, retain=True)
    device = make_device(broker.url)
    device.change("rain")
    assert device.flush()
    assert device.problems().startswith("a huge message came on homeassistant/status")
