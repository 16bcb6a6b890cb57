"""The CPU and memory of `edged run` with its capture child, beside YAMNet and another release.

    python -m benchmarks.daemon DATA yamnet.tflite --backbone CHECKPOINT [--release PROGRAM]

DATA is the folder that holds `stereo/` and `tut2017/`. The changing sound is the binaural clips,
in turn. The steady room is one office, with the second channel mixed from its later clips.
CPU is the difference between a long and a short file, so that start-up does not count.
"""

import argparse
import csv
import os
import re
import statistics
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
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
SETTLE_SECONDS = 20


class Side(NamedTuple):
    program: str
    data_home: Path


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


def start(side: Side, folder: Path, *flags: object) -> subprocess.Popen[bytes]:
    state = tempfile.mkdtemp(dir=folder)
    environment = {"XDG_DATA_HOME": side.data_home, "XDG_CONFIG_HOME": state, "EDGED_WEB__PORT": 0}
    return subprocess.Popen(
        [side.program, "run", "--state-dir", state, *map(str, flags)],
        env=os.environ | {name: str(value) for name, value in environment.items()},
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
    )


def daemon_seconds(side: Side, path: Path) -> float:
    _, status, usage = os.wait4(start(side, path.parent, "--fast", "--input", path).pid, 0)
    assert status == 0, f"{side.program} failed on {path}"
    return usage.ru_utime + usage.ru_stime


def yamnet_seconds(net: Yamnet, path: Path) -> float:
    began = time.process_time()
    with soundfile.SoundFile(path) as file:
        for block in file.blocks(round(1.95 * file.samplerate), dtype="int16"):
            net.run(block, file.samplerate)
    return time.process_time() - began


def memory_alone_mb(process: psutil.Process) -> float:
    """The PSS of a process and its children, if no other program shared a library."""
    family = [process, *process.children(recursive=True)]
    maps = [mapping for member in family for mapping in member.memory_maps()]
    files: dict[str, int] = defaultdict(int)
    for mapping in maps:
        files[mapping.path] = max(files[mapping.path], mapping.rss - mapping.anonymous)
    return (sum(files.values()) + sum(mapping.anonymous for mapping in maps)) / 1e6


def report_cpu(sides: dict[str, Side], net: Yamnet, files: dict[str, list[Path]], args) -> None:
    print(f"{'CPU, ms per second':<26}", *(f"{name:>12}" for name in [*sides, "YAMNet"]))
    for sound, (short, long) in files.items():
        costs = defaultdict(list)
        for _ in range(args.rounds):
            for name, side in sides.items():
                costs[name].append(daemon_seconds(side, long) - daemon_seconds(side, short))
            costs["YAMNet"].append(yamnet_seconds(net, long) - yamnet_seconds(net, short))
        rates = [1000 * statistics.median(cost) / args.seconds for cost in costs.values()]
        print(f"{sound:<26}", *(f"{rate:>12.2f}" for rate in rates), flush=True)


def report_memory(sides: dict[str, Side], path: Path) -> None:
    config = path.with_name("two.toml")
    config.write_text("".join(f'[inputs.{name}]\nsource = "{path}"\n' for name in "ab"))
    runs = {name: start(side, path.parent, "--input", path) for name, side in sides.items()}
    runs["everything, two inputs"] = start(sides["everything"], path.parent, "--config", config)
    time.sleep(SETTLE_SECONDS)
    print("\nMemory in real time, with no library shared")
    for name, run in runs.items():
        print(f"{name:<26} {memory_alone_mb(psutil.Process(run.pid)):>9.0f} MB")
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
        install = [EDGED, "backbone", "install", "--from", args.backbone]
        environment = os.environ | {"XDG_DATA_HOME": str(folder / "with")}
        subprocess.run(install, env=environment, check=True, capture_output=True)
        sides = {
            "no backbone": Side(EDGED, folder / "without"),
            "everything": Side(EDGED, folder / "with"),
        }
        if args.release:
            sides["release"] = Side(args.release, folder / "without")
        files = {}
        for name, make in {"changing": changing_sound, "steady room": steady_room}.items():
            pcm, own_rate = make(args.data)
            for rate in (44_100, 48_000):
                loop = soxr.resample(pcm, own_rate, rate)
                files[f"{name}, {rate / 1000:g} kHz"] = [
                    write_loop(folder / f"{name}-{rate}-{seconds}.wav", loop, rate, seconds)
                    for seconds in (SHORT_SECONDS, SHORT_SECONDS + args.seconds)
                ]
        report_cpu(sides, Yamnet(args.yamnet), files, args)
        report_memory(sides, files["changing, 48 kHz"][1])


if __name__ == "__main__":
    main()
