"""Time whole commands, start-up included, beside their peers.

    python -m benchmarks.commands DATA yamnet.tflite [--only start|fit|scale]

The commands use the backbone if it is installed.
"""

import argparse
import csv
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from edged.base.text import table
from edged.train.dataset import read_data

EDGED, TRAIN = (Path(sys.executable).with_name(name) for name in ("edged", "edged-train"))
Command = Sequence[str | Path]


class Cost(NamedTuple):
    """Seconds of the command and its workers, and the peak megabytes of its largest process."""

    wall: float
    cpu: float
    memory: float


def measure(command: Command) -> Cost:
    """Run `command` with an empty feature cache, and bytecode kept as in any install."""
    with tempfile.TemporaryDirectory() as cache, tempfile.TemporaryFile() as log:
        settings = {
            "XDG_CACHE_HOME": cache,
            "OPENBLAS_NUM_THREADS": "1",
            "PYTHONDONTWRITEBYTECODE": "",
        }
        started = time.perf_counter()
        process = subprocess.Popen(command, env=os.environ | settings, stdout=log, stderr=log)
        _, status, usage = os.wait4(process.pid, 0)
        wall, process.returncode = time.perf_counter() - started, status
        if status:
            log.seek(0)
            sys.exit(log.read().decode())
    return Cost(wall, usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024)


def compare(commands: Mapping[str, Command], rounds: int) -> None:
    """Print the medians of commands that take turns, and their ratios to the first."""
    runs = [[measure(command) for command in commands.values()] for _ in range(rounds)]
    costs = [Cost(*map(statistics.median, zip(*own))) for own in zip(*runs)]  # noqa: B905
    rows = [("", "wall s", "ratio", "CPU s", "ratio", "peak MB")]
    for name, (wall, cpu, memory) in zip(commands, costs, strict=True):
        figures = wall, wall / costs[0].wall, cpu, cpu / costs[0].cpu
        rows.append((name, *(f"{figure:.2f}" for figure in figures), f"{memory:.0f}"))
    print(table(rows, "<>>>>>"), end="\n\n", flush=True)


def enlarge(data: Path, folder: Path, clips: int, labels: int) -> Path:
    """A manifest that lists copies of DATA's files, each from another start so that it is new."""
    entries = read_data(data)
    names = sorted({entry.label for entry in entries})
    folder.mkdir()
    with (folder / "manifest.csv").open("w", newline="") as file:
        writer = csv.writer(file)
        writer.writerow(["path", "label", "group", "start"])
        for n in range(clips):
            copy, entry = n // len(entries), entries[n % len(entries)]
            link = folder / f"{n}{entry.path.suffix}"
            link.symlink_to(entry.path.absolute())
            label = (names.index(entry.label) + copy * len(names)) % labels
            writer.writerow([link.name, label, f"{entry.group} {copy}", copy / 1000])
    return folder


def loop(clip: Path, hours: int, path: Path) -> Path:
    """`clip` over and over."""
    once = path.with_suffix(".once.mp3")
    subprocess.run(["ffmpeg", "-v", "error", "-i", clip, once], check=True)
    flags = ["-stream_loop", "-1", "-i", once, "-t", str(hours * 3600), "-c", "copy"]
    subprocess.run(["ffmpeg", "-v", "error", *flags, path], check=True)
    return path


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="labelled 10 s clips")
    parser.add_argument("yamnet", type=Path, help="YAMNet as a .tflite file")
    parser.add_argument("--only", choices=["start", "fit", "scale"])
    args = parser.parse_args()
    clip = read_data(args.data)[0].path
    with tempfile.TemporaryDirectory() as name:
        work = Path(name)
        fit: Command = [TRAIN, "fit", "--out", work / "model.onnx"]
        classify: Command = [EDGED, "classify"]
        if args.only in (None, "start"):
            start = {
                "import numpy, onnxruntime": [sys.executable, "-c", "import numpy, onnxruntime"],
                "edged --help": [EDGED, "--help"],
                "edged classify, one clip": [*classify, clip],
            }
            compare(start, rounds=15)
        if args.only in (None, "fit"):
            peer = [sys.executable, "-m", "benchmarks.commands_peer", args.data, args.yamnet]
            compare({"YAMNet and regression": peer, "edged-train fit": [*fit, args.data]}, 1)
        if args.only in (None, "scale"):
            sets = {
                f"fit, {clips} clips of {labels} labels": [
                    *fit,
                    enlarge(args.data, work / str(clips), clips, labels),
                ]
                for clips, labels in ((100, 10), (1000, 50))
            }
            compare(sets, rounds=1)
            files = {
                f"classify --timeline, {hours} h": [
                    *classify,
                    "--timeline",
                    loop(clip, hours, work / f"{hours}.mp3"),
                ]
                for hours in (1, 10)
            }
            compare(files, rounds=1)


if __name__ == "__main__":
    main()
