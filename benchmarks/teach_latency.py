"""From the end of teaching to the new model's first label, and the trainer's peak memory.

    python -m benchmarks.teach_latency DATA

A real daemon hears DATA's recordings in real time, and is taught five labels for 20 s each. The
trainer is then run alone on that store, and on one filled to its limit.
"""

import argparse
import contextlib
import itertools
import os
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Callable
from pathlib import Path
from typing import IO, Any

import msgspec
import numpy as np

from edged.dsp.arithmetic import Array
from edged.errors import EdgedError
from edged.inputs.audio import open_audio
from edged.outputs import control
from edged.teach.moment import Syllabus
from edged.teach.store import FOLDER, READY_SECONDS, Store
from edged.train.dataset import read_data
from tests.rigs.daemon import wav_header

LABELS = 5
CLIPS = 4


def read_scenes(data: str) -> tuple[dict[str, Array], int]:
    """A few clips of each label, with a delayed copy as the right channel so all plugins run."""
    clips: dict[str, list[Array]] = {}
    for entry in read_data(data):
        if len(clips.setdefault(entry.label, [])) < CLIPS and len(clips) <= LABELS:
            with open_audio(entry.path) as audio:
                clips[entry.label].append(np.concatenate(list(audio.blocks))[:, :1])
    mono = {label: np.concatenate(parts) for label, parts in clips.items() if parts}
    return {label: np.hstack([x, np.roll(x, 20)]) for label, x in mono.items()}, audio.rate


def play(pipe: IO[bytes], scene: Callable[[], Array], rate: int) -> None:
    start, step = time.monotonic(), rate // 10
    with contextlib.suppress(OSError, ValueError):
        pipe.write(wav_header(2, rate))
        for at in itertools.count(0, step):
            pcm = scene().take(range(at, at + step), axis=0, mode="wrap")
            pipe.write((pcm * 32767).astype("<i2").tobytes())
            time.sleep(max(start + at / rate - time.monotonic(), 0))


def wait_for(state: Path, condition: Callable[[dict[str, Any]], object]) -> None:
    for _ in range(3000):
        with contextlib.suppress(EdgedError):
            if condition(control.request(state, "status")):
                return
        time.sleep(0.1)
    raise SystemExit("the daemon did not get there in 5 minutes")


def teach_live(scenes: dict[str, Array], rate: int, state: Path) -> None:
    label = next(iter(scenes))
    command = [sys.executable, "-m", "edged", "run", "--input", "-", "--state-dir", str(state)]
    quiet = subprocess.DEVNULL
    daemon = subprocess.Popen(command, bufsize=0, stdin=subprocess.PIPE, stdout=quiet, stderr=quiet)
    threading.Thread(target=play, args=[daemon.stdin, lambda: scenes[label], rate]).start()
    try:
        wait_for(state, lambda status: status["state"])
        for count, label in enumerate(scenes):
            control.request(state, "teach", {"label": label, "seconds": READY_SECONDS})
            ended = time.monotonic() + READY_SECONDS
            if count:
                name = f"taught-{count}"
                wait_for(state, lambda status, name=name: status["state"]["model"] == name)
                print(f"{count + 1} labels: first label after {time.monotonic() - ended:.1f} s")
            wait_for(state, lambda status: status["health"]["teaching"]["state"] == "idle")
    finally:
        daemon.terminate()
        daemon.wait()


def fill(store: Store, scenes: dict[str, Array], rate: int) -> None:
    syllabus = Syllabus.of(store, "float32")
    contents = {}
    for label, pcm in scenes.items():
        windows = syllabus.pipeline(rate, 2).feed(pcm.take(range(120 * rate), axis=0, mode="wrap"))
        contents[label] = msgspec.msgpack.encode(syllabus.features(windows))
    with contextlib.suppress(EdgedError):  # the store is full
        for label, content in itertools.cycle(contents.items()):
            store.check_limits(label, len(content))
            store.add(label, content, 120)


def train(folder: Path) -> None:
    command = [sys.executable, "-m", "edged.train", "fit", folder, "--out", folder / "model.onnx"]
    trainer, peak_kb = subprocess.Popen(command, stdout=subprocess.DEVNULL), 0
    while not (done := os.wait4(trainer.pid, os.WNOHANG))[0]:
        status = Path(f"/proc/{trainer.pid}/status").read_text()
        peak_kb = int((status.partition("VmHWM:")[2].split() or [peak_kb])[0])
        time.sleep(0.01)
    if done[1]:
        raise SystemExit("the trainer failed")
    minutes, cpu = sum(Store(folder).index.seconds().values()) / 60, sum(done[2][:2])
    print(f"trainer on {minutes:.1f} min of examples: {cpu:.1f} s of CPU, {peak_kb / 1024:.0f} MB")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", metavar="DATA", help="recordings at one sample rate")
    scenes, rate = read_scenes(parser.parse_args().data)
    with tempfile.TemporaryDirectory() as folder:
        state = Path(folder)
        teach_live(scenes, rate, state)
        train(state / FOLDER)
        fill(Store(state / FOLDER), scenes, rate)
        train(state / FOLDER)


if __name__ == "__main__":
    main()
