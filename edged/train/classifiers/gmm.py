"""A Gaussian mixture per label, on frames (Deng et al., eqs. 7 to 10)."""

import warnings
from collections.abc import Sequence
from itertools import compress
from typing import Annotated, ClassVar

import numpy as np
from msgspec import Meta
from msgspec.structs import replace
from sklearn.decomposition import TruncatedSVD
from sklearn.exceptions import ConvergenceWarning
from sklearn.mixture import GaussianMixture
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import StandardScaler
from threadpoolctl import threadpool_limits  # type: ignore[import-untyped]

from edged.dsp.arithmetic import Array
from edged.errors import UsageError
from edged.train.classifiers import Classifier, Fitted, Task
from edged.train.classifiers.heldout import accuracy, inner_splits, sharpness, whole_rows
from edged.train.classifiers.perlabel import export

VARIANCE_FLOOR = 1e-3
"""Added to each variance of the standardised features."""

_WINDOWS_PER_LABEL = 2000
_INNER_FRAMES, _INNER_THINNING = 3000, 4
_BATCH = 128


def eigenbasis(parts: Sequence[Array], size: int) -> TruncatedSVD:
    """Eqs. 7 and 8: the projection on the first eigenvectors of the uncentred C = X'X.

    X is `parts`, each shaped (frames, columns), one below the other.
    """
    width = parts[0].shape[1]
    if size > width:
        raise UsageError(f"classifier: basis is {size}, but frames have only {width} columns.")
    c = sum(x.T @ x for x in (part.astype(np.float64) for part in parts))
    # C is symmetric, so its singular vectors are its eigenvectors. Full oversampling is exact.
    return TruncatedSVD(size, n_iter=0, n_oversamples=width, random_state=0).fit(c)


def log_likelihoods(
    front: Pipeline, mixtures: Sequence[GaussianMixture], segments: Sequence[Array]
) -> Array:
    """Eq. 9 averaged in logs over each segment's frames, shaped (segments, labels).

    Its argmax is eq. 10's: that of the sum.
    """
    means = []
    for start in range(0, len(segments), _BATCH):
        batch = segments[start : start + _BATCH]
        z, lengths = front.transform(np.concatenate(batch)), np.array([*map(len, batch)])
        frames = np.column_stack([mixture.score_samples(z) for mixture in mixtures])
        means.append(np.add.reduceat(frames, lengths.cumsum() - lengths) / lengths[:, None])
    return np.concatenate(means)


class Gmm(Classifier, frozen=True):
    """`basis` is K, or 0 for no projection. Each label trains on `frames_per_label` at most."""

    per_frame: ClassVar[bool] = True

    mixtures: Annotated[int, Meta(ge=1, le=256)] = 9
    basis: Annotated[int, Meta(ge=0)] = 0
    frames_per_label: Annotated[int, Meta(ge=1000)] = 30_000

    def train(
        self, segments: Sequence[Array], truth: Array, seed: int
    ) -> tuple[Pipeline, list[GaussianMixture]]:
        """The transform of frames, and the mixture of each label, from segments of frames."""
        rng, samples = np.random.default_rng(seed), []
        for label in np.unique(truth):
            frames = np.concatenate([*compress(segments, truth == label)])
            samples.append(frames[rng.permutation(len(frames))[: self.frames_per_label]])
        basis = [eigenbasis(samples, self.basis)] if self.basis else []
        z = [basis[0].transform(frames) for frames in samples] if basis else samples
        scaler = StandardScaler().fit(np.concatenate(z, dtype=np.float64))
        with threadpool_limits(1):  # the threads of k-means only spin when the cores are busy
            mixtures = [self._mixture(scaler.transform(part), seed) for part in z]
        return make_pipeline(*basis, scaler), mixtures

    def _mixture(self, z: Array, seed: int) -> GaussianMixture:
        mixture = GaussianMixture(
            min(self.mixtures, len(z)),
            covariance_type="diag",
            tol=3e-3,
            reg_covar=VARIANCE_FLOOR,
            random_state=seed,
        )
        with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
            return mixture.fit(z.astype(np.float64))

    def fit(self, task: Task) -> Fitted:
        (plugin,) = task.plugins
        rows, windows = whole_rows(task, _WINDOWS_PER_LABEL)
        segments = [window.frames[plugin] for window in windows]
        # Frames are far from independent, so summed log-likelihoods would give every window a
        # confidence of 1. Quick fits on inner splits find how much to temper them.
        quick = replace(self, frames_per_label=min(self.frames_per_label, _INNER_FRAMES))
        held_out, answers = [], []
        for train, test in inner_splits(rows, task.seed):
            seen = [*compress(segments, train)]
            unseen = [frames[::_INNER_THINNING] for frames in compress(segments, test)]
            held_out.append(
                log_likelihoods(*quick.train(seen, rows.truth[train], task.seed), unseen)
            )
            answers.append(rows.truth[test])
        scores, truth = np.concatenate(held_out), np.concatenate(answers)
        return export(
            *self.train(segments, rows.truth, task.seed),
            GaussianMixture.score_samples,
            sharpness(scores, truth),
            accuracy(rows, scores, truth),
            {"score_samples": True},
        )
