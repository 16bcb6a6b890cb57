"""Labels for examples of format 1, whose files do not hold them, when the index is damaged."""

from functools import cached_property
from pathlib import Path

import numpy as np

from edged.model.file import Model
from edged.model.taught import TaughtModels
from edged.teach.example import Features
from edged.teach.index import salvage_labels

_SURE = 0.95
"""A model gives the windows that it was trained on nearly all of its score."""


class Recovery:
    def __init__(self, index_path: Path) -> None:
        self._path = index_path

    def label(self, number: int, features: Features) -> str | None:
        """From what is left of the index, or else from the model that learned the example."""
        return self._salvaged.get(number) or self._recognise(features)

    @cached_property
    def _salvaged(self) -> dict[int, str]:
        return salvage_labels(self._path)

    @cached_property
    def _model(self) -> Model | None:
        return TaughtModels(self._path.parent).model

    def _recognise(self, features: Features) -> str | None:
        model = self._model
        if model is None or any(
            features.plugins.get(k) != r for k, r in model.info.plugins.items()
        ):
            return None
        windows = [w for w in features.windows() if w.seconds >= features.window_seconds]
        scores = [score for window in windows if (score := model.score(window))]
        if not scores or np.median([score.novelty for score in scores]) > 1:
            return None
        mean = np.mean([score.probabilities for score in scores], axis=0)
        return model.info.labels[int(mean.argmax())] if mean.max() >= _SURE else None
