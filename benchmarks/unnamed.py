"""How well unnamed scenes are found, and how well a correction finds the last change.

    python -m benchmarks.unnamed DATA... [--folds 4,5] [--days N] [--only PART]

Each DATA has a `manifest.csv`. Days are spliced from its recordings and played to a real teacher
and to `discover`, which are not told how many there are. The backbone is used if it is installed.
Last, a month of windows from those days shows what the summaries take on disk and in memory.
"""

import argparse
import contextlib
import io
import logging
import tempfile
import time
from collections.abc import Iterator, Sequence
from dataclasses import replace
from datetime import datetime
from pathlib import Path

import numpy as np
import psutil
import soundfile
from sklearn.metrics import adjusted_rand_score

from benchmarks.days import RATE, Place, Visit, choose, read_places, splice, splice_briefly
from edged.base.step import STEP_SECONDS
from edged.features.pipeline import Pipeline, Step
from edged.train import cli
from edged.train.manifest import read_manifest
from tests.rigs.lessons import Pupil

MONTH_DAYS = 30
SECONDS_SINCE_CHANGE = 12


def play(pupil: Pupil, visits: Sequence[Visit]) -> list[Step]:
    pipeline = Pipeline(pupil.plugins, RATE, 1)
    steps = [step for visit in visits for step in pipeline.steps(visit.pcm)]
    hear(pupil, steps)
    return steps


def hear(pupil: Pupil, steps: Sequence[Step]) -> None:
    for step in steps:
        pupil.now += len(step.pcm) / step.rate
        pupil.teacher.hear(step, pupil.plugins, None, pupil.now, wait=True)


def fresh_pupils(count: int) -> Iterator[Pupil]:
    for _ in range(count):
        with tempfile.TemporaryDirectory() as folder:
            pupil = Pupil(Path(folder))
            yield pupil
            pupil.teacher.close()


def place_at(visits: Sequence[Visit], seconds: np.ndarray) -> np.ndarray:
    ends = np.cumsum([len(visit.pcm) for visit in visits]) / RATE
    return np.array([visit.place for visit in visits])[np.searchsorted(ends, seconds)]


def score_list(pupil: Pupil, visits: Sequence[Visit], began: float) -> tuple[float, float, int]:
    """The index over the seconds that the list covers, their share, and the list's length."""
    scenes, found = pupil("unnamed")["scenes"], np.zeros(int(pupil.now - began), int)
    for scene in scenes:
        for span in scene["spans"]:
            start, end = (round(datetime.fromisoformat(t).timestamp() - began) for t in span)
            found[max(start, 0) : end] = scene["id"]
    [listed] = np.nonzero(found)
    index = adjusted_rand_score(place_at(visits, listed), found[listed])
    return index, len(listed) / len(found), len(scenes)


