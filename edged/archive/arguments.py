"""Check what a Python caller passed, and say plainly what is wrong with it."""

import math
import numbers
import os
from collections.abc import Iterable, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any, TypeAlias, cast, get_args

import numpy as np

from edged.base.step import STEP_SECONDS
from edged.dsp.arithmetic import Array
from edged.dsp.frontend import Numerics
from edged.errors import UsageError
from edged.features import registry
from edged.features.pipeline import MAX_RATE, MIN_RATE
from edged.features.recipes import Recipe, load_recipe
from edged.inputs.audio import Audio
from edged.plugin import Plugin

PathLike: TypeAlias = str | os.PathLike[str]
Plugins: TypeAlias = str | Plugin | Iterable[str | Plugin] | Mapping[str, Plugin]

_MOST_CHANNELS = 64
_HIGHEST_SAMPLE = 100
"""Floats may pass full scale, but beyond this they are surely integers that were not scaled."""
_INTEGERS = {"int16": (0, 2**15), "int32": (0, 2**31), "uint8": (2**7, 2**7)}
"""The value of silence, and of full scale."""


def wrong(name: str, wanted: str, value: object) -> UsageError:
    is_brief = value is None or isinstance(value, str | numbers.Real | type)
    given = repr(value)[:80] if is_brief else f"a value of type {type(value).__name__}"
    return UsageError(f"{name} must be {wanted}, not {given}.")


def as_path(value: object, name: str) -> Path:
    if not isinstance(value, str | os.PathLike) or not isinstance(os.fspath(value), str):
        raise wrong(name, "a path", value)
    if "\0" in os.fspath(value):
        raise wrong(name, "a path", value)
    return Path(value)


def as_number(value: object, name: str, low: float, high: float = math.inf) -> float:
    is_number = isinstance(value, numbers.Real) and not isinstance(value, bool)
    number = float(value) if is_number else math.nan  # type: ignore[arg-type]
    if not (math.isfinite(number) and low <= number <= high):
        span = f"from {low:g} to {high:g}" if high < math.inf else f"of {low:g} or more"
        raise wrong(name, f"a number {span}", value)
    return number


def as_names(value: object, name: str) -> tuple[str, ...]:
    """One name, or several."""
    names = tuple(value) if isinstance(value, list | tuple | set) else (value,)
    for item in names:
        if not isinstance(item, str):
            raise wrong(name, "a list of names", item)
    return names


def as_numerics(value: object) -> Numerics:
    if not isinstance(value, str) or value not in get_args(Numerics):
        raise wrong("numerics", '"float32" or "fixed"', value)
    return cast(Numerics, value)


def as_audio(samples: Array, rate: object) -> Audio:
    """Samples as the decoder would give them."""
    if rate is None:
        raise UsageError("an array needs its sample rate, such as rate=48000.")
    hertz = as_number(rate, "rate", MIN_RATE, MAX_RATE)
    if not hertz.is_integer():
        raise wrong("rate", "a whole number of hertz", rate)
    if samples.dtype.kind != "f" and samples.dtype.name not in _INTEGERS:
        raise UsageError(f"samples must be floats, int16, int32 or uint8, not {samples.dtype}.")
    pcm = samples[:, None] if samples.ndim == 1 else samples
    if pcm.ndim != 2 or not 0 < min(pcm.shape) <= _MOST_CHANNELS:
        raise UsageError(
            f"an array must be shaped (samples,) or (samples, channels), not {samples.shape}."
        )
    if pcm.shape[1] > _MOST_CHANNELS:  # as librosa gives it
        pcm = pcm.T
    if pcm.dtype.kind == "f":
        peak = float(np.abs([pcm.min(), pcm.max()]).max())
        if not math.isfinite(peak):
            raise UsageError("the array holds NaN or infinite samples.")
        if peak > _HIGHEST_SAMPLE:
            raise UsageError(
                f"float samples have full scale at 1, and these reach {peak:g}. "
                "Divide them by their full scale, such as 32768."
            )
    silence, full_scale = _INTEGERS.get(pcm.dtype.name, (0, 1))
    size = STEP_SECONDS * int(hertz)
    blocks = (
        (pcm[first : first + size].astype(np.float32, order="C") - silence) / full_scale
        for first in range(0, len(pcm), size)
    )
    return Audio(int(hertz), pcm.shape[1], blocks, pcm.dtype.name)


def chosen_recipe(
    recipe: PathLike | Recipe, plugins: Plugins | None = None, numerics: Numerics = "float32"
) -> Recipe:
    """`recipe` with only `plugins`: names, or instances whose class need not be installed."""
    if not isinstance(recipe, Recipe):
        recipe = load_recipe(str(as_path(recipe, "recipe")), numerics)
    if plugins is None:
        return recipe
    items: list[tuple[str | None, Any]]
    if isinstance(plugins, Mapping):
        items = [(as_names(key, "plugins")[0], plugin) for key, plugin in plugins.items()]
    elif isinstance(plugins, Iterable) and not isinstance(plugins, str):
        items = [(None, plugin) for plugin in plugins]
    else:
        items = [(None, plugins)]
    if not items:
        return recipe.with_features([])
    chosen: dict[str, Plugin] = {}
    for key, item in items:
        if isinstance(item, str):
            name, plugin = item, recipe.with_features([item]).plugins[item]
        elif isinstance(item, Plugin):
            name, plugin = _registered_name(type(item)), item
        else:
            raise wrong("each plugin", 'a name such as "mfcc", or an instance of Plugin', item)
        if chosen.setdefault(key or name, plugin) != plugin:
            raise UsageError(f'two plugins are called "{name}". Pass a dict that names each.')
    return replace(recipe, plugins=chosen, absent={})


def _registered_name(cls: type[Plugin]) -> str:
    for name, entry in registry.installed().items():
        if entry.plugin is cls:
            return name
    registry.register(cls.__name__.lower(), cls)
    return cls.__name__.lower()
