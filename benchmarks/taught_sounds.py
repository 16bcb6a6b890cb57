"""Recall and false alarms of taught sounds, on `kitchen20`.

A sound is the loudest 1.5 s of a clip. It is taught from five repeats in a quiet room of `tut2017`,
and then mixed into any scene of `tut2017`, 10 dB over it. It needs the backbone.
"""

import argparse
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np

from benchmarks import sound_material as material
from benchmarks.sound_synthesis import RATE
from benchmarks.sounds import delays, switched_on
from edged.analysers.sounds.taught import TaughtSound, learn
from edged.dsp.arithmetic import Array
from edged.errors import EdgedError
from edged.features.pipeline import Pipeline

REPEATS, TRIALS = 5, 6
LESSON_OVER_DB = 20


def loudest_part(samples: Array) -> Array:
    length = min(round(1.5 * RATE), len(samples) - 1)
    energy = np.cumsum(samples.astype(float) ** 2)
    start = int(np.argmax(energy[length:] - energy[:-length]))
    return material.trimmed(samples[start : start + length])


def teach(name: str, repeats: Sequence[Array], room: Array) -> TaughtSound:
    samples = np.resize(room, (2 + 4 * len(repeats)) * RATE)
    level = material.level(samples) * 10 ** (LESSON_OVER_DB / 20)
    for index, repeat in enumerate(repeats):
        samples[round((1.3 + 3.7 * index) * RATE) :][: len(repeat)] += (
            repeat * level / material.level(repeat)
        )
    return learn(name, Pipeline({}, RATE, 1).steps(samples[:, None]))


def cases(
    takes: dict[str, list[Array]], rng: np.random.Generator
) -> Iterator[tuple[str, list[Array], list[Array]]]:
    """For one kind of sound: how the repeats differ, the repeats, and what to find."""
    most = max(takes.values(), key=len)
    yield "the same sound", [most[0]] * REPEATS, most[:1]
    if len(most) > 3:
        taught = min(REPEATS, len(most) - 1)
        yield "other takes of one source", most[:taught], most[taught:]
    firsts = [clips[0] for clips in takes.values()]
    if len(firsts) > REPEATS:
        firsts = [firsts[i] for i in rng.permutation(len(firsts))]
        yield "other sources of one kind", firsts[:REPEATS], firsts[REPEATS:]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder that holds the corpora")
    data, rng = parser.parse_args().data, np.random.default_rng(2)
    scenes = list(material.recordings(data / "tut2017"))
    rooms = [scene.samples for scene in scenes if scene.label in material.QUIET_ROOMS]
    kitchen = defaultdict(lambda: defaultdict(list))
    for recording in material.recordings(data / "kitchen20"):
        kitchen[recording.label][recording.group].append(loudest_part(recording.samples))

    def trial(sound: Array) -> material.Trial:
        return material.mixed(sound, scenes[rng.integers(len(scenes))].samples, 10, rng)

    taught, found, refused = [], defaultdict(list), Counter()
    for kind, takes in kitchen.items():
        for case, repeats, tests in cases(takes, rng):
            name = f"{case}: {kind}"
            try:
                taught.append(teach(name, repeats, rooms[rng.integers(len(rooms))]))
            except EdgedError:
                refused[case] += 1
                continue
            for mixture in (trial(tests[i % len(tests)]) for i in range(TRIALS)):
                ons = switched_on(mixture.samples, taught[-1:])
                found[case].append(bool(delays(name, mixture, ons)))

    alarms, confused, others = Counter(), Counter(), 0
    for scene in scenes:
        alarms.update(name.split(":")[0] for name, _ in switched_on(scene.samples, taught))
    for kind, takes in kitchen.items():
        for clips in list(takes.values())[:5]:
            names = dict(switched_on(trial(clips[0]).samples, taught))
            confused.update(name.split(":")[0] for name in names if not name.endswith(kind))
            others += (len(kitchen) - 1) / len(kitchen)
    hours = sum(len(scene.samples) for scene in scenes) / RATE / 3600
    print("repeats are                 lessons  refused  found  alarms/h  other kitchen sounds")
    for case, hits in found.items():
        lessons = len(hits) // TRIALS
        print(
            f"{case:27} {lessons:7} {refused[case]:8} {np.mean(hits):6.0%} "
            f"{alarms[case] / lessons / hours:9.1f} {confused[case] / lessons / others:9.1%}"
        )


if __name__ == "__main__":
    main()
