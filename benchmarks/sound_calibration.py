"""Write the thresholds of the sounds, and the space in which taught sounds are compared.

Only audio that may ship is used: `open/` and `sounds/` of DATA, Debian's files and generated
sounds. It needs the backbone and espeak-ng.
"""

import argparse
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

import numpy as np

from benchmarks import sound_material as material
from benchmarks.sound_synthesis import RATE
from benchmarks.taught_sounds import loudest_part, teach
from edged.analysers import sounds
from edged.analysers.sounds.foreground import Background
from edged.analysers.sounds.names import CLASSES, STEADY_SOUNDS
from edged.analysers.sounds.patterns import PatternScores, Space
from edged.analysers.sounds.scores import ClassScores, class_indices
from edged.analysers.sounds.taught import BACKBONE, BAND_LEVELS, sound_plugins
from edged.dsp.arithmetic import Array
from edged.errors import EdgedError
from edged.features.pipeline import Pipeline
from edged.model.backbone import layout

NAMES = (*CLASSES, *layout.class_names())
SEEDS = range(100, 112)
"""Other makes of the generated sounds than those that are measured on."""

MARGIN = 0.25
"""A threshold lies this share of the way from the highest scores of other audio to a logit of 0.

There is only about an hour of such audio, and the lower its scores, the further more of it strays.
"""
STEADY_MARGIN = 0.1
"""What passes for a steady sound is rain or surf, and most of that hour is one of those."""
OTHER_SOUNDS_PERCENTILE = 95
WEAK_PERCENTILE = 10
EVERYWHERE = ("speech", "music")
"""These are in many of the places, so only their own examples set their thresholds."""
CLASS_LIMITS = (-3.0, -0.5)
"""For AudioSet's classes, which have no examples here, and some of which are in the places."""

DIRECTIONS, ROUNDNESS = 96, 0.1
LESSONS_PER_KIND = 4
MISTAKEN_SHARE = 1 / 1800
"""Of other sounds, those that may pass for a taught one: one an hour, if every step held one."""
PLACE_STEPS = 10
"""So that long recordings do not outweigh the rest."""

Clip = list[dict[str, Array]]
Examples = dict[str, list[Clip]]


def frames_of(samples: Array) -> Clip:
    steps = Pipeline(sound_plugins(), RATE, 1).steps(samples[:, None].astype(np.float32))
    return [step.frames for step in steps]


def highest_scores(clips: Sequence[Clip], typical: Array) -> Array:
    """Shaped (clips, names)."""
    highest = np.full((len(clips), len(NAMES)), -np.inf)
    for row, clip in zip(highest, clips, strict=True):
        scores, background = ClassScores(NAMES, typical), Background()
        for frames in clip:
            if foreground := background.hear(frames[BAND_LEVELS]):
                frame = frames[BACKBONE][0]
                np.maximum(row, scores.score(frame, foreground.prominence_db), out=row)
                scores.settle(frame, foreground.prominence_db, np.zeros(len(NAMES), bool))
    return highest


def thresholds(places: list[Clip], clatter: list[Clip], examples: Examples) -> str:
    classes = class_indices([CLASSES.get(name, (name,)) for name in NAMES])
    means = [np.mean([f[BACKBONE][0, layout.LOGITS] for f in clip], axis=0) for clip in places]
    typical = np.median(np.array(means)[:, classes].max(axis=2), axis=0)
    # The very highest is left out, as a place may well hold the sound once.
    in_places = np.sort(highest_scores(places + clatter, typical), axis=0)[-2]
    scores = {name: highest_scores(clips, typical) for name, clips in examples.items()}
    lines = ["# Name, typical logit and threshold. benchmarks/sound_calibration.py writes this."]
    for index, name in enumerate(NAMES):
        if name in CLASSES:
            others = np.concatenate([s[:, index] for key, s in scores.items() if key != name])
            wrong = max(in_places[index], np.percentile(others, OTHER_SOUNDS_PERCENTILE))
            weak = (
                np.percentile(scores[name][:, index], WEAK_PERCENTILE)
                if name in scores
                else -np.inf
            )
            margin = STEADY_MARGIN if name in STEADY_SOUNDS else MARGIN
            bar = weak if name in EVERYWHERE else max(wrong * (1 - margin), (wrong + weak) / 2)
            print(f"{name:14} other audio {wrong:5.1f}, weak examples {weak:5.1f}: {bar:5.1f}")
        else:
            bar = np.clip(in_places[index] * (1 - MARGIN), *CLASS_LIMITS)
        lines.append(f"{name}\t{typical[index]:.1f}\t{bar:.1f}")
    return "\n".join(lines) + "\n"


