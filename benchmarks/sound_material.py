"""The audio that the sounds are calibrated and measured on, and how it is mixed."""

import argparse
import csv
from collections import defaultdict
from collections.abc import Collection, Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np
from scipy import signal

from benchmarks.sound_synthesis import MAKERS, RATE, read
from edged.dsp.arithmetic import Array

DEBIAN_PACKAGES = (
    "asterisk-core-sounds-en-wav lomiri-sounds minetest-data scratch sound-theme-freedesktop "
    "tuxpaint-stamps-default"
)
_SCRATCH, _STAMPS = "scratch/Media/Sounds", "tuxpaint/stamps"
_MINETEST = "games/minetest/games/minetest_game/mods"
DEBIAN_SOUNDS = {
    "speech": ("sounds/freedesktop/stereo/audio-channel-*", "asterisk/sounds/*/agent-*.wav"),
    "music": (f"{_SCRATCH}/Music Loops/[GMTX]*", "sounds/lomiri/ringtones/[CHLS]*"),
    "dog": (f"{_SCRATCH}/Animal/Dog*", f"{_STAMPS}/animals/mammals/dogs/dog.ogg"),
    "cat": (f"{_SCRATCH}/Animal/[CKM][aie][to]*", f"{_STAMPS}/seasonal/halloween/blackcat.ogg"),
    "baby_cry": (f"{_SCRATCH}/Human/BabyCry*",),
    "alarm": ("sounds/freedesktop/stereo/alarm-clock*", "sounds/lomiri/ringtones/Alarm clock*"),
    "glass": (f"{_MINETEST}/default/sounds/default_break_glass*",),
    "cough": (f"{_SCRATCH}/Human/Cough*",),
    "laughter": (f"{_SCRATCH}/Human/Laugh*",),
    "running_water": (f"{_SCRATCH}/Effects/WaterRunning*",),
    "vacuum": (f"{_STAMPS}/household/vacuum_cleaner.ogg",),
    "siren": (f"{_STAMPS}/vehicles/emergency/firetruck.ogg",),
}
"""Files under usr/share, chosen by their names."""
DEBIAN_CLATTER = (
    f"{_MINETEST}/d[eo][fo]*/sounds/*_[cdfop][hilop][acegos]*",
    f"{_SCRATCH}/Effects/[DPRST]*",
    f"{_SCRATCH}/Human/F*",
    f"{_STAMPS}/household/*tools/*.ogg",
    f"{_STAMPS}/animals/birds/[bcdhl]*.ogg",
)
"""Doors, steps, tools and birds, which are none of the sounds."""

KITCHEN_SOUNDS = {"water-flowing": "running_water", "frying-pan": "frying"}
QUIET_ROOMS = ("home", "library", "office")
LEAD_SECONDS, LONGEST_SECONDS = 4, 4

_ABOVE_100_HZ = signal.butter(4, 100, "highpass", fs=RATE, output="sos")


class Recording(NamedTuple):
    label: str
    group: str
    samples: Array


class Trial(NamedTuple):
    """A room, with a sound in it from `start` to `end` seconds."""

    samples: Array
    start: float
    end: float


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("data", type=Path, help="the folder that holds the corpora")
    parser.add_argument(
        "--debian",
        type=Path,
        default=Path("/"),
        help=f"where these packages are installed or unpacked: {DEBIAN_PACKAGES}",
    )


def recordings(folder: Path, labels: Collection[str] | None = None) -> Iterator[Recording]:
    with (folder / "manifest.csv").open(newline="") as file:
        for row in csv.DictReader(file):
            if labels is None or row["label"] in labels:
                yield Recording(row["label"], row["group"], read(folder / row["path"]))


def debian_files(root: Path, patterns: Collection[str]) -> list[Array]:
    clips = []
    for pattern in patterns:
        paths = [p for p in sorted((root / "usr/share").glob(pattern)) if "_desc" not in p.name]
        if not paths:
            raise SystemExit(f"{root} lacks {pattern}. Install or unpack: {DEBIAN_PACKAGES}")
        clips += map(read, paths)
    return clips


def shippable_sounds(data: Path, debian: Path, seeds: range) -> dict[str, list[Array]]:
    """Examples of each sound whose terms let a shipped threshold be fitted on them."""
    sounds = defaultdict(list)
    for recording in recordings(data / "sounds", ("dog", "baby_cry")):
        sounds[recording.label].append(recording.samples)
    for name, patterns in DEBIAN_SOUNDS.items():
        sounds[name] += debian_files(debian, patterns)
    for name, make in MAKERS.items():
        sounds[name] += map(make, seeds)
    return sounds


def level(samples: Array) -> float:
    """The RMS above 100 Hz."""
    return float(signal.sosfilt(_ABOVE_100_HZ, samples).std())


def trimmed(sound: Array) -> Array:
    """From where it first comes within 25 dB of its peak, for up to `LONGEST_SECONDS`."""
    audible = np.flatnonzero(np.abs(sound) > np.abs(sound).max() * 10 ** (-25 / 20))
    return sound[audible[0] : audible[-1] + RATE // 10][: LONGEST_SECONDS * RATE]


def mixed(sound: Array, room: Array, over_db: float, rng: np.random.Generator) -> Trial:
    """10 s of `room`, with `sound` at any point of a step, and `over_db` louder in RMS."""
    sound = trimmed(sound)
    offset = rng.integers(max(len(room) - 10 * RATE, 0) + 1)
    samples = np.resize(room[offset:], 10 * RATE)
    start = round((LEAD_SECONDS + rng.uniform(0, 2)) * RATE)
    samples[start : start + len(sound)] += sound * (
        level(samples) / level(sound) * 10 ** (over_db / 20)
    )
    return Trial(samples / max(np.abs(samples).max(), 1), start / RATE, (start + len(sound)) / RATE)
