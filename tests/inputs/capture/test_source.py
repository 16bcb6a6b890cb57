import os
import signal
import subprocess
import sys
import threading
import time

import numpy as np
import psutil
import pytest

from edged.demo.scenes import write_wav
from edged.errors import EdgedError
from edged.inputs.capture import source as supervisor
from edged.inputs.capture.source import Chunk, End, Loss
from tests.inputs.capture.reading import PATIENCE, first
from tests.rigs.broker import wait_until
from tests.rigs.daemon import wav_header


def whole(source):
    chunks = list(iter(lambda: source.read(PATIENCE), End()))
    assert [chunk.gap for chunk in chunks] == [True] + [False] * (len(chunks) - 1)
    return np.concatenate([chunk.pcm for chunk in chunks]) / 32768


def noise(path, seconds, channels=1, rate=8000):
    pcm = np.random.default_rng(0).integers(-9000, 9000, (seconds * rate, channels)) / 32768
    write_wav(path, pcm, rate)
    return pcm


def test_a_fast_file_arrives_whole_with_the_channels_picked(source, tmp_path):
    pcm = noise(tmp_path / "array.wav", 31, channels=6)
    found = whole(source(source=str(tmp_path / "array.wav"), channels=(5, 2), fast=True))
    assert np.array_equal(found, pcm[:, [4, 1]])


def test_a_file_plays_in_real_time(source, tmp_path):
    noise(tmp_path / "a.wav", 2)
    start = time.monotonic()
    assert first(source(source=str(tmp_path / "a.wav")), Chunk).ended >= start + 2


def test_a_channel_that_is_not_there_is_an_error(source, tmp_path):
    noise(tmp_path / "a.wav", 2, channels=2)
    with pytest.raises(EdgedError, match=r"a\.wav: it has no channel 3, only 2"):
        whole(source(source=str(tmp_path / "a.wav"), channels=(3,), fast=True))


@pytest.mark.parametrize("content", [None, b"", b"not audio at all"])
def test_a_bad_file_is_an_error_that_names_it(source, tmp_path, content):
    if content is not None:
        (tmp_path / "bad.wav").write_bytes(content)
    with pytest.raises(EdgedError, match=r"bad\.wav: (?!the capture process)"):
        whole(source(source=str(tmp_path / "bad.wav")))


@pytest.fixture
def stdin():
    """The writing end of this process's standard input."""
    saved, (inlet, outlet) = os.dup(0), os.pipe()
    os.dup2(inlet, 0)
    os.close(inlet)
    with open(outlet, "wb") as pipe:  # noqa: PTH123
        yield pipe
    os.dup2(saved, 0)
    os.close(saved)


@pytest.mark.parametrize("length", [0, 0x7FFFF000, 0x80000000, 0xFFFFFFFF, 16000])
def test_standard_input_runs_to_its_end_whatever_the_header_says(stdin, source, tmp_path, length):
    pcm = noise(tmp_path / "a.wav", 5)
    opened = source(source="-")
    header = wav_header(rate=8000).replace(b"\xff" * 4, length.to_bytes(4, "little"))
    stdin.write(header + (pcm * 32768).astype("<i2").tobytes())
    stdin.close()
    assert np.array_equal(whole(opened), pcm)


def test_standard_input_loses_nothing_to_a_pause(stdin, source, monkeypatch):
    monkeypatch.setattr(supervisor, "STALL_SECONDS", 0.5)
    opened, ramp = source(source="-"), (np.arange(8000 * 13) % 30_000).astype("<i2")
    stdin.write(wav_header(rate=8000) + ramp[: 8000 * 9].tobytes())
    stdin.flush()
    items = [first(opened, Chunk)]
    while not isinstance(items[-1], Loss):
        items.append(opened.read(PATIENCE))
    assert "stalled" in items[-1].reason
    stdin.write(ramp[8000 * 9 :].tobytes())
    stdin.close()
    items += iter(lambda: opened.read(PATIENCE), End())
    chunks = [item for item in items if isinstance(item, Chunk)]
    assert np.array_equal(np.concatenate([chunk.pcm[:, 0] for chunk in chunks]), ramp)
    assert not any(chunk.dropped_seconds for chunk in chunks)


def test_wake_ends_a_read_from_a_signal_handler(source):
    opened = source(command=("sleep", "60"))
    before = signal.signal(signal.SIGUSR1, lambda *_: opened.wake())
    try:
        threading.Timer(0.1, signal.pthread_kill, [threading.get_ident(), signal.SIGUSR1]).start()
        assert opened.read() is None
    finally:
        signal.signal(signal.SIGUSR1, before)


def test_a_slow_reader_loses_counted_audio_and_stays_current(source, tmp_path, monkeypatch):
    monkeypatch.setattr(supervisor, "MAX_LAG_SECONDS", 1.5)
    ramp = np.repeat(np.arange(1, 61), 8000)[:, None] / 32768  # each sample tells its second
    write_wav(tmp_path / "ramp.wav", ramp, 8000)
    opened = source(command=("cat", str(tmp_path / "ramp.wav")))
    heard = first(opened, Chunk).pcm[-1, 0]
    wait_until(lambda: any(item.dropped_seconds for item in list(opened._inbox._items)))
    chunk = first(opened, Chunk)
    assert chunk.gap
    assert chunk.pcm[0, 0] == heard + chunk.dropped_seconds + 1


