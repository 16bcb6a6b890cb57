"""A store of taught examples as training data."""

import logging
import math
from collections import Counter
from dataclasses import replace
from pathlib import Path

from edged.errors import EdgedError
from edged.features import registry
from edged.features.recipes import Recipe
from edged.teach.store import FOLDER, INDEX, READY_SECONDS, Store
from edged.train.examples import Clip

log = logging.getLogger(__name__)

MAX_WINDOWS = 1500
"""Bounds the trainer's memory. Windows overlap fivefold, so thinning a long store loses little."""


def _folder(path: Path) -> Path | None:
    for folder in (path, path / FOLDER):
        if (folder / INDEX).is_file() and any(folder.glob("example-*.msgpack")):
            return folder
    return None


def is_store(path: Path) -> bool:
    """Whether `path` is a store, or a state folder that holds one."""
    return _folder(path) is not None


def load(path: Path, recipe: Recipe) -> tuple[list[Clip], Recipe]:
    """A clip and a group per example, and `recipe` with the plugins that all of them have."""
    store = Store(_folder(path) or path)
    examples = store.index.ready()
    if not examples:
        raise EdgedError(
            f"{path}: training needs two labels with {READY_SECONDS} s each. Teach some more."
        )
    for label in sorted(store.index.seconds().keys() - {example.label for example in examples}):
        log.warning('"%s" is left out: it has less than %d s.', label, READY_SECONDS)
    features = [store.features(example) for example in examples]
    first = features[0]
    kept = {
        name: registry.restore(record)
        for name, record in first.plugins.items()
        if all(other.plugins.get(name) == record for other in features)
    }
    # The default recipe may have changed since the teaching. Any other means what it says.
    plugins = {
        name: kept[name]
        for name, plugin in recipe.plugins.items()
        if name in kept and (recipe.name == "default" or kept[name] == plugin)
    }
    if not plugins or (recipe.name != "default" and plugins != recipe.plugins):
        raise EdgedError(
            f"{path}: taught examples hold no audio, only the default recipe's summaries of "
            f"{', '.join(kept)}. Train on those, or on recordings."
        )
    for name in recipe.plugins.keys() - plugins:
        log.warning('The plugin "%s" is left out: not every example has it.', name)
    clips = [
        Clip(example.label, f"example {example.id}", one.windows())
        for example, one in zip(examples, features, strict=True)
    ]
    return _thinned(clips), replace(recipe, plugins=plugins, window_seconds=first.window_seconds)


def _thinned(clips: list[Clip]) -> list[Clip]:
    """Only labels with more than their share lose windows, and each clip keeps its last."""
    counts = Counter(clip.label for clip in clips for _ in clip.windows)
    if counts.total() <= MAX_WINDOWS:
        return clips
    strides = {label: math.ceil(n * len(counts) / MAX_WINDOWS) for label, n in counts.items()}
    return [replace(clip, windows=clip.windows[:: -strides[clip.label]][::-1]) for clip in clips]
