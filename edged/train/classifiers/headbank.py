"""The default classifier once it is fitted: its heads, and the scores that they give."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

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
LIKENESS_GAIN = 4.0
"""Likeness varies less between labels than a discriminant's distances do."""


@dataclass(frozen=True)
class FittedHead:
    """With a `gate` there are two `experts`: for the training microphone, and for any other.

    `sharpness` calibrates the probabilities of each. Sound is unfamiliar under `least_likeness`.
    """

    experts: Sequence[Projection]
    gate: Gate | None
    views: list[View]
    least_likeness: float
    sharpness: Sequence[float] = ()


@dataclass(frozen=True)
class HeadBank:
    """`trust` is the discriminants' share in the scores. The rest is that of likeness."""

    scaling: Scaling
    landmarks: Landmarks
    heads: Sequence[FittedHead]
    trust: float

    def evidence(self, head: FittedHead, features: Array, level_dbfs: Array) -> Array:
        """Logits before calibration, shaped (experts, rows, labels).

        They have Student's heavy tails: far from every label, none of them leads by much.
        """
        x = np.nan_to_num(self.scaling(features))
        distances = np.array([expert.distances(x) for expert in head.experts])
        unlikeness = MOST_LIKENESS - self.landmarks.likeness(head.views, features, level_dbfs)
        by_likeness = (1 - self.trust) * LIKENESS_GAIN * np.log(unlikeness)
        return np.asarray(-self.trust * np.log(distances + NEAREST) - by_likeness)

    def predict(self, inputs: Mapping[str, Array]) -> Array:
        """The probabilities that the graph should give for these inputs."""
        features, logits = inputs["features"], []
        for weight, head in zip(inputs["heads"], self.heads, strict=True):
            if weight:
                other = head.gate.openness(self.scaling(features))[0] if head.gate else 0.0
                shares = np.array([1 - other, other][: len(head.experts)]) * head.sharpness
                logits.append(
                    weight * shares @ self.evidence(head, features, inputs["level"])[:, 0]
                )
        return np.asarray(softmax(np.sum(logits, axis=0)))
