"""Fisher selection and an RBF SVM per label (Nogueira et al., sections 2.4 and 2.5)."""

import warnings
from collections.abc import Iterator
from typing import Annotated

import numpy as np
from msgspec import Meta
from sklearn.exceptions import ConvergenceWarning
from sklearn.feature_selection import SelectKBest
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

from edged.dsp.arithmetic import Array
from edged.train.classifiers import Classifier, Fitted, Task
from edged.train.classifiers.heldout import accuracy, inner_splits, sharpness, whole_rows
from edged.train.classifiers.perlabel import export

COSTS = 10.0 ** np.arange(1, 11)
"""The paper's values of C."""

GAMMAS = 2.0 ** np.arange(-3, 3)
"""Values of eq. 11's gamma, times the number of selected features."""

LIMIT = 5.0
"""Standardised features are held within this, or one stray value would zero the whole kernel."""

_MOST_WINDOWS = 3000
_MOST_ITERATIONS = 100_000


def fisher_scores(x: Array, truth: Array) -> Array:
    """For each column, the scatter between the labels' means over the scatter within labels."""
    parts = [x[truth == label] for label in np.unique(truth)]
    between = sum(len(part) * (part.mean(axis=0) - x.mean(axis=0)) ** 2 for part in parts)
    within = sum(len(part) * part.var(axis=0) for part in parts)
    return np.asarray(between / (within + 1e-9))


def _machine(x: Array, member: Array, cost: float, **kernel: str | float) -> SVC:
    # Rows that no boundary separates would keep the solver busy for hours at a large C.
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        return SVC(C=cost, max_iter=_MOST_ITERATIONS, **kernel).fit(x, member.astype(int))


def margins_by_cost(gram: Array, member: Array, test_gram: Array) -> Iterator[Array]:
    """One label's margins on the test rows, for each of `COSTS`."""
    settled = False
    for cost in COSTS:
        if not settled:
            machine = _machine(gram, member, cost, kernel="precomputed")
            margins = machine.decision_function(test_gram)
            # Once no multiplier reaches C, a larger C gives the same machine.
            settled = np.abs(machine.dual_coef_).max() < cost or bool(machine.fit_status_)
        yield margins


class Svm(Classifier, frozen=True):
    """`best` is how many features to keep."""

    best: Annotated[int, Meta(ge=1)] = 35

    def _front(self, x: Array, truth: Array) -> Pipeline:
        selection = SelectKBest(fisher_scores, k=min(self.best, x.shape[1]))
        return make_pipeline(StandardScaler(), selection).fit(x, truth)

    def _margins(self, x: Array, truth: Array, test: Array) -> Array:
        """Shaped (GAMMAS, COSTS, test rows, labels). Selection sees only the training rows."""
        front = self._front(x, truth)
        x, test = (front.transform(part).clip(-LIMIT, LIMIT) for part in (x, test))
        grid = []
        for gamma in GAMMAS / x.shape[1]:
            gram, test_gram = rbf_kernel(x, gamma=gamma), rbf_kernel(test, x, gamma=gamma)
            grid.append([[*margins_by_cost(gram, truth == k, test_gram)] for k in np.unique(truth)])
        return np.moveaxis(np.array(grid), 1, 3)

    def fit(self, task: Task) -> Fitted:
        rows, _ = whole_rows(task, max(_MOST_WINDOWS // len(task.labels), 30))
        x, y = rows.x.astype(np.float64), rows.truth
        splits = inner_splits(rows, task.seed)
        margins = np.concatenate([self._margins(x[a], y[a], x[b]) for a, b in splits], axis=2)
        truth = np.concatenate([y[test] for _, test in splits])
        right = (margins.argmax(axis=3) == truth).mean(axis=2)
        # Among equals, the smallest C and then the gamma nearest the usual 1 / features.
        cell = max(
            np.ndindex(right.shape), key=lambda i: (right[i], -i[1], -abs(np.log(GAMMAS[i[0]])))
        )
        front = self._front(x, y)
        z = front.transform(x).clip(-LIMIT, LIMIT)
        gamma, cost = float(GAMMAS[cell[0]] / z.shape[1]), float(COSTS[cell[1]])
        return export(
            front,
            [_machine(z, y == label, cost, gamma=gamma) for label in np.unique(y)],
            SVC.decision_function,
            sharpness(margins[cell], truth),
            accuracy(rows, margins[cell], truth, tuned=True),
            {"zipmap": False, "raw_scores": True},
            LIMIT,
        )
