"""Linear discriminant analysis that discounts chance, gain and microphones.

The covariance that all labels share is the sum of five parts: what was seen within the labels; the
jitter between a recording's own 2 s steps; the world's prior; shrinkage; and the nuisances of gain
and frequency response. Only the first needs altered audio to learn of other microphones.
"""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
from scipy.linalg import cho_factor, cho_solve
from scipy.special import logsumexp

from edged.dsp.arithmetic import Array
from edged.plugin import Plugin, Response
from edged.train.classifiers.table import CLEAN, TONES, Table

JITTER_WEIGHT = 0.7
TONES_WEIGHT = 0.5
"""Of a copy with hum and whine, beside the recorded audio."""
PRIOR_STRETCHES = 1.0
"""The world's prior counts for as much as this many separate stretches of audio."""
SHRINKAGE_STRETCHES = 12.0
LEAST_SHRINKAGE = 0.02
EMBEDDING_SHRINKAGE = 2.0
"""A network's many columns are much alike, and would crowd out the few of the other plugins."""
MAX_AXES = 32
MAX_PROTOTYPES = 600
PROTOTYPES_PER_LABEL = 24
SOFTNESS = 10.0
"""Of the minimum over a label's prototypes, where 1 is the mean squared distance between two."""

_WINDOWS_PER_STRETCH = 5
_LEAST_VARIANCE = 1e-3
_MAX_ROWS = 4000
"""More rows than this add little to a covariance."""
_RESPONSE_WAVES = 12


def nuisances(plugins: Mapping[str, Plugin], microphone_db: float) -> Array:
    """Rows of typical moves in the summaries: that of 1 dB of gain, then those of responses."""

    def shift(response: Response) -> Array:
        return np.concatenate([plugin.colouring(response) for plugin in plugins.values()])

    def wave(order: int) -> Response:
        """A cosine of `order` half turns, along the logarithm of 20 Hz to 20 kHz."""
        return lambda hz: np.cos(np.pi * order * np.log(hz.clip(20, 20000) / 20) / np.log(1000))

    orders = np.arange(1, _RESPONSE_WAVES + 1)
    depths_db = [1, *(microphone_db / 2 * np.minimum(1, 4 / orders))]
    return np.array([depth * shift(wave(order)) for order, depth in enumerate(depths_db)])


@dataclass(frozen=True)
class Beliefs:
    """What is known of the standardised columns before any label is.

    The world's covariance is `world_factors @ world_factors.T` plus `world_variance` on the
    diagonal. `nuisances` are rows of moves, and `embedded` marks the columns of a network.
    """

    world_factors: Array
    world_variance: Array
    nuisances: Array
    embedded: Array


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
        return np.asarray((np.log(count) - nearness) / SOFTNESS).clip(0)


class Scatter:
    """The means and the shared covariance of a table whose columns are standardised."""

    def __init__(self, table: Table, beliefs: Beliefs, gain_db: float) -> None:
        jitter = JITTER_WEIGHT * _jitter_covariance(table.jitter)
        table = table[table.whole]
        weights = table.weights() * np.where(table.condition == TONES, TONES_WEIGHT, 1)
        members = (table.truth == np.arange(table.truth.max() + 1)[:, None]) * weights
        missing = np.isnan(table.x)
        self.means = members @ np.nan_to_num(table.x) / (members @ ~missing + 1e-12)
        x = np.where(missing, self.means.astype(np.float32)[table.truth], table.x)
        count = min(PROTOTYPES_PER_LABEL, max(MAX_PROTOTYPES // len(members), 1))
        self._prototypes = np.array([x[_spread(share, count)] for share in members])

        seen = _covariance(x - self.means.astype(np.float32)[table.truth], weights) + jitter
        stretches = _stretches(table)
        diagonal = _shrinkage(seen, stretches, beliefs.embedded)
        diagonal += beliefs.world_variance * (PRIOR_STRETCHES / stretches)
        world = beliefs.world_factors.T * (PRIOR_STRETCHES / stretches) ** 0.5
        moves = np.vstack([world, gain_db * beliefs.nuisances[0], beliefs.nuisances[1:]])
        self._covariance = moves.T @ moves
        self._covariance += seen
        self._covariance[np.diag_indices_from(seen)] += diagonal

    def project(self, columns: Array) -> Projection:
        """With only these columns. A part of the covariance is that of the part, so it is exact."""
        contrasts = self.means - self.means.mean(axis=0)
        part = self._covariance[columns][:, columns]
        factor = cho_factor(part.T, overwrite_a=True, check_finite=False)
        directions = np.zeros(contrasts.T.shape)
        directions[columns] = cho_solve(factor, contrasts[:, columns].T, check_finite=False)
        strengths, turn = np.linalg.eigh(contrasts @ directions)
        kept = slice(-min(len(self.means) - 1, MAX_AXES), None)
        axes = directions @ turn[:, kept] / np.sqrt(strengths[kept].clip(1e-9))
        prototypes = self._prototypes @ axes.astype(np.float32)
        unit = np.sqrt(2 * prototypes.var(axis=(0, 1)).sum()) + 1e-6
        axes = stored_form(axes / unit)
        return Projection(axes, stored_form(self._prototypes @ axes))


def stored_form(values: Array) -> Array:
    """Rounded to the 16 bits in which a model file keeps its large arrays."""
    largest = np.finfo(np.float16).max
    return np.asarray(values.clip(-largest, largest).astype(np.float16).astype(np.float32) + 0)


def _covariance(deviations: Array, weights: Array) -> Array:
    some = slice(None, None, -(-len(deviations) // _MAX_ROWS))
    rows = deviations[some] * np.sqrt(weights[some] / weights[some].sum())[:, None]
    rows = rows.astype(np.float32)
    return np.asarray(rows.T @ rows)


def _jitter_covariance(jitter: Array) -> Array | float:
    known = np.nan_to_num(jitter[~np.isnan(jitter).all(axis=1)], copy=False)
    return _covariance(known, np.ones(len(known), np.float32)) if len(known) else 0.0


def _stretches(table: Table) -> float:
    """About how many separate stretches of audio were recorded."""
    groups = table.group[table.condition == CLEAN]
    return len(np.unique(groups)) + len(groups) / _WINDOWS_PER_STRETCH


def _shrinkage(seen: Array, stretches: float, embedded: Array) -> Array:
    """Added to each variance. The less audio there is, the less its correlations are trusted."""
    share = max(SHRINKAGE_STRETCHES / stretches, LEAST_SHRINKAGE) + EMBEDDING_SHRINKAGE * embedded
    return np.asarray(share * (seen.diagonal() + _LEAST_VARIANCE))


def _spread(weights: Array, count: int) -> Array:
    """`count` rows, evenly spaced by weight. Rows of no weight are never chosen."""
    total = np.cumsum(weights)
    return np.asarray(np.searchsorted(total, (np.arange(count) + 0.5) / count * total[-1]))