@pytest.mark.parametrize(
    ("command", "reason"),
    [
        (("no-such-recorder",), "cannot be started: No such file"),
        (("sh", "-c", "echo 'rtsp://a:hush@b is busy' >&2; exit 3"), "3. (an address) is busy"),
        (("cat", "rtsp:/a:hush@b"), "rtsp:/a:****@b"),
        (("echo", "words"), "command echo: "),
    ],
)
def test_a_failing_command_says_why(source, command, reason):
    assert reason in first(source(command=command), Loss).reason


def test_a_command_that_ends_after_a_good_run_is_no_loss(source, tmp_path, monkeypatch):
    noise(tmp_path / "a.wav", 4)
    command = ("cat", str(tmp_path / "a.wav"))
    assert "came to an end" in first(source(command=command), Loss).reason
    monkeypatch.setattr(supervisor, "GOOD_RUN_SECONDS", 0)
    opened = source(command=command, fast=True)
    assert [opened.read(PATIENCE).gap for _ in range(5)] == [True, False, True, False, True]


def test_a_brief_sound_between_zeros_is_passed_on(source, tmp_path):
    pcm = np.zeros((8 * 8000, 1))
    pcm[40_000:40_800] = 0.25
    write_wav(tmp_path / "a.wav", pcm, 8000)
    assert first(source(command=("cat", str(tmp_path / "a.wav"))), Chunk).pcm.max() == 8192


def test_a_wrong_header_is_logged_by_the_parent(source, tmp_path, caplog):
    noise(tmp_path / "a.wav", 6)
    (tmp_path / "a.wav").write_bytes((tmp_path / "a.wav").read_bytes()[:-32000])
    assert len(whole(source(source=str(tmp_path / "a.wav"), fast=True))) == 32000
    assert "holds 4.0 s of audio, though its header says 6.0 s" in caplog.text


def test_a_fault_that_repeats_leaves_nothing_behind(source, tmp_path, monkeypatch):
    monkeypatch.setattr(supervisor, "RETRY_SECONDS", (0,))
    starts, me = tmp_path / "starts", psutil.Process()
    starts.touch()
    before = me.num_fds(), threading.active_count(), len(me.children(recursive=True))
    opened = source(command=("sh", "-c", f"sleep 60 >&- 2>&- & echo $! >> {starts}; exit 1"))
    assert isinstance(opened.read(PATIENCE), Loss)
    wait_until(lambda: len(starts.read_text().split()) >= 8)
    assert opened.read(0) is None, "the same reason is told only once"
    opened.close()
    after = me.num_fds(), threading.active_count(), len(me.children(recursive=True))
    assert np.less_equal(after, before).all()
    wait_until(lambda: not any(map(is_alive, starts.read_text().split())))


def is_alive(pid):
    try:
        return psutil.Process(int(pid)).status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


def test_the_child_and_its_command_die_with_a_killed_parent():
    program = (
        "from edged.inputs.capture.source import InputSettings, Source\n"
        "Source(InputSettings(command=('sh', '-c', 'trap \"\" TERM HUP IO; sleep 99; :'))).read()\n"
        "input()"
    )
    with subprocess.Popen([sys.executable, "-c", program], stdin=subprocess.PIPE) as parent:
        family = psutil.Process(parent.pid).children
        wait_until(lambda: len(family(recursive=True)) == 3)
        children = family(recursive=True)
        children[0].suspend()
        parent.kill()
    wait_until(lambda: not any(is_alive(child.pid) for child in children))


@pytest.mark.parametrize("microphone", [{"sample_format": "s24le", "channels": 1}], indirect=True)
def test_a_24_bit_microphone_keeps_sound_below_16_bits(microphone, source, tmp_path):
    tone = ["-f", "lavfi", "-i", "aevalsrc=sin(2000*t)*3e-6:s=48000:d=30", "-c:a", "pcm_s24le"]
    subprocess.run(["ffmpeg", "-v", "error", "-nostdin", *tone, tmp_path / "faint.wav"], check=True)
    microphone.play(tmp_path / "faint.wav")
    chunk = first(source(source="mic:vmic"), Chunk)
    assert chunk.rate == 48000
    assert np.abs(chunk.pcm).max() == pytest.approx(3e-6, rel=0.1)


def test_a_pause_too_short_to_report_is_still_a_gap(microphone, source, tmp_path):
    noise(tmp_path / "a.wav", 60, rate=48000)
    microphone.play(tmp_path / "a.wav")
    opened = source(source="mic:vmic")
    assert first(opened, Chunk).pcm.dtype == np.int16
    microphone.stall()
    time.sleep(1.5)  # the fault itself
    microphone.stall(False)
    assert first(opened, Chunk).gap


OVERRUN = """
import itertools, pyaudio
real, reads = pyaudio.PyAudio.Stream.read, itertools.count()
def read(stream, frames, exception_on_overflow=True):
    pcm = real(stream, frames, exception_on_overflow)
    if exception_on_overflow and next(reads) == 0:
        raise OSError(pyaudio.paInputOverflowed, "Input overflowed")
    return pcm
pyaudio.PyAudio.Stream.read = read
"""


def test_an_overrun_is_counted_and_is_no_loss(microphone, source, tmp_path, monkeypatch):
    """A sound server does not overrun, so PortAudio's error is scripted."""
    (tmp_path / "sitecustomize.py").write_text(OVERRUN)
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    noise(tmp_path / "a.wav", 60)
    microphone.play(tmp_path / "a.wav")
    chunk = first(source(source="mic:vmic"), Chunk)
    assert chunk.gap
    assert chunk.dropped_seconds > 1
