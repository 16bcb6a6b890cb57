from itertools import chain

import numpy as np
import pytest

from edged.cli import main
from edged.demo.scenes import generate, write_wav

LEFT, RIGHT = (generate("rain", 5, seed=seed) for seed in (100, 101))


@pytest.fixture
def check(capsys, scene_model, tmp_path):
    """Gives the exit status, and each line's grade and text by its subject."""

    def run(*flags, pcm=LEFT, rate=48000):
        write_wav(tmp_path / "heard.wav", pcm, rate)
        usual = {"--model": str(scene_model), "--input": str(tmp_path / "heard.wav")}
        given = usual | dict(zip(flags[::2], flags[1::2], strict=True))
        status = main(["check", *chain(*given.items())])
        lines = capsys.readouterr().out.splitlines()
        return status, {line[5:16].strip(): (line[:5].strip(), line[16:]) for line in lines}

    return run


def test_a_good_set_up_passes(check, microphone, broker, tmp_path):
    write_wav(tmp_path / "stereo.wav", np.tile(np.hstack([LEFT, RIGHT]), (12, 1)))
    microphone.play(tmp_path / "stereo.wav")
    status, found = check("--input", "mic:vmic", "--broker", broker.url)
    assert status == 0
    assert {grade for grade, _ in found.values()} == {"ok"}
    assert found["channels"][1] == "stereo"
    assert "times faster than real time" in found["speed"][1]
    assert "accepts the login" in found["broker"][1]


@pytest.mark.parametrize(
    ("pcm", "subject", "grade", "fix"),
    [
        (LEFT * 0, "level", "FAIL", "muted"),
        (LEFT / 1500, "level", "FAIL", "Raise"),
        (LEFT * 30, "clipping", "FAIL", "Lower"),
        (LEFT + 0.2, "DC offset", "FAIL", "high-pass"),
        (np.hstack([LEFT * 0, RIGHT]), "channels", "FAIL", "channels = [2]"),
        (np.hstack([LEFT, LEFT]), "channels", "warn", "duplicated"),
    ],
)
def test_each_flaw_of_the_signal_comes_with_a_fix(check, pcm, subject, grade, fix):
    status, found = check(pcm=pcm)
    assert (status, found[subject][0]) == (grade == "FAIL", grade)
    assert fix in found[subject][1]


def test_a_narrow_band_is_named(check):
    grade, text = check(pcm=generate("rain", 5, rate=16000), rate=16000)[1]["bandwidth"]
    assert grade != "ok"
    assert "8.0 kHz" in text


def test_one_failure_does_not_hide_the_others(check, microphone, make_broker):
    url = make_broker(users={"hall": "secret"}).start().url
    status, found = check("--input", "mic:nothing", "--model", "gone.onnx", "--broker", url)
    assert status == 1
    assert [found[part][0] for part in ("model", "input", "broker")] == ["FAIL"] * 3


def test_a_source_that_the_daemon_holds_is_no_failure(check, daemon, camera, tmp_path):
    command = ["flock", "-n", str(tmp_path / "lock"), "ffmpeg", "-i", camera.url("http")]
    running = daemon(config=f"input.command = {[*command, '-f', 'wav', '-']}")
    running.wait_for_scene("rain")
    flags = ["--config", str(running.config), "--state-dir", str(running.state_dir)]
    status, found = check(*flags, "--input", "command")
    assert (status, found["input"][0]) == (0, "warn")
    assert "the running daemon holds" in found["input"][1]


def test_the_taught_model_is_tested_when_it_is_in_use(check, pupil):
    pupil.teach("rain"), pupil.teach("birds")
    flags = "--state-dir", str(pupil.state_dir)
    assert check(*flags)[1]["model"][1].startswith("scenes passes")
    flags += "--model", "starter"
    assert check(*flags)[1]["model"][1].startswith("taught-1 passes its self-test: 2 labels")
    (pupil.state_dir / "taught/taught-1.onnx").write_bytes(b"torn")
    status, found = check(*flags)
    assert (status, found["model"][0]) == (1, "FAIL")
    assert "taught-1.onnx is damaged" in found["model"][1]


def test_a_fleet_key_that_the_daemon_would_refuse_fails(check, tmp_path):
    (tmp_path / "fleet.pub").write_text("not a key")
    (tmp_path / "edged.toml").write_text('fleet.public_key_file = "fleet.pub"')
    status, found = check("--config", str(tmp_path / "edged.toml"))
    assert (status, found["fleet"][0]) == (1, "FAIL")


def test_a_daemon_that_plays_a_file_keeps_its_only_login(daemon, make_broker, tmp_path, capsys):
    broker = make_broker(users={"hall": "x"}, listener="use_username_as_clientid true").start()
    subscriber, url = broker.subscribe(), broker.url.replace("//", "//hall:x@")
    write_wav(tmp_path / "long.wav", np.tile(LEFT, (24, 1)))
    config = f'input.source = "{tmp_path}/long.wav"\nmqtt.url = "{url}"'
    running = daemon(config=config, state_dir=False)
    subscriber.wait_for("status", "online")
    assert main(["check", "--config", str(running.config)]) == 0
    assert "the running daemon is connected" in capsys.readouterr().out
