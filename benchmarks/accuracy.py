"""Every accuracy figure of the default recipe, through exported models, beside YAMNet.

DATA is a manifest of mono 10 s clips from TUT Acoustic Scenes 2017, with `group` and `fold`.
"""

import argparse
import logging
import warnings
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import cache
from pathlib import Path
from statistics import fmean

import numpy as np
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import PredefinedSplit, cross_val_predict
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

from benchmarks import starter, streams, teaching
from benchmarks.alterations import ALTERATIONS, non_scenes
from benchmarks.corpus import RECIPE, Case, grouped, load_cases, train, windows_of
from benchmarks.yamnet import Yamnet
from edged.analysers.scene.decision import judge
from edged.base.labels import UNCERTAIN
from edged.dsp.arithmetic import Array
from edged.model.file import Model
from edged.train.evaluation import Evaluation, Prediction, cross_validate
from edged.train.metrics import accuracy, summarise

Rows = Iterator[tuple[str, str]]


def headline(cases: Sequence[Case]) -> Rows:
    predictions = [case.prediction for case in cases]
    summary = summarise(Evaluation(predictions, "", []))
    low, high = summary.interval
    yield "Accuracy per clip", f"{summary.accuracy:.1%} (95% interval {low:.0%} to {high:.0%})"
    clips = [replace(c.clip, entry=replace(c.clip.entry, fold=None)) for c in cases]
    shuffled = [cross_validate(clips, RECIPE, seed=seed).accuracy for seed in range(5)]
    spread = f"{min(shuffled):.1%} to {max(shuffled):.1%}"
    yield "Accuracy on five reshuffles of the folds", f"{fmean(shuffled):.1%} ({spread})"
    yield "Calibration error", f"{summary.calibration_error:.3f}"
    yield "Clips named", f"{summary.named_share:.1%}"
    yield "Right on the clips named", f"{summary.named_accuracy:.1%}"
    for names in ("mspc", "mfcc", "texture", "mspc,mfcc", "mspc,texture", "mfcc,texture"):
        yield (
            f"With only {names}",
            f"{accuracy([p.using(names.split(',')) for p in predictions]):.1%}",
        )
    for steps in (1, 2):
        early = [case.rescored(case.clip.windows[:steps]) for case in cases]
        yield f"On the first {2 * steps} s", f"{accuracy(early):.1%}"


def peer(cases: Sequence[Case], embeddings: dict[object, Array]) -> Rows:
    x = [embeddings[case.clip.entry].mean(axis=0) for case in cases]
    truth = np.array([case.clip.label for case in cases])
    folds = PredefinedSplit(np.unique([c.prediction.fold for c in cases], return_inverse=True)[1])
    heads = [
        *(LogisticRegression(C=c, max_iter=1000) for c in (0.01, 0.1, 1)),
        *(LinearDiscriminantAnalysis(solver="lsqr", shrinkage=s) for s in (0.3, 0.7)),
        *(SVC(C=c) for c in (3, 30)),
    ]
    scores = [
        np.mean(
            cross_val_predict(make_pipeline(StandardScaler(), head), x, truth, cv=folds) == truth
        )
        for head in heads
    ]
    yield f"YAMNet transfer learning, best of {len(heads)} classifiers", f"{max(scores):.1%}"


def _compared(cases: Sequence[Case], found: Sequence[Prediction]) -> str:
    pairs = zip(cases, found, strict=True)
    same = fmean(case.prediction.verdict.best == p.verdict.best for case, p in pairs)
    named = fmean(p.verdict.reason is None for p in found)
    return f"{accuracy(found):.1%} right, {same:.1%} same best, {named:.1%} named"


def altered(cases: Sequence[Case]) -> Rows:
    for name, alter in ALTERATIONS.items():
        rng = np.random.default_rng(0)
        yield (
            name,
            _compared(cases, [c.rescored(windows_of(*alter(c.pcm, c.rate, rng))) for c in cases]),
        )


def fixed_point(cases: Sequence[Case]) -> Rows:
    found = [case.rescored(windows_of(case.pcm, case.rate, "fixed")) for case in cases]
    yield "Fixed point", _compared(cases, found)


def unfamiliar(cases: Sequence[Case]) -> Rows:
    folds = grouped(cases, "fold")
    sounds = list(non_scenes(44100, np.random.default_rng(0)))
    models = {"fold": [own[0].prediction.model for own in folds.values()]}
    for name, own in (models | {"starter": [Model.load("starter")]}).items():
        refused: dict[str, list[bool]] = {}
        for kind, pcm in sounds:
            window = own[0].pipeline(44100, 1).feed(pcm)[-1]
            refused.setdefault(kind, []).extend(judge(m, window).scene == UNCERTAIN for m in own)
        yield (
            f"Uncertain, {name} models",
            ", ".join(f"{k} {fmean(v):.0%}" for k, v in refused.items()),
        )
    areas, abstained = [], []
    for label in grouped(cases, "label"):
        found = []
        for own in folds.values():
            fold = own[0].prediction.fold
            model = train(
                [c.clip for c in cases if c.prediction.fold != fold and c.clip.label != label]
            )
            found += [case.rescored(case.clip.windows, model) for case in own]
        known = [p.clip.label != label for p in found]
        areas.append(roc_auc_score(known, [p.verdict.confidence for p in found]))
        abstained += [p.verdict.scene == UNCERTAIN for p in found if p.clip.label == label]
    yield "Scene left out of training: AUROC of confidence", f"{fmean(areas):.3f}"
    yield "Scene left out of training: uncertain", f"{fmean(abstained):.1%}"


def main() -> None:
    @cache
    def embeddings() -> dict[object, Array]:
        with warnings.catch_warnings(action="ignore"):  # that inner tensors are kept
            yamnet = Yamnet(args.yamnet, embeddings=True)
        return {case.clip.entry: yamnet.run(case.pcm, case.rate) for case in cases}

    parts: dict[str, Callable[[], Rows]] = {
        "headline": lambda: headline(cases),
        "yamnet": lambda: peer(cases, embeddings()),
        "altered": lambda: altered(cases),
        "fixed": lambda: fixed_point(cases),
        "unfamiliar": lambda: unfamiliar(cases),
        "streams": lambda: streams.report(cases),
        "teaching": lambda: teaching.report(cases, embeddings(), draws=100),
        "starter": lambda: starter.report(args.data),
    }
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("yamnet", type=Path, help="yamnet.tflite")
    parser.add_argument("--only", nargs="+", choices=parts, default=list(parts))
    args = parser.parse_args()
    logging.disable(logging.WARNING)
    cases = load_cases(args.data)
    for part in args.only:
        for name, figure in parts[part]():
            print(f"| {name} | {figure} |", flush=True)


if __name__ == "__main__":
    main()
