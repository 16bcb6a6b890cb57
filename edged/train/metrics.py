"""The figures of an evaluation. Their fields are the keys of `evaluate --json`."""

import math
from collections import Counter
from collections.abc import Sequence
from statistics import fmean
from typing import NamedTuple

import msgspec

from edged.base.text import printable
from edged.train.evaluation import Evaluation, Prediction

_Z = 1.96
_BINS = 10


class LabelScore(msgspec.Struct):
    clips: int
    recordings: int
    recall: float
    interval: tuple[float, float]
    precision: float | None


class DeviceScore(msgspec.Struct):
    """How the clips of one device, or of one of several DATA, fared."""

    clips: int
    accuracy: float
    named_share: float
    named_accuracy: float | None


class ClipScore(msgspec.Struct):
    file: str
    start: float
    end: float | None
    fold: str | None
    device: str | None
    label: str
    scene: str
    best: str | None
    confidence: float


class Summary(msgspec.Struct, kw_only=True):
    accuracy: float
    interval: tuple[float, float]
    balanced_accuracy: float
    calibration_error: float
    named_share: float
    named_accuracy: float | None
    clips: int
    method: str
    optimistic: bool
    trained_on: int
    warnings: list[str]
    skipped: list[str]
    folds: dict[str, float]
    devices: dict[str, DeviceScore]
    labels: dict[str, LabelScore]
    untested: list[str]
    confusion: dict[str, dict[str, int]]
    predictions: list[ClipScore]


class Bin(NamedTuple):
    clips: int
    confidence: float
    accuracy: float


def accuracy(predictions: Sequence[Prediction]) -> float:
    return fmean(p.right for p in predictions)


def interval(predictions: Sequence[Prediction]) -> tuple[float, float]:
    """Wilson's 95% interval of the accuracy.

    Clips of one recording tend to be right or wrong together, so they count as the number of
    independent clips that would give the variance seen between recordings.
    """
    share, count = accuracy(predictions), len(predictions)
    residuals: dict[str, float] = {}
    for p in predictions:
        residuals[p.clip.group] = residuals.get(p.clip.group, 0.0) + p.right - share
    variance = sum(residual**2 for residual in residuals.values()) / count**2
    size = min(share * (1 - share) / variance, count) if variance > 1e-12 else len(residuals)
    centre = share + _Z**2 / (2 * size)
    half = _Z * math.sqrt(share * (1 - share) / size + _Z**2 / (4 * size**2))
    scale = 1 + _Z**2 / size
    return max((centre - half) / scale, 0.0), min((centre + half) / scale, 1.0)


def calibration(predictions: Sequence[Prediction]) -> list[Bin]:
    """The clips in ten equal steps of confidence, less the empty steps."""
    bins: list[list[Prediction]] = [[] for _ in range(_BINS)]
    for p in predictions:
        bins[min(int(p.verdict.confidence * _BINS), _BINS - 1)].append(p)
    return [Bin(len(b), fmean(p.verdict.confidence for p in b), accuracy(b)) for b in bins if b]


def summarise(
    evaluation: Evaluation, warnings: Sequence[str] = (), skipped: Sequence[str] = ()
) -> Summary:
    """`warnings` and `skipped` are those of the corpus."""
    predictions = evaluation.predictions
    by_label: dict[str, list[Prediction]] = {}
    by_fold: dict[str, list[Prediction]] = {}
    by_device: dict[str, list[Prediction]] = {}
    for p in predictions:
        if p.clip.entry.source:
            by_device.setdefault(p.clip.entry.source, []).append(p)
        by_label.setdefault(p.clip.label, []).append(p)
        if p.fold:
            by_fold.setdefault(p.fold, []).append(p)
    answers = Counter(p.verdict.best for p in predictions)
    labels = {label: _label_score(by_label[label], answers[label]) for label in sorted(by_label)}
    whole = _device_score(predictions)
    gaps = [b.clips * abs(b.accuracy - b.confidence) for b in calibration(predictions)]
    return Summary(
        accuracy=evaluation.accuracy,
        interval=interval(predictions),
        balanced_accuracy=fmean(score.recall for score in labels.values()),
        calibration_error=sum(gaps) / len(predictions),
        named_share=whole.named_share,
        named_accuracy=whole.named_accuracy,
        clips=len(predictions),
        method=evaluation.method,
        optimistic=bool(evaluation.doubts),
        trained_on=evaluation.trained_on,
        warnings=[*evaluation.doubts, *evaluation.notes, *warnings],
        skipped=list(skipped),
        folds={fold: accuracy(own) for fold, own in by_fold.items()},
        devices={name: _device_score(by_device[name]) for name in sorted(by_device)},
        labels=labels,
        untested=evaluation.untested,
        confusion={
            label: dict(Counter(p.verdict.best or p.verdict.scene for p in by_label[label]))
            for label in labels
        },
        predictions=[_clip_score(p) for p in predictions],
    )


def _device_score(own: Sequence[Prediction]) -> DeviceScore:
    named = [p for p in own if p.verdict.scene == p.verdict.best]
    right_when_named = accuracy(named) if named else None
    return DeviceScore(len(own), accuracy(own), len(named) / len(own), right_when_named)


def _label_score(own: Sequence[Prediction], answers: int) -> LabelScore:
    precision = sum(p.right for p in own) / answers if answers else None
    recordings = len({p.clip.group for p in own})
    return LabelScore(len(own), recordings, accuracy(own), interval(own), precision)


def _clip_score(p: Prediction) -> ClipScore:
    entry, verdict = p.clip.entry, p.verdict
    answer = verdict.scene, verdict.best, verdict.confidence
    place = printable(entry.path), entry.start, entry.end
    return ClipScore(*place, p.fold, entry.source, entry.label, *answer)
