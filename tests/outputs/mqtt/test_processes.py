"""The device's process is killed."""

import subprocess
import sys


def test_a_kill_leaves_the_device_offline_and_its_sounds_off(
    broker, subscriber, make_device, tmp_path, pytestconfig
):
    command = [sys.executable, "-m", "tests.outputs.mqtt.device", broker.url, tmp_path / "hall"]
    with subprocess.Popen(command, cwd=pytestconfig.rootpath, stdin=subprocess.PIPE) as process:
        subscriber.wait_for("sound/dog", "ON")
        process.kill()
    subscriber.wait_for("status", "offline")
    assert broker.retained()["edged/hall/sound/dog"] == "OFF"
    subscriber.messages.clear()
    make_device(broker.url).knows("rain", sounds=("dog",))
    subscriber.wait_for("sound/dog", "OFF")
