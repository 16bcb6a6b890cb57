"""The default classifier: linear discriminants, and likeness to each label by the world's measure.

It has a head for each choice of plugins and each bandwidth that it may meet. Given altered copies,
a head has one discriminant for the training microphone, one for any other, and a gate between.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Annotated

import numpy as np
from msgspec import Meta

from edged.dsp.arithmetic import Array
from edged.features.availability import is_optional
from edged.model.info import Accuracy
from edged.train.classifiers import Classifier, Fitted, Task
from edged.train.classifiers.calibration import balanced_accuracy, fit_sharpness
from edged.train.classifiers.familiarity import Landmarks, least_likeness
from edged.train.classifiers.gate import Gate
from edged.train.classifiers.headbank import FittedHead, HeadBank
from edged.train.classifiers.headgraph import to_onnx
from edged.train.classifiers.plans import FAIR_SHARE, HeadPlan, plan_heads
from edged.train.classifiers.scatter import Beliefs, Projection, Scatter, nuisances
from edged.train.classifiers.spaces import Prior, Scaling, column_slices
from edged.train.classifiers.table import CLEAN, OTHER_MICROPHONE, TONES, Table

ANY_GAIN_DB, SOME_GAIN_DB = 100.0, 5.0
"""How large a change of gain to discount. A little is enough if there is only one microphone, or if
the copies have gains of their own."""
USUAL_SHARPNESS = np.array([4.0, 16.0])
"""Of a discriminant and of likeness, if each were alone. Likeness varies less between labels."""
TRUSTED_RECORDINGS = 2.0
"""With this many recordings of each label, the two are expected to count alike."""
SHARPNESS_PULL = 2.0
"""Towards what is expected, where each held-out recording weighs 1."""


class Discriminant(Classifier, frozen=True):
    microphone_db: Annotated[float, Meta(ge=0, le=30)] = 1.5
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

    @classmethod
    def of(cls, task: Task, table: Table, microphone_db: float) -> "Trainer":
        rows, plugins = table[table.whole], task.plugins.values()
        prior = Prior.of(task.plugins, rows.x)
        scaling = prior.own_scaling(rows.x)
        gated = bool((rows.condition == OTHER_MICROPHONE).any())
        one_microphone = not gated or 2 * len(rows.lone_labels()) > len(task.labels)
        ratio = prior.scaling.scale / scaling.scale * prior.known
        beliefs = Beliefs(
            prior.factors * ratio[:, None],
            ratio**2,
            nuisances(task.plugins, microphone_db) / scaling.scale,
            np.array([is_optional(plugin) for plugin in plugins for _ in plugin.columns()]),
        )
        recorded = rows[rows.condition == CLEAN]
        shares = [
            np.isfinite(recorded.x[recorded.truth == label]).mean(axis=0)
            for label in range(len(task.labels))
        ]
        telling = np.min(shares, axis=0) >= FAIR_SHARE
        return cls(prior, scaling, beliefs, telling, gated, one_microphone)

    def train(self, table: Table, plans: Sequence[HeadPlan]) -> HeadBank:
        """The heads of `plans`, not yet calibrated."""
        landmarks = Landmarks(table, self.prior, self.beliefs.embedded, self.one_microphone)
        table = replace(table, x=self.scaling(table.x), jitter=table.jitter / self.scaling.scale)
        others = self._for_other_microphones(table, plans) if self.gated else {}
        same = table[table.condition != OTHER_MICROPHONE]
        gain_db = SOME_GAIN_DB if self.one_microphone else ANY_GAIN_DB
        heads, last_rows = [], np.zeros(0, bool)
        for plan in plans:
            rows = _reaching(same, plan.head.bandwidth_hz)
            if not np.array_equal(rows, last_rows):
                scatter, last_rows = Scatter(same[rows], self.beliefs, gain_db), rows
            experts, gate = [scatter.project(self._columns(plan))], None
            if self.gated:
                other, gate = others[plan.head.plugins]
                experts.append(other)
            views = landmarks.views(plan.columns)
            heads.append(FittedHead(experts, gate, views, least_likeness(plan.columns)))
        return HeadBank(self.scaling, landmarks, heads)

    def _for_other_microphones(
        self, table: Table, plans: Sequence[HeadPlan]
    ) -> dict[tuple[str, ...], tuple[Projection, Gate]]:
        """By plugins. The copies come in every bandwidth, so one discriminant serves them all."""
        scatter = Scatter(table[table.condition != TONES], self.beliefs, SOME_GAIN_DB)
        other = table.condition[table.whole] == OTHER_MICROPHONE
        x = np.nan_to_num(table.x[table.whole])
        found = {}
        for names, plan in _widest(plans).items():
            columns = self._columns(plan)
            gate = Gate.fit(x, other, self._gate_columns(columns), self.beliefs)
            found[names] = scatter.project(columns), gate
        return found

    def _gate_columns(self, columns: Array) -> Array:
        """A network's columns are many, and say little of the microphone that others do not."""
        plain = columns & ~self.beliefs.embedded
        return plain if plain.any() else columns

    def _columns(self, plan: HeadPlan) -> Array:
        columns = plan.columns & self.telling
        return columns if columns.any() else plan.columns


