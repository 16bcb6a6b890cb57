"""A few places, each taught from one recording, and then clips of every scene."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from statistics import fmean

import numpy as np

from benchmarks.corpus import OWN_PLUGINS, Corpus, grouped, train
from edged.train.evaluation import Prediction, predict
from edged.train.extract import Recording

UNTAUGHT_CLIPS = 80
"""Drawn at random for each model."""


@dataclass(frozen=True)
class Draw:
    """`taught` has the clips of each lesson. `same` are the rest of those recordings."""

    taught: list[list[Recording]]
    same: list[Recording]
    other: list[Recording]
    untaught: list[Recording]


@dataclass
class Outcome:
    """Of each clip that was tested: whether `best` was right, and whether a scene was named."""

    same: list[tuple[bool, bool]] = field(default_factory=list)
    other: list[tuple[bool, bool]] = field(default_factory=list)
    untaught: list[tuple[bool, bool]] = field(default_factory=list)

    def add(self, draw: Draw, judge: Callable[[Recording], tuple[bool, bool]]) -> None:
        self.same += map(judge, draw.same)
        self.other += map(judge, draw.other)
        self.untaught += map(judge, draw.untaught)

    def figures(self) -> dict[str, float]:
        return {
            "untaught named": fmean(named for _, named in self.untaught),
            "same named rightly": fmean(right and named for right, named in self.same),
            "other named rightly": fmean(right and named for right, named in self.other),
            "other named wrongly": fmean(named and not right for right, named in self.other),
            "other best": fmean(right for right, _ in self.other),
        }


def draws(clips: Sequence[Recording], places: int, taught_clips: int, count: int) -> Iterator[Draw]:
    rng, by_label = np.random.default_rng(0), grouped(clips, "label")
    long = [own for own in grouped(clips, "group").values() if len(own) > taught_clips]
    for _ in range(count):
        labels = rng.choice(sorted({own[0].label for own in long}), places, replace=False)
        choices = ([own for own in long if own[0].label == label] for label in labels)
        chosen = [own[rng.integers(len(own))] for own in choices]
        untaught = [clip for clip in clips if clip.label not in labels]
        yield Draw(
            [own[:taught_clips] for own in chosen],
            [clip for own in chosen for clip in own[taught_clips:]],
            [c for own in chosen for c in by_label[own[0].label] if c.group != own[0].group],
            [untaught[index] for index in rng.permutation(len(untaught))[:UNTAUGHT_CLIPS]],
        )


def teach(corpus: Corpus, places: int, taught_clips: int, count: int) -> tuple[Outcome, Outcome]:
    """With the backbone, and without."""
    with_backbone, without = Outcome(), Outcome()
    for draw in draws(corpus.clips, places, taught_clips, count):
        model = train([corpus.lesson(clips) for clips in draw.taught])
        found = {c.entry: predict(model, c) for c in (*draw.same, *draw.other, *draw.untaught)}
        with_backbone.add(draw, lambda c, found=found: _judged(found[c.entry]))
        without.add(draw, lambda c, found=found: _judged(found[c.entry].using(OWN_PLUGINS)))
    return with_backbone, without


def _judged(prediction: Prediction) -> tuple[bool, bool]:
    return prediction.right, prediction.verdict.reason is None
