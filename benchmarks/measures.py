"""The figures of `docs/accuracy.md`, as shares from 0 to 1. `tests/accuracy` holds them too."""

from collections.abc import Sequence
from statistics import fmean

from benchmarks.corpus import OWN_PLUGINS, Corpus
from benchmarks.starter import TESTS, relabelled
from edged.model.file import Model
from edged.train.evaluation import Prediction, predict

MICROPHONES = ("high-pass", "real microphones", "cheap microphone")
TONES = ("hum", "whine")


def accuracy(predictions: Sequence[Prediction]) -> float:
    return fmean(p.right for p in predictions)


def balanced_accuracy(predictions: Sequence[Prediction]) -> float:
    labels = {p.clip.label for p in predictions}
    return fmean(accuracy([p for p in predictions if p.clip.label == label]) for label in labels)


def named(predictions: Sequence[Prediction]) -> float:
    return fmean(not p.verdict.reason for p in predictions)


def named_rightly(predictions: Sequence[Prediction]) -> float:
    return fmean(p.right and not p.verdict.reason for p in predictions)


def right_when_named(predictions: Sequence[Prediction]) -> float:
    return named_rightly(predictions) / max(named(predictions), 1e-9)


def lost_to(corpus: Corpus, alteration: str) -> float:
    """How many fewer of the same clips are named rightly."""
    clean = corpus.predictions()[:: corpus.stride]
    return named_rightly(clean) - named_rightly(corpus.predictions(alteration))


def starter(
    corpus: Corpus, alteration: str = "clean", *, backbone: bool = True
) -> list[Prediction]:
    model = Model.load("starter")
    found = [predict(model, clip) for clip in relabelled(corpus.altered(alteration), TESTS)]
    return found if backbone else [prediction.using(OWN_PLUGINS) for prediction in found]
