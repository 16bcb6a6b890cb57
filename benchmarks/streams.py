"""The published scene on long streams, spliced from recordings that the model never heard."""

from collections.abc import Iterator, Sequence
from itertools import pairwise
from statistics import fmean, median

import numpy as np

from benchmarks.alterations import door_slam
from benchmarks.corpus import Case, grouped, windows_of
from edged.analysers.scene.decision import Tracker, judge
from edged.dsp.arithmetic import Array
from edged.features.pipeline import Window
from edged.model.file import Model

CLIPS_PER_SCENE = 4
_FADE = 441


def splice(cases: Sequence[Case]) -> Array:
    """The clips end to end, each cut to 10 s, with no click at the joins."""
    parts = [case.pcm[: 10 * case.rate].copy() for case in cases]
    ramp = np.linspace(0, 1, _FADE, dtype=np.float32)[:, None]
    for before, after in pairwise(parts):
        after[:_FADE] = after[:_FADE] * ramp + before[: -_FADE - 1 : -1] * (1 - ramp)
    return np.concatenate(parts)


def changes(model: Model, windows: Sequence[Window]) -> list[tuple[float, str]]:
    """Each published scene, with its time."""
    tracker, found = Tracker(model), [(0.0, "")]
    for window in windows:
        if (verdict := tracker.update(window)) and verdict.scene != found[-1][1]:
            found.append((window.end, verdict.scene))
    return found[1:]


def stays(cases: Sequence[Case], rng: np.random.Generator) -> list[list[Case]]:
    """40 s of each recording, repeating its clips if need be, with no label twice in a row."""
    found: list[list[Case]] = []
    recordings = list(grouped(cases, "group").values())
    for index in rng.permutation(len(recordings)):
        clips = recordings[index]
        if not found or found[-1][0].clip.label != clips[0].clip.label:
            found.append([clips[i % len(clips)] for i in range(CLIPS_PER_SCENE)])
    return found


def tours(cases: Sequence[Case], rng: np.random.Generator) -> list[list[Case]]:
    """A minute of each label, every 10 s from any of its recordings: a harder stream."""
    labels = list(grouped(cases, "label").values())
    chosen = (labels[index] for index in rng.permutation(len(labels)))
    return [[own[index] for index in rng.integers(len(own), size=6)] for own in chosen]


def following(folds: Sequence[list[list[Case]]]) -> str:
    published, delays = 0, []
    for scenes in folds:
        first, span = scenes[0][0], 10 * len(scenes[0])
        pcm = splice([case for scene in scenes for case in scene])
        found = changes(first.prediction.model, windows_of(pcm, first.rate))
        published += len(found) - 1
        for index, scene in enumerate(scenes[1:], 1):
            start, label = index * span, scene[0].clip.label
            times = [t - start for t, name in found if name == label and start < t <= start + span]
            delays.append(min(times, default=np.inf))
    return (
        f"{published / len(delays):.2f} changes per true change, median delay "
        f"{median(delays):.0f} s, {np.isfinite(delays).mean():.0%} reach the right scene"
    )


def warm_accuracy(orders: Sequence[Sequence[Case]]) -> float:
    """Of the windows that cover each clip, when the clips of one fold play as one stream."""
    return fmean(
        judge(case.prediction.model, window).best == case.clip.label
        for order in orders
        for case, window in zip(order, windows_of(splice(order), order[0].rate)[4::5], strict=True)
    )


def report(cases: Sequence[Case]) -> Iterator[tuple[str, str]]:
    rng, folds = np.random.default_rng(0), grouped(cases, "fold").values()
    yield "Stream of recordings", following([stays(own, rng) for own in folds])
    yield "Stream of labels", following([tours(own, rng) for own in folds for _ in range(3)])
    slams = []
    for own in folds:
        model, rate = own[0].prediction.model, own[0].rate
        for scene in stays(own, rng):
            pcm = splice(scene)
            calm = [name for _, name in changes(model, windows_of(pcm, rate))]
            at = round(rng.uniform(16, 24) * rate)
            pcm[at : at + rate] += door_slam(rate, rng)
            if calm == [scene[0].clip.label]:
                slams.append(len(changes(model, windows_of(pcm.clip(-1, 1), rate))) > 1)
    alike = [[c for clips in grouped(own, "group").values() for c in clips] for own in folds]
    yield "Warm, with each recording's clips in a row", f"{warm_accuracy(alike):.1%}"
    mixed = [[own[i] for i in rng.permutation(len(own))] for own in folds for _ in range(4)]
    yield "Warm, with clips in four random orders", f"{warm_accuracy(mixed):.1%}"
    yield "Door slams that change a steady, right scene", f"{sum(slams)} of {len(slams)}"
