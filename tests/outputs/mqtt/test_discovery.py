import json
import re

import pytest

from edged.base.labels import RESERVED
from edged.outputs.mqtt.entities import SOUND_ICONS
from edged.outputs.mqtt.settings import MqttSettings
from tests.rigs.broker import wait_until
from tests.rigs.publisher import levels, settle

CONFIG = "homeassistant/device/edged_hall/config"


def options(config):
    return config["components"]["scene"]["options"]


def components(broker):
    return json.loads(broker.retained()[CONFIG])["components"]


def withdrawn(subscriber):
    subscriber.catch_up()
    told = [item for config in subscriber.json(CONFIG) for item in config["components"].items()]
    return {key for key, entity in told if set(entity) == {"platform"}}


@pytest.mark.parametrize("restart", [False, True])
def test_the_scene_is_always_one_of_the_options(broker, subscriber, make_device, restart):
    device = make_device(broker.url)
    device.knows("rain", "wind")
    device.change("rain")
    settle(device, subscriber)
    if restart:
        device.close()
        device = make_device(broker.url)
    device.knows("tea", "{{ 1 }}")
    device.change("tea")
    settle(device, subscriber)
    offered, scene = [], None
    for message in subscriber.messages:
        if message.topic == CONFIG:
            offered = options(json.loads(message.payload))
        elif message.topic.endswith("/scene"):
            scene = message.payload.decode()
        assert scene is None or scene in offered
    assert (scene, offered) == ("tea", ["tea", "{{ 1 }}", *RESERVED])


def test_discovery_is_sent_again_when_home_assistant_starts(broker, subscriber, make_device):
    device = make_device(broker.url)
    device.knows("rain")
    settle(device, subscriber)
    (config,) = subscriber.json(CONFIG)
    assert list(config["components"]) == ["scene", "confidence", "level", "input"]
    subscriber.publish("homeassistant/status", "online")
    wait_until(lambda: subscriber.json(CONFIG) == [config, config])


def test_device_ids_are_valid_and_distinct():
    pairs = [("edged", "a b"), ("edged", "a_b"), ("edged", "a.b"), ("x", "a_b"), ("edged", "küche")]
    ids = {MqttSettings(prefix=prefix).device_id(name) for prefix, name in pairs}
    assert len(ids) == len(pairs)
    assert all(re.fullmatch(r"[a-zA-Z0-9_-]+", device) for device in ids)


def test_the_controls_go_when_remote_control_does(broker, subscriber, make_device):
    device = make_device(broker.url, remote_control=True)
    device.knows("rain")
    settle(device, subscriber)
    device.close()
    make_device(broker.url).knows("rain")
    subscriber.wait_for(CONFIG, lambda c: c["components"].get("teach") == {"platform": "button"})
    subscriber.wait_for("hall/label", "")
    retained = broker.retained()
    assert set(retained) == {CONFIG, "edged/hall/status"}
    assert "teach" not in json.loads(retained[CONFIG])["components"]


def test_a_discovery_prefix_and_client_id_of_ones_own(broker, subscriber, make_device):
    device = make_device(broker.url, discovery_prefix="ha/home", client_id="my-hall")
    device.knows("rain")
    settle(device, subscriber)
    subscriber.publish("ha/home/status", "online")
    wait_until(lambda: len(subscriber.json("ha/home/device/edged_hall/config")) == 2)
    assert not any(message.topic.startswith("homeassistant") for message in subscriber.messages)
    assert " as my-hall " in broker.log()
    assert "as edged_hall" not in broker.log()


def test_only_the_common_sounds_and_the_users_own_are_enabled(broker, make_device):
    def enabled(*sounds):
        device.knows("rain", sounds=sounds)
        assert device.flush()
        found = [e for e in components(broker).values() if e["platform"] == "binary_sensor"]
        assert len({entity["unique_id"] for entity in found}) == len(sounds)
        assert {entity["device_class"] for entity in found} <= {"sound", "running"}
        return {entity["name"] for entity in found if entity["enabled_by_default"]}

    device = make_device(broker.url)
    common = {"Speech", "Dog", "Baby cry", "Alarm", "Doorbell", "Glass"}
    assert enabled(*SOUND_ICONS, "my bell", "my/bell") == {*common, "my bell", "my/bell"}
    assert enabled("cat", "Chainsaw") == {"Cat", "Chainsaw"}


def test_dbfs_never_passes_for_sound_pressure(broker, subscriber, make_device):
    device = make_device(broker.url)
    device.knows("rain", level_unit="dBFS")
    device.take(levels(-40.5))
    settle(device, subscriber)
    assert "sound_pressure" not in broker.retained()[CONFIG]
    uncalibrated = components(broker)["laeq_dbfs"]
    assert uncalibrated["unit_of_measurement"] == "dBFS"
    assert json.loads(broker.retained()[uncalibrated["state_topic"]])["laeq"] == -40.5

    device.knows("rain", level_unit="dB SPL")
    device.take(levels(-41.5, 60))  # The minute in which it was calibrated.
    device.take(levels(55.5, 120, "dB SPL"))
    settle(device, subscriber)
    laeq = components(broker)["laeq"]
    assert (laeq["device_class"], laeq["unit_of_measurement"]) == ("sound_pressure", "dBA")
    assert {meter["laeq"] for meter in subscriber.json(laeq["state_topic"])} == {None, 55.5}
    assert uncalibrated["state_topic"] not in broker.retained()
    assert "laeq_dbfs" in withdrawn(subscriber)


@pytest.mark.parametrize("restart", [False, True])
def test_a_sound_that_is_no_longer_listened_for_goes(broker, subscriber, make_device, restart):
    device = make_device(broker.url)
    device.knows("rain", sounds=("dog", "cat"))
    settle(device, subscriber)
    if restart:
        device.close()
        device = make_device(broker.url)
    device.knows("rain", sounds=("dog",))
    settle(device, subscriber)
    assert withdrawn(subscriber) == {"sound_cat"}
    assert "sound_cat" not in components(broker)
    assert [topic for topic in broker.retained() if "/sound/" in topic] == ["edged/hall/sound/dog"]
