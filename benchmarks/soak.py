"""Days of audio at full speed through a real daemon with several inputs.

    python -m benchmarks.soak DATA [--inputs 8] [--days 7] [--rate 16000]

Each input loops over DATA, with the starter model, the page, the history and a Mosquitto. Memory is
that of the daemon and its capture children from the end of the first hour, less the pages of
libraries, which the kernel drops and reads again as it likes.
"""

import argparse
import json
import subprocess
import sys
import tempfile
import time
from datetime import UTC, datetime
from itertools import islice
from pathlib import Path

import numpy as np
import psutil

from edged.train.dataset import read_data
from tests.rigs.broker import Broker
from tests.rigs.daemon import RunningDaemon, wav_header

CLIPS = 20
LIMIT_MB_PER_INPUT = 2.0
SAMPLE_SECONDS = 5


def one_loop(data: Path, rate: int) -> bytes:
    """Each clip three times over, so that scenes settle, and then a spell of zeros."""
    entries = read_data(data)
    parts = []
    for entry in islice(entries, 0, None, max(len(entries) // CLIPS, 1)):
        command = ["ffmpeg", "-v", "error", "-i", entry.path, "-t", "10", "-ac", "1"]
        parts += 3 * [subprocess.check_output([*command, "-ar", str(rate), "-f", "s16le", "-"])]
    return b"".join([*parts, np.zeros(20 * rate, np.int16).tobytes()])


def footprint(daemon: psutil.Process) -> tuple[float, int, int]:
    """Megabytes, threads and descriptors of the daemon and its capture children."""
    family = [daemon, *daemon.children()]
    sizes = [member.memory_info() for member in family]
    return (
        sum(size.rss - size.shared for size in sizes) / 1e6,
        sum(member.num_threads() for member in family),
        sum(member.num_fds() for member in family),
    )


def days_heard(run: RunningDaemon, names: list[str]) -> float:
    """By the slowest input. At full speed, an input's clock runs ahead with its audio."""
    times = [run.request("status", name)["health"]["time"] for name in names]
    return (datetime.fromisoformat(min(times)) - datetime.now(UTC)).total_seconds() / 86_400


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--inputs", type=int, default=8)
    parser.add_argument("--days", type=float, default=7)
    parser.add_argument("--rate", type=int, default=16_000)
    args = parser.parse_args()
    names, memory = [f"input{number}" for number in range(args.inputs)], []
    with tempfile.TemporaryDirectory() as folder, Broker(Path(folder, "broker")).start() as broker:
        Path(folder, "header").write_bytes(wav_header(1, args.rate))
        Path(folder, "loop").write_bytes(one_loop(args.data, args.rate))
        player = ["sh", "-c", 'cat "$0/header"; while cat "$0/loop"; do :; done', folder]
        config = "".join(f"[inputs.{name}]\ncommand = {json.dumps(player)}\n" for name in names)
        run = RunningDaemon(Path(folder), "--fast", "--broker", broker.url, config=config)
        try:
            run.status()
            shown = 0.0
            while (days := days_heard(run, names)) < args.days:
                size, threads, descriptors = footprint(psutil.Process(run.process.pid))
                memory += [size] if days > 1 / 24 else []
                if days > shown:
                    shown += 0.5
                    line = f"{size:.1f} MB, {threads} threads, {descriptors} descriptors"
                    print(f"day {days:.1f}: {line}", flush=True)
                time.sleep(SAMPLE_SECONDS)
        finally:
            status = run.stop()
        changes, lines = len(run.scenes()), len(run.stderr.splitlines())
    spread, limit = max(memory) - min(memory), LIMIT_MB_PER_INPUT * args.inputs
    print(f"{changes} changes of scene, {lines} lines of log, exit status {status}")
    print(f"memory: {memory[0]:.1f} MB at first, {memory[-1]:.1f} MB at last, ", end="")
    print(f"all within {spread:.1f} MB (limit {limit:.0f})")
    return int(status != 0 or spread > limit)


if __name__ == "__main__":
    sys.exit(main())
