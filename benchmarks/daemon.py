"""The CPU and memory of `edged run` with its capture child, beside YAMNet and another release.

    python -m benchmarks.daemon DATA yamnet.tflite --backbone CHECKPOINT [--release PROGRAM]

DATA is the folder that holds `stereo/` and `tut2017/`. The changing sound is the binaural clips,
in turn. The steady room is one office, with the second channel mixed from its later clips.
CPU is the difference between a long and a short file, so that start-up does not count. Each takes
its quickest round, since other work on the machine only ever adds time.
"""

import argparse
import csv
import os
import re
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
import psutil
import soundfile
import soxr

from benchmarks.yamnet import Yamnet

EDGED = str(Path(sys.executable).with_name("edged"))
SHORT_SECONDS = 20
ROOM_CLIPS = 8
SETTLE_SECONDS = 35


class Side(NamedTuple):
    program: str
    environment: dict[str, str]


class Memory(NamedTuple):
    """The PSS of a process and its children, if no other program shared a library."""

    total_mb: float
    own_mb: float
    """Without the pages of program files, which the kernel may drop and read again."""


def our_sides(checkpoint: str, folder: Path) -> dict[str, Side]:
    """Installs the backbone under `folder`, for the last side alone."""
    bare, full = ({"XDG_DATA_HOME": str(folder / name)} for name in ("without", "with"))
    install = [EDGED, "backbone", "install", "--from", checkpoint]
    subprocess.run(install, env=os.environ | full, check=True, capture_output=True)
    return {
        "no levels": Side(EDGED, bare | {"EDGED_LEVELS__ENABLED": "false"}),
        "no backbone": Side(EDGED, bare),
        "everything": Side(EDGED, full),
    }


def changing_sound(data: Path) -> tuple[np.ndarray, int]:
    clips = [soundfile.read(path) for path in sorted((data / "stereo/audio").iterdir())]
    return np.concatenate([pcm for pcm, _ in clips]), clips[0][1]


def steady_room(data: Path) -> tuple[np.ndarray, int]:
    recordings = defaultdict(list)
    with (data / "tut2017/manifest.csv").open() as file:
        for row in csv.DictReader(file):
            if row["label"] == "office":
                recordings[row["group"]].append(data / "tut2017" / row["path"])
    clips = [soundfile.read(path) for path in max(recordings.values(), key=len)[:ROOM_CLIPS]]
    left = np.concatenate([pcm for pcm, _ in clips])
    return np.stack([left, 0.7 * left + 0.5 * np.roll(left, len(left) // 2)], axis=1), clips[0][1]


def write_loop(path: Path, pcm: np.ndarray, rate: int, seconds: int) -> Path:
    soundfile.write(path, np.resize(pcm, (seconds * rate, 2)), rate, "PCM_16")
    return path


def new_state(beside: Path) -> Path:
    return Path(tempfile.mkdtemp(dir=beside.parent))


def start(side: Side, state: Path, *flags: object) -> subprocess.Popen[bytes]:
    """Bytecode is kept, as in any install, in a folder beside `state`."""
    settings = {
        "XDG_CONFIG_HOME": str(state),
        "EDGED_WEB__PORT": "0",
        "PYTHONDONTWRITEBYTECODE": "",
        "PYTHONPYCACHEPREFIX": str(state.with_name("bytecode")),
    }
    return subprocess.Popen(
        [side.program, "run", "--state-dir", state, *map(str, flags)],
        env=os.environ | settings | side.environment,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
    )


def daemon_seconds(side: Side, path: Path) -> float:
    _, status, usage = os.wait4(start(side, new_state(path), "--fast", "--input", path).pid, 0)
    assert status == 0, f"{side.program} failed on {path}"
    return usage.ru_utime + usage.ru_stime


def yamnet_seconds(net: Yamnet, path: Path) -> float:
    began = time.process_time()
    with soundfile.SoundFile(path) as file:
        for block in file.blocks(round(1.95 * file.samplerate), dtype="int16"):
            net.run(block, file.samplerate)
    return time.process_time() - began


def family_of(pid: int) -> list[psutil.Process]:
    parent = psutil.Process(pid)
    return [parent, *parent.children(recursive=True)]


def memory_of(pid: int) -> Memory:
    maps = [mapping for member in family_of(pid) for mapping in member.memory_maps()]
    files: dict[str, int] = defaultdict(int)
    for mapping in maps:
        files[mapping.path] = max(files[mapping.path], mapping.rss - mapping.anonymous)
    own = sum(mapping.anonymous for mapping in maps)
    return Memory((own + sum(files.values())) / 1e6, own / 1e6)


def report_cpu(sides: dict[str, Side], net: Yamnet, files: dict[str, list[Path]], args) -> None:
    timers = {name: partial(daemon_seconds, side) for name, side in sides.items()}
    timers["YAMNet"] = partial(yamnet_seconds, net)
    print(f"{'CPU, ms per second':<26}", *(f"{name:>12}" for name in timers))
    for sound, (short, long) in files.items():
        rounds = [
            [(timer(short), timer(long)) for timer in timers.values()] for _ in range(args.rounds)
        ]
        rates = np.diff(np.min(rounds, axis=0)).ravel() * 1000 / args.seconds
        print(f"{sound:<26}", *(f"{rate:>12.2f}" for rate in rates), flush=True)


def report_memory(sides: dict[str, Side], path: Path) -> None:
    config = path.with_name("two.toml")
    config.write_text("".join(f'[inputs.{name}]\nsource = "{path}"\n' for name in "ab"))
    runs = {name: start(side, new_state(path), "--input", path) for name, side in sides.items()}
    runs["everything, two inputs"] = start(sides["everything"], new_state(path), "--config", config)
    time.sleep(SETTLE_SECONDS)
    print(f"\n{'Memory in real time, MB':<26} {'total':>12} {'own':>12}")
    for name, run in runs.items():
        print(f"{name:<26}", *(f"{figure:>12.0f}" for figure in memory_of(run.pid)))
        run.terminate()
        run.wait()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("yamnet", type=Path)
    parser.add_argument("--backbone", required=True, help="a checkpoint to install from")
    parser.add_argument("--release", metavar="PROGRAM", help="the `edged` of another release")
    parser.add_argument("--seconds", type=int, default=600)
    parser.add_argument("--rounds", type=int, default=3)
    args = parser.parse_args()
    print(re.search(r"model name.*: (.*)", Path("/proc/cpuinfo").read_text())[1])
    with tempfile.TemporaryDirectory() as temporary:
        folder = Path(temporary)
        sides = our_sides(args.backbone, folder)
        if args.release:
            sides["release"] = Side(args.release, sides["no backbone"].environment)
        files = {}
        for name, make in {"changing": changing_sound, "steady room": steady_room}.items():
            pcm, own_rate = make(args.data)
            for rate in (44_100, 48_000):
                loop = soxr.resample(pcm, own_rate, rate)
                files[f"{name}, {rate / 1000:g} kHz"] = [
                    write_loop(folder / f"{name}-{rate}-{seconds}.wav", loop, rate, seconds)
                    for seconds in (SHORT_SECONDS, SHORT_SECONDS + args.seconds)
                ]
        for side in sides.values():  # compiles the bytecode
            daemon_seconds(side, files["changing, 48 kHz"][0])
        report_cpu(sides, Yamnet(args.yamnet), files, args)
        report_memory(sides, files["changing, 48 kHz"][1])


if __name__ == "__main__":
    main()