def _widest(plans: Sequence[HeadPlan]) -> dict[tuple[str, ...], HeadPlan]:
    """The first plan for each choice of plugins."""
    widest: dict[tuple[str, ...], HeadPlan] = {}
    for plan in plans:
        widest.setdefault(plan.head.plugins, plan)
    return widest


def _reaching(table: Table, tier_hz: float) -> Array:
    """The rows that are this wide in band. A label with no such recording keeps all of its rows."""
    rows = table.bandwidth_hz >= tier_hz
    served = table.truth[rows & table.whole & (table.condition == CLEAN)]
    return np.asarray(rows | ~np.isin(table.truth, served))


def _calibrate(
    trainer: Trainer, table: Table, plans: list[HeadPlan], task: Task
) -> tuple[dict[tuple[str, ...], Array], Accuracy | None]:
    """The heads' sharpness by their plugins, and the first head's accuracy, from inner splits."""
    recordings, lone = np.median(table.recordings()), table.lone_labels()
    trust = recordings / (recordings + TRUSTED_RECORDINGS)
    expected = USUAL_SHARPNESS * [trust, 1 - trust]
    widest = _widest(plans)
    sharpness = dict.fromkeys(widest, np.tile(expected, (1 + trainer.gated, 1)))
    # The held-out half of a lone recording flatters the model, so it cannot calibrate.
    tested = list(widest.values()) if len(lone) < len(task.labels) else plans[:1]
    if not (held_out := _hold_out(trainer, table, tested, task.seed)):
        return sharpness, None
    rows, evidence = held_out
    other = rows.condition == OTHER_MICROPHONE
    fair = [own & ~np.isin(rows.truth, lone) for own in (~other, other)]
    for plan, experts in zip(tested, evidence, strict=True):
        pairs = zip(experts, fair, strict=False)
        sharpness[plan.head.plugins] = np.array([_fit(*pair, rows, expected) for pair in pairs])
    clean = rows.condition == CLEAN
    given = (evidence[0, 0, clean] @ sharpness[plans[0].head.plugins][0]).argmax(axis=1)
    truth, weights = rows.truth[clean], rows.weights()[clean]
    return sharpness, balanced_accuracy(given, truth, weights, task.labels, by_time=bool(lone))


def _hold_out(
    trainer: Trainer, table: Table, plans: list[HeadPlan], seed: int
) -> tuple[Table, Array] | None:
    """The rows that inner splits test, and each head's `HeadBank.evidence` on them."""
    tested: list[Array] = []
    evidence: list[list[Array]] = []
    for train, test in table.splits(seed):
        bank = trainer.train(table[train], plans)
        in_band = _reaching(table, plans[0].head.bandwidth_hz)
        tested.append(np.flatnonzero(test & (in_band | (table.condition == OTHER_MICROPHONE))))
        x, levels = table.x[tested[-1]], table.level_dbfs[tested[-1]]
        evidence.append([bank.evidence(head, x, levels) for head in bank.heads])
    if not sum(map(len, tested)):
        return None
    return table[np.concatenate(tested)], np.concatenate(evidence, axis=2)


def _fit(evidence: Array, fair: Array, rows: Table, expected: Array) -> Array:
    """One expert's sharpness, from the `fair` rows."""
    if not fair.any():
        return expected
    weights = rows.weights()[fair]
    weights *= len(np.unique(rows.group[fair])) / weights.sum()
    truth = rows.truth[fair]
    return fit_sharpness(evidence[fair], truth, expected, weights=weights, pull=SHARPNESS_PULL)
