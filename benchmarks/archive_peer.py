"""The peer of `edged classify FOLDER`: YAMNet's top class for each file, on every core.

python -m benchmarks.archive_peer FOLDER yamnet.tflite
"""

import multiprocessing
import os
import sys
from functools import cache
from pathlib import Path

import numpy as np
import soundfile

from benchmarks.yamnet import RATE, WINDOW, Yamnet

WINDOWS_PER_READ = 40


@cache
def network() -> Yamnet:
    return Yamnet(Path(sys.argv[2]))


def top_class(path: Path) -> int:
    with soundfile.SoundFile(path) as file:
        size = WINDOWS_PER_READ * WINDOW * file.samplerate // RATE + 2
        blocks = file.blocks(size, dtype="float32", always_2d=True)
        scores = [row for pcm in blocks for row in network().run(pcm, file.samplerate)]
    return int(np.mean(scores, axis=0).argmax())


def main() -> None:
    paths = sorted(path for path in Path(sys.argv[1]).rglob("*") if path.is_file())
    with multiprocessing.get_context("fork").Pool(len(os.sched_getaffinity(0))) as pool:
        chunk = max(min(len(paths) // 50, 16), 1)
        for path, found in zip(paths, pool.imap(top_class, paths, chunk), strict=True):
            print(path, found)


if __name__ == "__main__":
    main()
