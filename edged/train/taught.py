"""Stores of taught examples as training data."""

import logging
import math
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from edged.errors import EdgedError
from edged.features import registry
from edged.features.availability import is_optional
from edged.features.recipes import Recipe
from edged.features.registry import PluginRecord
from edged.plugin import Plugin
from edged.teach.store import FOLDER, READY_SECONDS, Example, Features, Store
from edged.train.examples import Clip

log = logging.getLogger(__name__)

MAX_WINDOWS = 1500
"""Bounds the trainer's memory. Windows overlap fivefold, so thinning a long store loses little."""

_Lesson = tuple[Example, Features]


def _folder(path: Path) -> Path | None:
    return next((f for f in (path, path / FOLDER) if any(f.glob("example-*.msgpack"))), None)


def is_store(path: Path) -> bool:
    """Whether `path` is a store, or a state folder that holds one."""
    return _folder(path) is not None


def load(path: Path, recipe: Recipe) -> tuple[list[Clip], Recipe]:
    """`load_stores` for a store that is all of the training data."""
    (clips,), recipe = load_stores([path], recipe)
    return clips, recipe


def load_stores(
    paths: Sequence[Path], recipe: Recipe, *, alone: bool = True
) -> tuple[list[list[Clip]], Recipe]:
    """For each store a clip and a group per example, and `recipe` with the plugins that they have.

    If the stores are `alone`, with no recordings beside them, each label needs enough audio.
    """
    stores = [_lessons(path) for path in paths]
    where = ", ".join(map(str, paths))
    if alone:
        stores = _ready(stores, where)
    lessons = [lesson for store in stores for lesson in store]
    if not lessons:
        raise EdgedError(f"{where}: no scene has been taught there.")
    # Recordings beside the stores could not be given a plugin that cannot run here.
    plugins = _plugins(lessons, recipe if alone else replace(recipe, absent={}), where)
    counts = Counter(example.label for example, features in lessons for _ in features.rows)
    clips = [[_thinned(_clip(lesson, plugins), counts) for lesson in store] for store in stores]
    window_seconds = lessons[0][1].window_seconds
    return clips, replace(recipe, plugins=plugins, window_seconds=window_seconds, absent={})


def load_for(path: Path, plugins: Mapping[str, Plugin]) -> list[Clip]:
    """Every example, whole, for a model with these plugins to score."""
    return [_clip(lesson, plugins) for lesson in _lessons(path)]


def _lessons(path: Path) -> list[_Lesson]:
    store = Store(_folder(path) or path)
    return [(example, store.features(example)) for example in store.index.active()]


def _ready(stores: list[list[_Lesson]], where: str) -> list[list[_Lesson]]:
    seconds: dict[str, float] = {}
    for example, _ in (lesson for store in stores for lesson in store):
        seconds[example.label] = seconds.get(example.label, 0) + example.seconds
    ready = {label for label, total in seconds.items() if total >= READY_SECONDS}
    if len(ready) < 2:
        raise EdgedError(
            f"{where}: training needs two labels with {READY_SECONDS} s each. Teach some more."
        )
    for label in sorted(seconds.keys() - ready):
        log.warning('"%s" is left out: it has less than %d s.', label, READY_SECONDS)
    return [[lesson for lesson in store if lesson[0].label in ready] for store in stores]


def _plugins(lessons: Sequence[_Lesson], recipe: Recipe, where: str) -> dict[str, Plugin]:
    """The default recipe may have changed since the teaching. Any other means what it says."""
    wanted = recipe.plugins | recipe.absent
    if recipe.name == "default":
        usual = {name: _usual_record(lessons, name) for name in wanted}
        wanted = {name: registry.restore(record) for name, record in usual.items() if record}
    plugins = {name: plugin for name, plugin in wanted.items() if _serves(lessons, name, plugin)}
    if not plugins or (recipe.name != "default" and recipe.plugins.keys() - plugins.keys()):
        held = dict.fromkeys(name for _, features in lessons for name in features.plugins)
        raise EdgedError(
            f"{where}: taught examples hold no audio, only the default recipe's summaries of "
            f"{', '.join(held)}. Train on those, or on recordings."
        )
    for name in recipe.plugins.keys() - plugins.keys():
        log.warning('The plugin "%s" is left out: too few examples have it.', name)
    return plugins


def _usual_record(lessons: Sequence[_Lesson], name: str) -> PluginRecord | None:
    """The form in which most examples have that plugin, if any do."""
    records = [features.plugins[name] for _, features in lessons if name in features.plugins]
    return max(records, key=records.count, default=None)


def _serves(lessons: Sequence[_Lesson], name: str, plugin: Plugin) -> bool:
    """Whether most of every label has the plugin. For an optional one, any example will do.

    Whether a stereo plugin serves is settled later, as it is for recordings.
    """
    record, lead = registry.record(plugin), Counter[str]()
    having = [features.plugins.get(name) == record for _, features in lessons]
    if plugin.input().needs_stereo:
        return any(having)
    having = [
        has and any(name in row.summaries for row in features.rows)
        for has, (_, features) in zip(having, lessons, strict=True)
    ]
    for has, (example, features) in zip(having, lessons, strict=True):
        lead[example.label] += len(features.rows) * (1 if has else -1)
    return any(having) if is_optional(plugin) else min(lead.values()) >= 0


def _clip(lesson: _Lesson, plugins: Mapping[str, Plugin]) -> Clip:
    """With only the summaries that these very plugins would have given."""
    example, features = lesson
    same = {name for name, p in plugins.items() if features.plugins.get(name) == registry.record(p)}
    windows = [
        replace(window, summaries={k: v for k, v in window.summaries.items() if k in same})
        for window in features.windows()
    ]
    return Clip(example.label, f"example {example.id}", windows)


def _thinned(clip: Clip, counts: Counter[str]) -> Clip:
    """Only labels with more than their share lose windows.

    They are kept in neighbouring pairs, back from the last, so that jitter is measured as before.
    """
    if counts.total() <= MAX_WINDOWS:
        return clip
    stride, size = math.ceil(counts[clip.label] * len(counts) / MAX_WINDOWS), len(clip.windows)
    return clip.part([n for n in range(size) if (size - 1 - n) // 2 % stride == 0])
