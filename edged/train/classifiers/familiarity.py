"""How like each label a sound is, by the measure of how much the world's sounds differ.

Likeness is the cosine to a label's nearest landmark, in the space that the world's prior whitens.
So it does not depend on which other labels there are, as a discriminant does.
"""

from dataclasses import dataclass

import numpy as np
from scipy.cluster.hierarchy import fcluster, linkage

from edged.dsp.arithmetic import Array
from edged.train.classifiers.scatter import stored_form
from edged.train.classifiers.spaces import Prior, Scaling
from edged.train.classifiers.table import CLEAN, Table

CENTRING = 0.4
"""How far the origin moves from the world's mean to the labels'. What all labels have in common is
mostly the microphone, and would make any two sounds through it seem alike."""
LEVEL_DB = 35.0
"""On one microphone, likeness falls by the square of the difference in level over this."""
LEAST_LIKENESS = 0.22
CHANCE_LIKENESS = 3.0
"""Over the root of the number of columns. It matters for a few columns, which agree more easily."""
_MOST_ASKED = 0.7
LANDMARK_SECONDS = 30
MAX_LANDMARKS = 160
_MOST_STRETCHES = 500


@dataclass(frozen=True)
class View:
    """Likeness within some columns. By Woodbury's identity, the inverse of the prior's covariance
    there is `I - factors @ core @ factors.T`. `weights` are the landmarks' inverse lengths, or zero
    for those that are left to another view.
    """

    columns: Array
    core: Array
    weights: Array


class Landmarks:
    """Typical sounds of each label, and after them the prior's decoys.

    `members` has a row of landmark numbers for each label. `partial` marks the landmarks that lack
    the `optional` columns, because they were taught before the backbone was installed.
    """

    def __init__(self, table: Table, prior: Prior, optional: Array, one_microphone: bool) -> None:
        """`table` is not standardised."""
        table = table[table.whole & ((table.condition == CLEAN) | (not one_microphone))]
        self.prior, self._optional = prior, optional
        z, labels = prior.scaling(table.x), np.unique(table.truth)
        budget = max(MAX_LANDMARKS // len(labels), 2)
        found = [_landmarks(table, z, table.truth == label, budget, optional) for label in labels]
        means = [np.nan_to_num(own).mean(axis=0)[:-1] for own in found]
        self.origin = (np.where(prior.known, CENTRING, 1) * np.mean(means, axis=0)).astype("f4")
        decoys = np.pad(prior.scaling(prior.decoys), ((0, 0), (0, 1)))
        rows = np.vstack([*found, decoys])
        self.points = stored_form(np.nan_to_num(rows[:, :-1] - self.origin))
        self.partial = np.isnan(rows[:, :-1][:, optional]).any(axis=1)
        self.decoys = np.arange(len(rows) - len(decoys), len(rows))
        self.levels = rows[:, -1]
        self.level_weights = np.full(len(rows), one_microphone / LEVEL_DB)
        self.level_weights[self.decoys] = 0
        sizes = [len(own) for own in found]
        numbers = np.split(np.arange(sum(sizes)), np.cumsum(sizes)[:-1])
        self.members = np.array([np.resize(own, max(sizes)) for own in numbers])

    def views(self, columns: Array) -> list[View]:
        """For a head that reads these columns. All heads have the same number of views."""
        if not self.partial.any():
            return [self._view(columns, ~self.partial)]
        fewer = columns & ~self._optional
        return [self._view(columns, ~self.partial), self._view(fewer, self.partial)]

    def _view(self, columns: Array, counted: Array) -> View:
        factors, points = self.prior.factors[columns], self.points[:, columns]
        core = np.linalg.inv(np.eye(factors.shape[1]) + factors.T @ factors)
        along = points @ factors
        squares = np.vecdot(points, points) - np.vecdot(along @ core, along)
        if not self.prior.known[columns].any():
            counted = counted & ~np.isin(np.arange(len(counted)), self.decoys)
        return View(columns, core.astype(np.float32), counted / np.sqrt(squares.clip(1e-6)))

    def likeness(self, views: list[View], x: Array, level_dbfs: Array) -> Array:
        """Of each row of summaries to each label, shaped (rows, labels)."""
        cosines = []
        for view in views:
            own, scaling = view.columns, self.prior.scaling
            standardised = Scaling(scaling.mean[own], scaling.scale[own], scaling.limit)(x[:, own])
            z, factors = np.nan_to_num(standardised - self.origin[own]), self.prior.factors[own]
            solved = z - z @ factors @ view.core @ factors.T
            lengths = np.sqrt(np.vecdot(solved, z).clip(1e-6))
            cosines.append(solved @ self.points[:, own].T * view.weights / lengths[:, None])
        apart = (level_dbfs[:, None] - self.levels) * self.level_weights
        return np.asarray((np.max(cosines, axis=0) - apart**2)[:, self.members].max(axis=2))


def least_likeness(columns: Array) -> float:
    """Under this, a sound is not of the label."""
    return float(np.clip(CHANCE_LIKENESS / np.sqrt(columns.sum()), LEAST_LIKENESS, _MOST_ASKED))


def _landmarks(table: Table, z: Array, rows: Array, budget: int, optional: Array) -> Array:
    """The mean of each stretch of a label's recordings, with its level as a last column.

    If there are more than `budget`, the most alike are merged.
    """
    values = np.column_stack([z[rows], table.level_dbfs[rows].astype(np.float32)])
    lacking = np.isnan(z[rows][:, optional]).any(axis=1)
    group, end = table.group[rows], table.end[rows]
    first_end = np.full(group.max() + 1, np.inf)
    np.minimum.at(first_end, group, end)
    stretch = (end - first_end[group]) // LANDMARK_SECONDS
    keys = np.column_stack([lacking, group, table.condition[rows], stretch])
    found = []
    for kind in np.unique(lacking):
        own = lacking == kind
        means = _means(values[own], np.unique(keys[own], axis=0, return_inverse=True)[1])
        if len(means) > budget:
            means = means[:: -(-len(means) // _MOST_STRETCHES)]
            tree = linkage(np.nan_to_num(means[:, :-1]), "ward")
            means = _means(means, fcluster(tree, budget, "maxclust"))
        found.append(means)
    return np.vstack(found)


@np.errstate(invalid="ignore")
def _means(values: Array, parts: Array) -> Array:
    """Of each part's rows. A column is NaN only if all of them lack it."""
    order = np.argsort(parts, kind="stable")
    starts = np.unique(parts[order], return_index=True)[1]
    totals = np.add.reduceat(np.nan_to_num(values[order]), starts)
    return np.asarray(totals / np.add.reduceat(~np.isnan(values[order]), starts, dtype=np.float32))
