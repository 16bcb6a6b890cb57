"""The default classifier: a linear discriminant with a head for each set-up that it may meet.

There are heads for all plugins and for those that work in mono, for each of these less one plugin,
and for each plugin alone. Other subsets fuse the last, so the count grows in step with the plugins.
Each head exists for every bandwidth that the training audio reaches.
"""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Annotated

import numpy as np
from msgspec import Meta
from scipy.optimize import minimize_scalar
from scipy.special import log_softmax
from sklearn.preprocessing import StandardScaler

from edged.dsp.arithmetic import Array
from edged.errors import EdgedError
from edged.model.info import Accuracy, Head
from edged.train.classifiers import Classifier, Fitted, Task
from edged.train.classifiers.headbank import FittedHead, HeadBank, closeness
from edged.train.classifiers.scatter import Scatter, nuisances
from edged.train.classifiers.table import Table

TIERS_HZ = (19_000, 14_500, 7_000, 4_750)
TELEPHONE_HZ = 3_000
USUAL_SHARPNESS = 5.0
LEAST_DISTANCE_LIMIT = 0.5
LEAST_SURPRISE_LIMIT = 1.5


@dataclass(frozen=True)
class _HeldOut:
    """What one head made of rows that it was not fitted on."""

    rows: Table
    distances: Array
    surprise: Array


class Discriminant(Classifier, frozen=True):
    microphone_db: Annotated[float, Meta(ge=0, le=30)] = 2.5
    """How large a change of frequency response to discount."""
    lowest_hz: Annotated[float, Meta(ge=0, le=2000)] = 0.0
    """Columns that end below this are left out, for a model that meets many microphones."""
    min_confidence: Annotated[float, Meta(ge=0, le=1)] = 0.65

    def fit(self, task: Task) -> Fitted:
        table = Table.of(task)
        scaler = StandardScaler().fit(table.x.astype(np.float64))
        table = replace(
            table,
            x=scaler.transform(table.x),
            jitter=table.jitter / scaler.scale_.astype(np.float32),
        )
        moves = nuisances(task.plugins, self.microphone_db) / scaler.scale_
        heads: dict[Head, FittedHead] = {}
        accuracy = None
        for rows, layouts in self._layouts(task, table):
            fitted, held_out = _fit_heads(table[rows], layouts, moves, task.seed)
            heads |= fitted
            if accuracy is None and held_out:
                accuracy = _accuracy(held_out, task.labels, bool(table[rows].lone_labels()))
        seconds = float(np.median((table.end - table.start)[table.whole]))
        bank = HeadBank(scaler, list(heads.values()), seconds)

        def predict(inputs: Mapping[str, Array]) -> Array:
            return np.asarray(bank.predict_proba(inputs["features"], inputs["heads"])[0])

        return Fitted(bank.to_onnx(), predict, tuple(heads), self.min_confidence, accuracy)

    def _layouts(self, task: Task, table: Table) -> list[tuple[Array, dict[Head, Array]]]:
        """Sets of rows, each with the heads that train on it and their columns. Widest first."""
        owners, tops = map(
            np.array,
            zip(
                *((k, c.top_hz) for k, p in task.plugins.items() for c in p.columns()), strict=True
            ),
        )
        wanted = (tops == 0) | (tops > self.lowest_hz)
        mono = tuple(name for name, p in task.plugins.items() if not p.input().needs_stereo)
        bases = (tuple(task.plugins), mono)
        sets = [tuple(k for k in base if k != off) for base in bases for off in (None, *base)]
        sets += [(name,) for name in task.plugins]
        layouts: list[tuple[Array, dict[Head, Array]]] = []
        for tier, rows in _tiers(table, tops.max()):
            columns = wanted & (tops <= tier + 1)
            widest = not layouts
            if widest or (rows != layouts[-1][0]).any():
                layouts.append((rows, {}))
            for names in sets:
                own = wanted & np.isin(owners, names)
                if (own & columns).any():
                    layouts[-1][1][Head(names, tier)] = own & columns
                elif widest and own.any() and _alike(table[rows], tops[own].max()):
                    layouts[-1][1][Head(names, tier)] = own
        if not layouts[0][1]:
            raise EdgedError(
                "no feature lies in the band that the audio of every label reaches. "
                "Add a plugin, such as texture, or lower the classifier's lowest_hz."
            )
        return layouts


