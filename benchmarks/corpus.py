"""A labelled corpus with its audio in memory, and the default recipe's model of each fold."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from edged.dsp.arithmetic import Array
from edged.dsp.frontend import Numerics
from edged.features.pipeline import Pipeline, Window
from edged.features.recipes import load_recipe
from edged.inputs.audio import open_audio
from edged.model.file import Model
from edged.train.corpus import extractor_for, load_corpus
from edged.train.evaluation import Prediction, cross_validate, predict
from edged.train.examples import Clip
from edged.train.extract import Recording
from edged.train.fit import fit

RECIPE = load_recipe()


def read(path: Path) -> tuple[Array, int]:
    with open_audio(path) as audio:
        return np.concatenate(list(audio.blocks)), audio.rate


def windows_of(pcm: Array, rate: int, numerics: Numerics = "float32") -> list[Window]:
    return list(Pipeline(RECIPE.plugins, rate, pcm.shape[1], numerics=numerics).run([pcm]))


def train(clips: Sequence[Clip]) -> Model:
    return Model(fit(clips, RECIPE), RECIPE.name)


@dataclass(frozen=True)
class Case:
    """A clip, its audio, and what a model that never heard its recording made of it."""

    prediction: Prediction
    pcm: Array
    rate: int

    @property
    def clip(self) -> Recording:
        return self.prediction.clip

    def rescored(self, windows: Sequence[Window], model: Model | None = None) -> Prediction:
        return predict(model or self.prediction.model, replace(self.clip, windows=windows))


def load_cases(data: Path) -> list[Case]:
    clips = load_corpus(data, extractor_for(RECIPE), cache=True).clips
    return [Case(p, *read(p.clip.entry.path)) for p in cross_validate(clips, RECIPE).predictions]


def grouped(cases: Iterable[Case], key: str) -> dict[str, list[Case]]:
    """By `label`, `group` or `fold`."""
    groups: dict[str, list[Case]] = {}
    for case in cases:
        groups.setdefault(getattr(case.clip.entry, key), []).append(case)
    return groups
