"""Features for your own code, and your own scikit-learn classifier as a model.

data = api.load("recordings")
forest = RandomForestClassifier().fit(data.x, data.y)
api.save(forest, data, "forest.onnx")
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from sklearn.base import clone
from sklearn.calibration import CalibratedClassifierCV
from sklearn.model_selection import PredefinedSplit
from sklearn.pipeline import Pipeline

from edged.archive.arguments import PathLike, Plugins, as_path, chosen_recipe
from edged.base.files import write_atomically
from edged.dsp.arithmetic import Array
from edged.errors import EdgedError
from edged.features.pipeline import check_plugin_errors
from edged.features.recipes import Recipe
from edged.plugin import Plugin
from edged.train.classifiers import Classifier, Fitted, Task
from edged.train.classifiers.perlabel import convert
from edged.train.corpus import load_training
from edged.train.evaluation import cross_validate
from edged.train.examples import Clip, summaries
from edged.train.extract import Extractor, Recording
from edged.train.fit import fit as fit_clips
from edged.train.fit import usable_plugins
from edged.train.folds import group_folds
from edged.train.metrics import Summary, summarise

__all__ = ["Dataset", "Features", "evaluate", "features", "fit", "load", "save"]

_CALIBRATION_FOLDS = 3


@dataclass(frozen=True)
class Features:
    """`x` is float32, shaped (windows, columns). `times` are the windows' ends in seconds."""

    x: Array
    columns: list[str]
    times: Array


@dataclass(frozen=True)
class Dataset:
    """A row of `x` per window, with its label in `y` and its recording in `groups`."""

    x: Array
    y: Array
    groups: Array
    columns: list[str]
    recipe: Recipe
    clips: list[Recording]


def features(
    path: PathLike, plugins: Plugins | None = None, *, recipe: PathLike | Recipe = "default"
) -> Features:
    """The features of one recording. Pass `recipe=data.recipe` for the columns of a `Dataset`."""
    chosen = _recipe(recipe, plugins)
    extractor = Extractor(chosen.plugins, chosen.window_seconds)
    windows = extractor.features(as_path(path, "path")).windows
    clip = Clip(str(path), "", windows)
    usable = usable_plugins([clip], chosen.plugins)
    x, _, _ = _rows([clip], usable)
    times = np.array([w.end for w in windows if usable.keys() <= w.summaries.keys()])
    return Features(x, _columns(usable), times)


def load(
    data: PathLike, plugins: Plugins | None = None, *, recipe: PathLike | Recipe = "default"
) -> Dataset:
    """The features of DATA, in any form that `edged-train` takes."""
    corpus, chosen = load_training(as_path(data, "data"), _recipe(recipe, plugins))
    corpus.log()
    chosen = replace(chosen, plugins=usable_plugins(corpus.clips, chosen.plugins))
    x, y, groups = _rows(corpus.clips, chosen.plugins)
    return Dataset(x, y, groups, _columns(chosen.plugins), chosen, corpus.clips)


def evaluate(estimator: Any, data: Dataset, *, seed: int = 0) -> Summary:
    """Cross-validate copies of `estimator` as `edged-train evaluate` does, through ONNX."""
    own = _Own(estimator=estimator, refit=True)
    return summarise(cross_validate(data.clips, data.recipe, seed=seed, classifier=own))


def save(estimator: Any, data: Dataset, path: PathLike) -> None:
    """Write a classifier that was fitted on rows of `data` as a model for `edged run`."""
    own = _Own(estimator=estimator, refit=False)
    _write(as_path(path, "path"), fit_clips(data.clips, data.recipe, classifier=own))


def fit(
    data: PathLike,
    out: PathLike,
    plugins: Plugins | None = None,
    *,
    recipe: PathLike | Recipe = "default",
) -> Path:
    """Train the recipe's own classifier on DATA, as `edged-train fit` does, and write the model."""
    path = as_path(out, "out")
    corpus, chosen = load_training(as_path(data, "data"), chosen_recipe(recipe, plugins))
    corpus.log()
    grouped = all(clip.entry.group for clip in corpus.clips)
    _write(path, fit_clips(corpus.clips, chosen, grouped=grouped))
    return path


def _write(path: Path, content: bytes) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    write_atomically(path, content)


def _recipe(recipe: PathLike | Recipe, plugins: Plugins | None) -> Recipe:
    """For a classifier of the caller's, which takes the summaries of the recordings as they are."""
    return replace(chosen_recipe(recipe, plugins), classifier={"altered_copies": False})


def _columns(plugins: Mapping[str, Plugin]) -> list[str]:
    return [f"{name}.{column.name}" for name in plugins for column in plugins[name].columns()]


def _rows(clips: Sequence[Clip], plugins: Mapping[str, Plugin]) -> tuple[Array, Array, Array]:
    """Features, labels and groups of the windows that have every plugin."""
    rows = [(c, w) for c in clips for w in c.windows if plugins.keys() <= w.summaries.keys()]
    check_plugin_errors(window for clip in clips for window in clip.windows)
    x = summaries([window for _, window in rows], list(plugins))
    return x, np.array([c.label for c, _ in rows]), np.array([c.group for c, _ in rows])


class _Own(Classifier, frozen=True):
    estimator: Any
    refit: bool

    def fit(self, task: Task) -> Fitted:
        x, y, groups = _rows(task.clips, task.plugins)
        estimator = clone(self.estimator).fit(x, y) if self.refit else self.estimator
        estimator = getattr(estimator, "best_estimator_", estimator)
        if (
            list(getattr(estimator, "classes_", ())) != list(task.labels)
            or estimator.n_features_in_ != x.shape[1]
        ):
            raise EdgedError(
                "the classifier is not fitted on this data's columns and labels. "
                "Call its fit(data.x, data.y) first."
            )
        if not hasattr(estimator, "predict_proba"):
            estimator = _calibrated(estimator, x, y, groups).fit(x, y)
        graph = _convert(estimator, x.shape[1])
        return Fitted(graph, lambda inputs: estimator.predict_proba(inputs["features"])[0])


def _calibrated(estimator: Any, x: Array, y: Array, groups: Array) -> Any:
    """A copy whose scores become probabilities, through a sigmoid fitted on held-out rows."""
    if isinstance(estimator, Pipeline):
        *first, (name, last) = clone(estimator).steps
        return Pipeline([*first, (name, _calibrated(last, x, y, groups))])
    folds: Any = _CALIBRATION_FOLDS
    if all(len(set(groups[y == label])) >= folds for label in set(y)):
        folds = PredefinedSplit(group_folds(y, groups, folds, seed=0))
    return CalibratedClassifierCV(clone(estimator), method="sigmoid", cv=folds, ensemble=False)


def _convert(estimator: Any, columns: int) -> onnx.ModelProto:
    try:
        return convert(estimator, columns, {"zipmap": False})
    except (RuntimeError, NameError, ValueError) as error:
        raise EdgedError(f"skl2onnx cannot convert this classifier: {error}") from error