def _tiers(table: Table, read_hz: float) -> Iterator[tuple[int, Array]]:
    """Each bandwidth that a fair share of every label reaches, with the rows that reach it."""
    truth, found = table.truth[table.whole], False
    for tier, narrower in zip(TIERS_HZ, (*TIERS_HZ[1:], -1), strict=True):
        rows = table.bandwidth_hz >= tier
        shares = np.bincount(truth, rows[table.whole]) / np.bincount(truth)
        if read_hz > narrower + 1 and shares.min() >= 0.5:
            found = True
            yield tier, rows
    if not found:
        yield TELEPHONE_HZ, np.ones(len(table.truth), bool)


def _alike(table: Table, read_hz: float) -> bool:
    """Whether columns that read past the widest tier may be used all the same.

    They may if all labels are about as narrow there. If not, they would learn the sample rate.
    """
    widths = [np.median(table.bandwidth_hz[table.truth == c]) for c in np.unique(table.truth)]
    return bool(min(widths) >= 0.9 * min(max(widths), read_hz))


def _fit_heads(
    table: Table, layouts: dict[Head, Array], moves: Array, seed: int
) -> tuple[dict[Head, FittedHead], _HeldOut | None]:
    """The heads, calibrated on inner splits, and the held-out results of the first."""
    tests, distances, surprises = [], [], []
    for train, test in table.splits(seed):
        scatter = Scatter(table[train], moves)
        x = np.where(np.isnan(table.x[test]), scatter.means[table.truth[test]], table.x[test])
        weights = np.array([scatter.surprise_weights(columns) for columns in layouts.values()])
        tests.append(np.flatnonzero(test))
        distances.append([scatter.project(columns).distances(x) for columns in layouts.values()])
        surprises.append(scatter.surprise(x, weights.T).T)
    results: list[_HeldOut | None] = [None] * len(layouts)
    if tests:
        rows = table[np.concatenate(tests)]
        pairs = zip(np.hstack(distances), np.hstack(surprises), strict=True)
        results = [_HeldOut(rows, *pair) for pair in pairs]
    scatter, lone = Scatter(table, moves), table.lone_labels()
    heads = {
        head: FittedHead(
            scatter,
            columns,
            scatter.project(columns),
            *_calibrate(result, lone, len(scatter.means)),
        )
        for (head, columns), result in zip(layouts.items(), results, strict=True)
    }
    return heads, results[0]


def _calibrate(
    held_out: _HeldOut | None, lone: list[int], labels: int
) -> tuple[float, float, float]:
    """The sharpness and the two limits of a `FittedHead`.

    A lone recording shows nothing of how its scene varies from day to day. Its held-out half
    flatters the model, so confidence is held back by the share of such labels, and the limits are
    widened by rule.
    """
    caution = 2 if lone else 1
    sharpness = USUAL_SHARPNESS
    distance, surprise = caution * LEAST_DISTANCE_LIMIT, caution * LEAST_SURPRISE_LIMIT
    if held_out:
        truth, weights = held_out.rows.truth, held_out.rows.weights()
        weights *= len(np.unique(held_out.rows.group)) / weights.sum()
        logits = closeness(held_out.distances)

        def loss(log_sharpness: float) -> float:
            logs = log_softmax(logits * np.exp(log_sharpness), axis=1)
            prior = 2 * (log_sharpness - np.log(USUAL_SHARPNESS)) ** 2
            return float(prior - weights @ logs[np.arange(len(truth)), truth])

        sharpness = float(np.exp(minimize_scalar(loss, bounds=(-2, 3)).x))
        if (fair := ~np.isin(truth, lone)).any():
            distance = max(distance, np.quantile(held_out.distances[fair].min(axis=1), 0.98))
            surprise = max(surprise, np.quantile(held_out.surprise[fair], 0.98))
    if lone:
        sharpness = min(sharpness, USUAL_SHARPNESS) / (1 + len(lone) / labels)
    return sharpness, distance, surprise


def _accuracy(held_out: _HeldOut, labels: tuple[str, ...], lone: bool) -> Accuracy:
    counts = np.zeros((len(labels), len(labels)))
    given = held_out.distances.argmin(axis=1)
    np.add.at(counts, (held_out.rows.truth, given), held_out.rows.weights())
    shares = counts / counts.sum(axis=1, keepdims=True).clip(1e-9)
    confusions = sorted(
        (
            (labels[true], labels[other], round(float(shares[true, other]), 3))
            for true, other in np.argwhere(shares >= 0.1)
            if true != other
        ),
        key=lambda confusion: -confusion[2],
    )
    split = "time, since a label has only one recording" if lone else "recording"
    value = float(shares.diagonal()[counts.any(axis=1)].mean())
    method = f"the mean of the labels, on inner splits by {split}"
    return Accuracy(value, method, lone, tuple(confusions[:10]))
