"""Days that are spliced from real recordings, for the benchmarks of teaching."""

import csv
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import soxr

from edged.dsp.arithmetic import Array
from edged.inputs.audio import open_audio

RATE = 44100
SHORTEST_SECONDS = 30
VISITS = 3
BRIEF_SECONDS, MOST_BRIEF_VISITS = 20, 4


@dataclass(frozen=True)
class Place:
    """One recording, which may have come as several clips."""

    label: str
    pcm: Array


@dataclass(frozen=True)
class Visit:
    place: int
    pcm: Array


def read_places(data: Path, folds: Collection[str] = ()) -> list[Place]:
    """The recordings of a corpus that last half a minute, from these folds if it has any."""
    clips: dict[tuple[str, str], list[Path]] = {}
    with (data / "manifest.csv").open(encoding="utf-8") as file:
        for row in csv.DictReader(file):
            if not folds or "fold" not in row or row["fold"] in folds:
                clips.setdefault((row["label"], row["group"]), []).append(data / row["path"])
    places = (
        Place(label, np.concatenate([*map(_read, paths)])) for (label, _), paths in clips.items()
    )
    return [place for place in places if len(place.pcm) >= SHORTEST_SECONDS * RATE]


def _read(path: Path) -> Array:
    with open_audio(path) as audio:
        mono = np.concatenate(list(audio.blocks)).mean(axis=1, keepdims=True)
    mono = soxr.resample(mono, audio.rate, RATE) if audio.rate != RATE else mono
    return (np.clip(mono, -1, 1) * 32767).astype(np.int16)


def choose(places: Sequence[Place], count: int, random: np.random.Generator) -> list[Place]:
    """Recordings of `count` different kinds of scene, or of as many as there are."""
    one_of_each = {places[i].label: places[i] for i in random.permutation(len(places))}
    kinds = list(one_of_each.values())
    return [kinds[i] for i in random.permutation(len(kinds))[:count]]


def splice(places: Sequence[Place], random: np.random.Generator) -> list[Visit]:
    """Each place in turn, several times over, in a new order each time.

    A visit lasts 30 to 70 s, and starts anywhere in its recording, which loops.
    """
    visits = []
    for _ in range(VISITS):
        for number in random.permutation(len(places)):
            pcm = places[number].pcm
            start, length = random.integers(len(pcm)), int(random.uniform(30, 70) * RATE)
            part = pcm.take(np.arange(start, start + length), axis=0, mode="wrap")
            visits.append(Visit(int(number), part))
    return visits


def splice_briefly(places: Sequence[Place], random: np.random.Generator) -> list[Visit]:
    """As `splice`, but each recording is cut into two to four visits of about 20 s.

    No audio comes twice.
    """
    parts = []
    for place in places:
        pcm = place.pcm[: MOST_BRIEF_VISITS * BRIEF_SECONDS * RATE]
        count = max(round(len(pcm) / RATE / BRIEF_SECONDS), 2)
        cuts = (np.arange(1, count) + random.uniform(-0.2, 0.2, count - 1)) * len(pcm) / count
        parts.append(np.split(pcm, cuts.astype(int)))
    return [
        Visit(int(number), parts[number][turn])
        for turn in range(MOST_BRIEF_VISITS)
        for number in random.permutation(len(places))
        if turn < len(parts[number])
    ]
