import json
from urllib.parse import unquote

import pytest
from hypothesis import given
from hypothesis import strategies as st

from edged.base.messages import InputHealth, SceneEvent, SoundState
from edged.outputs.mqtt.payloads import topic_level
from tests.rigs.publisher import health, iso, levels, settle, sound_event, state


def test_the_topics(broker, subscriber, make_device):
    device = make_device(broker.url, prefix="home/sound", home_assistant=False)
    device.knows("café", sounds=("dog",), level_unit="dBFS")
    change = SceneEvent(time=iso(0), scene="café", previous="rain", previous_seconds=4.5)
    device.take(change, state("café", level_dbfs=None), health(), sound_event("dog"), levels(-40.0))
    assert device.flush()
    retained = broker.retained()
    assert json.loads(retained.pop("home/sound/hall/health"))["backlog"] == 0
    assert retained == {
        "home/sound/hall/status": "online",
        "home/sound/hall/scene": "café",
        "home/sound/hall/sound/dog": "OFF",
    }
    device.close()
    subscriber.wait_for("status", "offline")
    (event,) = subscriber.json("event")
    assert event.pop("epoch")
    assert event == {
        "seq": 1,
        "time": iso(0),
        "scene": "café",
        "previous": "rain",
        "previous_seconds": 4.5,
    }
    assert [(e["seq"], e["sound"]) for e in subscriber.json("sound_event")] == [(1, "dog")]
    assert [(e["seq"], e["laeq"]) for e in subscriber.json("levels")] == [(1, -40)]
    assert [(s["scene"], s["level_dbfs"]) for s in subscriber.json("state")] == [("café", None)]
    assert subscriber.texts("status") == ["online", "offline"]
    assert [m.qos for m in subscriber.messages if m.topic.endswith(("event", "levels"))] == [1] * 3


def test_a_file_name_that_is_not_utf_8_does_not_stop_health(broker, subscriber, make_device):
    make_device(broker.url).take(health(problems=("caf\udce9.wav",)))
    assert json.loads(subscriber.wait_for("health"))["problems"] == [r"caf\udce9.wav"]


def test_while_connected_every_change_reaches_the_scene_topic(broker, subscriber, make_device):
    device = make_device(broker.url)
    subscriber.wait_for("status", "online")
    for scene in "abcabc":
        device.change(scene)
    settle(device, subscriber)
    assert subscriber.texts("scene") == list("abcabc")


def test_state_goes_on_change_and_every_10_s_and_readings_seldom(broker, subscriber, make_device):
    device = make_device(broker.url)
    subscriber.wait_for("status", "online")
    for second in range(0, 40, 2):
        device.take(state("rain" if second < 24 else "wind", second, level_dbfs=-40.2 - second))
    settle(device, subscriber)
    assert [s["time"] for s in subscriber.json("state")] == [iso(s) for s in (0, 10, 20, 24, 34)]
    assert subscriber.json("readings") == [
        {"confidence_percent": 88, "level_dbfs": -40},
        {"confidence_percent": 88, "level_dbfs": -64},
    ]


def test_an_earlier_runs_scene_never_stands_beside_online(broker, subscriber, make_device):
    earlier = make_device(broker.url)
    earlier.take(state("rain"))
    settle(earlier, subscriber)
    earlier.close()
    subscriber.wait_for("status", "offline")
    subscriber.messages.clear()
    settle(make_device(broker.url), subscriber)
    told = [m.payload for m in subscriber.messages if m.topic.endswith(("/scene", "/status"))]
    assert told == [b"uncertain", b"online"]
    assert subscriber.json("readings") == [{"confidence_percent": None, "level_dbfs": None}]
    assert subscriber.json("event") == []


def test_nor_does_it_stay_if_the_device_may_not_read(make_broker, make_device):
    broker = make_broker(acl="topic write #").start()
    broker.subscribe().publish("edged/hall/scene", "rain", retain=True)
    assert make_device(broker.url).flush()
    assert broker.retained()["edged/hall/scene"] == "uncertain"


@pytest.mark.parametrize(
    "end",
    [
        lambda device: device.take(SoundState("dog", on=False)),
        lambda device: device.take(state("no_input")),
        lambda device: device.take(health(input=InputHealth(state="lost", source="mic"))),
        lambda device: device.knows("rain", sounds=()),
        lambda device: device.close(),
    ],
    ids=["it ends", "no input", "input lost", "no longer listened for", "the daemon stops"],
)
def test_a_sound_is_never_left_on(broker, subscriber, make_device, end):
    device = make_device(broker.url)
    device.knows("rain", sounds=("dog",))
    settle(device, subscriber)
    device.take(SoundState("dog", on=True))
    subscriber.wait_for("sound/dog", "ON")
    assert broker.retained()["edged/hall/sound/dog"] == "OFF"
    subscriber.messages.clear()
    end(device)
    subscriber.wait_for("sound/dog", "OFF")


def test_a_sounds_name_stays_one_level_of_text(broker, make_device):
    device = make_device(broker.url)
    device.knows("rain", sounds=("a/b", "+", "#1", "a%2Fb", "Vehicle horn, car horn", "thé"))
    assert device.flush()
    topics = [t.removeprefix("edged/hall/sound/") for t in broker.retained() if "/sound/" in t]
    assert set(topics) == {"a%2Fb", "%2B", "%231", "a%252Fb", "Vehicle horn, car horn", "thé"}


@given(st.text())
def test_any_name_can_be_read_back_from_its_topic(name):
    level = topic_level(name)
    assert unquote(level) == name
    assert level.isprintable()
    assert not set(level) & set("/+#")
