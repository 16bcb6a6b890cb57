"""A labelled corpus, its altered forms, and the default recipe's model of each fold."""

import csv
from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import cached_property, partial
from itertools import pairwise
from pathlib import Path

import numpy as np

from benchmarks import alterations
from benchmarks.alterations import Alteration
from edged.dsp.arithmetic import Array
from edged.dsp.frontend import Numerics
from edged.features.pipeline import Pipeline, Window
from edged.features.recipes import Recipe, load_recipe
from edged.inputs.audio import open_audio
from edged.model.file import Model
from edged.train.corpus import load_corpus
from edged.train.evaluation import Prediction, cross_validate, predict
from edged.train.examples import Clip
from edged.train.extract import Extractor, Recording
from edged.train.fit import fit
from edged.train.manifest import Entry

FOLDS = Path(__file__).parent / "folds"
"""For each corpus, the names of its clips with their labels, recordings and folds."""
OWN_PLUGINS = ("mspc", "mfcc", "texture")
_FADE = 441


def mono_recipe() -> Recipe:
    """The default one, with the backbone if that is installed. The corpora are mono."""
    recipe = load_recipe()
    return replace(recipe, plugins={k: p for k, p in recipe.plugins.items() if k != "binaural"})


def read(path: Path, start: float = 0.0, end: float | None = None) -> tuple[Array, int]:
    with open_audio(path, start=start, end=end) as audio:
        return np.concatenate(list(audio.blocks)), audio.rate


def windows_of(pcm: Array, rate: int, numerics: Numerics = "float32") -> list[Window]:
    plugins = load_recipe(numerics=numerics).plugins
    return list(Pipeline(plugins, rate, pcm.shape[1], numerics=numerics).run([pcm]))


def train(clips: Sequence[Clip]) -> Model:
    return Model(fit(clips, load_recipe()), "default")


def splice(clips: Sequence[Recording]) -> tuple[Array, int]:
    """The clips end to end, each cut to 10 s, with no click at the joins."""
    audio = [read(clip.entry.path) for clip in clips]
    parts = [pcm[: 10 * rate].copy() for pcm, rate in audio]
    ramp = np.linspace(0, 1, _FADE, dtype=np.float32)[:, None]
    for before, after in pairwise(parts):
        after[:_FADE] = after[:_FADE] * ramp + before[: -_FADE - 1 : -1] * (1 - ramp)
    return np.concatenate(parts), audio[0][1]


def grouped(clips: Iterable[Recording], key: str) -> dict[str, list[Recording]]:
    """By `label`, `group` or `fold`."""
    groups: dict[str, list[Recording]] = {}
    for clip in clips:
        groups.setdefault(getattr(clip.entry, key), []).append(clip)
    return groups


class Corpus:
    """One folder of `data`. Everything is worked out when it is first asked for, and then kept.

    Only every `stride`-th clip is tested in its altered forms.
    """

    def __init__(self, data: Path, name: str, *, stride: int = 1, cache: bool = True) -> None:
        self.data, self.name, self.stride, self._cache = data, name, stride, cache
        self._altered: dict[str, list[Recording]] = {}
        self._lessons: dict[tuple[str, int], Clip] = {}

    @cached_property
    def clips(self) -> list[Recording]:
        with (FOLDS / f"{self.name}.csv").open(newline="") as file:
            entries = [
                Entry(self.data / self.name / row["path"], row["label"], row["group"], row["fold"])
                for row in csv.DictReader(file)
            ]
        return load_corpus(entries, Extractor.for_recipe(mono_recipe()), cache=self._cache).clips

    @cached_property
    def models(self) -> dict[str | None, Model]:
        """For each fold, the model that never heard it."""
        return {p.fold: p.model for p in cross_validate(self.clips, mono_recipe()).predictions}

    @cached_property
    def alterations(self) -> dict[str, Alteration]:
        impulses = [read(path) for path in sorted((self.data / "microphones").glob("*.wav"))]
        real = partial(alterations.real_microphone, impulses=impulses)
        return {"real microphones": real} | alterations.ALTERATIONS

    def audio(self, alteration: str) -> Iterable[tuple[Recording, Array, int]]:
        """The tested clips, each with its altered PCM and rate."""
        for number, clip in list(enumerate(self.clips))[:: self.stride]:
            rng = np.random.default_rng(number)
            yield clip, *self.alterations[alteration](*read(clip.entry.path), rng)

    def altered(self, alteration: str) -> list[Recording]:
        if alteration == "clean":
            return self.clips
        if alteration not in self._altered:
            self._altered[alteration] = [
                replace(clip, windows=windows_of(pcm, rate), copies=())
                for clip, pcm, rate in self.audio(alteration)
            ]
        return self._altered[alteration]

    def predictions(self, alteration: str = "clean", *, backbone: bool = True) -> list[Prediction]:
        found = [predict(self.models[c.entry.fold], c) for c in self.altered(alteration)]
        return found if backbone else [prediction.using(OWN_PLUGINS) for prediction in found]

    def lesson(self, clips: Sequence[Recording]) -> Clip:
        """The first clips of one recording as a taught example, which has no copies."""
        key = clips[0].group, len(clips)
        if key not in self._lessons:
            self._lessons[key] = Clip(clips[0].label, clips[0].group, windows_of(*splice(clips)))
        return self._lessons[key]
