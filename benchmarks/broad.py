"""The starter's classifier: three linear opinions, summed.

An hour of recordings teaches too little of six kinds of place. So one opinion is not
trained at all: it is the mean of the backbone's classes that belong to each label. The other two
are discriminants, on all of the backbone's classes and on the other plugins.
"""

from dataclasses import replace

import numpy as np

from edged.dsp.arithmetic import Array
from edged.model.backbone.layout import class_names
from edged.train.classifiers import Classifier, Fitted, Task
from edged.train.classifiers.calibration import fit_sharpness
from edged.train.classifiers.familiarity import Landmarks, least_likeness
from edged.train.classifiers.headbank import FittedHead, HeadBank
from edged.train.classifiers.headgraph import to_onnx
from edged.train.classifiers.plans import HeadPlan, plan_heads
from edged.train.classifiers.scatter import Projection, stored_form
from edged.train.classifiers.spaces import Prior, column_slices
from edged.train.classifiers.table import Table

CLASSES = {
    "crowd": "Hubbub, speech noise, speech babble; Crowd; Chatter; Inside, public space; "
    "Dishes, pots, and pans; Cutlery, silverware; Cash register",
    "nature": "Bird; Bird vocalization, bird call, bird song; Chirp, tweet; Crow; Insect; Wind; "
    "Outside, rural or natural; Environmental noise; Rustling leaves; Rustle; Wild animals",
    "quiet_room": "Inside, small room; Computer keyboard; Typing; Writing; Door; Tick; Silence; "
    "Drawer open or close; Cupboard open or close; Mechanical fan",
    "street": "Traffic noise, roadway noise; Outside, urban or manmade; Car passing by; Truck; "
    "Motor vehicle (road); Vehicle horn, car horn, honking",
    "vehicle": "Vehicle; Train; Rail transport; Railroad car, train wagon; Bus; Car; Aircraft; "
    "Subway, metro, underground; Rumble; Engine; Field recording",
    "water": "Water; Ocean; Waves, surf; Rain; Stream; Rain on surface; Slosh",
}
OWN_WEIGHT = 0.2
"""Beside 1 for each of the backbone's opinions, which carry over better between recorders."""
CLASS_SHRINKAGE, OWN_SHRINKAGE = 2.0, 0.1
LONE_SHRINKAGE = 0.3
"""Of the other plugins' opinion where it stands alone, without the backbone."""
LONE_WATER_GAIN = 1.5
"""Water was learned from 75 recordings, and most labels from under 8. One sharpness for all would
leave that opinion as unsure of plain rain as it rightly is of the others."""
PLACED_SHARE = 0.75
"""Of each label's weight, that of the recordings in generated surroundings."""
LIKENESS_LEEWAY = 0.25
"""Its labels are broad, and it has never heard the user's microphone."""
MIN_CONFIDENCE = 0.7
_SPREAD = 0.2
"""Of the summed opinions, where the labels' prototypes are unit vectors."""
_USUAL_SHARPNESS = np.array([3.0])


