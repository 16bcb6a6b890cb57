"""Every figure of `docs/accuracy.md`, through exported models, beside YAMNet.

DATA holds the folders `tut2017`, `kitchen20`, `microphones` and `open`. It needs the backbone.
"""

import argparse
import logging
from collections.abc import Callable, Iterator
from functools import cache
from pathlib import Path
from statistics import fmean

import numpy as np

from benchmarks import measures, streams, teaching
from benchmarks.alterations import ALTERATIONS, non_scenes
from benchmarks.corpus import Corpus, grouped, mono_recipe, windows_of
from benchmarks.measures import MICROPHONES, TONES, accuracy, named, right_when_named
from benchmarks.transfer import Transfer
from edged.analysers.scene.decision import judge
from edged.base.labels import UNCERTAIN
from edged.model.file import Model
from edged.train.evaluation import Evaluation, Prediction
from edged.train.metrics import summarise

Rows = Iterator[tuple[str | float, ...]]
"""A name, and then figures with the backbone, without it, and of YAMNet."""
DRAWS = 100


def _brief(predictions: list[Prediction]) -> str:
    shares = accuracy(predictions), named(predictions), right_when_named(predictions)
    return "{:.1%}; names {:.0%}; then right {:.0%}".format(*shares)


def trained(tut: Corpus, kitchen: Corpus, peer: Transfer) -> Rows:
    for corpus, form in [
        *((tut, a) for a in ("clean", *MICROPHONES, "camera")),
        (kitchen, "clean"),
    ]:
        ours = (_brief(corpus.predictions(form, backbone=b)) for b in (True, False))
        yield f"{corpus.name}, {form}", *ours, peer.scores(corpus, form)[0].mean()
    for form in TONES:
        clean, altered = (tut.predictions(a, backbone=False) for a in ("clean", form))
        own = measures.named_rightly(clean) - measures.named_rightly(altered)
        theirs = peer.lost_to(tut, form, named(tut.predictions()))
        yield f"Rightly named clips lost to {form}", measures.lost_to(tut, form), own, theirs
    summary = summarise(Evaluation(tut.predictions(), "", []))
    yield "95% interval of clean accuracy", *summary.interval
    yield "Calibration error", summary.calibration_error


def starter(tut: Corpus, peer: Transfer) -> Rows:
    for form in ("clean", "cheap microphone", "camera"):
        both = [measures.starter(tut, form, backbone=backbone) for backbone in (True, False)]
        balanced, right = peer.starter(tut, form, named(both[0]))
        yield (
            f"Starter, {form}: balanced accuracy",
            *map(measures.balanced_accuracy, both),
            balanced,
        )
        yield f"Starter, {form}: names", *map(named, both)
        yield f"Starter, {form}: then right", *map(right_when_named, both), right
    both = [measures.starter(tut, backbone=backbone) for backbone in (True, False)]
    for label in sorted({p.clip.label for p in both[0]}):
        yield (
            f"Starter finds {label}",
            *(accuracy([p for p in own if p.clip.label == label]) for own in both),
        )
    for fold in sorted(grouped(tut.clips, "fold")):
        own = [p for p in both[0] if p.clip.entry.fold == fold]
        yield f"Starter on fold {fold}", measures.balanced_accuracy(own)


def taught(tut: Corpus, peer: Transfer) -> Rows:
    for places, clips in ((2, 3), (5, 2)):
        ours = [outcome.figures() for outcome in teaching.teach(tut, places, clips, DRAWS)]
        draws = list(teaching.draws(tut.clips, places, clips, DRAWS))
        theirs = peer.teach(draws, ours[0]["untaught named"])
        for name in theirs:
            yield (
                f"{places} places, {10 * clips} s each: {name}",
                *(f[name] for f in (*ours, theirs)),
            )


def formats(tut: Corpus) -> Rows:
    """On every third clip."""
    some = Corpus(tut.data, tut.name, stride=3)
    some.clips, some.models = tut.clips, tut.models
    yield "Unaltered", _brief(tut.predictions()[:: some.stride])
    for form in ALTERATIONS:
        if form not in (*MICROPHONES, *TONES, "camera"):
            yield form, _brief(some.predictions(form))
    for name in tut.models["1"].plugins:
        yield f"Only {name}, on all clips", _brief([p.using([name]) for p in tut.predictions()])


def unfamiliar(tut: Corpus) -> Rows:
    sounds: dict[str, list] = {}
    for kind, pcm in non_scenes(44100, np.random.default_rng(0)):
        sounds.setdefault(kind, []).append(windows_of(pcm, 44100)[-1])
    for name, models in (("fold", tut.models.values()), ("starter", [Model.load("starter")])):
        for kind, windows in sounds.items():
            refused = (judge(m, window).scene == UNCERTAIN for m in models for window in windows)
            yield f"Uncertain of {kind}, {name} models", fmean(refused)


def main() -> None:
    parts: dict[str, Callable[[], Rows]] = {
        "trained": lambda: trained(tut, Corpus(args.data, "kitchen20"), peer()),
        "starter": lambda: starter(tut, peer()),
        "taught": lambda: taught(tut, peer()),
        "formats": lambda: formats(tut),
        "unfamiliar": lambda: unfamiliar(tut),
        "streams": lambda: streams.report(tut),
    }
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("yamnet", type=Path, help="yamnet.tflite")
    parser.add_argument("--only", nargs="+", choices=parts, default=list(parts))
    args = parser.parse_args()
    if mono_recipe().absent:
        parser.error("install the backbone first: edged backbone install")
    logging.disable(logging.WARNING)
    tut, peer = Corpus(args.data, "tut2017"), cache(lambda: Transfer(args.yamnet, args.data))
    print("| | With the backbone | Without | YAMNet |\n|---|---|---|---|")
    for part in args.only:
        for row in parts[part]():
            print(
                "|",
                " | ".join(v if isinstance(v, str) else f"{v:.1%}" for v in row),
                "|",
                flush=True,
            )


if __name__ == "__main__":
    main()