def discover(visits: Sequence[Visit]) -> list[str]:
    """The label that `edged-train discover` gives each second."""
    with tempfile.TemporaryDirectory() as folder, contextlib.redirect_stdout(io.StringIO()):
        day, manifest = Path(folder, "day.wav"), Path(folder, "found.csv")
        pcm = np.concatenate([visit.pcm for visit in visits])
        soundfile.write(day, pcm, RATE)
        cli.main(["discover", str(day), "--out", str(manifest), "--jobs", "1"])
        labels = np.full(len(pcm) // RATE, "", object)
        for entry in read_manifest(manifest):
            labels[round(entry.start) : round(entry.end)] = entry.label
    return labels.tolist()


def measure_days(places: Sequence[Place], days: int, random: np.random.Generator) -> None:
    for title, make_day in (("long visits, looped", splice), ("brief visits", splice_briefly)):
        rows = []
        for pupil in fresh_pupils(days):
            chosen, began = choose(places, int(random.integers(4, 9)), random), pupil.now
            visits = make_day(chosen, random)
            play(pupil, visits)
            index, share, listed = score_list(pupil, visits, began)
            labels = discover(visits)
            found = adjusted_rand_score(place_at(visits, np.arange(len(labels)) + 0.5), labels)
            counts = listed == len(chosen), len({*labels} - {""}) == len(chosen)
            rows.append((index, share, found, *counts))
        index, share, found, exact, found_exact = np.mean(rows, axis=0)
        print(f"  {title}")
        print(f"    the daemon: index {index:.2f} on {share:.0%} of time; right count {exact:.0%}")
        print(f"    discover: index {found:.2f}; right count {found_exact:.0%}")


def measure_steady(places: Sequence[Place], random: np.random.Generator) -> None:
    listed = discovered = 0
    for pupil, place in zip(fresh_pupils(len(places)), places, strict=True):
        visits = splice([place], random)
        play(pupil, visits)
        listed += len(pupil("unnamed")["scenes"]) == 1
        discovered += len({*discover(visits)} - {""}) == 1
    print(f"  one place gives one scene: the daemon {listed}, discover {discovered} times")


def measure_corrections(places: Sequence[Place], random: np.random.Generator) -> None:
    """Half a minute whose last 12 s are another place, and half a minute of one place."""
    changed, steady = [], []
    for pupil in fresh_pupils(40):
        old, new = choose(places, 2, random)
        for kept, parts in (
            (changed, [old.pcm[: 18 * RATE], new.pcm[: SECONDS_SINCE_CHANGE * RATE]]),
            (steady, [new.pcm[-30 * RATE :]]),
        ):
            pupil.gap()
            play(pupil, [Visit(0, part) for part in parts])
            pupil("correct", label="new")
            kept.append(pupil.seconds()["new"])
            pupil("forget", label="new")
    clean = np.mean(np.array(changed) <= SECONDS_SINCE_CHANGE)
    print(
        f"  corrections 12 s after a change: {clean:.0%} hold none of the old scene, median "
        f"{np.median(changed):g} s kept; with no change, median {np.median(steady):g} s"
    )


def measure_month(places: Sequence[Place], random: np.random.Generator) -> None:
    """Six places again and again: sound that changes every minute, day and night."""
    for pupil in fresh_pupils(1):
        steps = play(pupil, splice(choose(places, 6, random), random))
        # The PCM only has to tell a step's length.
        light = [replace(step, pcm=step.pcm[:STEP_SECONDS].copy(), rate=1) for step in steps]
        began = pupil.now
        for day in range(1, MONTH_DAYS + 1):
            while pupil.now < began + day * 86_400:
                hear(pupil, light)
            if day in (1, 8, 15, MONTH_DAYS):
                start = time.process_time()
                listed = pupil("unnamed")
                print(
                    f"day {day}: {len(listed['scenes'])} scenes, listed in "
                    f"{time.process_time() - start:.1f} s of CPU; {listed['used_bytes'] >> 20} MB "
                    f"on disk; process {psutil.Process().memory_info().rss / 2**20:.0f} MB"
                )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", nargs="+", type=Path, metavar="DATA")
    parser.add_argument("--folds", default="4,5", help="of a corpus that has folds")
    parser.add_argument("--days", type=int, default=8, help="for each corpus")
    parser.add_argument("--only", choices=("days", "steady", "corrections", "month"))
    args = parser.parse_args()
    logging.disable(logging.INFO)
    for data in args.data:
        places = read_places(data, args.folds.split(","))
        print(f"{data.name}: {len(places)} recordings")
        if args.only in (None, "days"):
            measure_days(places, args.days, np.random.default_rng(0))
        if args.only in (None, "steady"):
            measure_steady(places, np.random.default_rng(1))
        if args.only in (None, "corrections"):
            measure_corrections(places, np.random.default_rng(2))
    if args.only in (None, "month"):
        measure_month(places, np.random.default_rng(3))


if __name__ == "__main__":
    main()
