"""Redraw Deng et al.'s three figures: python -m benchmarks.deng DATA --out FOLDER

Each figure is drawn under the paper's protocol (2 s segments, five random 60/40 splits, which put
one recording on both sides) and beside it on folds by recording. DATA needs a `fold` column.
"""

import argparse
from itertools import compress
from pathlib import Path

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from msgspec.structs import replace

from edged.dsp.arithmetic import Array
from edged.features.recipes import load_recipe
from edged.train import classifiers
from edged.train.classifiers.gmm import log_likelihoods
from edged.train.corpus import extractor_for, load_corpus

FEATURES = ("MSPC", "MFCC", "LPC", "LPCC")
PROTOCOLS = ("The paper's protocol: random 60/40", "Split by recording")
MIXTURES = (1, 2, 4, 6, 9, 14, 20)
BASES = (2, 4, 8, 12, 20, 32)
SWEEP_FRAMES, SWEEP_THINNING = 2000, 4


class Experiment:
    """The segments of one recipe, and its splits under both protocols."""

    def __init__(self, data: Path, feature: str) -> None:
        recipe = load_recipe(f"{feature.lower()}-gmm")
        clips = load_corpus(data, extractor_for(recipe)).clips
        (plugin,) = recipe.plugins
        self.gmm = classifiers.create(recipe.classifier)
        self.segments = [window.frames[plugin] for clip in clips for window in clip.windows]
        self.owners = np.repeat(np.arange(len(clips)), [len(clip.windows) for clip in clips])
        self.labels, truth = np.unique([clip.label for clip in clips], return_inverse=True)
        self.truth, count = truth[self.owners], len(self.owners)
        folds = np.array([clip.entry.fold for clip in clips])[self.owners]
        self.tests = (
            [np.random.default_rng(trial).permutation(count) < 0.4 * count for trial in range(5)],
            [folds == fold for fold in np.unique(folds)],
        )

    def run(self, protocol: int, thinning: int = 1, **settings: int) -> tuple[Array, Array]:
        """Every tested segment's index, and its mean log-likelihood under each label."""
        gmm, scores = replace(self.gmm, **settings), []
        for seed, test in enumerate(self.tests[protocol]):
            fitted = gmm.train([*compress(self.segments, ~test)], self.truth[~test], seed)
            unseen = [frames[::thinning] for frames in compress(self.segments, test)]
            scores.append(log_likelihoods(*fitted, unseen))
        return np.nonzero(self.tests[protocol])[1], np.concatenate(scores)

    def sweep(self, protocol: int, name: str, values: tuple[int, ...]) -> list[float]:
        accuracies = []
        for value in values:
            settings = {name: value, "frames_per_label": SWEEP_FRAMES}
            tested, scores = self.run(protocol, SWEEP_THINNING, **settings)
            accuracies.append(100 * float(np.mean(scores.argmax(axis=1) == self.truth[tested])))
        return accuracies


def panels(xlabel: str, height: float = 3.2, rows: int = 1) -> tuple[Figure, list[Axes]]:
    figure = Figure((9, height), layout="constrained")
    axes = list(figure.subplots(rows, 2 // rows, sharex=True, sharey=True))
    for ax, title in zip(axes, PROTOCOLS, strict=True):
        ax.set(title=title, xlabel=xlabel, ylabel="Segments right (%)", ylim=(0, 100))
        ax.set_axisbelow(True)
        ax.grid(axis="y", alpha=0.3)
        ax.label_outer()
    return figure, axes


def per_class(experiments: dict[str, Experiment]) -> Figure:
    figure, axes = panels("", 6, rows=2)
    for protocol, ax in enumerate(axes):
        print(PROTOCOLS[protocol])
        for place, (feature, experiment) in enumerate(experiments.items()):
            tested, scores = experiment.run(protocol)
            truth, owners = experiment.truth[tested], experiment.owners[tested]
            right = scores.argmax(axis=1) == truth
            shares = [*np.bincount(truth, right) / np.bincount(truth), right.mean()]
            x = np.arange(len(shares))
            ax.bar(x + 0.2 * place - 0.3, 100 * np.array(shares), 0.2, label=feature)
            ax.set_xticks(x, [*experiment.labels, "all"], rotation=40, ha="right")
            line = f"  {feature:5}{right.mean():.1%} of segments"
            if protocol:
                clips = [owners == owner for owner in np.unique(owners)]
                hits = [scores[clip].sum(axis=0).argmax() == truth[clip][0] for clip in clips]
                line += f", {np.mean(hits):.1%} of clips (log-likelihoods summed)"
            print(line, flush=True)
    figure.legend(*axes[0].get_legend_handles_labels(), loc="outside upper center", ncols=4)
    return figure


def curves(
    experiments: dict[str, Experiment], name: str, values: tuple[int, ...], xlabel: str
) -> Figure:
    figure, axes = panels(xlabel)
    for protocol, ax in enumerate(axes):
        for feature, experiment in experiments.items():
            accuracies = experiment.sweep(protocol, name, values)
            print(PROTOCOLS[protocol], feature, name, values, np.round(accuracies, 1), flush=True)
            ax.plot(values, accuracies, "o-", label=feature)
        ax.set_xticks(values)
    axes[0].legend(loc="lower right")
    return figure


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--out", type=Path, default=Path("docs/figures"))
    args = parser.parse_args()
    args.out.mkdir(parents=True, exist_ok=True)
    experiments = {feature: Experiment(args.data, feature) for feature in FEATURES}
    mspc = {"MSPC": experiments["MSPC"]}
    both = {**mspc, "MFCC": experiments["MFCC"]}
    per_class(experiments).savefig(args.out / "deng-classes.png", dpi=90)
    curves(both, "mixtures", MIXTURES, "Mixtures").savefig(args.out / "deng-mixtures.png", dpi=90)
    curves(mspc, "basis", BASES, "K").savefig(args.out / "deng-basis.png", dpi=90)


if __name__ == "__main__":
    main()
