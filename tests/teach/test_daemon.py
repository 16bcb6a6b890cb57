"""Teaching a real daemon, with the real trainer, by command line and by MQTT."""

import json
import signal
import subprocess
import sys

import numpy as np
import pytest

from edged.cli import main
from edged.demo.scenes import generate
from tests.rigs.broker import wait_until
from tests.rigs.lessons import give_lesson, play_until, play_until_named


def teaching(status):
    return status["health"]["teaching"]


def start_teach(running, *words):
    command = [sys.executable, "-m", "edged", "teach", *words, "--state-dir", running.state_dir]
    return subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)


def test_by_command_line(daemon, capsys):
    running = daemon("--features", "mspc", model=None)

    def examples(*words):
        return main(
            ["examples", *words, "--state-dir", str(running.state_dir)]
        ), capsys.readouterr()

    for scene, label in [("rain", "shower"), ("machine", "washing up")]:
        words = label, "--seconds", "20"
        client = give_lesson(running, scene, lambda words=words: start_teach(running, *words))
        output = client.communicate(timeout=170)[0]
        assert client.returncode == 0, output
        assert f'Kept 20 s of "{label}"' in output
    assert "Now using taught-1" in output
    assert "%" not in output
    status = play_until_named(running, "machine", "washing up")
    assert (status["state"]["model"], status["health"]["plugins"]) == ("taught-1", ["mspc"])
    assert "washing up: 20 s\n  example 2" in examples()[1].out
    assert len(json.loads(examples("--json")[1].out)["labels"]) == 2
    assert examples("forget", "showr")[0] == examples("rename", "shower")[0] == 2
    assert '"shower", "washing up"' in examples("undo")[1].out
    assert '20 s of "washing up", undone' in examples()[1].out
    play_until(running, "rain", lambda status: status["state"]["model"] == "starter")

    assert examples("rename", "--example", "1", "--to", "washing up")[0] == 0
    assert "Forgot example 2" in examples("forget", "--example", "2")[1].out

    client = start_teach(running, "never", "--seconds", "600")
    assert "Listening" in client.stdout.readline()
    client.send_signal(signal.SIGINT)
    assert "Cancelled" in client.communicate(timeout=60)[0]
    assert teaching(running.status())["labels"] == ["washing up"]

    running.play("birds", 60)

    def unnamed(*words):
        assert main(["unnamed", *words, "--state-dir", str(running.state_dir)]) == 0
        return capsys.readouterr().out

    wait_until(lambda: "Unnamed scene" in unnamed(), 90, unnamed)
    scene = json.loads(unnamed("--json"))["scenes"][0]
    assert 's of "washing up" as example 3' in unnamed("merge", str(scene["id"]), "Washing up")
    since, until = scene["spans"][0]
    assert "as example 4" in unnamed("label", "washing up", "--since", since, "--until", until)
    assert "Erased" in unnamed("erase")


def test_by_mqtt_and_across_a_kill_during_training(daemon, broker, subscriber):
    config = f'name = "hall"\n[mqtt]\nurl = "{broker.url}"\nremote_control = true\n'
    subscriber.publish("edged/hall/command/teach", {"label": "stale", "seconds": 2}, retain=True)
    running = daemon(config=config, model=None)
    subscriber.wait_for("status", "online")
    subscriber.wait_for("teaching")

    def command(label):
        subscriber.publish("edged/hall/command/teach", {"label": label, "seconds": 20})

    give_lesson(running, "rain", lambda: command("shower"))
    give_lesson(running, "birds", lambda: command("garden"))
    running.stop(signal.SIGKILL)
    running = daemon(config=config, model=None, state_dir=running.state_dir)
    status = running.wait_for(lambda status: status["health"]["model"] == "taught-1", 170)
    assert teaching(status)["labels"] == ["garden", "shower"]
    play_until_named(running, "birds", "garden")
    subscriber.wait_for("scene", "garden")
    subscriber.wait_for("teaching", lambda news: "Now using taught-1" in news["message"])
    kinds = ("config", "scene", "state", "event")
    first = next(
        message.topic
        for message in subscriber.messages
        if message.topic.endswith(kinds) and b"garden" in message.payload
    )
    assert first.startswith("homeassistant/")

    subscriber.publish("edged/hall/command/undo", {})
    wait_until(lambda: running.status()["health"]["model"] == "starter")


def test_features_may_name_a_plugin_that_only_the_taught_model_has(daemon, pupil):
    def stereo(scene):
        return np.hstack([generate(scene, 20, seed=seed) for seed in (1, 2)])

    for scene in ("rain", "birds"):
        pupil("teach", label=scene, seconds=20)
        pupil.feed(stereo(scene), 48000)
        pupil.settle()
    pupil.teacher.close()
    running = daemon("--features", "mfcc,binaural", model=None, state_dir=pupil.state_dir)
    running.play(stereo("rain"))
    assert running.wait_for_scene("rain")["health"]["plugins"] == ["mfcc", "binaural"]
    running.request("undo")
    running.wait_for(lambda status: status["health"]["model"] == "starter")
    running.play(stereo("rain"))
    running.wait_for(lambda status: status["health"]["plugins"] == ["mfcc"])


def test_a_damaged_example_is_a_problem_in_health(daemon, tmp_path):
    (tmp_path / "taught").mkdir()
    for name in ("example-1.msgpack", "taught-1.onnx"):
        (tmp_path / "taught" / name).write_text("{")
    health = daemon(state_dir=tmp_path).status()["health"]
    assert not health["ok"]
    assert "left out of training: example 1" in " ".join(health["problems"])


def test_a_daemon_that_stops_during_a_lesson_is_explained(daemon):
    running = daemon()
    running.status()
    client = start_teach(running, "rain", "--seconds", "600")
    assert "Listening" in client.stdout.readline()
    running.stop()
    assert "`edged examples` shows what was kept" in client.communicate(timeout=60)[0]
    assert client.returncode == 1


@pytest.mark.parametrize(
    ("words", "status", "text"),
    [
        ("teach rain", 1, "no daemon"),
        ("teach uncertain", 2, "reserves"),
        ("teach a --seconds=0", 2, "2 to"),
        ("teach a --sound --last", 2, "does not go with"),
        ("examples undo --json", 2, "usage"),
        ("unnamed name cooking 2", 2, "name N LABEL"),
        ("unnamed label cooking --since noon --until 13:00", 2, "not a time"),
        ("unnamed label cooking --since 2027-01-02T10:00 --until 2027-01-02T09:00", 2, "end after"),
    ],
)
def test_mistakes_get_one_message(tmp_path, capsys, words, status, text):
    assert main([*words.split(), "--state-dir", str(tmp_path)]) == status
    assert text in capsys.readouterr().err
