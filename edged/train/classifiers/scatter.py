"""Linear discriminant analysis that discounts chance, gain and microphones.

The within-label covariance is widened by three kinds of change that say nothing of the scene: the
jitter between a recording's own 2 s steps, any gain, and smooth frequency responses. No altered
audio is needed for that, so taught examples get the same tolerance as recordings.
"""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
from scipy.linalg import cho_factor, cho_solve
from scipy.special import logsumexp

from edged.dsp.arithmetic import Array
from edged.plugin import Plugin, Response
from edged.train.classifiers.table import Table

JITTER_WEIGHT = 0.75
GAIN_DB = 300.0
MAX_AXES = 32
MAX_PROTOTYPES = 1000
SOFTNESS = 30.0
"""Of the minimum over a label's prototypes, where 1 is the mean squared distance between two."""
NEAREST = 0.02
"""Added to each squared distance: being nearer than this proves no more."""
MAX_SURPRISE = 100.0
"""The most that one column's squared z-score can add."""


def nuisances(plugins: Mapping[str, Plugin], microphone_db: float) -> Array:
    """Rows of typical moves in the summaries. The first is gain, and the rest are responses."""

    def shift(response: Response) -> Array:
        return np.concatenate([plugin.colouring(response) for plugin in plugins.values()])

    def wave(order: int) -> Response:
        return lambda hz: np.cos(np.pi * order * np.log(hz.clip(20, 20000) / 20) / np.log(1000))

    waves = [microphone_db * min(1, 4 / order) / 2 * shift(wave(order)) for order in range(1, 13)]
    return np.array([GAIN_DB * shift(wave(0)), *waves])


@dataclass(frozen=True)
class Projection:
    """The discriminant axes of some columns, and prototypes of each label along them."""

    axes: Array
    """(columns, axes), zero for columns that are not used."""
    prototypes: Array
    """(labels, prototypes, axes)."""

    def distances(self, x: Array) -> Array:
        """Squared, from each row to each label: a soft minimum over the label's prototypes."""
        points, (labels, count, axes) = x @ self.axes, self.prototypes.shape
        flat = self.prototypes.reshape(-1, axes)
        squares = np.vecdot(points, points)[:, None] - 2 * points @ flat.T + np.vecdot(flat, flat)
        nearness = logsumexp(-SOFTNESS * squares.reshape(-1, labels, count), axis=2)
        return np.asarray((np.log(count) - nearness) / SOFTNESS)


class Scatter:
    """The means and the shared covariance of a table whose columns are centred."""

    def __init__(self, table: Table, moves: Array) -> None:
        jitter = np.nan_to_num(table.jitter[~np.isnan(table.jitter).all(axis=1)])
        table = table[table.whole]
        weights, missing = table.weights(), np.isnan(table.x)
        members = np.eye(table.truth.max() + 1)[table.truth].T * weights
        self.means = members @ np.nan_to_num(table.x) / (members @ ~missing + 1e-12)
        x = np.where(missing, self.means[table.truth], table.x)
        residuals = (x - self.means[table.truth]) * np.sqrt(weights / weights.sum())[:, None]
        covariance = residuals.T @ residuals
        covariance += jitter.T @ jitter * (JITTER_WEIGHT / max(len(jitter), 1))
        variance = covariance.diagonal() + 1e-3
        # The fewer separate stretches of audio there are, the less their correlations are trusted.
        stretches = np.count_nonzero(np.diff(table.group, prepend=-1)) + len(x) / 5
        self._covariance = covariance + np.diag(variance * max(15 / stretches, 0.02))
        self._covariance += moves.T @ moves
        self.precision = (abs(moves[0]) < 1e-3) / (variance + np.sum(moves[1:] ** 2, axis=0))
        """Of each column alone, and zero for those that move with the gain."""
        count = min(32, max(MAX_PROTOTYPES // len(members), 1))
        self._prototypes = np.array([x[_spread(share, count)] for share in members])

    def project(self, columns: Array) -> Projection:
        """With only these columns. A part of the covariance is that of the part, so it is exact."""
        means = self.means[:, columns] - self.means[:, columns].mean(axis=0)
        factor = cho_factor(self._covariance[np.ix_(columns, columns)], check_finite=False)
        directions = cho_solve(factor, means.T, check_finite=False)
        strengths, turn = np.linalg.eigh(means @ directions)
        kept = slice(-min(len(means) - 1, MAX_AXES), None)
        axes = np.zeros((len(columns), turn[:, kept].shape[1]))
        axes[columns] = directions @ turn[:, kept] / np.sqrt(strengths[kept].clip(1e-9))
        prototypes = self._prototypes @ axes
        unit = np.sqrt(2 * prototypes.var(axis=(0, 1)).sum()) + 1e-6
        return Projection(axes / unit, prototypes / unit)

    def surprise_weights(self, columns: Array) -> Array:
        """Weights that average over those of `columns` that do not move with the gain."""
        counted = columns & (self.precision > 0)
        return np.asarray(counted / max(counted.sum(), 1))

    def surprise(self, x: Array, weights: Array) -> Array:
        """Each row's mean squared z-score from its nearest label, for each column of `weights`."""
        squares = (((x - mean) ** 2 * self.precision).clip(0, MAX_SURPRISE) for mean in self.means)
        return np.asarray(np.min([part @ weights for part in squares], axis=0))


def _spread(weights: Array, count: int) -> Array:
    """`count` rows, evenly spaced by weight. Rows of no weight are never chosen."""
    total = np.cumsum(weights)
    return np.asarray(np.searchsorted(total, (np.arange(count) + 0.5) / count * total[-1]))
