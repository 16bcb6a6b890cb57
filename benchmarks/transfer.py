"""YAMNet on the same tasks: its mean embedding of a clip, into a shrinkage discriminant.

It trains on the same kinds of altered copies. It has no rule for `uncertain`, so it is given the
threshold at which it names as many clips as edged does, chosen on the tested clips themselves.
"""

import warnings
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.metrics import balanced_accuracy_score
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import StandardScaler, normalize

from benchmarks import teaching
from benchmarks.corpus import Corpus, read
from benchmarks.starter import TESTS, TRAINS
from benchmarks.yamnet import Yamnet
from edged.dsp.arithmetic import Array
from edged.train.copies import CONDITIONS
from edged.train.dataset import read_data
from edged.train.extract import Recording
from edged.train.microphones import Alterer

SHRINKAGE = 0.5
_PIECE_SECONDS = 20


class Transfer:
    def __init__(self, path: Path, data: Path) -> None:
        with warnings.catch_warnings(action="ignore"):  # that inner tensors are kept
            self._net = Yamnet(path, embeddings=True)
        self._rng = np.random.default_rng(0)
        self._versions: dict[Path, Array] = {}
        self._tested: dict[str, Array] = {}
        self._models: dict[tuple[str, str | None], Pipeline] = {}
        rows, labels = [], []
        for entry in read_data(data / "open"):
            if entry.label in TRAINS:
                pcm, rate = read(entry.path)
                for piece in np.array_split(pcm, max(len(pcm) // (_PIECE_SECONDS * rate), 1)):
                    rows.append(self._with_copies(piece, rate))
                    labels += [TRAINS[entry.label]] * len(rows[-1])
        self._starter = _discriminant(np.vstack(rows), labels, scaled=False)

    def _embed(self, pcm: Array, rate: int) -> Array:
        return self._net.run(pcm, rate).mean(axis=0)

    def _with_copies(self, pcm: Array, rate: int) -> Array:
        alterer = Alterer(pcm, rate, self._rng)
        versions = [(pcm, rate), *map(alterer.copy, CONDITIONS)]
        return np.array([self._embed(*version) for version in versions])

    def _of(self, clip: Recording) -> Array:
        """The clip's embedding, and then those of its copies."""
        if clip.entry.path not in self._versions:
            self._versions[clip.entry.path] = self._with_copies(*read(clip.entry.path))
        return self._versions[clip.entry.path]

    def _rows(self, corpus: Corpus, alteration: str) -> Array:
        if alteration == "clean":
            return np.array([self._of(clip)[0] for clip in corpus.clips])
        if alteration not in self._tested:
            rows = [self._embed(pcm, rate) for _, pcm, rate in corpus.audio(alteration)]
            self._tested[alteration] = np.array(rows)
        return self._tested[alteration]

    def scores(self, corpus: Corpus, alteration: str = "clean") -> tuple[Array, Array]:
        """For each clip, whether it is right, and by how much its best label leads."""
        x, folds = self._rows(corpus, alteration), np.array([c.entry.fold for c in corpus.clips])
        labels = np.array([clip.label for clip in corpus.clips])
        right, leads = np.zeros(len(x), bool), np.zeros(len(x))
        for fold in np.unique(folds):
            test = folds == fold
            if (corpus.name, fold) not in self._models:
                rows = np.vstack([self._of(c) for c in corpus.clips if c.entry.fold != fold])
                truth = labels[~test].repeat(1 + len(CONDITIONS))
                self._models[corpus.name, fold] = _discriminant(rows, truth)
            model = self._models[corpus.name, fold]
            right[test], leads[test] = (
                model.predict(x[test]) == labels[test],
                _leads(model, x[test]),
            )
        return right, leads

    def lost_to(self, corpus: Corpus, alteration: str, named: float) -> float:
        (right, leads), (still, new_leads) = self.scores(corpus), self.scores(corpus, alteration)
        least = np.quantile(leads, 1 - named)
        return float(np.mean(right & (leads > least)) - np.mean(still & (new_leads > least)))

    def starter(self, corpus: Corpus, alteration: str, named: float) -> tuple[float, float]:
        """Balanced accuracy, and accuracy on the clips that it names."""
        truth = np.array([TESTS.get(clip.label, "") for clip in corpus.clips])
        x, truth = self._rows(corpus, alteration)[truth != ""], truth[truth != ""]
        given, leads = self._starter.predict(x), _leads(self._starter, x)
        sure = leads > np.quantile(leads, 1 - named)
        return balanced_accuracy_score(truth, given), float(np.mean((given == truth)[sure]))

    def teach(self, draws: Sequence[teaching.Draw], untaught_named: float) -> dict[str, float]:
        """By the cosine to each lesson's mean, with embeddings centred on open audio."""

        def directions(groups: Sequence[Sequence[Recording]]) -> Array:
            means = [np.mean([self._of(clip)[0] for clip in clips], axis=0) for clips in groups]
            return normalize(self._starter[0].transform(means))

        found: dict[str, list[tuple[bool, float]]] = {"same": [], "other": [], "untaught": []}
        for draw in draws:
            lessons = directions(draw.taught)
            for kind, results in found.items():
                clips = getattr(draw, kind)
                for clip, row in zip(
                    clips, directions([[c] for c in clips]) @ lessons.T, strict=True
                ):
                    results.append((draw.taught[row.argmax()][0].label == clip.label, row.max()))
        least = np.quantile([cosine for _, cosine in found["untaught"]], 1 - untaught_named)
        judged = {k: [(right, cosine > least) for right, cosine in v] for k, v in found.items()}
        return teaching.Outcome(**judged).figures()


def _discriminant(x: Array, labels: Sequence[str] | Array, *, scaled: bool = True) -> Pipeline:
    """Scaling costs much across corpora, since many values are nearly always zero in one."""
    count = len(set(labels))
    head = LinearDiscriminantAnalysis("lsqr", SHRINKAGE, priors=np.full(count, 1 / count))
    return make_pipeline(StandardScaler(with_std=scaled), head).fit(x, labels)


def _leads(model: Pipeline, x: Array) -> Array:
    return np.diff(np.sort(model.decision_function(x))[:, -2:])[:, 0]
