"""The default classifier: linear discriminants, and likeness to each label by the world's measure.

It has a head for each choice of plugins and each bandwidth that it may meet. Given altered copies,
a head has one discriminant for the training microphone, one for any other, and a gate between.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import groupby
from typing import Annotated

import numpy as np
from msgspec import Meta

from edged.dsp.arithmetic import Array
from edged.features.availability import is_optional
from edged.model.info import Accuracy
from edged.train.classifiers import Classifier, Fitted, Task
from edged.train.classifiers.calibration import balanced_accuracy, fit_sharpness
from edged.train.classifiers.familiarity import Landmarks, least_likeness
from edged.train.classifiers.gate import Gate, microphone_moves
from edged.train.classifiers.headbank import FittedHead, HeadBank
from edged.train.classifiers.headgraph import to_onnx
from edged.train.classifiers.plans import FAIR_SHARE, HeadPlan, plan_heads
from edged.train.classifiers.scatter import Beliefs, Scatter, nuisances
from edged.train.classifiers.spaces import Prior, Scaling, column_slices
from edged.train.classifiers.table import CLEAN, OTHER_MICROPHONE, TONES, Table

GAIN_DB = 100.0
STEADY_GAIN_DB = 3.0
"""How large a change of gain to discount: any at all, or a little if there is one microphone."""
TRUSTED_RECORDINGS = 2.0
"""With this many recordings of each label, the discriminants count for as much as likeness."""
USUAL_SHARPNESS = 4.0
SHARPNESS_PULL = 2.0
"""Towards the usual sharpness, where each held-out recording weighs 1."""


class Discriminant(Classifier, frozen=True):
    microphone_db: Annotated[float, Meta(ge=0, le=30)] = 2.5
    """How large a change of frequency response to discount."""
    lowest_hz: Annotated[float, Meta(ge=0, le=2000)] = 0.0
    """Columns that end below this are left out."""
    min_confidence: Annotated[float, Meta(ge=0, le=1)] = 0.65
    altered_copies: bool = True
    """Whether recordings are also trained on as other microphones would have heard them."""

    def fit(self, task: Task) -> Fitted:
        table = Table.of(task)
        plans = plan_heads(task.plugins, table, self.lowest_hz)
        trainer = Trainer.of(task, table, self.microphone_db)
        sharpness, accuracy = _calibrate(trainer, table, plans, task)
        bank = trainer.train(table, plans)
        heads = [
            replace(head, sharpness=sharpness[plan.head.plugins])
            for head, plan in zip(bank.heads, plans, strict=True)
        ]
        bank = replace(bank, heads=heads)
        graph = to_onnx(bank, column_slices(task.plugins))
        layout = tuple(plan.head for plan in plans)
        return Fitted(graph, bank.predict, layout, self.min_confidence, accuracy)


@dataclass(frozen=True)
class Trainer:
    """What is settled once for all of the data, so that each inner split trains the same way.

    `telling` marks the columns that every label has enough of. `one_microphone` means that the
    audio says nothing of other set-ups, so that its level is evidence too.
    """

    prior: Prior
    scaling: Scaling
    beliefs: Beliefs
    telling: Array
    gated: bool
    one_microphone: bool
    trust: float

    @classmethod
    def of(cls, task: Task, table: Table, microphone_db: float) -> "Trainer":
        rows, plugins = table[table.whole], task.plugins.values()
        prior = Prior.of(task.plugins, rows.x)
        scaling = prior.own_scaling(rows.x)
        gated = bool((rows.condition == OTHER_MICROPHONE).any())
        one_microphone = not gated or bool(rows.lone_labels())
        gain_db = STEADY_GAIN_DB if one_microphone else GAIN_DB
        ratio = prior.scaling.scale / scaling.scale * prior.known
        beliefs = Beliefs(
            prior.factors * ratio[:, None],
            ratio**2,
            nuisances(task.plugins, gain_db, microphone_db) / scaling.scale,
            np.array([is_optional(plugin) for plugin in plugins for _ in plugin.columns()]),
        )
        recorded = rows[rows.condition == CLEAN]
        shares = [
            np.isfinite(recorded.x[recorded.truth == label]).mean(axis=0)
            for label in range(len(task.labels))
        ]
        recordings = float(np.median(rows.recordings()))
        trust = recordings / (recordings + TRUSTED_RECORDINGS)
        telling = np.min(shares, axis=0) >= FAIR_SHARE
        return cls(prior, scaling, beliefs, telling, gated, one_microphone, trust)

    def train(self, table: Table, plans: Sequence[HeadPlan]) -> HeadBank:
        """The heads of `plans`, not yet calibrated."""
        landmarks = Landmarks(table, self.prior, self.beliefs.embedded, self.one_microphone)
        table = replace(table, x=self.scaling(table.x), jitter=table.jitter / self.scaling.scale)
        heads = []
        for tier, own in groupby(plans, lambda plan: plan.head.bandwidth_hz):
            heads += self._tier(table[_reaching(table, tier)], list(own), landmarks)
        return HeadBank(self.scaling, landmarks, heads, self.trust)

    def _tier(self, table: Table, plans: list[HeadPlan], landmarks: Landmarks) -> list[FittedHead]:
        other = table.condition == OTHER_MICROPHONE
        same = Scatter(table[~other], self.beliefs)
        labels, targets = len(same.means), same.contrasts()
        if self.gated:
            any_microphone = Scatter(table[table.condition != TONES], self.beliefs)
            residuals = np.nan_to_num(table.x[other] - same.means[table.truth[other]])
            targets = np.vstack([targets, microphone_moves(residuals.astype(np.float32))])
            recorded = np.nan_to_num(table.x[table.whole & ~other])
        heads = []
        for plan in plans:
            columns = plan.columns & self.telling
            columns = columns if columns.any() else plan.columns
            directions = same.solve(columns, targets)
            experts, gate = [same.project(directions[:, :labels])], None
            if self.gated:
                gate = Gate.fit(directions[:, labels:], recorded)
                directions = any_microphone.solve(columns, any_microphone.contrasts())
                experts.append(any_microphone.project(directions))
            views = landmarks.views(plan.columns)
            heads.append(FittedHead(experts, gate, views, least_likeness(plan.columns)))
        return heads


def _reaching(table: Table, tier_hz: float) -> Array:
    """The rows that are this wide in band. A label with no such recording keeps all of its rows."""
    rows = table.bandwidth_hz >= tier_hz
    served = table.truth[rows & table.whole & (table.condition == CLEAN)]
    return np.asarray(rows | ~np.isin(table.truth, served))


def _calibrate(
    trainer: Trainer, table: Table, plans: list[HeadPlan], task: Task
) -> tuple[dict[tuple[str, ...], list[float]], Accuracy | None]:
    """Each expert's sharpness by its head's plugins, and the first head's accuracy.

    Both come from inner splits, on the widest head of each choice of plugins.
    """
    widest: dict[tuple[str, ...], HeadPlan] = {}
    for plan in plans:
        widest.setdefault(plan.head.plugins, plan)
    tested: list[Array] = []
    evidence: list[list[Array]] = []
    for train, test in table.splits(task.seed):
        bank = trainer.train(table[train], list(widest.values()))
        tested.append(np.flatnonzero(test & _reaching(table, plans[0].head.bandwidth_hz)))
        x, levels = table.x[tested[-1]], table.level_dbfs[tested[-1]]
        evidence.append([bank.evidence(head, x, levels) for head in bank.heads])
    if not sum(map(len, tested)):
        return {names: [USUAL_SHARPNESS] * (1 + trainer.gated) for names in widest}, None
    rows = table[np.concatenate(tested)]
    by_head: Array = np.concatenate(evidence, axis=2)
    lone, clean = table.lone_labels(), rows.condition == CLEAN
    conditions = [clean, rows.condition == OTHER_MICROPHONE]
    sharpness = {
        names: [
            _sharpness(scores, rows, own & ~np.isin(rows.truth, lone))
            for scores, own in zip(experts, conditions, strict=False)
        ]
        for names, experts in zip(widest, by_head, strict=True)
    }
    given, weights = by_head[0, 0, clean].argmax(axis=1), rows.weights()[clean]
    accuracy = balanced_accuracy(given, rows.truth[clean], weights, task.labels, by_time=bool(lone))
    return sharpness, accuracy


def _sharpness(scores: Array, rows: Table, fair: Array) -> float:
    """From the `fair` rows. The held-out half of a lone recording is not: it flatters the model."""
    if not fair.any():
        return USUAL_SHARPNESS
    weights = rows.weights()[fair]
    weights *= len(np.unique(rows.group[fair])) / weights.sum()
    return fit_sharpness(
        scores[fair], rows.truth[fair], USUAL_SHARPNESS, weights=weights, pull=SHARPNESS_PULL
    )
