import json

from edged.base.messages import Status
from edged.demo.broker import loopback_broker
from edged.errors import UsageError
from tests.rigs.broker import Subscriber, wait_until
from tests.rigs.publisher import health, settle

CONFIG = "homeassistant/device/edged_hall/config"
COMMAND = "edged/hall/command"


def test_commands_are_not_heard_by_default(broker, subscriber, make_device):
    heard = []
    device = make_device(broker.url, lambda *call: heard.append(call))
    device.knows("rain")
    settle(device, subscriber)
    subscriber.publish(f"{COMMAND}/teach", {"label": "tea"})
    subscriber.publish("homeassistant/status", "online")
    wait_until(lambda: len(subscriber.json(CONFIG)) == 2)
    assert heard == []


def test_only_fresh_well_formed_commands_are_obeyed(broker, subscriber, make_device):
    heard = []
    subscriber.publish(f"{COMMAND}/teach", {"label": "retained"}, retain=True)
    subscriber.publish(f"{COMMAND}/label", "retained", retain=True)
    make_device(broker.url, lambda *call: heard.append(call), remote_control=True)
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


def test_a_huge_command_never_reaches_the_device(broker, subscriber, make_device):
    make_device(broker.url, lambda *_: "done", remote_control=True)
    subscriber.wait_for("status", "online")
    subscriber.publish(f"{COMMAND}/teach", "x" * 1_000_000)
    subscriber.publish(f"{COMMAND}/undo", {})
    assert json.loads(subscriber.wait_for("reply")) == {"command": "undo", "result": "done"}
    assert subscriber.texts("status") == ["online"]


def test_commands_work_through_a_broker_without_mqtt_5(make_device):
    heard = []
    with loopback_broker() as port, Subscriber(port, lasting=False) as subscriber:
        url = f"mqtt://127.0.0.1:{port}"
        device = make_device(url, lambda *call: heard.append(call), remote_control=True)
        subscriber.wait_for("status", "online")
        subscriber.publish(f"{COMMAND}/undo", {})
        assert wait_until(lambda: heard) == [("undo", {})]
        device.change("rain")
        assert device.flush()
        assert device.delivery().problems == ()
        device.close()


def test_home_assistants_button_teaches_the_typed_label(broker, subscriber, make_device):
    heard = []
    device = make_device(broker.url, lambda *call: heard.append(call), remote_control=True)
    device.knows("rain")
    components = json.loads(subscriber.wait_for(CONFIG))["components"]
    text, button = components["label"], components["teach"]
    subscriber.publish(text["command_topic"], "thé")
    subscriber.wait_for(text["state_topic"], lambda state: state == {"label": "thé"})
    subscriber.publish(button["command_topic"], button["payload_press"])
    assert wait_until(lambda: heard) == [("teach", {"label": "thé"})]


def test_a_commands_result_is_the_reply(broker, subscriber, make_device):
    make_device(broker.url, lambda *_: {"labels": ["tea"]}, remote_control=True)
    subscriber.wait_for("status", "online")
    subscriber.publish(f"{COMMAND}/examples", {})
    reply = json.loads(subscriber.wait_for("reply"))
    assert reply == {"command": "examples", "result": {"labels": ["tea"]}}
    assert "edged/hall/reply" not in broker.retained()


def test_a_failing_command_is_reported_and_the_link_lives_on(broker, subscriber, make_device):
    def on_command(name, _):
        raise UsageError("nothing to undo") if name == "undo" else KeyError(name)

    make_device(broker.url, on_command, remote_control=True)
    subscriber.wait_for("status", "online")
    subscriber.publish(f"{COMMAND}/other", {})
    subscriber.publish(f"{COMMAND}/undo", {})
    subscriber.wait_for("teaching", lambda status: status["message"] == "nothing to undo")
    assert json.loads(subscriber.wait_for("reply")) == {
        "command": "undo",
        "error": "nothing to undo",
    }
    assert subscriber.texts("status") == ["online"]


def test_a_reply_carries_the_requests_id_and_never_the_pages_link(broker, subscriber, make_device):
    nothing = {"inputs": (), "labels": (), "state": None, "sounds": {}, "levels": None}
    status = Status(name="hall", version="1", page="http://x/#token", health=health(), **nothing)
    heard = []
    make_device(broker.url, lambda *call: heard.append(call) or status, remote_control=True)
    subscriber.wait_for("status", "online")
    subscriber.publish(f"{COMMAND}/status", {"request_id": "a1"})
    reply = json.loads(subscriber.wait_for("reply"))
    assert (reply["request_id"], reply["result"]["page"], heard) == ("a1", None, [("status", {})])
