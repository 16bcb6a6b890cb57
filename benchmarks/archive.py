"""Time `edged classify` on an archive, beside a YAMNet script that also uses every core.

python -m benchmarks.archive DATA yamnet.tflite [--size 0.2] [--channels 2] [--all]

At size 1 the archives are 10 hours each of WAV, FLAC and MP3, and 10,000 WAV files of 5 s. They are
made from the clips in DATA, which must share one rate. The backbone is hidden, except under --all.
"""

import argparse
import os
import sys
import tempfile
from pathlib import Path

import numpy as np
import soundfile

from benchmarks.commands import EDGED, measure
from edged.archive.files import find_recordings
from edged.base.text import table

LONG_SECONDS, LONG_FILES = 300, 120
SHORT_SECONDS, SHORT_FILES, DISTINCT_SHORT_FILES = 5, 10_000, 50


def real_audio(data: Path, channels: int) -> tuple[np.ndarray, int]:
    """Clips end to end. A second channel has other clips under the first one's."""
    files = find_recordings([data])
    clips = [soundfile.read(file, dtype="float32", always_2d=True) for file in files[::7]]
    rate = clips[0][1]
    left = np.resize(np.concatenate([pcm[:, 0] for pcm, _ in clips]), LONG_SECONDS * rate)
    return np.stack([left, 0.7 * left + 0.3 * left[::-1]][:channels], axis=1), rate


def fill(folder: Path, suffix: str, parts: list[np.ndarray], rate: int, count: int) -> None:
    """Most files are hard links, which spares the disk and both programs its speed."""
    folder.mkdir()
    paths = [folder / f"{index:05}.{suffix}" for index in range(count)]
    for index, path in enumerate(paths):
        if index < len(parts):
            soundfile.write(path, parts[index], rate)
        else:
            path.hardlink_to(paths[index % len(parts)])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("yamnet", type=Path)
    parser.add_argument("--size", type=float, default=1.0, help="the share of the full archives")
    parser.add_argument("--channels", type=int, choices=[1, 2], default=1)
    parser.add_argument("--all", action="store_true", help="also time sounds and levels")
    args = parser.parse_args()
    pcm, rate = real_audio(args.data, args.channels)
    short = np.split(pcm, LONG_SECONDS // SHORT_SECONDS)[:DISTINCT_SHORT_FILES]
    long_files = max(round(LONG_FILES * args.size), 2)
    archives = {
        f"{long_files * LONG_SECONDS / 3600:.3g} h of {suffix.upper()}": (suffix, [pcm], long_files)
        for suffix in ("wav", "flac", "mp3")
    }
    short_files = max(round(SHORT_FILES * args.size), 2)
    archives[f"{short_files:,} short files"] = ("wav", short, short_files)
    rows = [("archive", "command", "wall s", "CPU s", "speed", "by CPU")]
    with tempfile.TemporaryDirectory() as scratch:
        hidden = ["env", f"XDG_DATA_HOME={scratch}", EDGED]
        for index, (name, (suffix, parts, count)) in enumerate(archives.items()):
            folder = Path(scratch) / str(index)
            fill(folder, suffix, parts, rate, count)
            commands = {
                "YAMNet": [sys.executable, "-m", "benchmarks.archive_peer", folder, args.yamnet],
                "classify": [*hidden, "classify", folder],
            }
            if args.all:
                commands["classify --timeline"] = [*hidden, "classify", "--timeline", folder]
                commands["levels"] = [EDGED, "levels", folder]
                commands["classify --sounds"] = [EDGED, "classify", "--sounds", folder]
            costs = {title: measure(command) for title, command in commands.items()}
            peer = costs["YAMNet"]
            for title, cost in costs.items():
                figures = f"{cost.wall:.1f}", f"{cost.cpu:.1f}"
                speeds = f"{peer.wall / cost.wall:.2f}", f"{peer.cpu / cost.cpu:.2f}"
                rows.append((name, title, *figures, *speeds))
    print(f"{rate} Hz, {args.channels} channel(s), {len(os.sched_getaffinity(0))} cores")
    print(table(rows, "<<>>>>"))


if __name__ == "__main__":
    main()
