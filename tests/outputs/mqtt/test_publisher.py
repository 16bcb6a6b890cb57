import json
import re

import pytest

from edged.base.labels import RESERVED
from edged.demo.broker import loopback_broker
from edged.errors import UsageError
from edged.outputs.mqtt.discovery import device_id
from tests.rigs.broker import Subscriber, wait_until

CONFIG = "homeassistant/device/edged_hall/config"
COMMAND = "edged/hall/command"


def options(config):
    return config["components"]["scene"]["options"]


def settle(publisher, subscriber):
    assert publisher.flush(60)
    subscriber.catch_up()


def test_the_topics(broker, subscriber, make_publisher):
    publisher = make_publisher(broker.url, prefix="home/sound", home_assistant=False)
    publisher.set_labels(["café"])
    publisher.record_change("2027-01-01T00:00:00Z", "café", "rain", 4.5)
    publisher.publish_state({"scene": "café", "level_dbfs": float("-inf")})
    publisher.publish_health({"backlog": 0})
    assert publisher.flush(60)
    assert broker.retained() == {
        "home/sound/hall/status": "online",
        "home/sound/hall/scene": "café",
        "home/sound/hall/health": '{"backlog":0}',
    }
    publisher.close()
    subscriber.wait_for("status", "offline")
    (event,) = subscriber.json("event")
    assert event.pop("epoch")
    assert event == {
        "seq": 1,
        "time": "2027-01-01T00:00:00Z",
        "scene": "café",
        "previous": "rain",
        "previous_seconds": 4.5,
    }
    assert subscriber.json("state") == [{"scene": "café", "level_dbfs": None}]
    assert subscriber.texts("status") == ["online", "offline"]
    assert [m.qos for m in subscriber.messages if m.topic.endswith("event")] == [1]


def test_a_file_name_that_is_not_utf_8_does_not_stop_health(broker, subscriber, make_publisher):
    make_publisher(broker.url).publish_health({"problems": ["caf\udce9.wav"]})
    assert json.loads(subscriber.wait_for("health")) == {"problems": [r"caf\udce9.wav"]}


def test_while_connected_every_change_reaches_the_scene_topic(broker, subscriber, make_publisher):
    publisher = make_publisher(broker.url)
    subscriber.wait_for("status", "online")
    for scene in "abcabc":
        publisher.record_change("time", scene, None, None)
    settle(publisher, subscriber)
    assert subscriber.texts("scene") == list("abcabc")


def test_a_steady_scene_writes_nothing_and_spares_home_assistant(
    broker, subscriber, make_publisher, tmp_path
):
    def files():
        return {path: path.stat().st_mtime_ns for path in (tmp_path, *tmp_path.iterdir())}

    publisher = make_publisher(broker.url)
    publisher.record_change("time", "rain", None, None)
    settle(publisher, subscriber)
    before = files()
    for step in range(20):
        publisher.publish_state({"scene": "rain", "confidence": 0.876, "level_dbfs": -40.2 - step})
        publisher.publish_health({})
    publisher.close()
    subscriber.wait_for("status", "offline")
    assert files() == before
    assert len(subscriber.json("state")) == 20
    assert subscriber.json("readings") == [{"confidence_percent": 88, "level_dbfs": -40}]


@pytest.mark.parametrize("restart", [False, True])
def test_the_scene_is_always_one_of_the_options(broker, subscriber, make_publisher, restart):
    publisher = make_publisher(broker.url)
    publisher.set_labels(["rain", "wind"])
    publisher.record_change("time", "rain", None, None)
    settle(publisher, subscriber)
    if restart:
        publisher.close()
        publisher = make_publisher(broker.url)
    publisher.set_labels(["tea", "{{ 1 }}"])
    publisher.record_change("time", "tea", "rain", 1)
    settle(publisher, subscriber)
    offered, scene = [], None
    for message in subscriber.messages:
        if message.topic == CONFIG:
            offered = options(json.loads(message.payload))
        elif message.topic.endswith("/scene"):
            scene = message.payload.decode()
        assert scene is None or scene in offered
    assert (scene, offered) == ("tea", ["tea", "{{ 1 }}", *RESERVED])


def test_discovery_is_sent_again_when_home_assistant_starts(broker, subscriber, make_publisher):
    publisher = make_publisher(broker.url)
    publisher.set_labels(["rain"])
    settle(publisher, subscriber)
    (config,) = subscriber.json(CONFIG)
    assert list(config["components"]) == ["scene", "confidence", "level", "input"]
    subscriber.publish("homeassistant/status", "online")
    wait_until(lambda: subscriber.json(CONFIG) == [config, config])


def test_device_ids_are_valid_and_distinct():
    pairs = [("edged", "a b"), ("edged", "a_b"), ("edged", "a.b"), ("x", "a_b"), ("edged", "küche")]
    ids = {device_id(*pair) for pair in pairs}
    assert len(ids) == len(pairs)
    assert all(re.fullmatch(r"[a-zA-Z0-9_-]+", device) for device in ids)


def test_commands_are_not_heard_by_default(broker, subscriber, make_publisher):
    heard = []
    publisher = make_publisher(broker.url, lambda *call: heard.append(call))
    publisher.set_labels(["rain"])
    settle(publisher, subscriber)
    subscriber.publish(f"{COMMAND}/teach", {"label": "tea"})
    subscriber.publish("homeassistant/status", "online")
    wait_until(lambda: len(subscriber.json(CONFIG)) == 2)
    assert heard == []


