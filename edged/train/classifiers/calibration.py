"""What held-out scores say about a classifier: how sure it may be, and how often it is right."""

import numpy as np
from scipy.optimize import minimize
from scipy.special import log_softmax

from edged.dsp.arithmetic import Array
from edged.model.info import Accuracy

LEAST_PROBABILITY = 1e-3
"""A wild row costs no more than one that was given this."""
_LOG_RANGE = (-6, 2)
"""Around the usual sharpness. Without a single error, the best one would be infinite."""
_NOTABLE_CONFUSION = 0.1
_LISTED_CONFUSIONS = 10


def fit_sharpness(
    evidence: Array, truth: Array, usual: Array, *, weights: Array | None = None, pull: float = 0.0
) -> Array:
    """The factors that make the softmax of `evidence @ factors` best fit `truth`.

    `evidence` is shaped (rows, labels, kinds), and a factor is the inverse of a temperature.
    `pull` draws the factors towards `usual`, against the rows' weights.
    """
    row_weights = np.ones(len(truth)) if weights is None else weights

    def loss(exponents: Array) -> float:
        logs = log_softmax(evidence @ (usual * np.exp(exponents)), axis=1)
        floored = np.logaddexp(logs[np.arange(len(truth)), truth], np.log(LEAST_PROBABILITY))
        return float(pull * exponents @ exponents - row_weights @ floored)

    best = minimize(loss, np.zeros(len(usual)), bounds=[_LOG_RANGE] * len(usual), tol=1e-5)
    return np.asarray(usual * np.exp(best.x))


def balanced_accuracy(
    given: Array, truth: Array, weights: Array, labels: tuple[str, ...], *, by_time: bool
) -> Accuracy:
    counts = np.zeros((len(labels), len(labels)))
    np.add.at(counts, (truth, given), weights)
    shares = counts / counts.sum(axis=1, keepdims=True).clip(1e-9)
    confusions = [
        (labels[true], labels[other], round(float(shares[true, other]), 3))
        for true, other in np.argwhere(shares >= _NOTABLE_CONFUSION)
        if true != other
    ]
    confusions.sort(key=lambda confusion: -confusion[2])
    split = "time, since a label has only one recording" if by_time else "recording"
    value = float(shares.diagonal()[counts.any(axis=1)].mean())
    method = f"the mean of the labels, on inner splits by {split}"
    return Accuracy(value, method, by_time, tuple(confusions[:_LISTED_CONFUSIONS]))