def inner_of(clip: Clip) -> Array:
    return np.array([frames[BACKBONE][0, layout.INNER] for frames in clip])


def fit_space(clips: Sequence[Clip], threshold: float = 0.0) -> Space:
    inner = np.concatenate([inner_of(clip[:PLACE_STEPS]) for clip in clips])
    mean, deviation = inner.mean(axis=0), inner.std(axis=0) + 1e-3
    _, singular, directions = np.linalg.svd((inner - mean) / deviation, full_matrices=False)
    variance = (1 - ROUNDNESS) * singular[:DIRECTIONS] ** 2 / len(inner) + ROUNDNESS
    shrinkage = 1 - np.sqrt(variance[-1] / variance)
    return Space(mean, deviation, directions[:DIRECTIONS], shrinkage, np.array(threshold))


def likeness_threshold(
    to_teach: dict[str, list[Array]], rooms: list[Array], places: list[Clip], events: Examples
) -> float:
    """The likeness that few other sounds reach, in a space that was fitted without them."""
    kinds, patterns = [], []
    for kind, clips in to_teach.items():
        for clip in clips[:: -(-len(clips) // LESSONS_PER_KIND)]:
            room = rooms[len(patterns) % len(rooms)]
            with suppress(EdgedError):
                patterns.append(teach(kind, [loudest_part(clip)] * 3, room).pattern)
                kinds.append(kind)
    highest = []
    for half in (0, 1):
        space = fit_space(places + [c for clips in events.values() for c in clips[half::2]])
        for kind, clips in events.items():
            for clip in clips[1 - half :: 2]:
                scores, likeness = PatternScores(patterns, space), []
                for frames in clip:
                    likeness.append(scores.likeness(frames[BACKBONE][0]))
                    scores.settle(frames[BACKBONE][0])
                highest += np.max(likeness, axis=0)[np.array(kinds) != kind].tolist()
    return float(np.quantile(highest, 1 - MISTAKEN_SHARE))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    material.add_arguments(parser)
    args = parser.parse_args()
    rng = np.random.default_rng(0)
    recordings = list(material.recordings(args.data / "open"))
    rooms = [r.samples for r in recordings if r.label in material.QUIET_ROOMS]

    def in_rooms(clips: Sequence[Array], at_least: int = 0) -> list[Clip]:
        chosen = (clips[i % len(clips)] for i in range(max(len(clips), at_least)))
        trials = (material.mixed(c, rooms[rng.integers(len(rooms))], 10, rng) for c in chosen)
        return [frames_of(trial.samples)[1:] for trial in trials]

    # The kitchen may well hold several of the sounds.
    places = [clip for r in recordings if r.label != "kitchen" and (clip := frames_of(r.samples))]
    clatter = in_rooms(material.debian_files(args.debian, material.DEBIAN_CLATTER))
    shippable = material.shippable_sounds(args.data, args.debian, SEEDS)
    examples = {name: in_rooms(clips, 24) for name, clips in shippable.items()}
    others = [
        r.samples for r in material.recordings(args.data / "sounds") if r.label not in CLASSES
    ]
    examples["other"] = in_rooms(others)

    folder = Path(sounds.__file__).parent
    (folder / "thresholds.txt").write_text(thresholds(places, clatter, examples), "utf-8")
    threshold = likeness_threshold(shippable, rooms, places, examples | {"clatter": clatter})
    events = clatter + [clip for clips in examples.values() for clip in clips]
    space = fit_space(places + events, threshold)
    print(f"taught sounds: a likeness of {space.threshold:.3f}")
    arrays = space._replace(directions=space.directions.astype(np.float16))._asdict()
    np.savez(folder / "space.npz", **arrays)


if __name__ == "__main__":
    main()
