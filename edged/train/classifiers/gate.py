"""Tell whether audio comes from the microphone that a model was trained on."""

from dataclasses import dataclass

import numpy as np
from scipy.linalg import solve
from scipy.special import expit

from edged.dsp.arithmetic import Array
from edged.train.classifiers.scatter import Beliefs, stored_form

USUAL_SHARE = 0.95
"""The gate is less than half open for this much of the training microphone's audio."""
STEEPNESS = 3.0
"""In logits for each deviation of that audio."""
_SHRINKAGE = 0.05
_IGNORED_GAIN_DB = 100.0


@dataclass(frozen=True)
class Gate:
    """A linear discriminant between the training microphone and the generated ones.

    `axes` is shaped (columns, 1).
    """

    axes: Array
    threshold: float

    @classmethod
    def fit(cls, x: Array, other: Array, columns: Array, beliefs: Beliefs) -> "Gate":
        """`other` marks the rows of `x` that went through a generated microphone."""
        centred = x[:, columns] - x[:, columns].mean(axis=0)
        gain = _IGNORED_GAIN_DB * beliefs.nuisances[0, columns]
        covariance = centred.T @ centred / len(x) + np.outer(gain, gain)
        covariance[np.diag_indices_from(covariance)] += _SHRINKAGE
        direction = np.zeros((len(columns), 1), np.float32)
        shift = centred[other].sum(axis=0) / max(other.sum(), 1)  # an inner split may have none
        direction[columns, 0] = solve(covariance, shift, assume_a="pos")
        axes = stored_form(direction * STEEPNESS / ((x[~other] @ direction).std() + 1e-3))
        return cls(axes, float(np.quantile(x[~other] @ axes, USUAL_SHARE)))

    def openness(self, x: Array) -> Array:
        """For each row, from 0 for the same microphone to 1 for another."""
        return np.asarray(expit((x @ self.axes)[:, 0] - self.threshold))