def test_only_fresh_well_formed_commands_are_obeyed(broker, subscriber, make_publisher):
    heard = []
    subscriber.publish(f"{COMMAND}/teach", {"label": "retained"}, retain=True)
    subscriber.publish(f"{COMMAND}/label", "retained", retain=True)
    make_publisher(broker.url, lambda *call: heard.append(call), remote_control=True)
    subscriber.wait_for("status", "online")
    subscriber.publish(f"{COMMAND}/teach", {"label": "retained while connected"}, retain=True)
    subscriber.publish(f"{COMMAND}/label", "retained while connected", retain=True)
    for payload in ("", "{", "[]", '"tea"', b'{"label":"\xff"}', "[" * 4000, {"label": "x" * 9999}):
        subscriber.publish(f"{COMMAND}/teach", payload)
    for payload in (b"\xff", "x" * 101):
        subscriber.publish(f"{COMMAND}/label", payload)
    subscriber.publish(f"{COMMAND}/correct", {})
    subscriber.publish(f"{COMMAND}/teach", {"label": "tea", "seconds": 5})
    wait_until(lambda: len(heard) >= 2)
    assert heard == [("correct", {"label": ""}), ("teach", {"label": "tea", "seconds": 5})]
    wait_until(lambda: len(subscriber.json("reply")) == 9)
    *malformed, oversized = (reply["error"] for reply in subscriber.json("reply")[:7])
    assert all("one JSON object" in error for error in malformed)
    assert "4096 bytes" in oversized


def test_a_huge_command_never_reaches_the_device(broker, subscriber, make_publisher):
    make_publisher(broker.url, lambda *_: "done", remote_control=True)
    subscriber.wait_for("status", "online")
    subscriber.publish(f"{COMMAND}/teach", "x" * 1_000_000)
    subscriber.publish(f"{COMMAND}/undo", {})
    assert json.loads(subscriber.wait_for("reply")) == {"command": "undo", "result": "done"}
    assert subscriber.texts("status") == ["online"]


def test_commands_work_through_a_broker_without_mqtt_5(make_publisher, monkeypatch):
    monkeypatch.setattr("edged.outputs.mqtt.connection.ANSWER_SECONDS", 2)
    heard = []
    with loopback_broker() as port, Subscriber(port, lasting=False) as subscriber:
        url = f"mqtt://127.0.0.1:{port}"
        publisher = make_publisher(url, lambda *call: heard.append(call), remote_control=True)
        subscriber.wait_for("status", "online")
        subscriber.publish(f"{COMMAND}/undo", {})
        assert wait_until(lambda: heard) == [("undo", {})]
        publisher.close()


def test_home_assistants_button_teaches_the_typed_label(broker, subscriber, make_publisher):
    heard = []
    publisher = make_publisher(broker.url, lambda *call: heard.append(call), remote_control=True)
    publisher.set_labels(["rain"])
    components = json.loads(subscriber.wait_for(CONFIG))["components"]
    text, button = components["label"], components["teach"]
    subscriber.publish(text["command_topic"], "thé")
    subscriber.wait_for(text["state_topic"], lambda state: state == {"label": "thé"})
    subscriber.publish(button["command_topic"], button["payload_press"])
    assert wait_until(lambda: heard) == [("teach", {"label": "thé"})]


def test_a_commands_result_is_the_reply(broker, subscriber, make_publisher):
    make_publisher(broker.url, lambda *_: {"labels": ["tea"]}, remote_control=True)
    subscriber.wait_for("status", "online")
    subscriber.publish(f"{COMMAND}/examples", {})
    reply = json.loads(subscriber.wait_for("reply"))
    assert reply == {"command": "examples", "result": {"labels": ["tea"]}}
    assert "edged/hall/reply" not in broker.retained()


def test_a_failing_command_is_reported_and_the_link_lives_on(broker, subscriber, make_publisher):
    def on_command(name, _):
        raise UsageError("nothing to undo") if name == "undo" else KeyError(name)

    make_publisher(broker.url, on_command, remote_control=True)
    subscriber.wait_for("status", "online")
    subscriber.publish(f"{COMMAND}/other", {})
    subscriber.publish(f"{COMMAND}/undo", {})
    subscriber.wait_for("teaching", lambda status: status["message"] == "nothing to undo")
    assert json.loads(subscriber.wait_for("reply")) == {
        "command": "undo",
        "error": "nothing to undo",
    }
    assert subscriber.texts("status") == ["online"]


def test_the_controls_go_when_remote_control_does(broker, subscriber, make_publisher):
    publisher = make_publisher(broker.url, remote_control=True)
    publisher.set_labels(["rain"])
    settle(publisher, subscriber)
    publisher.close()
    make_publisher(broker.url).set_labels(["rain"])
    subscriber.wait_for(CONFIG, lambda c: c["components"].get("teach") == {"platform": "button"})
    subscriber.wait_for("hall/label", "")
    retained = broker.retained()
    assert set(retained) == {CONFIG, "edged/hall/status"}
    assert "teach" not in json.loads(retained[CONFIG])["components"]
