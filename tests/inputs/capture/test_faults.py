"""Each fault of a microphone or stream, through the real daemon."""

import subprocess
import time
from pathlib import Path

import numpy as np
import psutil
import pytest

from edged.demo.scenes import generate, write_wav
from tests.rigs.broker import wait_until
from tests.rigs.streams import PASSWORD


@pytest.fixture(scope="module")
def takes(tmp_path_factory):
    """A file of three minutes for each of two scenes."""
    folder = tmp_path_factory.mktemp("takes")
    for scene in ("rain", "machine"):
        write_wav(folder / f"{scene}.wav", np.tile(generate(scene, 20, seed=100), (9, 1)))
    return {path.stem: path for path in folder.iterdir()}


def reason(running):
    """Waits for `no_input`, which is due within 10 s of a fault."""
    start = time.monotonic()
    status = running.wait_for_scene("no_input")
    assert time.monotonic() - start < 10
    return status["health"]["input"]["reason"]


def test_from_the_microphone_to_the_broker(microphone, daemon, broker, subscriber, takes):
    """Zeros part two scenes. A window that spanned them would name the first again, or neither."""
    microphone.play(takes["rain"])
    running = daemon("--input", "mic:vmic", "--broker", broker.url)
    subscriber.wait_for("scene", "rain")
    microphone.hush()
    assert "only zeros" in reason(running)
    microphone.play(takes["machine"])
    subscriber.wait_for("event", lambda event: event["scene"] == "machine")
    assert [event["scene"] for event in subscriber.events()][-3:] == ["rain", "no_input", "machine"]
    children = psutil.Process(running.process.pid).children()
    assert running.stop() == 0
    assert not any(child.is_running() for child in children)
    assert "ALSA" not in running.stderr


def test_absent_at_boot_then_unplugged_and_renumbered(microphone, daemon, takes):
    microphone.list_devices("vmic2")
    microphone.play(takes["machine"], "vmic2")
    microphone.play(takes["rain"])
    running = daemon("--input", "mic:vmic")
    running.status()
    assert "no such microphone" in reason(running)
    microphone.list_devices("vmic", "vmic2")
    running.wait_for_scene("rain")
    microphone.unplug()
    assert reason(running).startswith("mic:vmic: ")
    microphone.list_devices("vmic2", "vmic")
    microphone.plug()
    microphone.play(takes["machine"], "vmic2")
    microphone.play(takes["rain"])
    running.wait_for_scene("rain")
    assert "machine" not in running.scenes()


@pytest.mark.parametrize("fault", ["stall", "freeze"])
def test_a_microphone_that_stops_giving_audio(microphone, daemon, takes, fault):
    microphone.play(takes["rain"])
    running = daemon("--input", "mic:vmic")
    running.wait_for_scene("rain")
    getattr(microphone, fault)()
    assert "stalled or is frozen" in reason(running)
    getattr(microphone, fault)(False)
    running.wait_for_scene("rain")


BUSY = """
import os, pyaudio
real = pyaudio.PyAudio.open
def open_unless_held(*args, **kwargs):
    if os.path.exists({!r}):
        raise OSError(pyaudio.paDeviceUnavailable, "Device unavailable")
    return real(*args, **kwargs)
pyaudio.PyAudio.open = open_unless_held
"""


def test_a_busy_microphone(microphone, daemon, takes, tmp_path):
    """A sound server shares its devices, so PortAudio's refusal is scripted."""
    held = tmp_path / "held"
    held.touch()
    (tmp_path / "sitecustomize.py").write_text(BUSY.format(str(held)))
    microphone.play(takes["rain"])
    running = daemon("--input", "mic:vmic", env={"PYTHONPATH": str(tmp_path)})
    running.status()
    assert "Close other programs" in reason(running)
    held.unlink()
    running.wait_for_scene("rain")


@pytest.mark.parametrize("scheme", ["rtsp", "http"])
def test_a_stream_that_stalls(camera, daemon, broker, subscriber, scheme):
    running = daemon("--broker", broker.url, config=f'input.source = "{camera.url(scheme)}"')
    running.wait_for_scene("rain")
    (child,) = psutil.Process(running.process.pid).children()
    shown = Path(f"/proc/{child.pid}/cmdline").read_text()
    camera.stalled = True
    assert "stalled" in reason(running)
    subscriber.wait_for("health", lambda health: health["input"]["reason"])
    camera.stalled = False
    status = running.wait_for_scene("rain")
    payloads = [message.payload for message in subscriber.messages]
    assert PASSWORD not in f"{shown}{status}{payloads}{running.stdout}{running.stderr}"


def test_a_command_that_ends_too_soon_is_lost_and_started_again(daemon, takes):
    command = ["ffmpeg", "-v", "error", "-t", "6", "-i", str(takes["rain"]), "-f", "wav", "-"]
    running = daemon(config=f"input.command = {command}")
    wait_until(lambda: running.scenes()[-3:] == ["rain", "no_input", "rain"], what=running.scenes)


def test_wav_piped_from_ffmpeg_ends_normally(daemon, takes):
    command = ["ffmpeg", "-v", "error", "-t", "20", "-i", takes["machine"], "-c:a", "pcm_s24le"]
    with subprocess.Popen([*command, "-nostdin", "-f", "wav", "-"], stdout=subprocess.PIPE) as pipe:
        running = daemon("--input", "-", stdin=pipe.stdout)
        assert running.wait() == 0
    assert running.scenes() == ["machine"]
