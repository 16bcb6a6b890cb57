"""A week of audio at full speed through the real daemon: python -m benchmarks.soak DATA

DATA is looped at 16 kHz into `edged run`, with the starter model, the page and a Mosquitto.
Memory is that of the daemon and its capture child from the end of the first hour, less the pages of
libraries, which the kernel drops and reads again as it likes.
"""

import argparse
import re
import subprocess
import sys
import tempfile
from itertools import islice
from pathlib import Path

import numpy as np

from edged.train.dataset import read_data
from tests.rigs.broker import Broker
from tests.rigs.daemon import RunningDaemon

RATE = 16_000
LIMIT_MB = 5.0


def one_loop(data: Path, clips: int) -> np.ndarray:
    """Each clip three times over, so that scenes settle, and then a spell of zeros."""
    entries = read_data(data)
    parts = []
    for entry in islice(entries, 0, None, max(len(entries) // clips, 1)):
        command = ["ffmpeg", "-v", "error", "-i", entry.path, "-t", "10", "-ac", "1"]
        pcm = subprocess.check_output([*command, "-ar", str(RATE), "-f", "f32le", "-"])
        parts += 3 * [np.frombuffer(pcm, np.float32)]
    return np.concatenate([*parts, np.zeros(20 * RATE, np.float32)])[:, None]


def footprint(pid: int) -> tuple[float, int, int]:
    """Megabytes, threads and descriptors of a process and its children."""
    tasks = list(Path(f"/proc/{pid}/task").iterdir())
    status = Path(f"/proc/{pid}/status").read_text()
    kilobytes = re.findall(r"(?:RssAnon|VmSwap):\s*(\d+)", status)
    megabytes = sum(map(int, kilobytes)) * 1024 / 1e6
    own = megabytes, len(tasks), len(list(Path(f"/proc/{pid}/fd").iterdir()))
    children = [int(child) for task in tasks for child in (task / "children").read_text().split()]
    return tuple(map(sum, zip(own, *map(footprint, children), strict=True)))


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--days", type=float, default=7)
    args = parser.parse_args()
    loop = one_loop(args.data, clips=20)
    raw = (np.clip(loop, -1, 1) * 32767).astype("<i2").tobytes()
    loops_per_hour = 3600 * RATE / len(loop)
    sizes = []
    with tempfile.TemporaryDirectory() as folder, Broker(Path(folder, "broker")).start() as broker:
        run = RunningDaemon(Path(folder), "--broker", broker.url)
        try:
            run.play(loop, rate=RATE)
            for count in range(1, round(args.days * 24 * loops_per_hour) + 1):
                run.process.stdin.write(raw)
                if count >= loops_per_hour:
                    sizes.append(footprint(run.process.pid))
                if count % round(12 * loops_per_hour) == 0:
                    size, threads, descriptors = sizes[-1]
                    print(
                        f"day {count / loops_per_hour / 24:.1f}: {size:.1f} MB, {threads} threads, "
                        f"{descriptors} descriptors",
                        flush=True,
                    )
        finally:
            status = run.wait()
        changes, lines = len(run.scenes()), len(run.stderr.splitlines())
    memory = [size for size, _, _ in sizes]
    spread = max(memory) - min(memory)
    print(f"{changes} changes of scene, {lines} lines of log, exit status {status}")
    print(f"memory: {memory[0]:.1f} MB at first, {memory[-1]:.1f} MB at last, ", end="")
    print(f"all within {spread:.1f} MB (limit {LIMIT_MB:.0f})")
    return int(status != 0 or spread > LIMIT_MB)


if __name__ == "__main__":
    sys.exit(main())
