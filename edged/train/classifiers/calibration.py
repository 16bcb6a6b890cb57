"""What held-out scores say about a classifier: how sure it may be, and how often it is right."""

import numpy as np
from scipy.optimize import minimize_scalar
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
    scores: Array, truth: Array, usual: float, *, weights: Array | None = None, pull: float = 0.0
) -> float:
    """The factor that makes the softmax of `scores` (rows, labels) best fit `truth`.

    It is the inverse of a temperature. `pull` draws it towards `usual`, against the rows' weights.
    """
    row_weights = np.ones(len(truth)) if weights is None else weights

    def loss(exponent: float) -> float:
        logs = log_softmax(scores * usual * np.exp(exponent), axis=1)[np.arange(len(truth)), truth]
        floored = np.logaddexp(logs, np.log(LEAST_PROBABILITY))
        return float(pull * exponent**2 - row_weights @ floored)

    return float(usual * np.exp(minimize_scalar(loss, bounds=_LOG_RANGE).x))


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