class Broad(Classifier, frozen=True):
    """The last `placed` clips of a task are those in generated surroundings."""

    placed: int

    def fit(self, task: Task) -> Fitted:
        table = Table.of(task)
        is_placed = np.zeros(len(table.truth), bool)
        ends = np.cumsum([len(clip.windows) for clip in task.clips])
        is_placed[ends[-self.placed - 1] : ends[-1]] = True
        plans = plan_heads(task.plugins, table, lowest_hz=0)
        table, is_placed = table[table.whole], is_placed[table.whole]
        weights = _balanced(table, is_placed)
        prior = Prior.of(task.plugins, table.x)
        scaling = replace(prior.own_scaling(table.x), mean=(weights @ table.x).astype(np.float32))
        names = [column.name for plugin in task.plugins.values() for column in plugin.columns()]
        logits = np.char.startswith(names, "logit.")
        embedded = logits | np.char.startswith(names, "inner.")
        landmarks = Landmarks(table, prior, embedded, one_microphone=False)
        bank = HeadBank(scaling, landmarks, [])
        x = scaling(table.x)

        def head(plan: HeadPlan, rows: Array) -> FittedHead:
            data = x[rows], table.truth[rows], weights[rows] / weights[rows].sum()
            opinions, alone = [], not plan.columns[logits].any()
            if (own := plan.columns & ~embedded).any():
                shrinkage = LONE_SHRINKAGE if alone else OWN_SHRINKAGE
                opinions.append(OWN_WEIGHT * _discriminant(*data, own, shrinkage))
            if not alone:
                opinions.append(_discriminant(*data, logits, CLASS_SHRINKAGE))
                opinions.append(_by_classes(data[0], data[2], logits, scaling.scale))
            least = least_likeness(plan.columns) - LIKENESS_LEEWAY
            expert = _projection(sum(opinions), data[0], LONE_WATER_GAIN if alone else 1)
            return FittedHead([expert], None, landmarks.views(plan.columns), least)

        heads, splits = [], list(table.splits(task.seed))
        tested = np.concatenate([np.flatnonzero(test) for _, test in splits])
        for plan in plans:
            evidence = [
                bank.evidence(head(plan, train), table.x[test], table.level_dbfs[test])[0, ..., :1]
                for train, test in splits
            ]
            sharpness = fit_sharpness(
                np.concatenate(evidence),
                table.truth[tested],
                _USUAL_SHARPNESS,
                weights=weights[tested] * len(tested),
            )
            heads.append(replace(head(plan, table.whole), sharpness=np.array([[*sharpness, 0]])))
        bank = replace(bank, heads=heads)
        graph = to_onnx(bank, column_slices(task.plugins))
        return Fitted(graph, bank.predict, tuple(plan.head for plan in plans), MIN_CONFIDENCE)


def _balanced(table: Table, is_placed: Array) -> Array:
    weights = np.where(is_placed, 1, table.weights())
    parts = 2 * table.truth + is_placed
    weights *= (
        np.where(is_placed, PLACED_SHARE, 1 - PLACED_SHARE) / np.bincount(parts, weights)[parts]
    )
    return weights / weights.sum()


def _scores(opinion: Array, x: Array) -> Array:
    """An opinion has a row of weights for each column, and a last row of offsets."""
    return x @ opinion[:-1] + opinion[-1]


def _discriminant(
    x: Array, truth: Array, weights: Array, columns: Array, shrinkage: float
) -> Array:
    members = (truth == np.arange(len(CLASSES))[:, None]) * weights
    means = members @ x[:, columns] / members.sum(axis=1, keepdims=True)
    residuals = ((x[:, columns] - means[truth]) * np.sqrt(weights)[:, None]).astype(np.float32)
    axes = np.linalg.solve(residuals.T @ residuals + shrinkage * np.eye(columns.sum()), means.T)
    offsets = -np.vecdot(means, axes.T) / 2
    opinion = np.zeros((len(columns) + 1, len(CLASSES)))
    opinion[np.append(columns, True)] = np.vstack([axes, offsets])
    return opinion / (means @ axes + offsets).std()


def _by_classes(x: Array, weights: Array, logits: Array, scale: Array) -> Array:
    """Each class counts by its lead over the mean of all classes, standardised."""
    table = np.zeros((len(class_names()), len(CLASSES)))
    for label, names in enumerate(CLASSES.values()):
        table[[class_names().index(name) for name in names.split("; ")], label] = 1
    to_leads = scale[logits, None] * (np.eye(len(table)) - 1 / len(table))
    leads = x[:, logits] @ to_leads.astype(np.float32)
    leads -= weights @ leads
    table /= np.sqrt(weights @ leads**2)[:, None]
    table /= np.sqrt(weights @ (leads @ table) ** 2)
    opinion = np.zeros((len(logits) + 1, len(CLASSES)))
    opinion[:-1][logits] = to_leads @ table
    opinion[-1] = -weights @ _scores(opinion, x)
    return opinion


def _projection(opinion: Array, x: Array, water_gain: float) -> Projection:
    """The same ranking as a distance: the label with the highest score is the nearest."""
    opinion = opinion - opinion.mean(axis=1, keepdims=True)
    opinion *= _SPREAD / _scores(opinion, x).std()
    opinion[:, list(CLASSES).index("water")] *= water_gain
    prototypes = np.eye(len(CLASSES)) - opinion[-1]
    return Projection(stored_form(opinion[:-1]), stored_form(prototypes[:, None]))
