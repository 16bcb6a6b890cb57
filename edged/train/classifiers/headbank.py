"""The default classifier once it is fitted: its heads, and the scores that they give."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np
from scipy.special import softmax

from edged.dsp.arithmetic import Array
from edged.train.classifiers.familiarity import Landmarks, View
from edged.train.classifiers.gate import Gate
from edged.train.classifiers.scatter import Projection
from edged.train.classifiers.spaces import Scaling

NEAREST = 0.02
"""Added to each squared distance: being nearer than this proves no more."""
MOST_LIKENESS = 1.02
"""The same for likeness, whose shortfall from this is a squared distance too."""


@dataclass(frozen=True)
class FittedHead:
    """With a `gate` there are two `experts`: for the training microphone, and for any other.

    `sharpness` has a row for each, with the factors of its two kinds of evidence. Sound is
    unfamiliar under `least_likeness`.
    """

    experts: Sequence[Projection]
    gate: Gate | None
    views: list[View]
    least_likeness: float
    sharpness: Array = field(default_factory=lambda: np.ones((1, 2)))


@dataclass(frozen=True)
class HeadBank:
    scaling: Scaling
    landmarks: Landmarks
    heads: Sequence[FittedHead]

    def evidence(self, head: FittedHead, features: Array, level_dbfs: Array) -> Array:
        """Logits by distance and by likeness, shaped (experts, rows, labels, 2).

        They have Student's heavy tails: far from every label, none of them leads by much.
        """
        x = np.nan_to_num(self.scaling(features))
        distances = np.array([expert.distances(x) for expert in head.experts])
        unlikeness = MOST_LIKENESS - self.landmarks.likeness(head.views, features, level_dbfs)
        both = np.stack(np.broadcast_arrays(distances + NEAREST, unlikeness), axis=-1)
        return np.asarray(-np.log(both))

    def predict(self, inputs: Mapping[str, Array]) -> Array:
        """The probabilities that the graph should give for these inputs."""
        features, logits = inputs["features"], []
        for weight, head in zip(inputs["heads"], self.heads, strict=True):
            if weight:
                other = head.gate.openness(self.scaling(features))[0] if head.gate else 0.0
                shares = np.array([1 - other, other][: len(head.experts)])
                evidence = self.evidence(head, features, inputs["level"])[:, 0]
                logits.append(weight * np.einsum("e,elk,ek->l", shares, evidence, head.sharpness))
        return np.asarray(softmax(np.sum(logits, axis=0)))
