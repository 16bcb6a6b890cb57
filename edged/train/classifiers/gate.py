"""Tell whether audio comes from the microphone that a model was trained on."""

from dataclasses import dataclass

import numpy as np

from edged.dsp.arithmetic import Array
from edged.train.classifiers.scatter import stored_form

AXES = 8
USUAL_SHARE = 0.97
MARGIN = 1.5
"""The gate is half open at this many times the distance that holds the usual share of windows."""
STEEPNESS = 4.0
_POWER_ITERATIONS = 4


@dataclass(frozen=True)
class Gate:
    """Axes along which other microphones move the summaries, and the training one's place there."""

    axes: Array
    centre: Array

    @classmethod
    def fit(cls, directions: Array, same_microphone: Array) -> "Gate":
        """`directions` are `microphone_moves`, times the same microphone's inverse covariance."""
        points = same_microphone @ directions
        variances, turn = np.linalg.eigh(np.cov(points.T))
        whitened = directions @ turn / np.sqrt(variances.clip(1e-3 * variances.max() + 1e-12))
        points = same_microphone @ whitened
        usual = np.quantile(np.square(points - points.mean(axis=0)).sum(axis=1), USUAL_SHARE)
        axes = stored_form(whitened / np.sqrt(MARGIN * usual + 1e-9))
        return cls(axes, (same_microphone @ axes).mean(axis=0))

    def openness(self, x: Array) -> Array:
        """For each row, from 0 for the same microphone to 1 for another."""
        distances = np.square(x @ self.axes - self.centre).sum(axis=1, dtype=np.float64)
        return np.asarray(1 - 1 / (1 + distances**STEEPNESS))


def microphone_moves(residuals: Array) -> Array:
    """Rows that span the main ways in which altered copies depart from their labels' means."""
    basis = np.random.default_rng(0).standard_normal((residuals.shape[1], AXES), np.float32)
    for _ in range(_POWER_ITERATIONS):
        basis, _ = np.linalg.qr(residuals.T @ (residuals @ basis))
    return np.pad(basis.T, ((0, AXES - basis.shape[1]), (0, 0)))
