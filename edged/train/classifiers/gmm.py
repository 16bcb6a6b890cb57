"""A Gaussian mixture per label, on frames (Deng et al., eqs. 7 to 10)."""

import warnings
from collections.abc import Sequence
from typing import Annotated, ClassVar

import numpy as np
from msgspec import Meta
from sklearn.decomposition import TruncatedSVD
from sklearn.exceptions import ConvergenceWarning
from sklearn.mixture import GaussianMixture
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import StandardScaler

from edged.dsp.arithmetic import Array
from edged.errors import UsageError
from edged.train.classifiers import Classifier, Fitted, Task
from edged.train.classifiers.heldout import Rows, sharpness
from edged.train.classifiers.perlabel import export

VARIANCE_FLOOR = 1e-3
"""Added to each variance of the standardised features."""

_WINDOWS_PER_LABEL = 2000
_INNER_THINNING = 4


def eigenbasis(frames: Array, size: int) -> TruncatedSVD:
    """Eqs. 7 and 8: the projection on the first eigenvectors of the uncentred C = X'X."""
    if size > frames.shape[1]:
        raise UsageError(f"classifier: basis is {size}, but frames have {frames.shape[1]} columns.")
    # C is symmetric, so its singular vectors are its eigenvectors. Full oversampling is exact.
    svd = TruncatedSVD(size, n_iter=0, n_oversamples=frames.shape[1], random_state=0)
    return svd.fit(frames.T @ frames)


def log_likelihoods(
    front: Pipeline, mixtures: Sequence[GaussianMixture], segments: Sequence[Array]
) -> Array:
    """Eq. 9 averaged in logs over each segment's frames, shaped (segments, labels).

    Its argmax is eq. 10's: that of the sum.
    """
    z = np.concatenate([front.transform(np.concatenate(part)) for part in _batches(segments)])
    lengths = np.array([len(frames) for frames in segments])
    frames = np.column_stack([mixture.score_samples(z) for mixture in mixtures])
    means: Array = np.add.reduceat(frames, lengths.cumsum() - lengths) / lengths[:, None]
    return means


def _batches(segments: Sequence[Array]) -> list[Sequence[Array]]:
    return [segments[start : start + 256] for start in range(0, len(segments), 256)]


class Gmm(Classifier, frozen=True):
    """`basis` is K, or 0 for no projection. Each label trains on `frames_per_label` at most."""

    per_frame: ClassVar[bool] = True

    mixtures: Annotated[int, Meta(ge=1, le=256)] = 9
    basis: Annotated[int, Meta(ge=0)] = 0
    frames_per_label: Annotated[int, Meta(ge=1000)] = 8000

    def train(
        self, segments: Sequence[Array], truth: Array, seed: int
    ) -> tuple[Pipeline, list[GaussianMixture]]:
        """The transform of frames, and the mixture of each label, from segments of frames."""
        rng, samples = np.random.default_rng(seed), []
        for label in np.unique(truth):
            frames = np.concatenate([segments[i] for i in np.flatnonzero(truth == label)])
            samples.append(frames[rng.permutation(len(frames))[: self.frames_per_label]])
        pooled = np.concatenate(samples, dtype=np.float64)
        steps = [eigenbasis(pooled, self.basis)] if self.basis else []
        scaler = StandardScaler().fit(steps[0].transform(pooled) if steps else pooled)
        front = make_pipeline(*steps, scaler)
        return front, [self._mixture(front.transform(frames), seed) for frames in samples]

    def _mixture(self, z: Array, seed: int) -> GaussianMixture:
        mixture = GaussianMixture(
            min(self.mixtures, len(z)),
            covariance_type="diag",
            tol=3e-3,
            reg_covar=VARIANCE_FLOOR,
            random_state=seed,
        )
        with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
            return mixture.fit(z.astype(np.float64).repeat(2 if len(z) == 1 else 1, axis=0))

    def fit(self, task: Task) -> Fitted:
        (plugin,) = task.plugins
        rows = Rows.of(task, _WINDOWS_PER_LABEL)
        segments = [window.frames[plugin] for window in rows.windows]
        # Frames are far from independent, so summed log-likelihoods would give every window a
        # confidence of 1. Quick fits on inner splits find how much to temper them.
        quick = Gmm(
            mixtures=self.mixtures,
            basis=self.basis,
            frames_per_label=self.frames_per_label // _INNER_THINNING,
        )
        held_out, answers = [], []
        for train, test in rows.splits(task.seed):
            seen = [segments[i] for i in np.flatnonzero(train)]
            unseen = [segments[i][::_INNER_THINNING] for i in np.flatnonzero(test)]
            held_out.append(
                log_likelihoods(*quick.train(seen, rows.truth[train], task.seed), unseen)
            )
            answers.append(rows.truth[test])
        scores, truth = np.concatenate(held_out), np.concatenate(answers)
        return export(
            *self.train(segments, rows.truth, task.seed),
            GaussianMixture.score_samples,
            sharpness(scores, truth),
            rows.accuracy(scores, truth),
            {"score_samples": True},
        )
