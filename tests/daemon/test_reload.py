"""SIGHUP, on real processes."""

import json
import shutil

import pytest

from edged.demo.scenes import generate, write_wav
from tests.rigs.broker import wait_until


@pytest.fixture
def player(recording):
    """A live source. It plays a file at the pace of the audio, after a burst of 10 s."""
    return f"input.command = {json.dumps(['cat', str(recording)])}\n"


def problems(status):
    return " ".join(status["health"]["problems"])


def test_plugins_are_swapped_in_the_config(daemon):
    run = daemon(config='features = ["mfcc"]')
    for features, scene in [(["mfcc"], "rain"), (["mspc", "texture"], "birds")]:
        run.reload(f"features = {json.dumps(features)}")
        run.wait_for(lambda _: "reloaded" in run.stderr)
        run.play(scene, 20)
        run.wait_for(lambda status, wanted=features: status["health"]["plugins"] == wanted)
        run.wait_for_scene(scene)


def test_a_bad_config_or_model_leaves_the_old_running(daemon, scene_model, tmp_path):
    model = shutil.copy(scene_model, tmp_path / "live.onnx")
    good = f'model = "{model}"\n'
    run = daemon(config=good)
    for text, why in [
        ('nmae = "x"', 'Did you mean "name"'),
        ('features = ["lpc"]', "edged-train fit"),
        ('[mqtt]\nurl = "mqtt://127.0.0.1:1"\nusername = "u"\npassword_file = "absent"', "absent"),
        ("input.channels = [1]", "needs a restart"),
    ]:
        run.reload(good + text)
        run.wait_for(lambda status, why=why: why in problems(status))
    model.write_bytes(b"half a model")
    run.reload(good)
    run.wait_for(lambda status: "damaged" in problems(status))
    assert "not reloaded" in run.stderr
    run.play("rain")
    run.wait_for_scene("rain")
    run.reload('model = "starter"')
    status = run.wait_for(lambda status: status["health"]["model"] == "starter")
    assert "not reloaded" not in problems(status)


def test_numerics_that_do_not_suit_the_input_are_refused(daemon):
    run = daemon()
    run.play("rain", rate=11025)
    run.wait_for(lambda status: status["state"])
    run.reload('numerics = "fixed"')
    run.wait_for(lambda status: "not at 11025 Hz" in problems(status))
    run.play("rain", rate=11025)
    assert run.wait() == 0


def test_new_labels_are_announced_before_they_are_used(daemon, broker, subscriber, scene_model):
    mqtt = f'mqtt.url = "{broker.url}"\n'
    run = daemon(config=mqtt + 'model = "starter"')
    subscriber.wait_for("config")
    run.reload(mqtt + f'model = "{scene_model}"')
    run.wait_for(lambda status: status["health"]["model"] == "scenes")
    run.play("machine")
    subscriber.wait_for("scene", "machine")
    first = next(m for m in subscriber.messages if b"machine" in m.payload)
    assert first.topic.startswith("homeassistant/")


def test_the_name_broker_and_source_follow_the_config(daemon, broker, subscriber, player, tmp_path):
    run = daemon(config=player)
    run.wait_for_scene("rain")
    run.reload(f'{player}name = "hall"\nmqtt.url = "{broker.url}"')
    subscriber.wait_for("hall/scene", "rain")
    write_wav(tmp_path / "road.wav", generate("traffic", 30, seed=100))
    road = f'input.command = ["cat", "{tmp_path}/road.wav"]\n'
    run.reload(f'{road}name = "porch"\nmqtt.url = "{broker.url}"')
    subscriber.wait_for("porch/scene", "traffic")
    subscriber.wait_for("hall/status", "offline")


def test_a_plugin_installed_or_upgraded_meanwhile_is_loaded(daemon, moody_site, tmp_path):
    run = daemon(config='model = "starter"', env={"PYTHONPATH": str(tmp_path)})
    run.status()
    shutil.copytree(moody_site, tmp_path, dirs_exist_ok=True)
    run.reload(f'model = "{tmp_path}/moody.onnx"')
    run.wait_for(lambda status: status["health"]["model"] == "moody")
    with (tmp_path / "moody.py").open("a") as source:
        source.write("Moody.revision += 1\n")
    run.reload()
    wait_until(lambda: 'of the plugin "moody", but revision' in run.stderr)
    run.play("rain")
    assert "moody" in run.wait_for_scene("rain")["health"]["plugins"]
