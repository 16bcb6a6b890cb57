"""The device's process is killed."""

import subprocess
import sys

import pytest

from edged.base.messages import SoundState
from edged.outputs.mqtt import wills
from edged.outputs.mqtt.publisher import NO_SECOND_CONNECTION
from tests.rigs.broker import wait_until
from tests.rigs.publisher import settle

USERS = {"hall": "secret"}


def with_login(broker):
    return broker.url.replace("//", "//hall:secret@")


@pytest.mark.parametrize("users", [None, USERS])
def test_a_kill_leaves_the_device_offline_and_its_sounds_off(
    make_broker, tmp_path, pytestconfig, users
):
    broker = make_broker(users=users).start()
    subscriber, url = broker.subscribe(), with_login(broker) if users else broker.url
    command = [sys.executable, "-m", "tests.outputs.mqtt.device", url, tmp_path / "hall"]
    with subprocess.Popen(command, cwd=pytestconfig.rootpath, stdin=subprocess.PIPE) as process:
        subscriber.wait_for("sound/cat", "ON")
        process.kill()
    subscriber.wait_for("status", "offline")
    for topic in ("sound/dog", "sound/cat"):
        wait_until(lambda topic=topic: subscriber.texts(topic) == ["OFF", "ON", "OFF"])
        assert broker.retained()[f"edged/hall/{topic}"] == "OFF"


def test_a_will_is_withdrawn_after_its_sound(broker, subscriber, make_device, monkeypatch):
    monkeypatch.setattr(wills, "LINGER_SECONDS", 0)
    device = make_device(broker.url)
    device.knows("rain", sounds=("dog",))
    for on in (False, True, False):
        device.take(SoundState("dog", on))
        settle(device, subscriber)
    wait_until(lambda: "Client edged_hall_" in broker.log())
    device.close()
    subscriber.catch_up()
    assert subscriber.texts("sound/dog") == ["OFF", "ON", "OFF"]


@pytest.mark.parametrize("listener", ["use_username_as_clientid true", "max_connections 1"])
def test_a_broker_that_allows_one_connection_keeps_it(make_broker, make_device, listener):
    broker = make_broker(users=USERS, listener=listener).start()
    subscriber, device = broker.subscribe(), make_device(with_login(broker))
    device.knows("rain", sounds=("dog",))
    settle(device, subscriber)
    device.take(SoundState("dog", on=True))
    settle(device, subscriber)
    assert subscriber.texts("sound/dog") == ["OFF", "ON"]
    assert subscriber.texts("status") == ["online"]
    assert device.delivery().notes == (NO_SECOND_CONNECTION,)
