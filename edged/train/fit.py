"""From labelled clips to the bytes of a model file."""

import hashlib
import math
from collections.abc import Sequence
from dataclasses import replace

import msgspec
import numpy as np
import onnx

from edged import __version__
from edged.analysers.scene.decision import whole_windows
from edged.base.step import STEP_SECONDS
from edged.dsp.probe import Signal
from edged.errors import EdgedError
from edged.features import registry
from edged.features.pipeline import Window, check_plugin_errors
from edged.features.recipes import Recipe
from edged.model.file import TOLERANCE, Graph
from edged.model.info import (
    BLANK_CHECKSUM,
    CHECKSUM_KEY,
    FORMAT,
    FORMAT_KEY,
    INFO_KEY,
    TRAINER,
    Head,
    ModelInfo,
    SelfTest,
)
from edged.plugin import Plugin
from edged.train import classifiers
from edged.train.classifiers import Classifier, Fitted, Task
from edged.train.examples import Clip

SILENCE_MARGIN_DB = 25.0
_CHECKED_WINDOWS = 24
_QUIETEST_SHARE = 0.01
_BANDWIDTH_MARGIN = 0.8


def usable_plugins(clips: Sequence[Clip], plugins: dict[str, Plugin]) -> dict[str, Plugin]:
    """`plugins`, less the stereo ones unless most windows of every label have their features."""
    spatial = {name for name, plugin in plugins.items() if plugin.input().needs_stereo}
    stereo: dict[str, list[bool]] = {}
    for clip in clips:
        heard = (window for window in clip.windows if window.signal.has_sound)
        stereo.setdefault(clip.label, []).extend(spatial <= w.summaries.keys() for w in heard)
    flat = sorted(label for label, flags in stereo.items() if 2 * sum(flags) <= len(flags))
    usable = {name: plugin for name, plugin in plugins.items() if not (flat and name in spatial)}
    if not usable:
        raise EdgedError(
            f'{", ".join(plugins)} needs true stereo, but the audio of "{flat[0]}" is mono, '
            "duplicated or has a dead channel. Add another plugin, or record in stereo."
        )
    return usable


def fit(
    clips: Sequence[Clip],
    recipe: Recipe,
    *,
    seed: int = 0,
    classifier: Classifier | None = None,
    grouped: bool = True,
) -> bytes:
    """Train `classifier`, or else the recipe's, and check that the export gives the same answers.

    The model records the classifier's accuracy on its inner splits. That is optimistic unless the
    clips are truly `grouped` by recording.
    """
    classifier = classifier or classifiers.create(recipe.classifier)
    task = _task(clips, recipe, seed)
    if classifier.per_frame and len(task.plugins) > 1:
        raise EdgedError(f'the recipe "{recipe.name}" scores frames, so it takes just one plugin.')
    fitted = classifier.fit(task)
    windows = [window for clip in task.clips for window in clip.windows]
    heads = fitted.heads or (Head(tuple(task.plugins), _needed_bandwidth(task, windows)),)
    # A model that has only heard short clips must not be given longer windows.
    longest = STEP_SECONDS * math.ceil(max(window.seconds for window in windows) / STEP_SECONDS)
    signals: dict[str, list[Signal]] = {label: [] for label in task.labels}
    for clip in task.clips:
        signals[clip.label] += [w.signal for w in whole_windows(clip.windows, task.window_seconds)]
    accuracy = fitted.accuracy
    if accuracy and not (grouped or accuracy.optimistic):
        method = f"{accuracy.method}, taking each file for one since DATA gives no groups"
        accuracy = msgspec.structs.replace(accuracy, method=method, optimistic=True)
    levels = [window.signal.level_dbfs for window in windows]
    info = ModelInfo(
        recipe=recipe.name,
        labels=task.labels,
        plugins={name: registry.record(plugin) for name, plugin in task.plugins.items()},
        widths={
            name: len(plugin.frame_columns() if classifier.per_frame else plugin.columns())
            for name, plugin in task.plugins.items()
        },
        heads=heads,
        window_seconds=min(recipe.window_seconds, longest),
        per_frame=classifier.per_frame,
        min_confidence=fitted.min_confidence,
        silence_dbfs=round(float(np.quantile(levels, _QUIETEST_SHARE)) - SILENCE_MARGIN_DB, 1),
        # A little under what is usual for the label: a hum is narrow by nature.
        label_bandwidth_hz=tuple(
            _BANDWIDTH_MARGIN * float(np.median([s.bandwidth_hz for s in own]))
            for own in signals.values()
        ),
        trainer=TRAINER,
        accuracy=accuracy,
        trained_on=tuple(sorted({clip.digest for clip in task.clips if clip.digest})),
    )
    altered = [w for clip in task.clips for copy in clip.copies for w in copy.windows]
    self_test = _check(fitted, info, [*_some(windows), *_some(altered if fitted.heads else [])])
    info = msgspec.structs.replace(info, self_test=self_test)
    graph = fitted.graph
    graph.graph.name, graph.producer_name, graph.producer_version = "scene", "edged", __version__
    metadata = {FORMAT_KEY: str(FORMAT), INFO_KEY: msgspec.json.encode(info).decode()}
    onnx.helper.set_model_props(graph, metadata | {CHECKSUM_KEY: BLANK_CHECKSUM})
    content: bytes = graph.SerializeToString(deterministic=True)
    checksum = hashlib.sha256(content).hexdigest()
    return checksum.encode().join(content.rsplit(BLANK_CHECKSUM.encode(), 1))


def _task(clips: Sequence[Clip], recipe: Recipe, seed: int) -> Task:
    labels = tuple(sorted({clip.label for clip in clips}))
    if len(labels) < 2:
        raise EdgedError(f'training needs two labels or more, and found only "{"".join(labels)}".')
    check_plugin_errors(window for clip in clips for window in clip.windows)
    heard = [
        replace(clip, windows=windows)
        for clip in clips
        if (windows := [w for w in clip.windows if w.signal.has_sound])
    ]
    for label in set(labels) - {clip.label for clip in heard}:
        raise EdgedError(f'the label "{label}" has no audio, or only zeros.')
    return Task(heard, labels, usable_plugins(heard, recipe.plugins), recipe.window_seconds, seed)


def _needed_bandwidth(task: Task, windows: Sequence[Window]) -> float:
    """For a graph with one head: nearly all that its plugins read and its training audio had."""
    read = max(column.top_hz for plugin in task.plugins.values() for column in plugin.columns())
    return _BANDWIDTH_MARGIN * min(
        read, float(np.quantile([w.signal.bandwidth_hz for w in windows], 0.25))
    )


def _some(windows: Sequence[Window]) -> Sequence[Window]:
    return windows[:: max(len(windows) // _CHECKED_WINDOWS, 1)]


def _check(fitted: Fitted, info: ModelInfo, windows: Sequence[Window]) -> SelfTest:
    """Compare ONNX with the classifier on windows from all over the data, and keep one as a test.

    The least confident is kept, because its probabilities move most if a weight is damaged.
    """
    graph = Graph(fitted.graph.SerializeToString())
    cases = []
    for window in windows:
        if inputs := info.inputs(window):
            expected = fitted.predict(inputs)
            gap = np.abs(graph.run(inputs).probabilities - expected).max()
            if not gap <= TOLERANCE:
                raise EdgedError(
                    f"the ONNX export differs from the classifier by {gap:.2g} in a probability, "
                    "so no model was written."
                )
            cases.append((inputs, expected))
    inputs, expected = min(cases, key=lambda case: case[1].max())
    return SelfTest({name: values.tolist() for name, values in inputs.items()}, expected.tolist())
