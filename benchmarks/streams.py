"""The published scene on long streams, spliced from recordings that the model never heard."""

from collections.abc import Iterator, Sequence
from statistics import median

import numpy as np

from benchmarks.alterations import door_slam
from benchmarks.corpus import Corpus, grouped, splice, windows_of
from edged.analysers.scene.decision import Tracker
from edged.features.pipeline import Window
from edged.model.file import Model
from edged.train.extract import Recording

CLIPS_PER_SCENE = 4


def changes(model: Model, windows: Sequence[Window]) -> list[tuple[float, str]]:
    """Each published scene, with its time."""
    tracker, found = Tracker(model), [(0.0, "")]
    for window in windows:
        if (verdict := tracker.update(window)) and verdict.scene != found[-1][1]:
            found.append((window.end, verdict.scene))
    return found[1:]


def stays(clips: Sequence[Recording], rng: np.random.Generator) -> list[list[Recording]]:
    """40 s of each recording, repeating its clips if need be, with no label twice in a row."""
    found: list[list[Recording]] = []
    recordings = list(grouped(clips, "group").values())
    for index in rng.permutation(len(recordings)):
        own = recordings[index]
        if not found or found[-1][0].label != own[0].label:
            found.append([own[i % len(own)] for i in range(CLIPS_PER_SCENE)])
    return found


def tours(clips: Sequence[Recording], rng: np.random.Generator) -> list[list[Recording]]:
    """A minute of each label, every 10 s from any of its recordings: a harder stream."""
    labels = list(grouped(clips, "label").values())
    chosen = (labels[index] for index in rng.permutation(len(labels)))
    return [[own[index] for index in rng.integers(len(own), size=6)] for own in chosen]


def following(corpus: Corpus, folds: Sequence[list[list[Recording]]]) -> str:
    published, delays = 0, []
    for scenes in folds:
        first, span = scenes[0][0], 10 * len(scenes[0])
        windows = windows_of(*splice([clip for scene in scenes for clip in scene]))
        found = changes(corpus.models[first.entry.fold], windows)
        published += len(found) - 1
        for index, scene in enumerate(scenes[1:], 1):
            start, label = index * span, scene[0].label
            times = [t - start for t, name in found if name == label and start < t <= start + span]
            delays.append(min(times, default=np.inf))
    return (
        f"{published / len(delays):.2f} changes per true change, median delay "
        f"{median(delays):.0f} s, {np.isfinite(delays).mean():.0%} reach the right scene"
    )


def report(corpus: Corpus) -> Iterator[tuple[str, str]]:
    rng, folds = np.random.default_rng(0), grouped(corpus.clips, "fold")
    yield "Stream of recordings", following(corpus, [stays(own, rng) for own in folds.values()])
    yield "Stream of labels", following(corpus, [tours(own, rng) for own in folds.values()])
    slams = []
    for fold, own in folds.items():
        for scene in stays(own, rng):
            (pcm, rate), model = splice(scene), corpus.models[fold]
            calm = [name for _, name in changes(model, windows_of(pcm, rate))]
            at = round(rng.uniform(16, 24) * rate)
            pcm[at : at + rate] += door_slam(rate, rng)
            if calm == [scene[0].label]:
                slams.append(len(changes(model, windows_of(pcm.clip(-1, 1), rate))) > 1)
    yield "Door slams that change a steady, right scene", f"{sum(slams)} of {len(slams)}"
